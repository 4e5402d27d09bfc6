"""A trial runs one of the student's functions on seeded inputs, and compares what comes out.

When the handout was made, the same trials were run on the finished chapters. results.json has the
numbers that came out then, so the grader needs no copy of the answers.
"""

import math
from typing import Any

import numpy as np


class Wrong(Exception):
    """What went wrong, as labelled lines."""

    def __init__(self, **lines: str) -> None:
        self.lines = lines


class Trial:
    def __init__(self, name: str, record: list[Any] | None) -> None:
        """With no `record` to compare with, it makes one in `results`."""
        self.name, self.record, self.scene = name, record, ""
        self.results: list[Any] = []
        self.rng = np.random.RandomState(0)  # NumPy promises never to change this stream

    def numbers(self, *shape: int, size: float = 3) -> Any:
        return self.rng.uniform(-size, size, shape).round(2)

    def given(self, words: str = "", **inputs: Any) -> None:
        """Name the input of what follows, in case it fails, crashes or never ends."""
        lines = [words, *(f"{name} = {show(value)}" for name, value in inputs.items())]
        self.scene = "\n".join(lines).strip()

    def compare(self, what: str, got: Any, hint: str = "", within: float = 1e-5) -> None:
        """`got` must be what the finished chapter gave at this point."""
        if self.record is not None:
            wanted, is_array = self.record[len(self.results)]
            expect(what, got, wanted, hint, within)
            if is_array:
                expect(f"the type of {what}", type(got).__name__, "ndarray")
        self.results.append([plain(got), isinstance(got, np.ndarray)])


def expect(what: str, got: Any, wanted: Any, hint: str = "", within: float = 1e-5) -> None:
    """`hint` says what the thing should be. It does not guess why it is not."""
    got, wanted = plain(got), plain(wanted)
    if not same(got, wanted, within):
        raise Wrong(expected=f"{what} = {show(wanted)}", got=show(got), hint=hint)


def same(got: Any, wanted: Any, within: float) -> bool:
    if isinstance(got, list) and isinstance(wanted, list) and len(got) == len(wanted):
        return all(same(a, b, within) for a, b in zip(got, wanted, strict=True))
    if isinstance(got, int | float) and isinstance(wanted, float):
        return math.isclose(got, wanted, rel_tol=1e-5, abs_tol=within)
    return bool(got == wanted)


def plain(value: Any) -> Any:
    """Python's own lists and numbers in place of NumPy's, rounded for reading."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return round(value, 6) + 0.0 if isinstance(value, float) else value


def show(value: Any) -> str:
    text = repr(plain(value))
    return text if len(text) < 400 else text[:400] + " ..."
