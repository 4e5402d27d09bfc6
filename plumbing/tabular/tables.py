"""Read a CSV file of recorded transitions, as spreadsheets, R and pandas save them."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from sys import intern
from typing import Any

from plumbing.errors import InputError
from plumbing.files import reading

MAX_MEGABYTES = 500
NAMES = {  # of each column, the most certain first. All but the last column are needed
    "state": ["state", "observation", "obs", "s"],
    "action": ["action", "a"],
    "reward": ["reward", "r"],
    "next_state": ["nextstate", "newstate", "nextobservation", "nextobs", "sp", "s'", "s2"],
    "terminated": ["terminated", "terminal", "isterminal", "done", "isdone"],
}
TRUTH = dict.fromkeys(["1", "1.0", "1,0", "true", "t", "yes", "y"], True)
TRUTH |= dict.fromkeys(["0", "0.0", "0,0", "false", "f", "no", "n", ""], False)
TOO_MANY = "The header has fewer. Quote cells that hold a separator; in R, set row.names = FALSE."
MAYBE_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")


def find_columns(header: Iterable[object]) -> dict[str, int]:
    """Where each column is. `NextState`, `next_state` and ` Next States ` are one name."""
    names = [re.sub(r'[\s_."\ufeff-]|(?<=\w)s\s*$', "", str(cell).lower()) for cell in header]
    columns = {}
    for column, choices in NAMES.items():
        if name := next((name for name in choices if name in names), None):
            columns[column] = names.index(name) if names.count(name) == 1 else -1
    return columns


def row_from_mapping(row: Mapping[Any, Any]) -> tuple[Any, ...]:
    cells, columns = list(row.values()), find_columns(row)
    if missing := [name for name in list(NAMES)[:4] if columns.get(name, -1) < 0]:
        raise ValueError(f"no {missing[0]}")
    return tuple(cells[place] for place in columns.values())


def find_header(lines: Iterable[str]) -> tuple[int, str, list[str]]:
    """The number, separator and cells of the first line that names the four columns."""
    closest = needed = list(NAMES)[:4]
    for number, line in enumerate(islice(lines, 100), 1):
        for separator in ",;\t| " if line.startswith('"') else ",;\t|":  # R separates by spaces
            cells = next(csv.reader([line[:100_000]], delimiter=separator))
            columns = find_columns(cells)
            if not (missing := [name for name in needed if name not in columns]):
                if twice := [name for name in columns if columns[name] < 0]:
                    raise InputError(f"line {number}: two columns are {twice[0]}. Rename one.")
                return number, separator, cells
            closest = min(closest, missing, key=len)
    raise InputError(
        f"found no column named {' or '.join(closest)}. Within its first 100 lines, the file "
        "needs a header such as: state,action,reward,next_state"
    )


class Rewards:
    """Reads 1.5 and 1,5 alike, but does not guess whether 1,500 is one and a half."""

    def __init__(self, separator: str) -> None:
        self.usual = "," if separator == ";" else "."
        self.marks: set[str] = set()  # that are surely decimal marks in this file
        self.doubts: dict[str, str] = {}  # the first cell with each mark that might group digits

    def read(self, cell: str, line: int) -> float:
        try:
            reward = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            reward = math.nan
        if not math.isfinite(reward):
            raise InputError(f"line {line}: the reward is {cell!r}. Write it like -1200.5.")
        mark = "," if "," in cell else "." if "." in cell else ""
        if mark and mark not in self.marks:
            if MAYBE_THOUSANDS.fullmatch(cell):
                self.doubts.setdefault(mark, f"line {line}: the reward {cell!r}")
            else:
                self.marks.add(mark)
        return reward

    def check(self) -> None:
        for mark, place in self.doubts.items():
            if mark not in (self.marks or {self.usual}):
                raise InputError(
                    f"{place} could have a decimal mark or a thousands separator. "
                    "Remove the separator, or add a 0 after the decimals."
                )


def read_table(
    path: str | Path, encoding: str | None = None, tell: Callable[[str], object] = len
) -> Iterator[tuple[str, str, float, str, bool]]:
    """Yield (state, action, reward, next_state, terminated), and `tell` what is ignored."""
    with reading(Path(path), MAX_MEGABYTES, encoding) as file:
        skipped, separator, header = find_header(file)
        s, a, r, s2, *end = places = list(find_columns(header).values())
        if ignored := [name for n, name in enumerate(header) if name.strip() and n not in places]:
            tell(f"Ignored columns: {', '.join(map(repr, ignored))}.")
        padded = any(cell != cell.strip() for cell in header)  # then so are the cells below
        rewards = Rewards(separator)
        reader = csv.reader(file, delimiter=separator, skipinitialspace=padded, strict=not padded)
        try:
            for cells in reader:
                line = skipped + reader.line_num
                if not "".join(cells).strip() or cells == header:
                    continue
                if len(cells) != len(header):
                    if "".join(cells[len(header) :]).strip():
                        raise InputError(f"line {line} has {len(cells)} cells. {TOO_MANY}")
                    cells += [""] * len(header)
                if padded:
                    cells = [cell.strip() for cell in cells]
                ending = cells[end[0]] if end else ""
                if (terminated := TRUTH.get(ending.strip().lower())) is None:
                    raise InputError(f"line {line}: terminated is {ending!r}. Write true or false.")
                if not (cells[s] and cells[a] and (cells[s2] or terminated)):
                    raise InputError(f"line {line}: a state or an action is empty. Fill it in.")
                reward = rewards.read(cells[r], line)
                yield intern(cells[s]), intern(cells[a]), reward, intern(cells[s2]), terminated
        except csv.Error as error:
            line = skipped + reader.line_num
            raise InputError(f"line {line}: {error}. Check the quotation marks.") from error
        rewards.check()
