"""What the courses assign, each as a small subclass. Copy one into a file of your own, and edit it.

    python lander.py --agent examples.variants:Clipped --max-norm 0.5
    python -m examples.variants       sweeps them all, and takes the flags of sweep.py

Inside `targets` and `learn`, rewards and Qs are in the network's units: see `Tuned.recall`.
"""

import sys
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

import lander
import nn
import refinements
import sweep
from nn import Array
from refinements import Tuned
from replay import Replay, Transition

# --- Exploring ------------------------------------------------------------------------------------


class LinearEpsilon(Tuned):
    """The paper's schedule: from 1 to 0.1 in a straight line, over a tenth of the run."""

    @property
    def epsilon(self) -> float:
        return max(0.1, 1 - 9 * self.progress)


@dataclass
class SoftmaxSettings(refinements.Settings):
    temperature: float = 0.02  # a Q lower by this much is chosen e times less often


class Softmax(Tuned):
    """Try the second-best action more often than the worst."""

    settings: SoftmaxSettings

    def act(self, state: Array) -> int:
        if self.transitions < self.settings.warmup:
            return int(self.explore())
        q = self.network.forward(state).astype(float)
        weights = np.exp((q - q.max()) / self.settings.temperature)
        return int(self.rng.choice(self.n_actions, p=weights / weights.sum()))


# --- Learning -------------------------------------------------------------------------------------


class ExpectedSarsa(Tuned):
    """Value the next state by what the exploring agent would do there, on average."""

    def targets(self, batch: Transition) -> Array:
        next_q = self.target_network.forward(batch.next_state)
        at_random = next_q.mean(axis=1, where=np.isfinite(next_q))  # an illegal Q is -infinity
        value = (1 - self.epsilon) * next_q.max(axis=1) + self.epsilon * at_random
        return np.asarray(batch.reward + batch.discount * value)


class Quantile(Tuned):
    """Quantile regression (Dabney et al., 2018): learn the spread of returns, not just the mean.

    Each action has N outputs, and the one at level t should lie above the share t of its returns.
    It gets there if a target above it pulls with the force t, and one below with 1 - t. Q is their
    mean, which misses whatever is rarer than 1 in 2N.
    """

    N = 16

    def make_network(self, sizes: list[int]) -> nn.MLP:
        return super().make_network([*sizes[:-1], sizes[-1] * self.N])

    def quantiles(self, network: nn.MLP, states: Array) -> Array:
        outputs = network.forward(states)
        return outputs.reshape(*outputs.shape[:-1], self.n_actions, self.N)

    def values(self, states: Array) -> Array:
        return np.asarray(self.quantiles(self.network, states).mean(axis=-1) / self.reward_scale)

    def learn(self) -> float:
        batch = self.recall()
        rows, levels = np.arange(len(batch.action)), (np.arange(self.N) + 0.5) / self.N
        later = self.quantiles(self.target_network, batch.next_state)  # (batch, actions, N)
        later = later[rows, later.mean(axis=2).argmax(axis=1)]  # those of the best action
        targets = batch.reward[:, None] + batch.discount[:, None] * later  # (batch, N)

        quantiles = self.quantiles(self.network, batch.state)
        errors = targets[:, None, :] - quantiles[rows, batch.action, :, None]  # each against each
        pulls = levels[:, None] - (errors < 0)
        d_quantiles = np.zeros_like(quantiles)
        d_quantiles[rows, batch.action] = -pulls.sum(axis=2) / pulls.size
        self.network.backward(d_quantiles.reshape(len(rows), -1))
        self.optimiser.step(self.network.grads)
        return float((pulls * errors).mean())


@dataclass
class ClipSettings(refinements.Settings):
    max_norm: float = 1.0  # a longer gradient is shortened to this


class ClippedAdam(nn.Adam):
    max_norm = 1.0

    def step(self, grads: Array) -> None:
        super().step(grads / max(1, float(np.linalg.norm(grads)) / self.max_norm))


class Clipped(Tuned):
    settings: ClipSettings

    def make_optimiser(self, params: Array) -> ClippedAdam:
        optimiser = ClippedAdam(params, self.settings.lr)
        optimiser.max_norm = self.settings.max_norm
        return optimiser


class RMSPropOptimiser:
    """Adam without the running mean. `Tuned` lowers any optimiser's `lr` as the run goes on."""

    def __init__(self, params: Array, lr: float) -> None:
        self.params, self.lr, self.square = params, lr, np.zeros_like(params)

    def step(self, grads: Array) -> None:
        self.square += 0.01 * (grads**2 + 1e-12 - self.square)
        self.params -= self.lr * grads / np.sqrt(self.square)


class RMSProp(Tuned):
    def make_optimiser(self, params: Array) -> RMSPropOptimiser:
        return RMSPropOptimiser(params, self.settings.lr)


class CombinedReplay(Replay):
    """Every batch includes the newest transition, however large the buffer is."""

    def sample(self, size: int) -> Array:
        return np.append(super().sample(size - 1), (self.added - 1) % self.capacity)


class Combined(Tuned):
    def make_replay(self) -> Replay:
        return CombinedReplay(self.settings.buffer_size, self.n_inputs, self.rng)


# --- Networks -------------------------------------------------------------------------------------


class DuelingHead:
    """Q = value + advantage - the mean advantage. The value is the first input."""

    def forward(self, x: Array) -> Array:
        value, advantages = x[..., :1], x[..., 1:]
        return np.asarray(value + advantages - advantages.mean(axis=-1, keepdims=True))

    def backward(self, d_y: Array) -> Array:
        return np.hstack([d_y.sum(axis=1, keepdims=True), d_y - d_y.mean(axis=1, keepdims=True)])


class Dueling(Tuned):
    def make_network(self, sizes: list[int]) -> nn.MLP:
        network = super().make_network([*sizes[:-1], 1 + sizes[-1]])
        network.layers.append(DuelingHead())
        return network


class PReLU:
    """A ReLU whose slope below zero is learned. `d_slope` is what marks `slope` as a weight."""

    def __init__(self) -> None:
        self.slope, self.d_slope = np.array(0.25), np.array(0.0)

    def forward(self, x: Array) -> Array:
        self.x = x
        return np.where(x > 0, x, self.slope * x)

    def backward(self, d_y: Array) -> Array:
        self.d_slope = (d_y * np.minimum(self.x, 0)).sum()
        return np.where(self.x > 0, d_y, self.slope * d_y)


class LearnedSlope(Tuned):
    def make_network(self, sizes: list[int]) -> nn.MLP:
        return nn.MLP(sizes, self.rng, PReLU)


# --- Rewards --------------------------------------------------------------------------------------


class Impatient(Tuned):
    """Charge for every step, so that hovering costs. The scores are still the environment's own."""

    def wrap(self, env: lander.Env) -> lander.Env:
        return gym.wrappers.TransformReward(env, lambda reward: float(reward) - 0.1)


VARIANTS: list[Any] = [LinearEpsilon, Softmax, ExpectedSarsa, Quantile, Clipped, RMSProp]
VARIANTS += [Combined, Dueling, LearnedSlope, Impatient]

if __name__ == "__main__":
    agents = ["refinements:Tuned", *(f"examples.variants:{v.__name__}" for v in VARIANTS)]
    usual = f"--vary agent={','.join(agents)} --steps 40k --out runs/variants"
    sweep.main(usual.split() + sys.argv[1:])
