"""Read a CSV file of recorded transitions, as spreadsheets, R and pandas save them."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from plumbing.errors import InputError
from plumbing.files import reading

MAX_MEGABYTES = 500
NEEDED = ("state", "action", "reward", "nextstate")
TRUTH = dict.fromkeys(["1", "1.0", "true", "t", "yes", "y"], True)
TRUTH |= dict.fromkeys(["0", "0.0", "false", "f", "no", "n", ""], False)
MAYBE_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")


def plain_name(name: object) -> str:
    """`NextState`, `next_state` and ` Next State ` are one name."""
    return re.sub(r"[\s_.-]", "", str(name)).lower()


def row_from_mapping(row: Mapping[Any, Any]) -> tuple[Any, ...]:
    cells = {plain_name(name): cell for name, cell in row.items()}
    if missing := [name for name in NEEDED if name not in cells]:
        raise ValueError(f"no {missing[0]}")
    return *(cells[name] for name in NEEDED), cells.get("terminated", False)


def find_header(lines: Iterable[str]) -> tuple[int, str, list[str]]:
    """The number, separator and cells of the first line that names the four columns."""
    closest = list(NEEDED)
    for number, line in enumerate(islice(lines, 100), 1):
        for separator in ",;\t|":
            cells = next(csv.reader([line[:100_000]], delimiter=separator))
            names = [plain_name(cell).strip('"') for cell in cells]
            missing = [name for name in NEEDED if name not in names]
            if not missing:
                return number, separator, cells
            closest = min(closest, missing, key=len)
    raise InputError(
        f"found no column named {' or '.join(closest).replace('next', 'next_')}. Within its first "
        "100 lines, the file needs a header such as: state,action,reward,next_state"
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
            raise InputError(f"line {line}: the reward is {cell!r}. Write a number, such as -1.5.")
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


def read_table(path: str | Path) -> Iterator[tuple[str, str, float, str, bool]]:
    """Yield (state, action, reward, next_state, terminated), without holding the file in memory."""
    with reading(Path(path), MAX_MEGABYTES) as file:
        skipped, separator, header = find_header(file)
        padded = any(cell != cell.strip() for cell in header)  # then so are the cells below
        names = [plain_name(cell).strip('"') for cell in header]
        for name in (*NEEDED, "terminated"):
            if names.count(name) > 1:
                raise InputError(f"line {skipped}: two columns are named {name}. Rename one.")
        s, a, r, s2 = map(names.index, NEEDED)
        end = names.index("terminated") if "terminated" in names else None
        rewards = Rewards(separator)
        reader = csv.reader(file, delimiter=separator, skipinitialspace=padded, strict=not padded)
        try:
            for cells in reader:
                line = skipped + reader.line_num
                if not "".join(cells).strip() or cells == header:
                    continue
                if len(cells) != len(names):
                    cells = fitted(cells, len(names), line)
                if padded:
                    cells = [cell.strip() for cell in cells]
                terminated = end is not None and TRUTH.get(cells[end].strip().lower())
                if terminated is None:
                    raise InputError(
                        f"line {line}: terminated is {cells[end or 0]!r}. Write true or false."
                    )
                if not (cells[s] and cells[a] and (cells[s2] or terminated)):
                    raise InputError(
                        f"line {line}: a state, action or next state is empty. Fill it in."
                    )
                yield cells[s], cells[a], rewards.read(cells[r], line), cells[s2], terminated
        except csv.Error as error:
            line = skipped + reader.line_num
            raise InputError(f"line {line}: {error}. Check the quotation marks.") from error
        rewards.check()


def fitted(cells: list[str], width: int, line: int) -> list[str]:
    """Empty cells at the end of a row may be missing or surplus. Others may not."""
    if "".join(cells[width:]).strip():
        raise InputError(
            f"line {line} has {len(cells)} cells, but the header has {width}. "
            "Put quotation marks around any cell that contains the separator."
        )
    return (cells + [""] * width)[:width]


def check_lookalikes(labels: Sequence[Any]) -> None:
    """Labels stay as written, so a difference that nobody can see would split a state in two."""
    seen: dict[str, str] = {}
    for label in (label for label in labels if isinstance(label, str)):
        twin = seen.setdefault(unicodedata.normalize("NFC", label.strip()), label)
        if twin != label:
            raise InputError(
                f"the labels {label!a} and {twin!a} differ only in spaces, or in how an accent is "
                "stored. Write them alike, or rename one."
            )
