"""The answers to `tasks.py`. Check them with `python -m exercises --solutions`."""

import random
from collections.abc import Hashable, Sequence

import numpy as np

from exercises import tasks
from nn import Array
from replay import Transition
from tabular_q import BlankTable, Table, World, greedy, td_target, update


def discounted_return(rewards: Sequence[float], gamma: float) -> float:
    """1. A return is one reward, plus gamma times the return from the next step."""
    total = 0.0
    for reward in reversed(rewards):
        total = reward + gamma * total
    return total


def epsilon_greedy_chances(q: Array, epsilon: float) -> Array:
    """2. All actions share epsilon, and the greedy one gets the rest as well."""
    chances = np.full(len(q), epsilon / len(q))
    chances[q.argmax()] += 1 - epsilon
    return chances


class Softplus(tasks.Softplus):
    """3. The slope is e^x / (1 + e^x), the sigmoid. As e^(x - y), it cannot overflow."""

    def backward(self, d_y: Array) -> Array:
        return np.asarray(d_y * np.exp(self.x - np.logaddexp(0, self.x)))


class WithSoftplus(tasks.WithSoftplus):
    """python lander.py --agent exercises.solutions:WithSoftplus"""

    answer = Softplus


class Momentum:
    """4. `-=` changes the array that the layers see; `params = params - ...` would not."""

    def __init__(self, params: Array, lr: float, beta: float = 0.9) -> None:
        self.params, self.lr, self.beta = params, lr, beta
        self.velocity = np.zeros_like(params)

    def step(self, grads: Array) -> None:
        self.velocity = self.beta * self.velocity + grads
        self.params -= self.lr * self.velocity


class WithMomentum(tasks.WithMomentum):
    """python lander.py --agent exercises.solutions:WithMomentum --lr 0.05"""

    answer = Momentum


def discount_for(terminated: bool, truncated: bool, gamma: float) -> float:
    """5. The clock is not part of the state, so to the agent a time-out would be a random death."""
    return 0.0 if terminated else gamma


def td_loss(q: Array, actions: Array, targets: Array) -> float:
    """6. (batch, 1) minus (batch,) is (batch, batch): every Q was pulled toward every target."""
    return float(np.mean((q[np.arange(len(q)), actions] - targets) ** 2))


class SlowCopy(tasks.SlowCopy):
    """7. A slice copies a list, but a slice of an array is a view of the same numbers."""

    def __init__(self, online: Array) -> None:
        self.online, self.target = online, online.copy()


def episode_returns(episode: Sequence[Transition]) -> list[float]:
    """8. As in exercise 1, work backward from the end."""
    returns = [0.0]
    for step in reversed(episode):
        returns.append(step.reward + step.discount * returns[-1])
    return returns[:0:-1]


def sarsa(world: World, episodes: int, alpha: float, epsilon: float, gamma: float) -> Table:
    """9. It keeps clear of the edge, because its values include its own random steps."""
    rng, q = random.Random(0), BlankTable(world)

    def act(state: Hashable) -> Hashable:
        return rng.choice(list(q[state])) if rng.random() < epsilon else greedy(q[state])

    for _ in range(episodes):
        state, over = world.reset(rng), False
        action = act(state)
        while not over:
            next_state, reward, terminated, truncated = world.step(action)
            next_action = act(next_state)
            target = td_target(reward, 0 if terminated else gamma, q[next_state][next_action])
            update(q[state], action, target, alpha)
            state, action, over = next_state, next_action, terminated or truncated
    return q


class LayerNorm(tasks.LayerNorm):
    """10. x reaches y by three roads: directly, through the mean, and through the spread."""

    def backward(self, d_y: Array) -> Array:
        through_mean = d_y.mean(axis=-1, keepdims=True)
        through_spread = self.y * (d_y * self.y).mean(axis=-1, keepdims=True)
        return np.asarray((d_y - through_mean - through_spread) / self.spread)


class WithLayerNorm(tasks.WithLayerNorm):
    """python lander.py --agent exercises.solutions:WithLayerNorm"""

    answer = LayerNorm
