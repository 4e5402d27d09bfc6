"""End an endless loop, on any operating system."""

import _thread
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class OutOfTime(BaseException):
    """Not an Exception, so that a loop's own `except Exception` cannot swallow it."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Both clocks must run out: the wall's overcounts on a busy machine or at a breakpoint, and
    the processor's overcounts when NumPy has many threads.
    """
    wall, processor, finished = time.monotonic(), time.process_time(), threading.Event()

    def late() -> bool:
        return min(time.monotonic() - wall, time.process_time() - processor) > seconds

    def watch() -> None:
        while not finished.wait(0.05):
            if late():
                _thread.interrupt_main()  # as Ctrl-C does

    def interrupted(*_: object) -> None:
        if not late():
            raise KeyboardInterrupt
        if not finished.is_set():
            raise OutOfTime(f"still running after {seconds:g} s. Does a loop never end?")

    usual, watcher = signal.signal(signal.SIGINT, interrupted), threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
        signal.signal(signal.SIGINT, usual)
