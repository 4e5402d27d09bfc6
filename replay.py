"""Chapter 3. Experience replay: remember what happened, and learn from random pieces of it.

A network forgets what it is not reminded of. Trained on steps as they come, it sees a long run of
near-identical states, fits those, and loses the rest. The remedy is to store the steps and train on
random batches, which mix old with new and let each step teach many times.

    transition   one step of experience
    slot         a position in the buffer
    gamma        what a reward keeps of its worth for each step of delay, as in chapter 1

Chapter 4 needs only `Transition` and `Replay`. The refinements that follow them can wait until you
have read `lander.py`.
"""

from collections import deque
from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]


class Transition(NamedTuple):
    """One step. A batch is a Transition too, whose fields are arrays with one row per step."""

    state: Any
    action: Any
    reward: Any
    next_state: Any
    discount: Any  # how much next_state's value counts: gamma, or 0 if the episode terminated


class Replay:
    """A ring buffer: arrays that are allocated once, where the newest overwrites the oldest.

    >>> replay = Replay(capacity=3, state_size=1, rng=np.random.default_rng(0))
    >>> for reward in [1, 2, 3, 4]:
    ...     replay.add(Transition([0], 0, reward, [0], 0.99))
    >>> len(replay), replay.columns.reward
    (3, array([4., 2., 3.], dtype=float32))
    >>> np.unique(replay.batch(replay.sample(100)).reward)   # the 1 is never drawn
    array([2., 3., 4.], dtype=float32)
    """

    def __init__(
        self, capacity: int, state_size: int, rng: np.random.Generator, action: Any = 0
    ) -> None:
        """`action` is an example of one: a whole number, unless actions are arrays."""
        self.capacity, self.rng = capacity, rng
        self.added = 0
        self.columns = Transition(
            state=np.zeros((capacity, state_size), np.float32),
            action=np.zeros((capacity, *np.shape(action)), np.result_type(action)),
            reward=np.zeros(capacity, np.float32),
            next_state=np.zeros((capacity, state_size), np.float32),
            discount=np.zeros(capacity, np.float32),
        )

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, transition: Transition) -> None:
        slot = self.added % self.capacity
        for column, value in zip(self.columns, transition, strict=True):
            column[slot] = value
        self.added += 1

    def sample(self, size: int) -> Array:
        """Only filled slots are drawn, and one may come up twice."""
        return (self.rng.random(size) * len(self)).astype(int)

    def batch(self, slots: Array) -> Transition:
        return Transition(*[column.take(slots, axis=0) for column in self.columns])


# --- Refinement 1: n-step returns -----------------------------------------------------------------
#
# One update carries news of a reward one step back in time. Join n steps into one long transition,
# and it travels n steps. The price: the later actions were chosen by an older, exploring policy.


def join(first: Transition, second: Transition) -> Transition:
    """Two consecutive transitions as one. The first's discount applies to all that follows it.

    >>> join(Transition("A", 0, 1.0, "B", 0.5), Transition("B", 1, 8.0, "C", 0.5))   # 1 + 0.5 * 8
    Transition(state='A', action=0, reward=5.0, next_state='C', discount=0.25)
    """
    reward = first.reward + first.discount * second.reward
    discount = first.discount * second.discount
    return Transition(first.state, first.action, reward, second.next_state, discount)


class NStep:
    """Holds each transition back until it can be joined with the n - 1 that follow it.

    With n = 3, the steps a b c d come out as abc and bcd, and then at the end as cd and d.
    """

    def __init__(self, n: int) -> None:
        self.n = n
        self.waiting: deque[Transition] = deque()

    def push(self, transition: Transition, episode_over: bool) -> Iterator[Transition]:
        """When an episode ends, all that wait are released: none may span two episodes."""
        self.waiting.append(transition)
        return self.release(keep=0 if episode_over else self.n - 1)

    def release(self, keep: int) -> Iterator[Transition]:
        while len(self.waiting) > keep:
            yield reduce(join, self.waiting)
            self.waiting.popleft()


# --- Refinement 2: prioritized replay (Schaul et al., 2016) ---------------------------------------
#
# Most stored steps are already predicted well. Draw the surprising ones more often.


class PrioritizedReplay(Replay):
    """Draws each slot in proportion to its priority, (|last error| + 0.001) ^ exponent.

    An exponent of 0 is uniform replay. The 0.001 leaves every transition some chance.

    >>> replay = PrioritizedReplay(2, 1, np.random.default_rng(0), exponent=1)
    >>> for _ in range(2):
    ...     replay.add(Transition([0], 0, 0, [0], 0.99))
    >>> replay.reprioritize(np.array([0, 1]), errors=np.array([1.0, -3.0]))
    >>> (np.bincount(replay.sample(100_000)) / 100_000).round(2)
    array([0.25, 0.75])
    >>> replay.weights(np.array([0, 1]), correction=1).round(2)   # 3 times as often, 1/3 the weight
    array([1.  , 0.33], dtype=float32)
    """

    def __init__(
        self, capacity: int, state_size: int, rng: np.random.Generator, exponent: float = 0.6
    ) -> None:
        super().__init__(capacity, state_size, rng)
        self.exponent = exponent  # the paper's alpha
        self.tree = SumTree(capacity)
        self.highest = 1.0

    def add(self, transition: Transition) -> None:
        """A new transition has no error yet. The highest priority so far gets it drawn soon."""
        self.tree.set(self.added % self.capacity, self.highest)
        super().add(transition)

    def sample(self, size: int) -> Array:
        return self.tree.sample(size, self.rng)

    def reprioritize(self, slots: Array, errors: Array) -> None:
        priorities = (abs(errors) + 0.001) ** self.exponent
        self.tree.set(slots, priorities)
        self.highest = max(self.highest, float(priorities.max()))

    def weights(self, slots: Array, correction: float) -> Array:
        """Importance weights for the loss: what is drawn twice as often should count half.

        Without them, the network would learn a world in which rare shocks are common. `correction`,
        the paper's beta, runs from 0 (none) to 1 (full). The batch's largest weight is scaled to 1.
        """
        priorities = self.tree.levels[0][slots]
        return np.asarray((priorities.min() / priorities) ** correction, np.float32)


class SumTree:
    """Draws in proportion to a million priorities without reading them all.

    Level 0 holds the priorities. Each entry of the next level is the sum of `width` entries below
    it. To draw, pick a top entry in proportion to its sum, then one of its children, and so on.
    Textbooks use a width of 2; NumPy is far quicker with a few wide levels than many narrow ones.

    >>> tree = SumTree(8, width=2)
    >>> tree.set(np.array([0, 1, 6]), np.array([1.0, 2.0, 5.0]))
    >>> tree.levels
    [array([1., 2., 0., 0., 0., 0., 5., 0.]), array([3., 0., 0., 5.])]
    """

    def __init__(self, size: int, width: int = 32) -> None:
        self.width = width
        self.levels: list[Array] = []
        while size > width**2:  # a top level this short is quick to read whole
            size = -(-size // width)  # divide, rounding up
            self.levels.append(np.zeros(size * width))
        self.levels.append(np.zeros(size))

    def children(self, level: int, parents: Array | int) -> Array:
        """For each of `parents`, the row of entries on `level` that it sums."""
        return self.levels[level].reshape(-1, self.width).take(parents, axis=0)

    def set(self, slots: Array | int, priorities: Array | float) -> None:
        """Sums are redone from the children: adding differences would let rounding pile up."""
        self.levels[0][slots] = priorities
        for level in range(1, len(self.levels)):
            slots = slots // self.width
            self.levels[level][slots] = self.children(level - 1, slots).sum(axis=-1)

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """Lay the entries end to end and throw a dart: the longer the entry, the likelier a hit."""
        ends = self.levels[-1].cumsum()
        picks: Array = ends.searchsorted(rng.random(size) * ends[-1], side="right")
        for level in reversed(range(len(self.levels) - 1)):
            ends = self.children(level, picks).cumsum(axis=1)  # (size, width)
            darts = rng.random((size, 1)) * ends[:, -1:]
            picks = picks * self.width + (ends > darts).argmax(axis=1)
        return picks
