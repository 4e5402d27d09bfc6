import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import lander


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


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys, monkeypatch):
    """Run lander.py's command line, and return what it printed. Figures are tested elsewhere."""
    monkeypatch.setattr("plumbing.dqn.command.installed", lambda _: False)

    def run(line):
        lander.main(line.split())
        return capsys.readouterr().out

    return run
