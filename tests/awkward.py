"""Environments that each do one thing that a user's own might."""

import random

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Stairs(gym.Env):
    """Action 1 climbs a stair and action 0 slides to the bottom. The best return is -3."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(2)
    cost = 1.0

    def show(self):
        return self.stair

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.stair = 0
        return self.show(), {}

    def step(self, action):
        self.stair = (self.stair + 1) * int(action)
        return self.show(), -self.cost, self.stair == 3, False, {}


class Lottery(Stairs):
    """Which action wins is drawn once, when the environment is made."""

    action_space = spaces.Discrete(9)

    def __init__(self):
        self.winner = self.draw()

    def draw(self):
        return random.randrange(9)

    def step(self, action):
        return 0, float(action == self.winner), True, False, {}


class Unseedable(Lottery):
    made = 0

    def draw(self):
        Unseedable.made += 1
        return Unseedable.made % 9


class Marathon(Stairs):
    def step(self, action):
        self.stair += 1
        return 0, 1.0, False, self.stair == 1200, {}


class Talkative(Stairs):
    def step(self, action):
        return *super().step(action)[:4], {"loss": 1e12, "episode": "one", "steps": -1}


class Cheap(Stairs):
    cost = 1e-5


class Fragile(Stairs):
    calls = 0

    def step(self, action):
        self.calls += 1
        if self.calls == 900:
            raise ConnectionError("the simulator hung up")
        return super().step(action)


class Undefined(Stairs):
    observation_space = spaces.Box(-np.inf, np.inf, (2,))

    def show(self):
        return np.array([1, np.nan if self.stair == 2 else self.stair], np.float32)


class Priceless(Stairs):
    cost = np.inf


class Sentence(gym.Space):
    pass


class Instructed(Stairs):
    observation_space = spaces.Dict(stair=spaces.Discrete(4), mission=Sentence())

    def show(self):
        return {"stair": self.stair, "mission": "climb"}


class OldReset(Stairs):
    def reset(self):
        return super().reset()[0]


class OldStep(Stairs):
    def step(self, action):
        return *super().step(action)[:3], {}


def with_statistics():
    return gym.wrappers.RecordEpisodeStatistics(Stairs())


def in_thousands():
    return gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: 1000 * reward)


for kind in (Lottery, OldReset, OldStep):
    gym.register(f"{kind.__name__}-v0", kind)
