"""Random small tasks whose rules are known, so that chapter 1's table can check the network.

Each has rare large rewards. They differ in their layout, in how they show a state, in their units,
and in whether some moves are illegal. To train on one:

    python lander.py --env benchmarks.generated:Generated --env-arg number=3
"""

from bisect import bisect
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import tabular_q
from lander import Agent

LIMIT = 100  # steps in an episode
MOVES = (0, 1), (1, 0), (0, -1), (-1, 0)


class Outcome(NamedTuple):
    reward: float
    next_state: int
    terminated: bool
    chance: float


Rules = dict[int, dict[int, list[Outcome]]]  # for each state, each legal action's outcomes


def grid(rng: np.random.Generator, side: int) -> Rules:
    """Walk to one exact cell. A move costs 1, and some cells are traps that seldom spring."""
    goal, slip = int(rng.integers(side, side * side)), rng.choice([0, 0.1])
    traps = rng.random(side * side) < 0.2

    def outcomes(state: int, action: int, chance: float) -> list[Outcome]:
        row, column = np.clip(np.add(divmod(state, side), MOVES[action]), 0, side - 1)
        to = int(row * side + column)
        risk = 0.05 * traps[to]
        usual = Outcome(-1, to, to == goal, chance * (1 - risk))
        return [usual, Outcome(-60, to, to == goal, chance * risk)]

    return {
        s: {a: outcomes(s, a, 1 - slip) + outcomes(s, (a + 1) % 4, slip) for a in range(4)}
        for s in range(side * side)
    }


def web(rng: np.random.Generator, size: int) -> Rules:
    """Any state may lead to any other. Some actions usually pay and seldom ruin, or the reverse."""

    def outcomes() -> list[Outcome]:
        usual, surprise = rng.normal(), rng.choice([0, 0, -1, 1]) * rng.uniform(20, 60)
        usual -= np.sign(surprise)  # so the median misleads
        first, second, third = rng.integers(size, size=3).tolist()
        common = [Outcome(usual, first, False, 0.65), Outcome(usual, second, False, 0.2)]
        common.append(Outcome(usual, third, True, 0.1))
        return [*common, Outcome(usual + surprise, third, False, 0.05)]

    return {s: {a: outcomes() for a in range(4)} for s in range(size)}


class Generated(gym.Env[Any, Any]):
    """Task `number`. It starts in state 0, and raises if an illegal move is played."""

    action_space = spaces.Discrete(4)

    def __init__(self, number: int, side: int | None = None) -> None:
        rng, is_grid = np.random.default_rng([number, 2015]), number % 2 == 0
        side = side or int(rng.integers(5, 11) if is_grid else rng.integers(2, 5))
        self.rules = grid(rng, side) if is_grid else web(rng, side * side)
        self.unit, self.has_masks = 10.0 ** rng.integers(-3, 4), number % 3 == 0
        for actions in self.rules.values():
            if self.has_masks and rng.random() < 0.5:
                del actions[int(rng.integers(4))]
        self.observations: Sequence[Any] = range(side * side)
        self.observation_space = spaces.Discrete(side * side)
        if rng.random() < (0.75 if is_grid else 0.5):  # as two coordinates, each in odd units
            places = np.array([divmod(state, side) for state in self.rules]) + rng.integers(-50, 50)
            self.observations = list(np.array(10.0 ** rng.integers(-3, 4, 2) * places, np.float32))
            self.observation_space = spaces.Box(-np.inf, np.inf, (2,))

    def show(self, state: int) -> tuple[Any, dict[str, Any]]:
        if not self.has_masks:
            return self.observations[state], {}
        mask = np.array([action in self.rules[state] for action in range(4)], np.int8)
        return self.observations[state], {"action_mask": mask}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = self.clock = 0
        return self.show(0)

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        outcomes = self.rules[self.state][action]
        ends = list(accumulate(outcome.chance for outcome in outcomes))
        reward, self.state, terminated, _ = outcomes[
            bisect(ends, self.np_random.random() * ends[-1])
        ]
        self.clock += 1
        observation, info = self.show(self.state)
        return observation, reward * self.unit, terminated, self.clock == LIMIT, info

    def true_q(self, gamma: float) -> tabular_q.Table:
        rows = [
            (state, action, outcome.reward * self.unit, *outcome[1:])
            for state, actions in self.rules.items()
            for action, outcomes in actions.items()
            for outcome in outcomes
            if outcome.chance > 0
        ]
        return tabular_q.value_iteration(rows, gamma)

    def expected(
        self, choices: Callable[[int], Sequence[Any]]
    ) -> tuple[float, Mapping[int, float]]:
        """Exactly: the return of picking evenly from `choices(state)`, and each state's visits."""
        size = len(self.rules)
        onward, reward = np.zeros((size, size)), np.zeros(size)
        for state in self.rules:
            for action in (actions := choices(state)):
                for prize, next_state, terminated, chance in self.rules[state][action]:
                    reward[state] += chance / len(actions) * prize * self.unit
                    onward[state, next_state] += chance / len(actions) * (not terminated)
        here, visits = np.eye(size)[0], np.zeros(size)
        for _ in range(LIMIT):
            here, visits = here @ onward, visits + here
        return float(visits @ reward), dict(enumerate(visits))


def judge(agent: Agent, task: Generated) -> tuple[float, float]:
    """The policy's score, from 0 for random play to 1 for the best, and the error of its Qs.

    That is the mean over the agent's own moves, as a fraction of the same gap in returns.
    """
    q = task.true_q(agent.settings.gamma)
    moves = {state: agent.policy()(*task.show(state)) for state in task.rules}
    best, _ = task.expected(lambda state: [tabular_q.greedy(q[state])])
    luck, _ = task.expected(lambda state: list(q[state]))
    ours, visits = task.expected(lambda state: [moves[state]])
    errors = [agent.values(agent.state_of(*task.show(s)))[a] - q[s][a] for s, a in moves.items()]
    error = np.average(np.abs(errors), weights=list(visits.values()))
    return (ours - luck) / (best - luck), float(error / (best - luck))
