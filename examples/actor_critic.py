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
Run `python -m examples.actor_critic`.
"""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np
from gymnasium.wrappers import TransformObservation

import nn
from lander import follow
from lander_settings import choose
from nn import Array
from plumbing.environments import Env, counted, make_stock, play
from plumbing.errors import Parser, check_range, one_line_errors
from plumbing.progress import Progress
from plumbing.scoring import episode_seeds, in_words, summarise
from replay import NStep, Replay, Transition

ENV, STATES, THROTTLES = "LunarLanderContinuous-v3", 8, 2
DQN = choose()  # the hold, discount and input scale are those of lander.py
LR, TAU, N_STEP, BATCH, WARMUP = 0.002, 0.03, 3, 64, 500
REWARD_SCALE = 0.05
BONUS = 0.003  # what a unit of randomness is worth, in scaled reward


def sample(actor: nn.MLP, states: Array, noise: Array) -> tuple[Array, Array]:
    """The actions and the spreads. The network gives log(spread), so no spread is negative."""
    outputs = actor.forward(states)
    mean, spread = outputs[..., :THROTTLES], np.exp(outputs[..., THROTTLES:])
    return np.tanh(mean + spread * noise), spread


def q_values(critic: nn.MLP, states: Array, actions: Array) -> Array:
    return critic.forward(np.hstack([states, actions]))[:, 0]


def policy_gradient(actor: nn.MLP, critic: nn.MLP, states: Array, noise: Array) -> float:
    """Fill `actor.grads`, and return the loss: the mean of -Q - BONUS * randomness.

    Randomness is the policy's entropy. Up to a constant, it is log(spread) for the Gaussian, plus
    log(1 - action^2) because tanh, whose slope that is, squeezes actions together near its ends.
    """
    actions, spread = sample(actor, states, noise)
    q = q_values(critic, states, actions)
    slope = 1 - actions**2
    randomness = np.log(spread * slope + 1e-30).sum(axis=1)

    d_actions = critic.backward(-np.ones_like(q)[:, None])[:, STATES:]  # which way lowers -Q?
    d_mean = d_actions * slope + BONUS * 2 * actions  # through tanh; log(slope) has slope -2 action
    d_log_spread = d_mean * spread * noise - BONUS
    actor.backward(np.hstack([d_mean, d_log_spread]) / len(states))
    return float((-q - BONUS * randomness).mean())


class ActorCritic:
    def __init__(self, seed: int) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.actor = nn.MLP([STATES, 64, 64, 2 * THROTTLES], rng)
        self.critic, self.target = (nn.MLP([STATES + THROTTLES, 96, 96, 1], rng) for _ in range(2))
        self.target.params[:] = self.critic.params
        self.optimisers = nn.Adam(self.actor.params, LR), nn.Adam(self.critic.params, LR)
        self.replay = Replay(100_000, STATES, rng, action=np.zeros(THROTTLES, np.float32))

    def noise(self, states: Array) -> Array:
        return self.rng.standard_normal((*states.shape[:-1], THROTTLES), np.float32)

    def act(self, states: Array) -> Array:
        return sample(self.actor, states, self.noise(states))[0]

    def greedy(self, states: Array) -> Array:
        return sample(self.actor, states, np.zeros(THROTTLES))[0]

    def learn(self, lr: float) -> None:
        batch = self.replay.batch(self.replay.sample(BATCH))
        actor_optimiser, critic_optimiser = self.optimisers
        actor_optimiser.lr = critic_optimiser.lr = lr

        # The critic: DQN's target, with the actor's choice where the max used to be.
        next_value = q_values(self.target, batch.next_state, self.act(batch.next_state))
        target = batch.reward + batch.discount * next_value
        _, d_q = nn.mse(q_values(self.critic, batch.state, batch.action), target)
        self.critic.backward(d_q[:, None])
        critic_optimiser.step(self.critic.grads)
        follow(self.target.params, self.critic.params, TAU)

        policy_gradient(self.actor, self.critic, batch.state, self.noise(batch.state))
        actor_optimiser.step(self.actor.grads)


def make_env() -> Env:
    env, scale = counted(make_stock(ENV, {}), DQN.hold), np.array(DQN.input_scale, np.float32)
    return TransformObservation(env, lambda state: state * scale, None)


def train(agent: ActorCritic, steps: int) -> Iterator[dict[str, Any]]:
    """The loop of lander.py. Yields each decision's `info`."""
    env, n_step, info = make_env(), NStep(N_STEP), {"steps": 0}
    state, _ = env.reset(seed=int(agent.rng.integers(2**31)))
    while info["steps"] < steps:
        action = agent.act(state)
        next_state, reward, terminated, truncated, info = env.step(action)
        discount = 0.0 if terminated else DQN.gamma
        step = Transition(state, action, REWARD_SCALE * float(reward), next_state, discount)
        for transition in n_step.push(step, terminated or truncated):
            agent.replay.add(transition)
        if len(agent.replay) >= WARMUP:
            agent.learn(LR * max(0, 1 - info["steps"] / steps))
        state = env.reset()[0] if terminated or truncated else next_state
        yield info


def check_policy_gradient() -> float:
    rng = np.random.default_rng(0)
    actor = nn.MLP([STATES, 8, 2 * THROTTLES], rng, dtype=np.float64)
    critic = nn.MLP([STATES + THROTTLES, 8, 1], rng, dtype=np.float64)
    states, noise = rng.normal(size=(5, STATES)), rng.normal(size=(5, THROTTLES))

    def loss() -> float:
        return policy_gradient(actor, critic, states, noise)

    loss()
    return nn.check_gradient(loss, actor.params, actor.grads, "the actor's params")


@one_line_errors()
def main() -> None:
    parser = Parser(description=f"Train an actor and a critic on {ENV}.")
    parser.add_argument("--steps", type=int, default=500_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    check_range("steps", args.steps, 1, 10**9)
    check_range("seed", args.seed, 0, 2**32 - 1)
    print(f"The policy gradient matches finite differences to {check_policy_gradient():.0e}.")

    agent, progress, scores = ActorCritic(args.seed), Progress(args.steps), []
    for info in train(agent, args.steps):
        if "episode" in info:
            scores.append(info["episode"]["r"])
        if scores and progress.due(info["steps"]):
            text = f"step {info['steps']:7,}  episode {len(scores):4}"
            progress.show(info["steps"], f"{text}  average {fmean(scores[-100:]):6.1f}")
    episodes = play([make_env() for _ in range(10)], agent.greedy, episode_seeds(args.seed)[1])
    progress.say("Test of the last weights, without noise, on 100 fresh episodes:")
    print(f"  {in_words(summarise(episodes), ENV)}")


if __name__ == "__main__":
    main()
