"""Turn rows of (state, action, reward, next state) into the arrays that value iteration sweeps."""

from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plumbing.errors import InputError, check_range
from plumbing.tabular.tables import check_lookalikes, row_from_mapping

Table = dict[Hashable, dict[Hashable, float]]
MAX_SWEEPS = 50_000


class Row(NamedTuple):
    """One outcome of an action. Plain tuples with the first four or five fields will do."""

    state: Hashable
    action: Hashable
    reward: float
    next_state: Hashable
    terminated: bool = False
    weight: float = 1.0  # relative to the other rows of this state and action


class Model:
    """What each action leads to in each state, and how often.

    Only the pairs of state and action that occur exist, so an unseen action can never win.
    A state with no rows of its own is worth 0. The order of the rows changes nothing.
    """

    def __init__(self, rows: Iterable[Any]) -> None:
        states: dict[Hashable, int] = defaultdict(count().__next__)
        actions: dict[Hashable, int] = defaultdict(count().__next__)
        numbers = array("d")  # 48 bytes a row, where a list of tuples would take several times that
        for number, row in enumerate(rows, 1):
            try:
                named = type(row) is not tuple and isinstance(row, Mapping)
                cells = row_from_mapping(row) if named else tuple(row)
                s, a, r, s2, end, w = cells + (False, 1.0)[len(cells) - 4 :]
                numbers.extend((states[s], actions[a], r, states[s2], end, w))
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"row {number} is {row!r} ({error}). Give (state, action, reward, next_state) "
                    "and optionally terminated, with a number as the reward."
                ) from error
        if not numbers:
            raise InputError("there are no transitions to learn from. Give at least one row.")
        state, action, reward, next_state, terminated, weight = (
            np.frombuffer(numbers).reshape(-1, 6).T
        )
        if not np.isfinite(reward).all():
            bad = np.isfinite(reward).argmin()
            raise InputError(f"row {bad + 1} has the reward {reward[bad]}. Give a finite number.")

        self.states, state_rank = in_order(states)
        self.actions, action_rank = in_order(actions)
        check_lookalikes(self.states)
        check_lookalikes(self.actions)
        pair = state_rank[state.astype(int)] * len(actions) + action_rank[action.astype(int)]
        next_index = state_rank[next_state.astype(int)]
        order = np.lexsort((reward, terminated, next_index, pair))  # fixes even the rounding
        pairs, self.first_row, size = np.unique(pair[order], return_index=True, return_counts=True)
        chance = weight[order] / np.add.reduceat(weight[order], self.first_row).repeat(size)

        self.mean_reward = np.add.reduceat(chance * reward[order], self.first_row)
        self.next_index = next_index[order]
        self.chance_to_go_on = chance * (terminated[order] == 0)
        self.pair_state, self.pair_action = np.divmod(pairs, len(actions))
        self.acting, self.first_pair = np.unique(self.pair_state, return_index=True)

    def mean_next(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each pair, the mean value of the next state, counting 0 where the episode ends."""
        return np.add.reduceat(self.chance_to_go_on * values.take(self.next_index), self.first_row)

    def best_per_state(self, q: NDArray[Any]) -> NDArray[Any]:
        values = np.zeros(len(self.states))
        values[self.acting] = np.maximum.reduceat(q, self.first_pair)
        return values

    def sweeps_until_stable(self, values: NDArray[Any], horizon: int | None) -> Iterator[None]:
        """Ask for one sweep after another, while the caller's sweeps still change `values`.

        Near the end, each change is often the last one times a ratio close to gamma. The changes
        still to come are then a geometric series, and adding its sum saves most of the sweeps.
        """
        check_range("horizon", horizon, 1, 10**9)
        tolerance = 1e-9 * abs(self.mean_reward).mean()
        change = np.zeros_like(values)
        for number in range(1, (horizon or MAX_SWEEPS) + 1):
            previous, last_change = values.copy(), change
            yield
            change = values - previous
            if (size := abs(change).max()) <= tolerance:
                return
            if horizon is None and number % 20 == 0:
                ratio = size / abs(last_change).max()
                if abs(change - ratio * last_change).max() < 0.1 * (0.9999 - ratio) * size:
                    values += change * ratio / (1 - ratio)
        if horizon is None:
            raise InputError("the values never settle, as rewards go on for ever. Lower gamma.")

    def table(self, q: NDArray[Any]) -> Table:
        table: Table = {}
        for state, action, value in zip(self.pair_state, self.pair_action, q, strict=True):
            table.setdefault(self.states[state], {})[self.actions[action]] = float(value)
        return table


def in_order(numbered: dict[Hashable, int]) -> tuple[list[Hashable], NDArray[Any]]:
    """The labels sorted, s9 before s10, and the place in that list of each old number."""
    labels = sorted(sorted(numbered, key=repr), key=lambda label: len(repr(label)))
    return labels, np.argsort([numbered[label] for label in labels])
