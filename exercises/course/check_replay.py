"""The checks of chapter 3."""

import numpy as np

import replay
from replay import Transition

from .verdicts import expect, given


def numbered(i: int) -> Transition:
    return Transition([i, -i], i, 10.0 * i, [i + 1, 0], i / 10)


def filled(count: int) -> replay.Replay:
    buffer = replay.Replay(3, 2, np.random.default_rng(0))
    for i in range(1, count + 1):
        buffer.add(numbered(i))
    return buffer


def ring_buffer() -> None:
    for count, kept in [(2, [1, 2]), (4, [4, 2, 3]), (8, [7, 8, 6])]:
        with given(f"capacity=3, after transitions 1 to {count}. The first is\n{numbered(1)}"):
            buffer = filled(count)
            expect("added", buffer.added, count, hint="count every transition, for ever")
            hint = "start at slot 0, fill every column, and overwrite the oldest when full"
            for field, column in buffer.columns._asdict().items():
                wanted = [getattr(numbered(i), field) for i in kept]
                expect(f"columns.{field}", column[: len(kept)], wanted, hint=hint)

    for count, shares in [(2, [1 / 2, 1 / 2]), (8, [1 / 3, 1 / 3, 1 / 3])]:
        with given(f"capacity=3, and sample(3000) after {count} transitions"):
            buffer = filled(count)
            slots = buffer.sample(3000)
            expect("the slots' type", type(slots).__name__, "ndarray", hint="return an array")
            expect("the slots' shape", slots.shape, (3000,))
            expect("the slots are integers", slots.dtype.kind in "iu", True)
            hint = "draw evenly from 0 to len(self) - 1: no empty slot, and none past the end"
            expect(
                "the slots drawn", np.unique(slots).tolist(), list(range(len(shares))), hint=hint
            )
            expect("each slot's share", np.bincount(slots) / 3000, shares, hint=hint, within=0.05)
            again, twin = buffer.sample(3000), filled(count).sample(3000)
            hint = "draw only from self.rng"
            expect("one seed gives the same slots", np.array_equal(slots, twin), True, hint=hint)
            expect("the next sample is the same", np.array_equal(slots, again), False, hint=hint)


def n_step() -> None:
    first = Transition("A", 0, 1.0, "B", 0.5)
    for last_discount, discount in [(0.9, 0.45), (0.0, 0.0)]:
        second = Transition("B", 1, 8.0, "C", last_discount)
        with given(f"join({first},\n     {second})"):
            joined = replay.join(first, second)
            expect("the result's type", type(joined).__name__, "Transition")
            ends = [joined.state, joined.action, joined.next_state]
            expect("state, action and next_state", ends, ["A", 0, "C"])
            slips = {"discount the second reward": 9, "use the first's discount": 8.2}
            expect("reward", joined.reward, 5, slips)
            hint = "both discounts apply to what comes after C, and they may differ"
            expect("discount", joined.discount, discount, hint=hint)

    joiner = replay.NStep(3)
    for state, wanted in enumerate([[], [], [[0, 3]], [[1, 4], [2, 4], [3, 4]], []]):
        over = state == 3
        scene = "n=3, with pushes of the steps 0 to 1, 1 to 2, and so on. The episode ends at 4."
        with given(f"{scene}\nNow push({state} to {state + 1}, episode_over={over})"):
            ready = joiner.push(Transition(state, 0, 1.0, state + 1, 0.5), over)
            spans = None if ready is None else [[t.state, t.next_state] for t in ready]
            hint = "keep n - 1 waiting, but none when the episode is over"
            expect("[state, next_state] of those that are ready", spans, wanted, hint=hint)
