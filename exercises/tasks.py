"""Ten exercises, from easy to hard. Edit this file, then run `python -m exercises NUMBER`.

In 5, 6 and 7 the code is complete, runs without complaint, and is wrong. Each is a trap that
other DQN code has fallen into. The answers are in `solutions.py`. Exercises 3, 4 and 10 end with an
agent that takes your answer to the moon.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

import nn
from nn import Array
from refinements import Tuned
from replay import Transition
from tabular_q import World


def discounted_return(rewards: Sequence[float], gamma: float) -> float:
    """1. (Chapter 1) The return of a list of rewards. Can you do it without `**`?"""
    raise NotImplementedError


def epsilon_greedy_chances(q: Array, epsilon: float) -> Array:
    """2. (Chapter 1) The chance of each action, given their Qs. A random action may be the best.

    If several tie for the best, you may choose one of them, or let them share.
    """
    raise NotImplementedError


class Softplus:
    """3. (Chapter 2) A smooth ReLU, y = log(1 + e^x). Derive its gradient. Do not overflow."""

    def forward(self, x: Array) -> Array:
        self.x = x
        return np.asarray(np.logaddexp(0, x))

    def backward(self, d_y: Array) -> Array:
        raise NotImplementedError


class WithSoftplus(Tuned):
    """python lander.py --agent exercises.tasks:WithSoftplus"""

    answer = Softplus

    def make_network(self, sizes: list[int]) -> nn.MLP:
        return nn.MLP(sizes, self.rng, self.answer)


class Momentum:
    """4. (Chapter 2) An optimiser: velocity = beta * velocity + grads; params -= lr * velocity.

    Change `params` in place, because the network's layers are views of it. Keep `lr` in
    `self.lr`, because the agent lowers it as training goes on.
    """

    def __init__(self, params: Array, lr: float, beta: float = 0.9) -> None:
        raise NotImplementedError

    def step(self, grads: Array) -> None:
        raise NotImplementedError


class WithMomentum(Tuned):
    """python lander.py --agent exercises.tasks:WithMomentum --lr 0.05"""

    answer: Any = Momentum

    def make_optimiser(self, params: Array) -> Any:
        return self.answer(params, self.settings.lr)


def discount_for(terminated: bool, truncated: bool, gamma: float) -> float:
    """5. (Chapter 4) Find the bug. Symptom: a pole that never falls is worth too little."""
    done = terminated or truncated
    return 0.0 if done else gamma


def td_loss(q: Array, actions: Array, targets: Array) -> float:
    """6. (Chapter 4) Find the bug. Symptom: the loss stalls, and every state gets the same Q.

    `q` is (batch, actions). `actions` and `targets` are (batch,).
    """
    taken = np.take_along_axis(q, actions[:, None], axis=1)
    return float(np.mean((taken - targets) ** 2))


class SlowCopy:
    """7. (Chapter 4) Find the bug. Symptom: training is jumpy, and tau makes no difference."""

    def __init__(self, online: Array) -> None:
        self.online = online
        self.target = online[:]

    def update(self, tau: float) -> None:
        self.target += tau * (self.online - self.target)


def episode_returns(episode: Sequence[Transition]) -> list[float]:
    """8. (Chapter 3) The return from each step of a terminated episode, in one pass over it.

    These Monte Carlo targets are n-step returns with n as large as it can be.
    """
    raise NotImplementedError


def sarsa(
    world: World, episodes: int, alpha: float, epsilon: float, gamma: float
) -> dict[Hashable, dict[Hashable, float]]:
    """9. (Chapter 1) Write SARSA, and return its table. Every Q starts at 0.

    It is Q-learning, except that the target uses the Q of the action that is really taken next.
    So it learns the value of its own exploring policy. Which path will it take beside a cliff?
    """
    raise NotImplementedError


class LayerNorm:
    """10. (Chapter 2) Give each row mean 0 and variance 1. Every output depends on every input.

    `x` is a batch when the agent learns, and a single row when it acts.
    """

    def forward(self, x: Array) -> Array:
        self.spread = np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)
        y: Array = (x - x.mean(axis=-1, keepdims=True)) / self.spread
        self.y = y
        return y

    def backward(self, d_y: Array) -> Array:
        raise NotImplementedError


class WithLayerNorm(Tuned):
    """python lander.py --agent exercises.tasks:WithLayerNorm"""

    answer = LayerNorm

    def make_network(self, sizes: list[int]) -> nn.MLP:
        network = super().make_network(sizes)
        network.layers.insert(1, self.answer())  # between the first layer and its activation
        return network
