"""Read recorded transitions, as spreadsheets, R and pandas save them or as Python holds them."""

import csv
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from sys import intern
from typing import Any

from plumbing.errors import InputError
from plumbing.files import reading

Row = tuple[str, str, float, str, bool]
NAMES = [  # of each column, the most certain first. The last two columns are optional
    "state observation obs s",
    "action a",
    "reward r",
    "nextstate newstate nextobservation nextobs sp s' s2",
    "terminated termination isterminated terminal isterminal done isdone",
    "truncated truncation istruncated trunc timelimittruncated timeout timedout",
]
TRUTH = dict.fromkeys(["1", "1.0", "1,0", "true", "t", "yes", "y"], True)
TRUTH |= dict.fromkeys(["0", "0.0", "0,0", "false", "f", "no", "n", ""], False)
ADVICE = "Give (state, action, a number as reward, next_state), and perhaps terminated."
MAYBE_THOUSANDS = re.compile(r"\s*[-+\N{MINUS SIGN}]?[1-9]\d{0,2}[.,]\d{3}\s*")
WHOLE = re.compile(r"-?(0|[1-9]\d*)[.,]0+|-?[1-9]e\+[01]\d")  # pandas writes 1.0, and R 1e+05


def find_columns(header: Iterable[object]) -> list[int]:
    """Where each column is, or nothing. `NextState` and ` next_states ` are one name."""
    names = [re.sub(r'[\s_."\ufeff-]|(?<=\w)s\s*$', "", str(cell).lower()) for cell in header]
    found = [next((n for n in choices.split() if n in names), None) for choices in NAMES]
    found = found if found[4] in ("done", "isdone") else found[:5]  # only these can mean a time-out
    if twice := [name for name in found if name and names.count(name) > 1 and all(found[:4])]:
        raise InputError(f"two columns are named {twice[0]}. Rename one.")
    return [names.index(name) for name in found if name and all(found[:4])]


def find_header(lines: Iterable[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, 100), 1):
        for separator in ",;\t| " if line.startswith('"') else ",;\t|":  # R separates by spaces
            if find_columns(cells := next(csv.reader([line[:100_000]], delimiter=separator))):
                return number, separator, cells
    raise InputError("found no header with all four of: state, action, reward, next_state. Add it.")


def parse(state: str, action: str, reward: str, after: str, end: str = "", cut: str = "") -> Row:
    ended, truncated = TRUTH.get(end.strip().lower()), TRUTH.get(cut.strip().lower())
    if ended is None or truncated is None:
        raise InputError(f"{end if ended is None else cut!r} is no ending. Write true or false.")
    terminated = ended and not truncated
    if not (state and action and (after or terminated)):
        raise InputError("a state or an action is empty. Fill it in.")
    with suppress(ValueError):
        if math.isfinite(number := float(reward.replace(",", ".").replace("\N{MINUS SIGN}", "-"))):
            return intern(state), intern(action), number, intern(after), terminated
    raise InputError(f"the reward is {reward!r}. Write it like -1200.5.")


def read_table(path: str | Path, encoding: str | None = None, tell: Any = len) -> Iterator[Row]:
    """Yield (state, action, reward, next_state, terminated), and `tell` what is ignored."""
    with reading(Path(path), 500, encoding) as file:
        skipped, separator, header = find_header(file)
        places, decimal_marks, doubts = find_columns(header), set[str](), dict[str, str]()
        if ignored := [name for n, name in enumerate(header) if name.strip() and n not in places]:
            tell(f"Ignored columns: {', '.join(map(repr, ignored))}.")
        padded = any(cell != cell.strip() for cell in header)  # then so are the cells below
        reader = csv.reader(file, delimiter=separator, skipinitialspace=padded, strict=not padded)
        try:
            for cells in (cells for cells in reader if cells != header and "".join(cells).strip()):
                if "".join(cells[len(header) :]).strip():
                    raise csv.Error("more cells than the header (in R, set row.names = FALSE)")
                cells += [""] * (len(header) - len(cells))
                yield parse(*[cells[n].strip() if padded else cells[n] for n in places])
                mark = "," if "," in (reward := cells[places[2]]) else "."
                if mark not in decimal_marks and MAYBE_THOUSANDS.fullmatch(reward):
                    doubts.setdefault(mark, f"line {skipped + reader.line_num}: {reward!r}")
                elif mark in reward:
                    decimal_marks.add(mark)
        except (csv.Error, InputError) as error:
            remedy = ". Check the quotation marks." if isinstance(error, csv.Error) else ""
            raise InputError(f"line {skipped + reader.line_num}: {error}{remedy}") from error
        if suspects := doubts.keys() - (decimal_marks or {"," if separator == ";" else "."}):
            mark = min(suspects)
            raise InputError(f"{doubts[mark]} may be thousands. Drop the {mark!r}, or add a 0.")


def tally(rows: Iterable[Any]) -> dict[tuple[Any, ...], float]:
    """How often each (state, action, reward, next_state, terminated) occurs."""
    log: dict[tuple[Any, ...], float] = defaultdict(float)
    for number, row in enumerate(rows, 1):
        try:
            if isinstance(cells := row, dict):
                cells = [list(row.values())[n] for n in find_columns(row)]
                cells = cells[:4] if cells[5:] == [True] else cells[:5]  # truncated is no end
            s, a, reward, s2, end, often = tuple(cells) + (False, 1)[len(cells) - 4 :]
            if not math.isfinite(reward) or end not in (True, False) or type(often) is bool:
                raise ValueError("a bad reward or ending")
            if often > 0:
                log[s, a, reward, s2, end] += often
        except (TypeError, ValueError) as error:
            raise InputError(f"row {number} is {row!r}: {error}. {ADVICE}") from error
    return log


def look(label: Any) -> Any:
    """What is left of a label without its surrounding spaces, or the ".0" of a whole number."""
    if not isinstance(label, str):
        return label
    text = unicodedata.normalize("NFC", label.strip())
    return f"{float(text.replace(',', '.')):.0f}" if WHOLE.fullmatch(text) else text


def by_look(labels: Iterable[Any]) -> dict[Any, Any]:
    """A difference that nobody sees would split a state in two, so look-alikes are refused."""
    looks: dict[Any, Any] = {}
    for label in labels:
        if (twin := looks.setdefault(look(label), label)) is not label:
            raise InputError(f"{label!a} and {twin!a} look alike. Write them alike, or rename one.")
    return looks
