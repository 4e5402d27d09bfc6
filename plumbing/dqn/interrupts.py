"""Put off Ctrl-C and SIGTERM until a safe moment, so that we never save half of an update."""

import signal
import threading
from typing import Any


class Interrupts:
    def __enter__(self) -> "Interrupts":
        self.pending: int | None = None
        self.previous = {}
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) != signal.SIG_IGN:
                    self.previous[number] = signal.signal(number, self.note)
        return self

    def note(self, number: int, _: Any) -> None:
        if self.pending == number == signal.SIGINT:  # pressed twice: the user's code may be stuck
            raise KeyboardInterrupt
        self.pending = number

    def error(self) -> BaseException:
        return KeyboardInterrupt() if self.pending == signal.SIGINT else SystemExit(143)

    def __exit__(self, *_: object) -> None:
        for number, handler in self.previous.items():
            signal.signal(number, handler)
