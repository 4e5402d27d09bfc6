"""The checks of chapter 3."""

from typing import Any

import numpy as np

import replay
from replay import Transition

from .trials import Trial, expect

FORM = f"each transition is [{', '.join(Transition._fields)}]"


def replay_add(t: Trial) -> None:
    """`added` counts for ever, while the slots go round. A Transition and `columns` have the same
    fields in the same order.
    """
    for capacity, width in [(3, 2), (1, 1), (4, 4), (7, 3)]:
        buffer = replay.Replay(capacity, width, np.random.default_rng(0))
        for count in range(1, 3 * capacity + 2):
            state, next_state = t.numbers(2, width)
            new = Transition(state, count % 4, t.numbers(size=200), next_state, count % 3 * 0.45)
            t.given(f"{capacity=}, and this is transition number {count}", **new._asdict())
            buffer.add(new)
            expect("added", buffer.added, count)
            for field, column in buffer.columns._asdict().items():
                t.compare(f"columns.{field}", column)


def replay_sample(t: Trial) -> None:
    """How many slots are filled before the ring is full, and how many after? The draws are apart
    from each other, so there may be more of them than there are slots.
    """

    def filled(capacity: int, added: int, seed: int = 0) -> replay.Replay:
        t.given(capacity=capacity, added=added)
        buffer = replay.Replay(capacity, 1, np.random.default_rng(seed))
        buffer.added = added
        return buffer

    for capacity, added, kept in [(5, 3, 3), (4, 4, 4), (3, 8, 3), (9, 1, 1), (2000, 1200, 1200)]:
        buffer = filled(capacity, added)
        for size in (1, 2, 64, 20_000):
            slots = np.asarray(buffer.sample(size))
            expect(f"the shape of sample({size})", slots.shape, [size])
            expect("the slots are integers", slots.dtype.kind in "iu", True)
        ends = [slots.min(), slots.max()]
        expect("the lowest and the highest of 20,000 slots", ends, [0, kept - 1])
        shares = np.histogram(slots, parts := min(kept, 5), (0, kept))[0] / len(slots)
        expect("their shares, from low to high", shares, [1 / parts] * parts, within=0.02)
        expect("added, afterwards", buffer.added, added)
    first, twin, other = (list(filled(99, 99, seed).sample(20)) for seed in (0, 0, 1))
    expect("the seed fixes the slots", first == twin != other, True, "draw from self.rng")
    buffer = filled(4, 4)
    twice = np.mean([len(set(buffer.sample(2))) == 1 for _ in range(1000)])
    expect("how often sample(2) has one slot twice", twice, 0.25, within=0.07)


def fields(transition: Any) -> list[Any]:
    expect("the type of a transition", type(transition).__name__, "Transition")
    return list(transition)


def join(t: Trial) -> None:
    """Write the target of `second`, and use it as the next value in the target of `first`. Which
    part is reward, and what multiplies the last state's value? The two discounts may differ.
    """
    for case in range(24):
        first = Transition("A", case % 2, t.numbers(), "B", [0.5, 0.81, 1, 0][case % 4])
        second = Transition("B", 2, t.numbers(size=200), "C", [0.9, 0.5, 0][case % 3])
        t.given(FORM, first=first, second=second)
        t.compare("the result", fields(replay.join(first, second)))


def nstep_push(t: Trial) -> None:
    """How many must stay behind in the middle of an episode, and how many at its end? An episode
    may be shorter than n, and may end with any discount. Read what `release` does for you.
    """
    for n in (3, 1, 2, 5):
        joiner = replay.NStep(n)
        for episode, length in enumerate([4, 1, 2, 7, 3, 5, 1, 1, 12]):
            for clock in range(length):
                over = clock == length - 1
                discount = 0.0 if (over and episode % 2) or clock == 9 else 0.5
                new = Transition(clock, clock % 2, t.numbers().round(), clock + 1, discount)
                t.given(FORM, n=n, waiting=list(joiner.waiting), transition=new, episode_over=over)
                ready: Any = joiner.push(new, over)
                t.compare("those that are ready", None if ready is None else [*map(fields, ready)])
                t.compare("those left waiting", list(joiner.waiting))
        expect("the type of `waiting`", type(joiner.waiting).__name__, "deque")
