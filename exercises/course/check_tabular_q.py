"""The checks of chapter 1."""

import random
from typing import Any

import tabular_q

from .verdicts import Wrong, expect, given


def td_target() -> None:
    with given("reward=-1, discount=0.5, next_value=10"):
        slips = {"only the next value is discounted": 4.5, "the discount is not used": 9}
        expect("the target", tabular_q.td_target(-1, 0.5, 10), 4, slips)
    for reward, discount, next_value, wanted in [(3, 0, 7, 3), (2, 0.9, -10, -7)]:
        with given(f"{reward=}, {discount=}, {next_value=}"):
            expect("the target", tabular_q.td_target(reward, discount, next_value), wanted)


def update() -> None:
    row: Any = {"left": 2.0, "right": 7.0}
    with given(f"{row=}, action='left', target=10, alpha=0.25"):
        tabular_q.update(row, "left", 10, 0.25)
        slips = {
            "the row has not changed. Store the new Q in it": [2, 7],
            "move by a fraction of the gap to the target, not of the target": [4.5, 7],
            "alpha is the share of the target, not of the old Q": [8, 7],
            "Q moved away from the target": [0, 7],
        }
        expect("the row's Qs", list(row.values()), [4, 7], slips)
    with given(f"{row=}, action='right', target=-3, alpha=0.1"):
        tabular_q.update(row, "right", -3, 0.1)
        expect("the row's Qs", list(row.values()), [4, 6])


class TwoSteps(tabular_q.World):
    """A to B pays -1 and B to C pays 3, whatever the action. Then the episode is over."""

    def __init__(self, terminated: bool = True, truncated: bool = False) -> None:
        self.ending, self.clock = (terminated, truncated), 2
        self.taken: list[str] = []

    def reset(self, rng: random.Random) -> str:
        self.clock = 0
        return "A"

    def actions(self, state: str) -> list[str]:
        return ["left", "right"]

    def step(self, action: str) -> tabular_q.Step:
        if self.clock == 2:
            hint = "reset first, and stop when the episode is terminated or truncated"
            raise Wrong(got="a step outside an episode", hint=hint)
        self.clock += 1
        self.taken.append(action)
        return ("B", -1.0, False, False) if self.clock == 1 else ("C", 3.0, *self.ending)


def table() -> Any:
    rows = {"A": (1, 2), "B": (8, 4), "C": (6, 20)}
    return {state: {"left": left, "right": right} for state, (left, right) in rows.items()}


def episode() -> None:
    scene = f"A to B pays -1, B to C pays 3, gamma=0.5, and\nq={table()}\n"
    for terminated, truncated in [(True, False), (False, True), (True, True)]:
        with given(f"{scene}alpha=0.25, epsilon=0, and at C {terminated=}, {truncated=}"):
            world, q = TwoSteps(terminated, truncated), table()
            rewards = tabular_q.learn_episode(world, q, 0.5, 0.25, 0, random.Random(0))
            expect("the rewards returned", rewards, [-1, 3])
            slips: Any = {"the state is never moved on to the next state": ["right", "right"]}
            expect("the actions taken", world.taken, ["right", "left"], slips)
            expect("q['A']['right']", q["A"]["right"], 2.25, hint="use the highest Q of B")
            slips = {
                "nothing follows a terminated episode, so the next value is 0": 9.25,
                "a time-out is not the end of the world: C keeps its value": 6.75,
                "the last step of the episode was not learned from": 8,
            }
            expect("q['B']['left']", q["B"]["left"], 6.75 if terminated else 9.25, slips)

    with given(f"{scene}alpha=1, epsilon=1"):
        for seed in range(20):
            world, q = TwoSteps(), table()
            tabular_q.learn_episode(world, q, 0.5, 1, 1, random.Random(seed))
            slips = {"that is SARSA. Use the highest next Q, whichever action comes next": 1}
            expect(f"q['A'][{world.taken[0]!r}]", q["A"][world.taken[0]], 3, slips)

    with given(f"{scene}alpha=0, epsilon=0.3, for 2,000 episodes"):
        worlds = TwoSteps(), TwoSteps()
        for world in worlds:
            rng = random.Random(0)
            for _ in range(2000):
                tabular_q.learn_episode(world, table(), 0.5, 0, 0.3, rng)
        slips = {"it never explores": 0, "epsilon is the chance of exploring, not of greed": 0.35}
        slips["a random action may be the greedy one too"] = 0.3
        share = world.taken[::2].count("left") / 2000
        expect("the share of 'left' in A", share, 0.15, slips, within=0.04)
        repeats = worlds[0].taken == worlds[1].taken
        expect("one seed gives the same actions twice", repeats, True, hint="draw only from `rng`")
