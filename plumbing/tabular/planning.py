"""The bookkeeping around `tabular_q.plan`: number the states, and say when the values are right."""

import itertools
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from plumbing.errors import InputError, check_range
from tabular_q import Table, plan


class Numbered:
    """Rows as arrays. `self @ values` stands for a matrix of chances, without storing its zeros."""

    def __init__(self, rows: Iterable[Any]) -> None:
        choices: dict[tuple[Hashable, Hashable], int] = {}
        states: dict[Hashable, int] = {}
        rows = list(rows)
        for s, a, *_ in rows:
            choices.setdefault((s, a), len(choices))
            states.setdefault(s, len(states))
        numbers = (
            (choices[s, a], r, -1 if end else states.get(s2, -1), n) for s, a, r, s2, end, n in rows
        )
        choice, reward, to, often = np.fromiter(numbers, np.dtype((float, 4))).T
        self.choices, self.state = list(choices), np.array([states[s] for s, _ in choices])
        self.choice, self.to = choice.astype(int), to.astype(int)
        chance = often / np.bincount(self.choice, often)[self.choice]
        self.reward, self.chance = np.bincount(self.choice, chance * reward), chance * (to >= 0)

    def __matmul__(self, values: Any) -> Any:
        return np.bincount(self.choice, self.chance * values[self.to])


def solve(rows: Iterable[Any], gamma: float, sweeps: int) -> Table:
    check_range("gamma", gamma, 0, 1)
    model, count = Numbered(rows), itertools.count()
    if gamma == 1 and model.reward.max() > 0:  # putting a prize off would tie with fetching it
        gamma -= 1e-12
    tolerance = (1 - gamma) * (1e-9 if len(model.to) < 10_000 else 1e-6) + 1e-14
    speck = 1e-9 * abs(model.reward).min(where=model.reward != 0, initial=1)

    def settled(old: Any, values: Any) -> bool:
        """Each value on its own scale. One that only fades away is set to 0."""
        if (sweep := next(count)) > sweeps:
            raise InputError(f"the values had not settled after {sweeps:,} sweeps. Lower gamma.")
        if sweep % 20:
            return False
        values[abs(values) < np.minimum(abs(old), speck)] = 0
        return bool(np.all(abs(values - old) <= tolerance * abs(values)))

    table: Table = {}
    q = plan(model.state, model.reward, model, gamma, settled)
    for (state, action), value in zip(model.choices, q.tolist(), strict=True):
        table.setdefault(state, {})[action] = value
    return table
