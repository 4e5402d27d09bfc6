"""Noughts and crosses against a random player: a whole environment, to copy for your own.

python lander.py --env examples.noughts:Noughts --out runs/noughts
python lander.py --env examples.noughts:Noughts --gif runs/noughts
"""

from typing import Any

import gymnasium as gym
import numpy as np

GRID = np.arange(9).reshape(3, 3)
LINES = np.array([*GRID, *GRID.T, GRID.diagonal(), GRID[::-1].diagonal()])
COLOURS = np.array([(240, 240, 240), (235, 120, 20), (40, 70, 140)], np.uint8)  # empty, us, them


class Noughts(gym.Env[Any, Any]):
    """A square holds 0, 1 if it is ours, or -1. We move first. A win pays 1, and a loss -1."""

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(-1, 1, (9,), np.int8)
        self.action_space = gym.spaces.Discrete(9)
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 1}
        rows, columns = ("top", "middle", "bottom"), ("left", "centre", "right")
        self.action_names = [f"{row} {column}" for row in rows for column in columns]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)  # which seeds self.np_random
        self.board = np.zeros(9, np.int8)
        return self.board.copy(), {"action_mask": self.board == 0}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward = float(self.wins(1, action))
        if reward == 0 and not self.board.all():
            reply = self.np_random.choice(np.flatnonzero(self.board == 0))
            reward = -float(self.wins(-1, reply))
        terminated = bool(reward or self.board.all())
        return self.board.copy(), reward, terminated, False, {"action_mask": self.board == 0}

    def wins(self, player: int, square: int) -> bool:
        assert self.board[square] == 0, "that square is taken"
        self.board[square] = player
        return 3 * player in self.board[LINES].sum(axis=1)

    def render(self) -> Any:
        """A picture is an array of (height, width, 3) bytes: red, green and blue."""
        picture = COLOURS[self.board.reshape(3, 3)].repeat(100, axis=0).repeat(100, axis=1)
        picture[::100] = picture[:, ::100] = 0
        return picture
