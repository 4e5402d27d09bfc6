"""The checks of chapter 1."""

import random
from copy import deepcopy
from typing import Any

import tabular_q

from .trials import Trial, Wrong, expect

ENDINGS = [(True, False), (False, True), (True, True)]  # terminated, truncated


def td_target(t: Trial) -> None:
    """The reward is paid now. Which part of the target comes a step later?"""
    for discount in [0.5, 0.9, 0, 1, 0.99] * 6:
        reward, next_value = t.numbers(2, size=200 if discount == 0.99 else 3).tolist()
        t.given(reward=reward, discount=discount, next_value=next_value)
        t.compare("the target", tabular_q.td_target(reward, discount, next_value))


def update(t: Trial) -> None:
    """An alpha of 0 leaves Q where it is, and 1 puts it on the target. Only one Q changes."""
    for alpha in [0.25, 0.1, 0, 1, 0.7] * 6:
        left, right, target = t.numbers(3, size=200 if alpha == 0.7 else 3).tolist()
        row: Any = {"left": left, "right": right}
        action = list(row)[t.rng.randint(2)]
        t.given(row=row, action=action, target=target, alpha=alpha)
        tabular_q.update(row, action, target, alpha)
        t.compare("the row afterwards", list(row.items()))


class Tour(tabular_q.World):
    """One episode along a fixed route. A state that is not in `rows` offers only 'wait'."""

    def __init__(self, rows: Any, route: Any, rewards: Any, ending: Any = (True, False)) -> None:
        self.rows, self.route, self.rewards, self.ending = rows, route, rewards, ending
        self.q = tabular_q.BlankTable(self)
        self.q.update(deepcopy(rows))
        self.taken: list[Any] = []

    def reset(self, rng: random.Random) -> Any:
        return rng.choice(self.route[:1])

    def actions(self, state: Any) -> list[Any]:
        return list(self.rows.get(state, ["wait"]))

    def step(self, action: Any) -> tabular_q.Step:
        clock = len(self.taken)
        if clock == len(self.rewards):
            raise Wrong(got="a step after the episode was terminated or truncated")
        if action not in self.actions(self.route[clock]):
            raise Wrong(got=f"the action {action!r} in state {self.route[clock]}, which lacks it")
        self.taken.append(action)
        terminated, truncated = self.ending if clock + 1 == len(self.rewards) else (False, False)
        return self.route[clock + 1], self.rewards[clock], terminated, truncated


def expect_learning(t: Trial, learn: Any) -> None:
    """All that Q-learning and SARSA have in common."""
    for case in range(90):
        rows = {s: dict(zip("abc"[s % 2 :], t.numbers(3).tolist(), strict=False)) for s in range(3)}
        route, ending = t.rng.randint(5, size=2 + case // 9).tolist(), ENDINGS[case % 3]
        rewards = t.numbers(len(route) - 1).round(case % 2).tolist()
        gamma, alpha = [(0.5, 0.25), (0.9, 0.1), (1, 1), (0, 0.5)][case % 4]
        words = f"{gamma=}, {alpha=}, epsilon=0. States that are not in q yet offer only 'wait'"
        t.given(words, q=rows, states=route, rewards=rewards, terminated_and_truncated=ending)
        world = Tour(rows, route, rewards, ending)
        result = learn(world, world.q, gamma, alpha, 0, random.Random(case))
        t.compare("the actions taken", world.taken)
        for state in range(5):
            t.compare(f"the Qs of state {state} afterwards", list(world.q[state].values()))
        expect("the rewards returned", result, rewards)

    for qs, epsilon, shares in [
        ([-1, 0, -2], 0.3, [0.1, 0.8, 0.1]),
        ([1, -1, 0], 0.75, [0.5, 0.25, 0.25]),
        ([0, 0, 0], 0, [1 / 3] * 3),
    ]:
        t.given("6,000 steps in one state, with alpha=0", its_Qs=qs, epsilon=epsilon)
        worlds = [Tour({0: dict(enumerate(qs))}, [0] * 6001, [1] * n) for n in (6000, 50, 50)]
        for world, seed in zip(worlds, (0, 0, 1), strict=True):
            learn(world, world.q, 0.5, 0, epsilon, random.Random(seed))
        taken, twin, other = (world.taken for world in worlds)
        got = [taken.count(action) / 6000 for action in range(3)]
        expect("each action's share", got, shares, "see when to pick at random", within=0.03)
        expect("`rng` alone fixes the actions", taken[:50] == twin != other, True, "use rng")


def wander(t: Trial, learn: Any) -> tuple[Tour, list[float]]:
    """Act at random. Returns the world, and what was learned for each action but the last."""
    rows = {s: dict(zip("ab", t.numbers(2).tolist(), strict=True)) for s in range(31)}
    t.given("gamma=1, alpha=1, epsilon=1. The states go 0, 1, 2, ... and pay nothing", q=rows)
    world = Tour(rows, range(31), [0] * 30)
    learn(world, world.q, 1, 1, 1, random.Random(0))
    return world, [world.q[state][action] for state, action in enumerate(world.taken[:-1])]


def episode(t: Trial) -> None:
    """Every step teaches, and carries something into the next. After which kind of stop could the
    agent have gone on earning? A value is a row's highest Q, not key. It may be below 0, or new.
    """
    expect_learning(t, tabular_q.learn_episode)
    hint = "a target counts on the best play afterwards, whatever is really played next"
    t.compare("the new Q of each action taken", wander(t, tabular_q.learn_episode)[1], hint)
