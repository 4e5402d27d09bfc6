"""Run a check on a student's code, and say plainly what went wrong."""

import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .steps import CHAPTERS
from .watchdog import OutOfTime, time_limit

STUDENTS_FILES = {*CHAPTERS.values(), "tasks"}
UNPACKING = (
    "check Gymnasium's two calls: `state, info = env.reset(seed=n)`\n"
    "and `next_state, reward, terminated, truncated, info = env.step(action)`"
)
Slips = Mapping[str, Any]  # a likely cause, and the wrong result that gives it away


class Wrong(Exception):
    """The explanation, as labelled lines."""

    def __init__(self, **lines: str) -> None:
        self.lines = lines

    def __str__(self) -> str:
        lines = (f"{label.capitalize() + ':':10}{text}" for label, text in self.lines.items())
        return "\n".join(line.replace("\n", "\n" + " " * 10) for line in lines)


class Verdict(NamedTuple):
    word: str
    explanation: str = ""


def judge(check: Callable[[], object], seconds: float = 5) -> Verdict:
    try:
        with given(""), time_limit(seconds):
            check()
    except NotImplementedError as blank:
        hint = "replace that line with your code. The words above it say what to write"
        return Verdict("not written yet", str(Wrong(where=where(blank), hint=hint)))
    except Wrong as wrong:
        return Verdict("wrong", str(wrong))
    return Verdict("right")


@contextmanager
def given(description: str) -> Iterator[None]:
    """Name the input of the lines within, in case they fail, crash or never end."""
    heading = {"input": description} if description else {}
    try:
        yield
    except NotImplementedError:
        raise
    except Wrong as wrong:
        raise Wrong(**heading | wrong.lines) from None
    except (Exception, OutOfTime, SystemExit) as error:
        lines = {"got": f"{type(error).__name__}: {error}", "where": where(error)}
        if isinstance(error, ModuleNotFoundError):
            lines["hint"] = "run pip install -r requirements.txt, and import nothing else"
        elif "in train" in traceback.format_exc() and isinstance(error, ValueError | TypeError):
            lines["hint"] = UNPACKING
        raise Wrong(**heading, **{label: text for label, text in lines.items() if text}) from None


def where(error: BaseException) -> str:
    """The last few lines of a traceback that are in the student's own files."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if Path(frame.filename).stem in STUDENTS_FILES][-3:]
    return "\n".join(f"{Path(f.filename).name}, line {f.lineno}: {f.line}" for f in theirs)


def expect(
    what: str,
    got: Any,
    wanted: Any,
    slips: Slips | None = None,
    *,
    hint: str = "",
    within: float = 1e-5,
) -> None:
    """`hint` is offered when none of the `slips` explains the result."""
    if same(got, wanted, within):
        return
    causes = [cause for cause, result in (slips or {}).items() if same(got, result, within)]
    if got is None:
        causes.append("there is no result. Is a `return` missing, or a `pass` left over?")
    elif isinstance(got, np.ndarray) and got.shape != np.shape(wanted):
        causes.append(f"the shape should be {np.shape(wanted)}, but is {got.shape}")
    hint = causes[0] if causes else hint
    raise Wrong(
        expected=f"{what} = {show(wanted)}", got=show(got), **{"hint": hint} if hint else {}
    )


def same(got: Any, wanted: Any, within: float) -> bool:
    try:
        return np.shape(got) == np.shape(wanted) and np.allclose(got, wanted, rtol=0, atol=within)
    except (TypeError, ValueError):  # not numbers
        return plain(got) == plain(wanted)  # type: ignore[no-any-return]


def plain(value: Any) -> Any:
    """Python's own lists and numbers in place of NumPy's, rounded for reading."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return round(value, 6) if isinstance(value, float) else value


def show(value: Any) -> str:
    text = repr(plain(value))
    return text if len(text) < 400 else text[:400] + " ..."
