"""A process for each core. When the sweep stops, for whatever reason, they save and stop too."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from multiprocessing.connection import wait
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import gymnasium as gym

from plumbing.errors import InputError


class Job(dict[str, Any]):
    """Arguments that reach a worker even if they are a notebook's classes. It is never saved."""

    def __reduce__(self) -> Any:
        return cloudpickle.loads, (cloudpickle.dumps(dict(self)),)


def fresh(job: Mapping[str, Any]) -> dict[str, Any]:
    """Each run plays its own copy of an environment object."""
    copy = deepcopy(dict(job))
    if isinstance(env := job.get("env"), gym.Env):  # Box2D's are copied by making them anew
        for name, value in vars(copy["env"].unwrapped).items():
            original = getattr(env.unwrapped, name)
            if isinstance(value, int | float) and repr(original) != repr(value):
                raise InputError(f"a copy of the environment loses its {name}. Give a function.")
    return copy


def begin(lifeline: Any) -> None:
    """In each worker. The sweep holds the other end of `lifeline`, which closes even if it dies."""

    def follow() -> None:
        wait([lifeline])
        for _ in range(600):  # a run saves on SIGTERM, and once it is over, SIGTERM ends the worker
            signal.raise_signal(signal.SIGTERM)
            time.sleep(0.05)
        os._exit(1)  # the user's code is stuck

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()


@contextmanager
def all_cores() -> Iterator[Executor]:
    """Each gets one thread for matrix products, so that they do not fight."""
    before = os.environ.copy()
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[name] = "1"  # read when NumPy loads, which a spawned process does anew
    context = multiprocessing.get_context("spawn")
    lifeline, our_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(None, context, begin, (lifeline,))
    try:
        yield pool
        pool.shutdown()
    except BrokenExecutor as error:
        raise InputError(
            "a worker died: it was killed, ran out of memory, or its script lacks "
            '`if __name__ == "__main__":`. Start the same sweep again to go on.'
        ) from error
    finally:
        our_end.close()
        pool.shutdown(cancel_futures=True)
        os.environ.clear()
        os.environ.update(before)
