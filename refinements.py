"""After chapter 4: the refinements that make DQN learn in seconds.

Plain DQN needs none of this. The tuned preset adds four ideas, each behind a setting, and
docs/results.md shows what happens without each.

    hold       Repeat each action for a few steps, as the Atari DQN did. One puff of an engine
               changes so little that the actions' Qs differ by less than the network's error, but
               a burn is easy to tell from a coast. Gymnasium's `RepeatAction` does the repeating.
    n_step     Carry rewards back several decisions in one update: `NStep`, in replay.py.
    lr_decay   Shrink the learning rate. Large steps learn fast, but only small ones settle.
    scaling    Networks learn best from numbers near 1: `reward_scale`, and `Rescale` below.

The lander leaves two more switched off: Double DQN, below, and prioritized replay, in replay.py.
"""

from collections.abc import Sequence

import numpy as np

from nn import Array


class Rescale:
    """A first layer that learns nothing: it brings the inputs to useful sizes.

    >>> Rescale(n_inputs=2, scale=[1, 100]).forward(np.array([0.5, 0.01]))
    array([0.5, 1. ])
    """

    def __init__(self, n_inputs: int, scale: Sequence[float]) -> None:
        self.centre = np.zeros(n_inputs, np.float32)
        self.scale = np.full(n_inputs, scale, np.float32)

    def fit(self, states: Array) -> None:
        """For `normalize`, when the units are unknown: measure each input in its own range."""
        ranges = np.ptp(states, axis=0)
        self.centre[:] = states.mean(axis=0)
        self.scale /= np.where(ranges > 0, ranges, np.maximum(abs(self.centre), 1))

    def forward(self, x: Array) -> Array:
        return (x - self.centre) * self.scale

    def backward(self, d_y: Array) -> Array:
        return d_y * self.scale


def double_td_target(reward: Array, discount: Array, next_q: Array, chooser_q: Array) -> Array:
    """Double DQN (van Hasselt et al., 2016): one network picks the action, the other values it.

    The largest of several noisy guesses is usually too large, and DQN's max passes that error on.
    A second network is unlikely to share the lucky error. Here it picks 6 where max would take 10:

    >>> next_q, chooser_q = np.array([[6.0, 10.0]]), np.array([[8.0, 7.0]])
    >>> double_td_target(np.array([-1.0]), np.array([0.5]), next_q, chooser_q)
    array([2.])
    """
    target: Array = reward + discount * next_q[np.arange(len(next_q)), chooser_q.argmax(axis=1)]
    return target
