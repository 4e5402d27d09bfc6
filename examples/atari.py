"""Space Invaders, from the console's memory.

The agent never knew that it was flying a lander: it maps numbers to actions. So give it other
numbers. The Atari 2600 keeps a whole game in 128 bytes of memory, and their bits are our state.

The new idea is that the state is a choice. One picture of the screen does not show which way a shot
is moving, so it lacks the Markov property, and DQN on pixels has to stack four. Memory has all that
decides the future. But it is badly arranged: a byte may be a position, a counter, or eight
unrelated switches, and the network has to find out which. On pixels, a convolution knows from the
start that near things matter to each other. Do not expect to come close to that.

Run `python -m examples.atari`. It takes any setting of lander.py, and prints how to watch the run.
"""

import sys
from typing import Any

import gymnasium as gym
import numpy as np

import lander
from plumbing.errors import one_line_errors, require
from refinements import Tuned

SETTINGS = [
    "--agent examples.atari:Defender --env ale_py:ALE/SpaceInvaders-v5",
    "--env-arg obs_type=ram max_episode_steps=27000",  # the game's own limit: half an hour of play
    "--steps 500k --buffer-size 50k --warmup 2000 --exploration 0.05",
    "--hidden 128 64 --activation relu --lr 0.0005 --update-every 4 --tau 0.02",
    "--hold 2 --n-step 5 --gamma 0.985 --reward-scale 1",
    "--input-scale 0.33",  # a thousand inputs add up
]


class HitsAndLives(gym.Wrapper[Any, Any, Any, Any]):
    """Any hit pays 1 and a lost life costs 3. The game's own score says nothing of dying."""

    def reset(self, **arguments: Any) -> Any:
        memory, info = self.env.reset(**arguments)
        self.lives = info["lives"]
        return memory, info

    def step(self, action: Any) -> Any:
        memory, points, terminated, truncated, info = self.env.step(action)
        reward = (float(points) > 0) - 3.0 * (info["lives"] < self.lives)
        self.lives = info["lives"]
        return memory, reward, terminated, truncated, info


class Defender(Tuned):
    def wrap(self, env: lander.Env) -> lander.Env:
        bits = gym.spaces.MultiBinary(8 * 128)
        return gym.wrappers.TransformObservation(HitsAndLives(env), np.unpackbits, bits)


@one_line_errors()
def main() -> None:
    require("ale_py", "atari")
    lander.main(" ".join(SETTINGS).split() + sys.argv[1:])


if __name__ == "__main__":
    main()
