"""Run a grid of settings over several seeds, and say how much each setting matters.

    python sweep.py --vary lr=0.0003,0.001,0.003 --seeds 5 --out runs/lr

One seed proves little: two runs with the same settings can differ more than two settings do.
"""

import argparse
import math
import multiprocessing
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import asdict
from itertools import product
from multiprocessing.connection import wait
from pathlib import Path
from pprint import pformat
from statistics import fmean, median
from typing import Any
from unittest.mock import patch

import cloudpickle  # type: ignore[import-untyped]
import gymnasium as gym

from plumbing import errors
from plumbing.averages import aligned, differ, interval, rounded, with_interval
from plumbing.dqn import command, plans, runs, storage
from plumbing.dqn.storage import Result
from plumbing.environments import name_of
from plumbing.errors import InputError, check_range
from plumbing.files import write_csv

MAX_RUNS = 10_000
THREADS = "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
Changes = Mapping[str, Any]


def sweep(
    vary: Mapping[str, Sequence[Any]] | Sequence[Changes],
    seeds: int,
    out: str | Path,
    executor: Executor | None = None,
    resume: bool = False,
    jobs: int | None = None,
    one_at_a_time: bool = False,
    **fixed: Any,
) -> list[Result]:
    """Train each variant on `seeds` seeds, counting up from `seed`. Returns summary.csv's rows.

    `vary` is a grid, such as {"lr": [0.001, 0.01], "agent": [Tuned, Mine]}, or a list of variants,
    such as [{"lr": 0.001, "tau": 0.1}, {"double": True}]. `fixed` settings apply to all.
    """
    check_range("jobs", jobs, 1, 1000)
    if not resume and any(Path(out).glob("*/seed-*/[!.]*")):
        raise InputError(f"{out} already has runs. Choose another --out, or go on with --resume.")
    first = fixed.pop("seed", 0)
    variants: dict[str, Changes] = {}  # by the name of each one's folder
    panels: dict[str, list[str]] = {}  # the folders to draw under each title
    work: dict[Path, bytes] = {}
    baseline: Changes = {}
    for changes in variants_of(vary, seeds, one_at_a_time):
        request = request_for({**fixed, **changes})
        plan, agent, env = plans.prepare(**request, seed=first)  # refuse before anything trains
        env.close()
        wanted = asdict(plan) | asdict(agent.settings)
        if one_at_a_time and wanted == baseline:
            continue
        baseline = baseline or wanted
        folder = re.sub(r"[^\w=.+-]+", "_", label(changes))
        if folder in variants:
            raise InputError(f"two variants are both called {folder}. Rename one, or leave it out.")
        variants[folder] = changes
        if one_at_a_time and changes:
            usual = {name: baseline.get(name, "as given") for name in changes}
            panels.setdefault(f"default: {label(usual)}", ["default"]).append(folder)
        for seed in range(first, first + seeds):
            run = Path(out, folder, f"seed-{seed}")
            check_same(run, wanted)
            work[run] = cloudpickle.dumps(request | {"seed": seed})

    results = run_all(work, executor, jobs)
    names = [f"seed-{seed}" for seed in range(first, first + seeds)]
    groups = {folder: [results[Path(out, folder, name)] for name in names] for folder in variants}
    reference = next(iter(groups.values()))
    rows = [row(changes, groups[folder], reference) for folder, changes in variants.items()]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    write_csv(Path(out, "summary.csv"), columns, ([r.get(c) for c in columns] for r in rows))
    labels = {folder: label(changes) for folder, changes in variants.items()}
    storage.save_json(Path(out, "sweep.json"), {"runs": names, "labels": labels, "panels": panels})
    print(table(rows))
    if errors.installed("matplotlib"):
        command.draw(Path(out))
    return rows


def variants_of(vary: Any, seeds: int, one_at_a_time: bool) -> list[Changes]:
    if one_at_a_time:
        vary = [{}, *({name: value} for name, values in vary.items() for value in values)]
    size = math.prod(map(len, vary.values())) if isinstance(vary, Mapping) else len(vary)
    check_range("the number of runs", size * seeds, 1, MAX_RUNS)
    if isinstance(vary, Mapping):
        vary = [dict(zip(vary, values, strict=True)) for values in product(*vary.values())]
    if any("seed" in changes for changes in vary):
        raise InputError("the seed is no setting to vary. Use --seeds, and --seed for the first.")
    return list(vary)


def request_for(values: Changes) -> dict[str, Any]:
    """The arguments of `lander.run`, in which each `env_arg.NAME` goes into `env_args`."""
    request = {name: value for name, value in values.items() if not name.startswith("env_arg.")}
    args = {name.removeprefix("env_arg."): values[name] for name in values if name not in request}
    if isinstance(request.get("env"), gym.Env):
        check_copy(request["env"])
    return request | {"env_args": dict(request.get("env_args") or {}) | args}


def check_copy(env: Any) -> None:
    """Each run plays its own copy of an object, and Box2D's are copied by making them anew."""
    for name, value in vars(deepcopy(env).unwrapped).items():
        if isinstance(value, int | float) and repr(getattr(env.unwrapped, name)) != repr(value):
            raise InputError(f"a copy of the environment loses its {name}. Give a function.")


def check_same(run: Path, wanted: Changes) -> None:
    """A run with other settings is never reused, replaced or averaged in."""
    if (run / "checkpoint.npz").exists() or (run / "result.json").exists():
        saved = storage.Saved(run)
        for name, value in (asdict(saved.plan) | saved.settings).items():
            then, now = (pformat(spelled(name, v)) for v in (value, wanted.get(name)))
            if then != now and name not in ("seed", "test_seed"):
                raise InputError(f"{run} was run with {name} {then}, not {now}. Use another --out.")


def spelled(name: str, value: Any) -> Any:
    if name in ("agent", "env"):
        return name_of(value).rpartition(":")[2]
    return "x".join(map(str, value)) if isinstance(value, tuple | list) else value


def label(changes: Changes) -> str:
    return " ".join(f"{name}={spelled(name, v)}" for name, v in changes.items()) or "default"


def row(changes: Changes, results: Sequence[Result], first: Sequence[Result]) -> Result:
    """Times to solve are medians over the seeds that solved, so read them with `solved`."""
    figures: Result = {"setting": label(changes)} | {n: spelled(n, v) for n, v in changes.items()}
    figures["seeds"] = len(results)
    for weights in ("test", "last"):
        mean, half = map(float, interval([result[f"{weights}_mean"] for result in results]))
        figures |= {f"{weights}_mean": mean, f"{weights}_ci95": None if math.isnan(half) else half}
    figures["solved"] = sum(bool(result["solved_steps"]) for result in results)
    figures["solved_in_training"] = sum(bool(result.get("solved_episode")) for result in results)
    figures["diverged"] = sum(result["diverged"] for result in results)
    for key in ("solved_steps", "solved_seconds", "solved_episode"):
        known = [result[key] for result in results if result.get(key)]
        figures[key] = median(known) if known else None
    figures["test_length"] = fmean(result["test_length"] for result in results)
    these, those = ([result["test_mean"] for result in group] for group in (results, first))
    verdict = "better" if fmean(these) > fmean(those) else "worse"
    verdict = verdict if differ(these, those) else "cannot tell"
    return figures | {"against_first": None if results is first else verdict}


def table(rows: Sequence[Result]) -> str:
    def share(seeds: int, solved: int, at: float) -> str:
        return f"{solved}/{seeds} ({at:,.0f})" if solved else f"0/{seeds}"

    header = ["setting", "best weights", "last weights", "solved (at episode)"]
    lines = [[*header, "greedy play passes (at step)", "diverged", "vs first"]]
    for r in rows:
        line = [r["setting"]]
        line += [with_interval(r[f"{w}_mean"], r[f"{w}_ci95"]) for w in ("test", "last")]
        line.append(share(r["seeds"], r["solved_in_training"], r["solved_episode"]))
        line.append(share(r["seeds"], r["solved"], r["solved_steps"]))
        lines.append([*line, str(r["diverged"]), r["against_first"] or "-"])
    return aligned(lines)


def run_all(work: Mapping[Path, bytes], executor: Any, jobs: int | None) -> dict[Path, Result]:
    results = {folder: result for folder in work if (result := storage.load_result(folder))}
    progress = errors.Progress(len(work), len(results))
    progress.say(f"{len(work)} runs, of which {len(results)} are already finished, and kept.")
    with nullcontext(executor) if executor else workers(jobs) as pool:
        futures = {pool.submit(train, f.absolute(), work[f]): f for f in work if f not in results}
        for future in as_completed(futures):
            folder = futures[future]
            results[folder] = result = future.result()
            name = f"{len(results)}/{len(work)}  {folder.parent.name} {folder.name}"
            progress.show(len(results), f"{name}: {rounded(result['test_mean'])}")
    progress.say("")
    return results


def train(folder: Path, job: bytes) -> Result:
    """Each run unpacks its own copy of the request, which may hold a notebook's classes."""
    request = cloudpickle.loads(job)
    if (folder / "checkpoint.npz").exists():
        return runs.resume(folder, request.get("agent"), request.get("env"), quiet=True)
    return runs.run(folder, quiet=True, **request)


def begin_worker(lifeline: Any) -> None:
    """The sweep holds the other end of `lifeline`, which closes even if it is killed."""

    def follow() -> None:
        wait([lifeline])
        for _ in range(600):  # a run saves on SIGTERM, and once it is over, SIGTERM ends the worker
            signal.raise_signal(signal.SIGTERM)
            time.sleep(0.05)
        os._exit(1)  # the user's code is stuck

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()


@contextmanager
def workers(jobs: int | None) -> Iterator[Executor]:
    """A process for each core that we may use, each with one thread for matrix products."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    context = multiprocessing.get_context("spawn")  # so NumPy loads anew, and reads THREADS
    lifeline, our_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(jobs or cores, context, begin_worker, (lifeline,))
    try:
        with patch.dict(os.environ, dict.fromkeys(THREADS, "1")):
            yield pool
        pool.shutdown()
    except BrokenExecutor as error:
        causes = "it was killed, ran out of memory, or its script has no __main__ guard"
        raise InputError(f"a worker died: {causes}. Go on with --resume.") from error
    finally:
        our_end.close()
        pool.shutdown(cancel_futures=True)


def variation(text: str, types: dict[str, Any]) -> tuple[str, list[Any]]:
    """
    >>> variation("hidden=32x32,64", {"hidden": tuple[int, ...]})
    ('hidden', [(32, 32), (64,)])
    >>> variation("env-arg.goal=(6,9),(1,2)", {})
    ('env_arg.goal', [(6, 9), (1, 2)])
    """
    name, _, values = text.partition("=")
    name = name.strip().lstrip("-").replace("-", "_")
    name = "lr" if name == "alpha" and name not in types else name
    if isinstance(literals := errors.literal(f"[{values}]"), list) and name not in types:
        return name, literals  # whose brackets may have commas inside
    how, words = command.options(types.get(name)), [word.strip() for word in values.split(",")]
    read = how["type"] if how.get("type") in (command.whole_number, str) else errors.literal
    try:
        return name, [tuple(map(read, w.split("x"))) if "nargs" in how else read(w) for w in words]
    except argparse.ArgumentTypeError as error:
        raise InputError(f"cannot vary {name}: {error}. Write NAME=V1,V2.") from None


@errors.one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    purpose = "Run a grid of settings over several seeds."
    parser = errors.Parser(description=purpose, argument_default=argparse.SUPPRESS)
    add = parser.add_argument
    examples = "lr=0.001,0.01, hidden=32x32,64, env-arg.gravity=-5,-9 or agent=m:A,m:B"
    add("--vary", action="append", default=[], metavar="NAME=V1,V2", help=f"such as {examples}")
    add("--one-at-a-time", action="store_true", help="vary each alone, against one baseline")
    add("--seeds", type=int, default=5, metavar="N", help="runs of each (5)")
    add("--out", required=True, metavar="DIR", help="the folder for all the runs")
    add("--resume", action="store_true", help="keep the runs in DIR, and go on")
    add("--jobs", type=int, metavar="N", help="runs at once (one for each core that we may use)")
    types = command.add_settings(parser, argv)
    given, grid = vars(parser.parse_args(argv)), dict[str, list[Any]]()
    for name, values in (variation(text, types) for text in given.pop("vary")):
        grid.setdefault(name, []).extend(values)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # and so wait for the workers to save
    try:
        sweep(grid, **given)
    except KeyboardInterrupt:
        print("\nStopped. To go on, give the same command with --resume.")
        raise
    print(f"\nSaved in {Path(given['out'], 'summary.csv')}")


if __name__ == "__main__":
    main()
