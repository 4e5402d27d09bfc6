"""The bookkeeping around `tabular_q.plan`: number the states, and say when the values are right."""

from typing import Any

import numpy as np

from plumbing.errors import InputError, check_range
from plumbing.tabular.tables import by_look, look, tally
from tabular_q import Table, plan


class Model:
    """Transitions as arrays, sorted (s9 before s10) so that the log's order decides no tie."""

    def __init__(self, rows: Any) -> None:
        if not (log := tally(rows)):
            raise InputError("there are no transitions to learn from. Give at least one row.")
        labels = (sorted({row[n] for row in log}, key=lambda x: repr(x).rjust(20)) for n in (0, 1))
        self.states, self.actions = ({x: n for n, x in enumerate(some)} for some in labels)
        others = {s2 for _, _, _, s2, end in log if not end and s2 not in self.states}
        by_look(self.actions)
        known = by_look([*self.states, *(s2 for s2 in others if " " in str(s2))])
        place = self.states | {s2: self.states.get(known.get(look(s2), s2), -1) for s2 in others}
        self.dead_ends = sorted(repr(s2) for s2 in others if place[s2] < 0)
        numbers = (
            (place[s] * len(self.actions) + self.actions[a], reward, -1 if end else place[s2], n)
            for (s, a, reward, s2, end), n in log.items()
        )
        columns = np.fromiter(numbers, np.dtype((float, 4)), len(log)).T
        key, reward, to, often = columns[:, np.lexsort(columns[:3])]
        keys, self.choice = np.unique(key.astype(int), return_inverse=True)
        self.state, self.action = np.divmod(keys, len(self.actions))
        chance = often / np.bincount(self.choice, often)[self.choice]
        self.reward = np.bincount(self.choice, chance * reward)
        self.to, self.chance = to.astype(int), chance * (to >= 0)

    def __matmul__(self, values: Any) -> Any:
        """Act as `plan`'s matrix of chances, which would be too large with all of its zeros."""
        return np.bincount(self.choice, values.take(self.to) * self.chance)

    def solve(self, gamma: float, sweeps: int = 10**6) -> Table:
        check_range("gamma", gamma, 0, 1)
        if gamma == 1:  # the values may never settle, and it must not take minutes to say so
            sweeps = min(sweeps, 10**10 // (len(self.to) + 30_000))
            gamma -= 1e-12 if self.reward.max() > 0 else 0  # or waiting would tie with winning
        tolerance = (1 - gamma) * (1e-11 if len(self.to) < 10_000 else 1e-6) + 1e-14
        speck, turns = 1e-9 * abs(self.reward[self.reward != 0]).min(initial=1), iter(range(sweeps))

        def settled(old: Any, values: Any) -> bool:
            """Each value on its own scale. One that only fades never would, so it is set to 0."""
            if (sweep := next(turns, None)) is None:
                raise InputError(f"the values had not settled in {sweeps:,} sweeps. Lower gamma.")
            if due := sweep % 20 == 0:  # looking costs as much as a sweep
                values[abs(values) < np.minimum(abs(old), speck)] = 0
            return due and bool(np.all(abs(values - old) <= tolerance * abs(values)))

        q = plan(self.state, self.reward, self, gamma, settled)
        table: Table = {state: {} for state in self.states}
        rows, actions = list(table.values()), list(self.actions)
        for state, action, value in zip(self.state, self.action, q.tolist(), strict=True):
            rows[state][actions[action]] = value
        return table
