"""Optional steps: two derivations and two bug hunts. They do not count toward the score."""

import random
from collections.abc import Hashable

import numpy as np

from lander import follow
from nn import Array
from tabular_q import Table, World, greedy, td_target, update


def sarsa_episode(
    world: World, q: Table, gamma: float, alpha: float, epsilon: float, rng: random.Random
) -> list[float]:
    """As `learn_episode`, but a target uses the Q of the action that is really taken next."""

    def choose(row: dict[Hashable, float]) -> Hashable:
        explore = rng.random() < epsilon or not any(row.values())
        return rng.choice(list(row)) if explore else greedy(row)

    row, rewards = q[world.reset(rng)], []
    action = choose(row)
    while True:
        next_state, reward, terminated, truncated = world.step(action)
        next_action = None if terminated else choose(q[next_state])
        next_value = 0.0 if terminated else q[next_state][next_action]
        update(row, action, td_target(reward, gamma, next_value), alpha)
        rewards.append(reward)
        if terminated or truncated:
            return rewards
        row, action = q[next_state], next_action


class LayerNorm:
    """Give each row mean 0 and variance 1. `x` is a batch, or a single row."""

    def forward(self, x: Array) -> Array:
        self.spread = np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)
        self.y = (x - x.mean(axis=-1, keepdims=True)) / self.spread
        return np.asarray(self.y)

    def backward(self, d_y: Array) -> Array:
        """Return d_x. Unlike in an activation, every output of a row depends on every input."""
        through_mean = d_y.mean(axis=-1, keepdims=True)
        through_spread = self.y * (d_y * self.y).mean(axis=-1, keepdims=True)
        return np.asarray((d_y - through_mean - through_spread) / self.spread)


def td_loss(q: Array, actions: Array, targets: Array) -> float:
    """The mean squared TD error. `q` is (batch, actions); `actions` and `targets` are (batch,).

    Find the bug. Its symptom: the loss stalls, and every state gets the same Q.
    """
    return float(np.mean((q[np.arange(len(q)), actions] - targets) ** 2))


class SlowCopy:
    """The weights of a target network, which follow the `online` ones as those are trained."""

    def __init__(self, online: Array) -> None:
        """Find the bug. Its symptom: training is jumpy, and tau makes no difference."""
        self.online, self.target = online, online.copy()

    def update(self, tau: float) -> None:
        follow(self.target, self.online, tau)
