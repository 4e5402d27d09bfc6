"""Problems for tabular Q-learning to act in: a Python function, or a Gymnasium environment."""

import math
import random
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from plumbing.errors import InputError
from tabular_q import Step, World

STEP_CAP = 10_000  # for an environment with no time limit, where a bad policy would never finish
MAX_NUMBERS = 100  # in one observation


class FunctionWorld(World):
    """`function(state, action)` returns next_state, reward and optionally terminated."""

    def __init__(
        self,
        function: Callable[[Any, Any], Sequence[Any]],
        actions: Iterable[Hashable],
        starts: Iterable[Hashable],
        time_limit: int = 100,
        steps: int = 300_000,
    ) -> None:
        self.function, self.time_limit, self.steps = function, time_limit, steps
        self.choices, self.starts = list(actions), list(starts)
        if str in (type(actions), type(starts)) or not (self.choices and self.starts):
            raise InputError('give the actions and the start states as lists, such as ["s1"].')

    def reset(self, rng: random.Random) -> Hashable:
        self.state, self.clock = rng.choice(self.starts), 0
        return self.state

    def actions(self, state: Hashable) -> Sequence[Hashable]:
        return self.choices

    def step(self, action: Hashable) -> Step:
        outcome = self.function(self.state, action)
        try:
            state, reward, terminated = outcome if len(outcome) == 3 else (*outcome, False)
            hash(state)
            if math.isfinite(reward):
                self.state, self.clock = state, self.clock + 1
                return state, float(reward), bool(terminated), self.clock >= self.time_limit
        except (TypeError, ValueError):
            pass
        raise InputError(
            f"for {self.state!r} and {action!r} the function returned {outcome!r}. Return a "
            "hashable next state, a finite reward and, optionally, whether the episode ended."
        )


class GymWorld(World):
    """An environment whose observations are whole numbers. It keeps a log of its steps."""

    def __init__(self, name: Any, args: Mapping[str, Any] | None = None) -> None:
        from plumbing.environments import make_stock  # here, so that a maze needs no Gymnasium

        self.env = make_stock(name, args or {})
        actions: Any = self.env.action_space
        if not hasattr(actions, "n") or actions.shape != ():
            raise InputError(f"a table needs Discrete actions, not {actions}. Try FrozenLake-v1.")
        self.choices = range(int(actions.start), int(actions.start + actions.n))
        self.label = labeller(self.env.observation_space)
        self.cap = math.inf if self.env.spec and self.env.spec.max_episode_steps else STEP_CAP
        self.log: Counter[tuple[Any, ...]] = Counter()
        self.cut = 0  # episodes that our cap ended
        self.seeded_by: random.Random | None = None

    def reset(self, rng: random.Random) -> Hashable:
        seed = None if self.seeded_by is rng else rng.getrandbits(32)  # once a run: seeding is slow
        self.state, self.clock, self.seeded_by = self.label(self.env.reset(seed=seed)[0]), 0, rng
        return self.state

    def actions(self, state: Hashable) -> Sequence[Hashable]:
        return self.choices

    def step(self, action: Hashable) -> Step:
        observation, prize, terminated, truncated, _ = self.env.step(action)
        next_state, reward = self.label(observation), float(prize)
        if not math.isfinite(reward):
            raise InputError(f"the environment paid {reward} in state {self.state}. Mend its step.")
        self.log[self.state, action, reward, next_state, bool(terminated)] += 1
        self.state, self.clock = next_state, self.clock + 1
        cut = self.clock >= self.cap and not (terminated or truncated)
        self.cut += cut
        return next_state, reward, terminated, truncated or cut

    def model(self) -> list[tuple[Any, ...]]:
        """The rules that the toy-text environments publish as `P`. They can leave things out."""
        try:
            return [
                (state, action, reward, next_state, terminated, chance)
                for state, choices in getattr(self.env.unwrapped, "P", {}).items()
                for action, outcomes in choices.items()
                for chance, next_state, reward, terminated in outcomes
            ]
        except (AttributeError, TypeError, ValueError):  # some other P
            return []


def labeller(space: Any, name: str = "observation") -> Callable[[Any], Hashable]:
    """What turns an observation from `space` into a number or a tuple, to label a row."""
    if parts := getattr(space, "spaces", None):
        keys = parts if isinstance(parts, Mapping) else range(len(parts))
        labellers = {key: labeller(parts[key], f"{name}[{key!r}]") for key in keys}
        return lambda seen: tuple(label(seen[key]) for key, label in labellers.items())
    if space.shape is None or space.dtype.kind not in "biu" or np.prod(space.shape) > MAX_NUMBERS:
        raise InputError(
            f"a state is at most {MAX_NUMBERS} whole numbers, but {name} is {space}. "
            "Wrap the environment to round it or leave it out, or try lander.py."
        )
    return (lambda seen: tuple(np.ravel(seen).tolist())) if space.shape else int


def walk(world: World, policy: Mapping[Any, Any], rng: random.Random) -> Iterator[tuple[Any, ...]]:
    """Play for ever, at random where `policy` is silent. Yields a table's row, and `truncated`."""
    state = world.reset(rng)
    while True:
        action = policy[state] if state in policy else rng.choice(world.actions(state))
        next_state, reward, terminated, truncated = world.step(action)
        yield state, action, reward, next_state, terminated, truncated
        state = world.reset(rng) if terminated or truncated else next_state


def collect(world: World, size: int, seed: int = 0) -> list[tuple[Any, ...]]:
    """Act at random, and log `size` rows of (state, action, reward, next_state, terminated)."""
    return [row[:5] for row in islice(walk(world, {}, random.Random(seed)), size)]
