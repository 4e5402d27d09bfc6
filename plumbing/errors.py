"""Talk to the user: flags, progress, and for bad input one line with its cause and remedy."""

import argparse
import ast
import importlib.util
import io
import shutil
import signal
import sys
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from difflib import get_close_matches
from typing import NoReturn


class InputError(ValueError):
    """Something that the user can put right. The message says how."""


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Wrap a command, so that bad input, file trouble and Ctrl-C end it without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the console lacks
    try:
        yield
    except InputError as error:
        sys.exit("error: " + " ".join(str(error).split()))
    except BrokenPipeError:  # the output went to a reader that has seen enough, such as `head`
        sys.stdout = None
        sys.exit(1)
    except OSError as error:
        if not error.filename:  # not about a file, so from the user's own code
            raise
        sys.exit(
            f"error: {error.filename}: {error.strerror}. "
            "Check the path, its permissions and the free disk space."
        )
    except MemoryError:
        sys.exit("error: out of memory. Use a smaller buffer, network or file.")
    except KeyboardInterrupt:
        sys.exit(130)


@contextmanager
def deferred_interrupts() -> Iterator[list[BaseException]]:
    """Ctrl-C and SIGTERM go into a list, to be raised when no update is half done."""
    stops: list[BaseException] = []

    def note(number: int, _: object) -> None:
        stops.append(KeyboardInterrupt() if number == signal.SIGINT else SystemExit(143))
        if number == signal.SIGINT and stops[1:]:  # pressed twice: the user's code may be stuck
            raise stops[-1]

    with ExitStack() as undo:
        for number in (signal.SIGINT, signal.SIGTERM):
            is_main = threading.current_thread() is threading.main_thread()
            if is_main and signal.getsignal(number) != signal.SIG_IGN:
                undo.callback(signal.signal, number, signal.signal(number, note))
        yield stops


def installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def require(module: str, extra: str) -> None:
    """Refuse at once, not after the training, when a feature's optional package is missing."""
    if not installed(module):
        raise InputError(
            f'this needs {module}. In the project\'s folder, run: pip install ".[{extra}]"'
        )


def check_range(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:  # written so that NaN fails too
        raise InputError(f"{name} is {value}; give a value from {low:,} to {high:,}.")


def check_names(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            hints = get_close_matches(str(name), known) or known
            raise InputError(f"there is no {kind} {name!r}. Try {' or '.join(hints)}.")


class Parser(argparse.ArgumentParser):
    """argparse, without the page of usage above each error."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See --help.")


def literal(text: str) -> object:
    """A Python literal where the text is one, and otherwise the text."""
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return text


def key_value(text: str) -> tuple[str, object]:
    """Read `--env-arg`.

    >>> key_value("enable_wind=true"), key_value("gravity=-5"), key_value("map_name=8x8")
    (('enable_wind', True), ('gravity', -5), ('map_name', '8x8'))
    """
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write {text!r} as KEY=VALUE, such as enable_wind=True")
    return key, literal(value)


class Progress:
    """One line that updates in place in a terminal or a notebook, and a few lines elsewhere."""

    def __init__(self, total: float, done: float = 0, quiet: bool = False) -> None:
        self.total, self.first, self.shown, self.quiet = total, done, done, quiet
        self.live = sys.stdout.isatty() or "ipykernel" in sys.modules
        self.began = self.shown_at = time.monotonic()

    def due(self, done: float) -> bool:
        waited, tenth = time.monotonic() - self.shown_at, self.total / 10
        return waited > 0.1 if self.live else done // tenth > self.shown // tenth or waited > 10

    def show(self, done: float, text: str) -> None:
        self.shown, self.shown_at = done, time.monotonic()
        pace = (self.shown_at - self.began) / max(done - self.first, 1e-9)
        minutes, seconds = divmod(round(pace * max(self.total - done, 0)), 60)
        self.say(f"{text}  {minutes}:{seconds:02} left", stays=False)

    def say(self, text: str, stays: bool = True) -> None:
        width = shutil.get_terminal_size().columns - 1 if self.live else 0
        line = text.ljust(width) + "\n" if stays or not width else text[:width].ljust(width) + "\r"
        if not self.quiet:
            print(line, end="", flush=True)
