"""Space Invaders, with the default agent unchanged.

The agent never knew that it was flying a lander: it maps numbers to actions. So give it other
numbers. The Atari 2600 keeps a whole game in 128 bytes of memory, and those bytes are our state.

The new idea is that the state is a choice. One picture of the screen does not show which way a shot
is moving, so it lacks the Markov property, and DQN on pixels has to stack four. Memory has all that
decides the future, in 128 numbers. But it is badly arranged: a byte may be a position, a counter,
or eight unrelated switches, and the network has to find out which. On pixels, a convolution knows
from the start that near things matter to each other. RL Zoo's convolutional DQN scores 623 after
10 million steps, eight times as many as we take here. Do not expect to come close.

Run `python -m examples.atari`. It takes any setting of lander.py, and prints how to watch the run.
"""

import sys

import lander
from plumbing.errors import one_line_errors, require

SETTINGS = [
    "--env ale_py:ALE/SpaceInvaders-v5",
    "--env-arg obs_type=ram max_episode_steps=27000",  # the game's own limit: half an hour of play
    "--steps 1200k --buffer-size 200k --warmup 5000",
    "--hidden 256 128 --activation relu --lr 0.0005 --update-every 4 --tau 0.005",
    "--hold 2 --n-step 5 --gamma 0.985 --epsilon-decay 0.99 --epsilon-min 0.03",
    "--reward-scale 0.05",  # an invader pays 5 to 30, and the mother ship 200
]


@one_line_errors()
def main() -> None:
    require("ale_py", "atari")
    lander.main(" ".join(SETTINGS).split() + sys.argv[1:])


if __name__ == "__main__":
    main()
