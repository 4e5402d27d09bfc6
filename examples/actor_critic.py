"""Actor-critic: land with throttles instead of switches.

DQN acts by taking the argmax over its actions. A throttle has infinitely many, so we train a second
network to do the choosing.

    critic   Q(state, action), with the action as an input. It learns from TD targets, as in DQN
    actor    a stochastic policy: for each state, the mean and the spread of a Gaussian
    noise    a draw from the standard Gaussian;  action = tanh(mean + spread * noise)

The policy gradient is the direction in which the actor's weights raise the expected return. With
the noise held fixed, an action is a smooth function of those weights, and the critic's Q is a
smooth function of the action. So the chain rule gives it: backpropagate through the critic, and on
into the actor. A bonus for randomness keeps the actor exploring, in place of epsilon.

This is soft actor-critic (Haarnoja et al., 2018) cut down to one critic, which ignores the bonus.
It shares the loop and the tools of lander.py: run `python -m examples.actor_critic`.
"""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

import lander
import nn
import refinements
from nn import Array
from replay import Replay

BONUS = 0.003  # what a unit of randomness is worth, in scaled reward


@dataclass
class Settings(refinements.Settings):
    steps: int = 500_000
    gamma: float = 0.9937
    lr: float = 0.002
    tau: float = 0.03
    buffer_size: int = 100_000
    update_every: int = 1
    warmup: int = 500
    hold: int = 4
    n_step: int = 3
    reward_scale: float = 0.05


def sample(actor: nn.MLP, states: Array, noise: Array) -> tuple[Array, Array]:
    """The actions and the spreads. The network gives log(spread), so no spread is negative."""
    outputs, throttles = actor.forward(states), noise.shape[-1]
    mean, spread = outputs[..., :throttles], np.exp(outputs[..., throttles:])
    return np.tanh(mean + spread * noise), spread


def q_values(critic: nn.MLP, states: Array, actions: Array) -> Array:
    return critic.forward(np.concatenate([states, actions], axis=-1))[..., 0]


def policy_gradient(actor: nn.MLP, critic: nn.MLP, states: Array, noise: Array) -> float:
    """Fill `actor.grads`, and return the loss: the mean of -Q - BONUS * randomness.

    Randomness is the policy's entropy. Up to a constant, it is log(spread) for the Gaussian, plus
    log(1 - action^2) because tanh, whose slope that is, squeezes actions together near its ends.
    """
    actions, spread = sample(actor, states, noise)
    q = q_values(critic, states, actions)
    slope = 1 - actions**2
    randomness = np.log(spread * slope + 1e-30).sum(axis=1)

    d_inputs = critic.backward(-np.ones_like(q)[:, None])  # which way lowers -Q?
    d_actions = d_inputs[:, states.shape[1] :]
    d_mean = d_actions * slope + BONUS * 2 * actions  # through tanh; log(slope) has slope -2 action
    d_log_spread = d_mean * spread * noise - BONUS
    actor.backward(np.hstack([d_mean, d_log_spread]) / len(states))
    return float((-q - BONUS * randomness).mean())


class ActorCritic(refinements.Tuned):
    """`network` is the critic, so it has its target network, optimiser and schedule already."""

    settings: Settings

    def __init__(self, settings: Settings, *spaces: Any) -> None:
        super().__init__(settings, *spaces)
        self.network.layers.pop(0)  # the critic's inputs include actions, so we rescale by hand
        self.target_network.layers.pop(0)
        self.actor = nn.MLP([self.n_inputs, *settings.hidden, 2 * self.n_actions], self.rng)
        self.actor_optimiser = nn.Adam(self.actor.params, settings.lr)

    def make_network(self, sizes: list[int]) -> nn.MLP:
        return nn.MLP([self.n_inputs + self.n_actions, 96, 96, 1], self.rng)

    def make_replay(self) -> Replay:
        throttles = np.zeros(self.n_actions, np.float32)
        return Replay(self.settings.buffer_size, self.n_inputs, self.rng, action=throttles)

    def noise(self, states: Array) -> Array:
        return self.rng.standard_normal((*states.shape[:-1], self.n_actions), np.float32)

    def act(self, state: Array) -> Array:
        return sample(self.actor, self.rescale.forward(state), self.noise(state))[0]

    def greedy(self, states: Array) -> Array:
        return sample(self.actor, self.rescale.forward(states), np.zeros(self.n_actions))[0]

    def values(self, states: Array) -> Array:
        """One Q for each state: that of the actor's choice."""
        q = q_values(self.network, self.rescale.forward(states), self.greedy(states))
        return q[..., None] / self.reward_scale

    def learn(self) -> float:
        batch = self.recall()
        states, next_states = map(self.rescale.forward, (batch.state, batch.next_state))
        self.optimiser.lr = self.actor_optimiser.lr = self.lr

        # The critic: DQN's target, with the actor's choice where the max used to be.
        next_value = q_values(self.target_network, next_states, self.act(batch.next_state))
        target = batch.reward + batch.discount * next_value
        loss, d_q = nn.mse(q_values(self.network, states, batch.action), target)
        self.network.backward(d_q[:, None])
        self.optimiser.step(self.network.grads)

        policy_gradient(self.actor, self.network, states, self.noise(states))
        self.actor_optimiser.step(self.actor.grads)
        return loss


if __name__ == "__main__":
    task = "--agent examples.actor_critic:ActorCritic --env LunarLanderContinuous-v3"
    lander.main(task.split() + sys.argv[1:])
