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
import traceback
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from difflib import get_close_matches
from typing import NoReturn

LIBRARIES = {*sys.stdlib_module_names, "numpy", "matplotlib", "PIL"}


class InputError(ValueError):
    """Something that the user can put right. The message says how."""


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Wrap a command, so that bad input, file trouble and Ctrl-C end it without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the console lacks
    try:
        yield
    except (InputError, argparse.ArgumentError) as error:
        sys.exit("error: " + " ".join(str(error).split()))
    except OSError as error:
        _, *packages = packages_in(error)  # the first is this function's
        if "plumbing" in packages and packages[-1] != "plumbing":  # it called the user's code
            raise
        if isinstance(error, BrokenPipeError):  # a reader, such as `head`, has seen enough
            sys.stdout = None
            sys.exit(1)
        if not error.filename:
            raise
        remedy = "Check the path, its permissions and the free disk space."
        sys.exit(f"error: {error.filename}: {error.strerror}. {remedy}")
    except MemoryError:
        sys.exit("error: out of memory. Use a smaller buffer, network or file.")
    except KeyboardInterrupt:
        sys.exit(130)


def packages_in(error: BaseException) -> list[str]:
    """Whose code an error passed through, apart from libraries. The last of them is to blame."""
    frames = traceback.walk_tb(error.__traceback__)
    packages = [frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames]
    return [package for package in packages if package not in LIBRARIES]


def note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)


@contextmanager
def deferred_interrupts() -> Iterator[list[BaseException]]:
    """Ctrl-C and SIGTERM go into a list, to be raised when no update is half done."""
    stops: list[BaseException] = []

    def defer(number: int, _: object) -> None:
        stops.append(KeyboardInterrupt() if number == signal.SIGINT else SystemExit(143))
        if number == signal.SIGINT and len(stops) > 1:  # twice: the user's code may be stuck
            raise stops[-1]

    with ExitStack() as undo:
        for number in (signal.SIGINT, signal.SIGTERM):
            is_main = threading.current_thread() is threading.main_thread()
            if is_main and signal.getsignal(number) != signal.SIG_IGN:
                undo.callback(signal.signal, number, signal.signal(number, defer))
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
        if self.live:
            return waited > 0.1
        return waited > 10 or done // tenth > self.shown // tenth

    def show(self, done: float, text: str) -> None:
        self.shown, self.shown_at = done, time.monotonic()
        pace = (self.shown_at - self.began) / max(done - self.first, 1e-9)
        minutes, seconds = divmod(round(pace * max(self.total - done, 0)), 60)
        self.say(f"{text}  {minutes}:{seconds:02} left", stays=False)

    def say(self, text: str, stays: bool = True) -> None:
        if self.live and not self.quiet:
            width = shutil.get_terminal_size().columns - 1
            line = text if stays else text[:width]
            print(line.ljust(width), end="\n" if stays else "\r", flush=True)
        elif not self.quiet:
            print(text, flush=True)
