"""The suite: quick tasks that differ in every way that could trip up one general setting.

A score runs from 0, random play, to 1, the best play known. Settings are chosen on `TUNING` alone.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers

from lander import Env


def in_units(name: str, states: Any, origin: float, rewards: float) -> Env:
    """The same task, for somebody who measures it in other units."""
    env, space = gym.make(name), spaces.Box(-np.inf, np.inf, np.shape(states))
    factors = np.array(states, np.float32)
    env = wrappers.TransformObservation(env, lambda state: (state + origin) * factors, space)
    return wrappers.TransformReward(env, lambda reward: float(reward) * rewards)


def pendulum() -> Env:
    """With five fixed torques, from -2 to 2."""
    env = gym.make("Pendulum-v1")
    return wrappers.TransformAction(env, lambda a: np.array([a - 2.0]), spaces.Discrete(5))


class Invented(gym.Env[Any, Any]):
    """A task of our own says how it `begin`s, and what a `move` pays and whether that ends it."""

    inputs, actions, limit = 1, 2, 100

    def __init__(self) -> None:
        self.observation_space = spaces.Box(-np.inf, np.inf, (self.inputs,))
        self.action_space = spaces.Discrete(self.actions)

    def begin(self) -> None:
        """States begin at zero, unless a task says otherwise."""

    def move(self, action: int) -> tuple[float, bool]:
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.state, self.time = [0.0] * self.inputs, 0
        self.begin()
        return np.array(self.state, np.float32), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward, terminated = self.move(int(action))
        self.time += 1
        return np.array(self.state, np.float32), reward, terminated, self.time == self.limit, {}


class Sparse(Invented):
    """A field of 12 by 12 squares. Only the far corner pays."""

    inputs, actions, limit = 2, 4, 60

    def move(self, action: int) -> tuple[float, bool]:
        axis, forward = divmod(action, 2)
        self.state[axis] = min(max(self.state[axis] + 2 * forward - 1, 0), 11)
        return float(min(self.state) == 11), min(self.state) == 11


class Noisy(Invented):
    """Keep a drifting point near 0. Noise in the reward drowns what one action changes."""

    inputs, actions = 2, 3

    def begin(self) -> None:
        self.state = [self.np_random.uniform(-1, 1), 5000]  # the second input is constant

    def move(self, action: int) -> tuple[float, bool]:
        drift, noise = self.np_random.normal(size=2)
        self.state[0] = min(max(self.state[0] + 0.1 * (action - 1) + 0.03 * drift, -2), 2)
        return noise - abs(self.state[0]), False


class Late(Invented):
    """Walk 25 squares. Only there does the second input begin to vary, and say which way pays."""

    inputs, limit = 2, 60

    def move(self, action: int) -> tuple[float, bool]:
        place, cue = self.state
        if place < 25:
            self.state[0] = max(place + (1 if action else -2), 0)
            reward = 0.1 * (self.state[0] - place)
        else:
            reward = float(action == (cue > 0.002))
        self.state[1] = self.np_random.uniform(0, 0.004) if self.state[0] == 25 else 0
        return reward, False


class Fast(Invented):
    """Five inputs drift and mean nothing. The sixth jumps at every step, and decides the reward."""

    inputs = 6

    def begin(self) -> None:
        self.state = list(self.np_random.normal(size=6))

    def move(self, action: int) -> tuple[float, bool]:
        reward, draws = float(action == (self.state[5] > 0)), self.np_random.normal(size=6)
        self.state = [*(self.state[:5] + 0.01 * draws[:5]), draws[5]]
        return reward, False


class Growing(Invented):
    """A right answer climbs a level, a wrong one falls three, and the top pays 100 times more."""

    inputs, actions = 2, 3

    def move(self, action: int) -> tuple[float, bool]:
        level, question = self.state
        right = action == (question + (level >= 10)) % 3  # the rule changes half way up
        level = min(level + 1, 20) if right else max(level - 3, 0)
        self.state = [level, float(self.np_random.integers(3))]
        return right * 100 ** (level / 20), False


class Parking(Invented):
    """Creep along a line, and stop within one step's length of the mark. Holding overshoots."""

    actions = 3

    def begin(self) -> None:
        self.state = [self.np_random.uniform(-1, 1)]

    def move(self, action: int) -> tuple[float, bool]:
        self.state[0] += 0.04 * (action - 1)
        return float(abs(self.state[0]) < 0.03) - 0.1 * abs(self.state[0]), False


class Stock(Invented):
    """Order 0 to 4 crates a day for a shop. Sales, storage and deliveries are counted in cents."""

    actions = 5

    def move(self, action: int) -> tuple[float, bool]:
        stock = min(self.state[0] + 3 * action, 20)
        sold = min(stock, int(self.np_random.poisson(4)))
        self.state = [stock - sold]
        return 500 * sold - 200 * 3 * action - 600 * (action > 0) - 40 * (stock - sold), False


class Task(NamedTuple):
    make: Callable[[], Env]
    random: float
    best: float

    def score(self, mean: float) -> float:
        return (mean - self.random) / (self.best - self.random)


def stock(name: str, **arguments: Any) -> Callable[[], Env]:
    return lambda: gym.make(name, **arguments)


TUNING = {
    "cartpole": Task(stock("CartPole-v1"), 22, 500),
    "cartpole-units": Task(
        lambda: in_units("CartPole-v1", [1000, 0.001, 57, 1], 3, 1000), 22_000, 500_000
    ),
    "mountaincar": Task(stock("MountainCar-v0"), -200, -98),
    "acrobot": Task(stock("Acrobot-v1"), -499, -70),
    "taxi": Task(stock("Taxi-v4"), -780, 7.9),
    "cliff": Task(stock("CliffWalking-v1", max_episode_steps=100), -1150, -13),
    "frozenlake": Task(stock("FrozenLake-v1"), 0.014, 0.74),
    "lander": Task(stock("LunarLander-v3"), -180, 285),
    "sparse": Task(Sparse, 0.01, 1),
    "noisy": Task(Noisy, -68, -4.2),
    "late": Task(Late, 0.15, 37.5),
    "fast": Task(Fast, 50, 100),
    "growing": Task(Growing, 48, 8481),
    "parking": Task(Parking, -2.5, 88.3),
}
HELD_OUT = {
    "wind": Task(stock("LunarLander-v3", enable_wind=True), -260, 275),
    "pendulum": Task(pendulum, -1240, -145),
    "mountaincar-units": Task(
        lambda: in_units("MountainCar-v0", [0.001, 10_000], -7, 0.0001), -0.02, -0.0098
    ),
    "frozenlake-8x8": Task(stock("FrozenLake8x8-v1"), 0.002, 0.91),
    "blackjack": Task(stock("Blackjack-v1"), -0.39, -0.043),
    "cliff-slippery": Task(stock("CliffWalkingSlippery-v1", max_episode_steps=200), -2120, -65),
    "stock": Task(Stock, -21_900, 73_990),
}
TASKS = TUNING | HELD_OUT


def make(task: str) -> Env:
    """For `python lander.py --env benchmarks.tasks:make --env-arg task=NAME`."""
    return TASKS[task].make()
