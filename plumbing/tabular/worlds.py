"""Problems for tabular Q-learning to act in: a Python function, or a Gymnasium environment."""

import math
import random
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from plumbing.errors import InputError, check_range
from plumbing.tabular.models import Row

Step = tuple[Hashable, float, bool, bool]  # next state, reward, terminated, truncated


@dataclass
class World:
    """What an agent can do in a problem, and the settings that suit it."""

    actions: Callable[[Any], Sequence[Hashable]]  # those on offer in a state
    reset: Callable[[random.Random], Hashable]  # begin an episode, and return its first state
    step: Callable[[Any], Step]  # take an action
    time_limit: int  # steps in an episode
    steps: int  # how long to train, unless a number of episodes is given
    gamma: float = 0.99
    alpha: float | None = None  # None: fading
    model: Sequence[Row] = ()  # the true rules, where known. Q-learning never looks at them


def check_settings(
    gamma: float,
    alpha: float | None = None,
    epsilon: float | None = None,
    episodes: int | None = None,
) -> None:
    check_range("gamma", gamma, 0, 1)
    check_range("alpha", alpha, 1e-9, 1)
    check_range("epsilon", epsilon, 0, 1)
    check_range("episodes", episodes, 1, 10_000_000)


class Simulation:
    """Runs a rule, (state, action, rng) -> (next state, reward, terminated), against a clock."""

    def __init__(
        self,
        rule: Callable[[Any, Any, random.Random], tuple[Hashable, float, bool]],
        starts: Sequence[Hashable],
        time_limit: int,
    ) -> None:
        self.rule, self.starts, self.time_limit = rule, starts, time_limit

    def reset(self, rng: random.Random) -> Hashable:
        self.rng, self.state, self.clock = rng, rng.choice(self.starts), 0
        return self.state

    def step(self, action: Hashable) -> Step:
        self.state, reward, terminated = self.rule(self.state, action, self.rng)
        self.clock += 1
        return self.state, reward, terminated, self.clock >= self.time_limit


def from_function(
    function: Callable[[Any, Any], Sequence[Any]],
    actions: Iterable[Hashable],
    starts: Iterable[Hashable],
    time_limit: int = 100,
    steps: int = 300_000,
) -> World:
    """`function(state, action)` returns next_state, reward and optionally terminated."""
    if isinstance(actions, str) or isinstance(starts, str):
        raise InputError('give the actions and the start states as lists, such as ["s1"].')
    action_list, start_list = list(actions), list(starts)
    if not action_list or not start_list:
        raise InputError("give at least one action and one start state.")
    check_range("time_limit", time_limit, 1, 10**9)

    def rule(state: Hashable, action: Hashable, _: object) -> tuple[Hashable, float, bool]:
        outcome = function(state, action)
        try:
            next_state, reward, terminated = outcome if len(outcome) == 3 else (*outcome, False)
            hash(next_state)
            if math.isfinite(reward):
                return next_state, float(reward), bool(terminated)
        except (TypeError, ValueError):
            pass
        raise InputError(
            f"for {state!r} and {action!r} the function returned {outcome!r}. Return a hashable "
            "next state, a finite reward and, optionally, whether the episode ended."
        )

    simulation = Simulation(rule, start_list, time_limit)
    return World(lambda _: action_list, simulation.reset, simulation.step, time_limit, steps)


def from_gymnasium(name: str, args: Mapping[str, Any] | None = None) -> World:
    """An environment with discrete states. The toy-text ones publish their model as `P`."""
    # Imported here, so that the maze starts without waiting for Gymnasium.
    from gymnasium.spaces import Discrete, Tuple

    from plumbing.environments import make_stock

    env = make_stock(name, args or {})
    states, actions = env.observation_space, env.action_space
    parts = states.spaces if isinstance(states, Tuple) else [states]
    if not isinstance(actions, Discrete) or not all(isinstance(p, Discrete) for p in parts):
        raise InputError(
            f"a table needs discrete states and actions, and {name} does not have them. "
            "Try FrozenLake-v1, or lander.py for states made of real numbers."
        )
    seeded_by = None

    def reset(rng: random.Random) -> Any:
        nonlocal seeded_by
        seed = None if seeded_by is rng else rng.getrandbits(32)  # once a run: seeding is slow
        seeded_by = rng
        return env.reset(seed=seed)[0]

    def step(action: Hashable) -> Step:
        next_state, reward, terminated, truncated, _ = env.step(action)
        return next_state, float(reward), terminated, truncated

    model = [
        Row(state, action, reward, next_state, terminated, chance)
        for state, choices in getattr(env.unwrapped, "P", {}).items()
        for action, outcomes in choices.items()
        for chance, next_state, reward, terminated in outcomes
    ]
    action_list = range(int(actions.start), int(actions.start + actions.n))
    time_limit = env.get_wrapper_attr("_max_episode_steps")
    return World(lambda _: action_list, reset, step, time_limit, steps=400_000, model=model)


def collect(world: World, size: int, seed: int = 0) -> list[tuple[Any, ...]]:
    """Act at random, and log `size` rows of (state, action, reward, next_state, terminated)."""
    rng = random.Random(seed)
    rows: list[tuple[Any, ...]] = []
    state = world.reset(rng)
    for _ in range(size):
        action = rng.choice(world.actions(state))
        next_state, reward, terminated, truncated = world.step(action)
        rows.append((state, action, reward, next_state, terminated))
        state = world.reset(rng) if terminated or truncated else next_state
    return rows
