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


class Gamble(Stairs):
    """One move. Action 0 pays `sure`; action 1 pays `usual`, or now and then `rare`."""

    def __init__(self, sure=0, usual=1, rare=-100, chance=0.05):
        self.sure, self.usual, self.rare, self.chance = sure, usual, rare, chance

    def step(self, action):
        risky = self.rare if self.np_random.random() < self.chance else self.usual
        return 1, risky if action else self.sure, True, False, {}


class Glitch(Stairs):
    """Name the sign of a cue. Once, the reward or the cue is a million times too large."""

    observation_space, calls = spaces.Box(-np.inf, np.inf, (1,)), 0

    def __init__(self, where):
        self.where = where

    def show(self):
        self.calls += 1
        self.cue = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.cue * (1e6 if (self.where, self.calls) == ("cue", 400) else 1)

    def step(self, action):
        wild = (self.where, self.calls) == ("reward", 400)
        return self.cue, -1e6 if wild else float(action == (self.cue[0] > 0)), True, False, {}


class Guarded(Stairs):
    """Action 2 would win at once, but is legal only on stair 1. The best return is -2."""

    action_space = spaces.Discrete(3)

    def info(self):
        return {"action_mask": np.array([self.stair > 0, self.stair < 3, self.stair == 1], np.int8)}

    def reset(self, seed=None, options=None):
        return super().reset(seed)[0], self.info()

    def step(self, action):
        assert self.info()["action_mask"][action], "an illegal move"
        self.stair = (0, self.stair + 1, 3)[action]
        return self.stair, -1.0, self.stair == 3, False, self.info() if self.stair < 3 else {}


class Forgetful(Guarded):
    def step(self, action):
        return *super().step(action)[:4], {}


class Cornered(Guarded):
    def info(self):
        return {"action_mask": [0, self.stair == 0, 0]}


class GlobalDice(Stairs):
    def step(self, action):
        slips = random.random() < 0.1 or np.random.random() < 0.1
        return super().step(0 if slips else action)


class OldSeeding(Stairs):
    def reset(self, seed=None, options=None):
        np.random.seed(seed)
        return super().reset(seed)


class Boxed(Stairs):
    cost, reward_threshold = np.array([1.0]), np.float32(-4)


class TwoGoals(Stairs):
    cost = np.array([1.0, 2.0])


class OffByOne(Stairs):
    observation_space = spaces.Discrete(3)


class Spilling(Stairs):
    observation_space = spaces.MultiDiscrete([2, 2])

    def show(self):
        return np.array([self.stair, 0])


class Stuck(Stairs):
    def step(self, action):
        return 0, 0.0, False, False, {}


class Textual(Stairs):
    render_mode = property(lambda self: "ansi")

    def render(self):
        return "#" * self.stair


class Particular(Stairs):
    def __init__(self, **arguments):
        assert repr(arguments) == "{'goal': (6, 9), 'costs': {1: {2}}}"


class Broken(Stairs):
    def __init__(self):
        raise ValueError("my own mistake")


def normalized():
    return gym.wrappers.NormalizeObservation(gym.make("CartPole-v1"))


def normalized_rewards():
    return gym.wrappers.NormalizeReward(gym.make("CartPole-v1"))


def vector():
    return gym.make_vec("CartPole-v1", 2)


def misspelt():
    return gym.make("CartPol-v1")


def with_statistics():
    return gym.wrappers.RecordEpisodeStatistics(Stairs())


def in_thousands():
    return gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: 1000 * reward)


for kind in (Lottery, OldReset, OldStep):
    gym.register(f"{kind.__name__}-v0", kind)


class Corridor(gym.Env):
    """Walk right to 3 for a reward. Its actions are -1, 0 and 1, and it reuses its state array."""

    def __init__(self):
        self.observation_space = spaces.Box(-100, 100, (1,))
        self.action_space = spaces.Discrete(3, start=-1)
        self.position = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position[:] = 0
        return self.position, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.position += action
        arrived = bool(self.position[0] == 3)
        return self.position, float(arrived), arrived, False, {}


class Shaped(gym.Env):
    """Random observations from any space."""

    action_space = spaces.Discrete(2)

    def __init__(self, space):
        self.observation_space = SPACES[space]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 1.0, True, False, {}


SPACES = {
    "image": spaces.Box(0, 255, (2, 3), np.uint8),
    "tuple": spaces.Tuple([spaces.Discrete(3, start=5), spaces.MultiBinary(2)]),
    "dict": spaces.Dict([("z", spaces.MultiDiscrete([2, 3])), ("a", spaces.Box(0, 1, (2,)))]),
    "text": spaces.Text(3, charset="cab"),
    "one of": spaces.OneOf([spaces.Discrete(2), spaces.Box(0, 1, (3,))]),
    "sequence": spaces.Sequence(spaces.Discrete(2)),
}
gym.register(
    "Corridor-v0", Corridor, max_episode_steps=6, reward_threshold=1, disable_env_checker=True
)
gym.register("Shaped-v0", Shaped)
