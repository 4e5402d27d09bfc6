"""Turn a log of transitions into a model: each action's outcomes, and how often they occurred."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from plumbing.errors import InputError
from plumbing.tabular.tables import row_from_mapping

# A whole number in a column of floats: pandas writes 1.0, and R writes 1e+05.
FLOAT = re.compile(r"-?(0|[1-9]\d*)[.,]0+|-?[1-9]e\+[01]\d")


class Model(list[tuple[Any, ...]]):
    """The rows that `value_iteration` reads, sorted so that the log's order decides no tie."""

    def __init__(self, rows: Iterable[Any]) -> None:
        log: dict[tuple[Any, ...], float] = defaultdict(int)
        for number, row in enumerate(rows, 1):
            try:
                named = type(row) is not tuple and isinstance(row, Mapping)
                cells = row_from_mapping(row) if named else tuple(row)
                s, a, r, s2, end, weight = cells + (False, 1)[len(cells) - 4 :]
                if not math.isfinite(r) or end not in (True, False):
                    raise ValueError("a bad reward or ending")
                log[s, a, r, s2, end] += weight
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"row {number} is {row!r} ({error}). Give (state, action, reward, next_state) "
                    "and optionally terminated, with a number as the reward."
                ) from error
        if not log:
            raise InputError("there are no transitions to learn from. Give at least one row.")
        states, actions = ranks({row[0] for row in log}), ranks({row[1] for row in log})
        by_look(actions)
        spaced = {row[3] for row in log if row[3] not in states and " " in str(row[3])}
        looks = by_look([*states, *spaced])  # spaces may matter, as on a board, so never guess
        for (s, a, r, s2, end), weight in log.items():
            self.append((s, a, r, s2 if s2 in states else looks.get(look(s2), s2), end, weight))
        self.sort(key=lambda row: states[row[0]] * len(actions) + actions[row[1]])


def ranks(labels: Iterable[Hashable]) -> dict[Hashable, int]:
    """The place of each label in order, s9 before s10."""
    in_order = sorted(labels, key=lambda label: repr(label).rjust(20))
    return {label: place for place, label in enumerate(in_order)}


def look(label: Hashable) -> Hashable:
    """What is left of a label without its surrounding spaces, or the ".0" of a whole number."""
    if not isinstance(label, str):
        return label
    text = unicodedata.normalize("NFC", label.strip())
    return f"{float(text.replace(',', '.')):.0f}" if FLOAT.fullmatch(text) else text


def by_look(labels: Iterable[Hashable]) -> dict[Hashable, Hashable]:
    """Two labels may not look alike: a difference that nobody sees would split a state in two."""
    looks: dict[Hashable, Hashable] = {}
    for label in labels:
        if (twin := looks.setdefault(look(label), label)) is not label:
            raise InputError(
                f"the labels {label!a} and {twin!a} differ only in spaces, a decimal zero or how "
                "an accent is stored. Write them alike, or rename one."
            )
    return looks
