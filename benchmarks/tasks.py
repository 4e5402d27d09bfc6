"""The suite: quick tasks that differ in every way that could trip up one general setting.

A score runs from 0, random play, to 1, the best play known. Settings are chosen on `TUNING` alone.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers

from examples.noughts import Noughts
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


class Growing(Invented):
    """A right answer climbs a level, a wrong one falls three, and the top pays 100 times more."""

    inputs, actions = 2, 3

    def move(self, action: int) -> tuple[float, bool]:
        level, question = self.state
        right = action == (question + (level >= 10)) % 3  # the rule changes half way up
        level = min(level + 1, 20) if right else max(level - 3, 0)
        self.state = [level, float(self.np_random.integers(3))]
        return right * 100 ** (level / 20), False


class Stock(Invented):
    """Order 0 to 4 crates a day for a shop. Sales, storage and deliveries are counted in cents."""

    actions = 5

    def move(self, action: int) -> tuple[float, bool]:
        stock = min(self.state[0] + 3 * action, 20)
        sold = min(stock, int(self.np_random.poisson(4)))
        self.state = [stock - sold]
        return 500 * sold - 200 * 3 * action - 600 * (action > 0) - 40 * (stock - sold), False


class Battery(Invented):
    """For a week, sell, wait or buy each hour. The price follows the day, and seldom spikes."""

    inputs, actions, limit = 3, 3, 168

    def begin(self) -> None:
        self.state = [0, 30, 0]

    def move(self, action: int) -> tuple[float, bool]:
        charge, price, hour = self.state
        bought, hour = min(max(charge + action - 1, 0), 6) - charge, (hour + 1) % 24
        noise = 8 * self.np_random.normal() + 300 * (self.np_random.random() < 0.02)
        self.state = [charge + bought, 50 - 25 * np.cos(hour * np.pi / 12) + noise, hour]
        return -bought * price * (1 if bought > 0 else 0.9), False


class Queue(Invented):
    """Two roads meet at a traffic light. A change wastes a step, and each waiting car costs."""

    inputs = 3

    def move(self, action: int) -> tuple[float, bool]:
        *cars, green = self.state
        if action == green:
            cars[action] = max(cars[action] - 1, 0)
        arrivals = self.np_random.random(2) < (0.2, 0.4)
        self.state = [*np.minimum(cars + arrivals, 9).tolist(), action]
        return -sum(self.state[:2]), False


class Machine(Invented):
    """Run a machine for 10, or service it for 30. The more worn, the likelier a loss of 300."""

    def move(self, action: int) -> tuple[float, bool]:
        breaks = not action and self.np_random.random() < 0.004 * self.state[0]
        self.state = [0 if action or breaks else self.state[0] + 1]
        return -30 if action else -300 if breaks else 10, False


class Task(NamedTuple):
    make: Callable[[], Env]
    random: float
    best: float
    episodes: int = 100  # enough to score it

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
    "taxi": Task(stock("Taxi-v4"), -186.18, 7.93, 1000),
    "frozenlake-8x8": Task(stock("FrozenLake8x8-v1"), 0.002, 0.91, 1000),
    "pendulum": Task(pendulum, -1240, -145, 300),
    "late": Task(Late, 0.15, 37.5),
    "growing": Task(Growing, 48, 8481),
    "stock": Task(Stock, -21_900, 73_990),
    "battery": Task(Battery, -415, 2415, 500),
    "noughts": Task(Noughts, 0.297, 0.995, 10_000),
}
HELD_OUT = {
    "cliff": Task(stock("CliffWalking-v1", max_episode_steps=100), -1150, -13),
    "cliff-slippery": Task(stock("CliffWalkingSlippery-v1", max_episode_steps=200), -2120, -65),
    "frozenlake": Task(stock("FrozenLake-v1"), 0.014, 0.744, 2000),
    "blackjack": Task(stock("Blackjack-v1"), -0.39, -0.043, 50_000),
    "rainy-taxi": Task(stock("Taxi-v4", is_rainy=True), -187.25, 3.95, 1000),
    "mountaincar-units": Task(
        lambda: in_units("MountainCar-v0", [0.001, 10_000], -7, 0.0001), -0.02, -0.0098
    ),
    "noisy": Task(Noisy, -68, -4.2, 1000),
    "queue": Task(Queue, -806.27, -141.11, 1000),
    "machine": Task(Machine, -1059.85, 235.08, 1000),
}
TASKS = TUNING | HELD_OUT


def make(task: str) -> Env:
    """For `python lander.py --env benchmarks.tasks:make --env-arg task=NAME`."""
    return TASKS[task].make()
