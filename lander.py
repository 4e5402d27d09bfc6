"""Chapter 4. The deep Q-network (DQN; Mnih et al., 2015), landing on the moon.

The lander's state is eight numbers: its position, velocity, angle and spin, and whether each leg is
down. It has four actions: do nothing, or fire the left, main or right engine. Nearing the pad slow
and upright earns reward, fuel costs a little, a crash pays -100 and coming to rest +100.

No table could store those states, so we keep the Q-learning of chapter 1 and swap its table for the
network of chapter 2: a state goes in, and one Q for each action comes out. Done naively that is
unstable, for two reasons, and DQN is the two remedies:

    Consecutive steps are too alike to train on.    So train on random batches from a replay.
    Each update shifts the targets that it chases.  So take the targets from a slow copy.

    target = reward + discount * (the slow copy's highest Q for next_state)
    loss   = (Q(state, action) - target)^2, averaged over a batch. Only Q gets a gradient

    env              a Gymnasium environment: like chapter 1's world, but each call adds an `info`
    space            Gymnasium's description of the possible observations, or actions
    observation      what `env` shows. Flattened into a row of numbers, it is our state
    network          acts, and is trained
    target_network   its slow copy

`python lander.py --preset plain` runs this agent. The default, in refinements.py, builds on it.
"""

from collections.abc import Callable, Iterator
from copy import copy, deepcopy
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

import nn
from nn import Array
from replay import Replay, Transition

Env = gym.Env[Any, Any]
Space = gym.Space[Any]
Policy = Callable[..., Any]  # takes an observation and its info, and returns an action


@dataclass
class Settings:
    seed: int = 0  # fixes every random choice
    steps: int = 400_000  # how long to train
    episodes: int = 10**9  # or for how many episodes, if they run out first
    gamma: float = 0.99  # the discount per step
    epsilon_decay: float = 0.995  # multiplies epsilon after each episode
    epsilon_min: float = 0.01  # where epsilon stops falling

    hidden: tuple[int, ...] = (64, 64)  # the widths of the hidden layers
    activation: str = "relu"  # the bend between them: relu, tanh, softsign or elu
    loss: str = "mse"  # how a TD error is charged: mse or huber
    lr: float = 0.001  # the learning rate

    buffer_size: int = 100_000  # transitions that the replay keeps
    batch_size: int = 64  # transitions in an update
    warmup: int = 1000  # random transitions before learning starts
    update_every: int = 4  # transitions between updates

    target_update: str = "soft"  # the target network's lag: soft, copy, or none for no lag
    tau: float = 0.01  # soft: the fraction of the gap that it closes after each update
    copy_every: int = 250  # copy: updates between copies


def train(agent: "Agent", env: Env) -> Iterator["Step"]:
    """Act, remember, learn. Pause after each step, so that the caller can look, or stop."""
    tally = Tally(env, agent)  # bookkeeping: it keeps the score, and counts `agent.steps`
    env = agent.view(tally)  # the same environment, with each observation flattened
    episode_over = True
    while agent.progress < 1:  # until the steps are used up
        if episode_over:
            state, _ = env.reset(seed=int(agent.rng.integers(2**31)))
        action = agent.act(state)
        next_state, reward, terminated, truncated, _ = env.step(action)
        episode_over = bool(terminated or truncated)
        agent.episodes += episode_over

        discount = 0.0 if terminated else agent.settings.gamma  # as in chapter 1: not if truncated
        transition = Transition(state, action, float(reward), next_state, discount)
        agent.transitions += 1  # one for each step, until chapter 5
        agent.remember(transition, episode_over)

        loss = None
        if agent.transitions >= agent.settings.warmup and agent.update_is_due():
            loss = agent.learn()
            agent.updates += 1
            agent.update_target_network()

        state = next_state
        yield Step(transition, loss, episode_over, tally.score, tally.length)


def td_target(reward: Array, discount: Array, next_q: Array) -> Array:
    """The target of chapter 1, for a batch. `next_q` has a row of Qs for each next state.

    >>> next_q = np.array([[6.0, 10.0], [3.0, 5.0]])
    >>> td_target(np.array([-1.0, 100.0]), np.array([0.5, 0.0]), next_q)   # the second terminated
    array([  4., 100.])
    """
    target: Array = reward + discount * next_q.max(axis=1)
    return target


def follow(slow: Array, fast: Array, tau: float) -> None:
    """Move the weights `slow`, in place, the fraction tau of the way toward `fast`.

    >>> slow = np.array([0.0, 4.0])
    >>> follow(slow, fast=np.array([8.0, 0.0]), tau=0.25)
    >>> slow
    array([2., 3.])
    """
    slow += tau * (fast - slow)


class Agent:
    """Each method is small, so that a subclass can try another idea by replacing one."""

    settings: Settings

    def __init__(self, settings: Settings, observation_space: Space, action_space: Space) -> None:
        self.settings, self.rng = settings, np.random.default_rng(settings.seed)
        self.observation_space, self.action_space = observation_space, action_space
        self.n_inputs = gym.spaces.flatdim(observation_space)  # 8 for the lander
        self.n_actions = gym.spaces.flatdim(action_space)  # 4
        self.legal = list(range(self.n_actions))  # all the actions, unless a game forbids some
        self.steps = self.episodes = self.transitions = self.updates = 0

        self.network = self.make_network([self.n_inputs, *settings.hidden, self.n_actions])
        self.target_network = deepcopy(self.network)  # a plain `=` would share, not copy
        for network in (self.network, self.target_network):
            nn.gather(network)  # copying cuts each W and b loose from `params`: tie them again
        self.optimiser = self.make_optimiser(self.network.params)
        self.replay = self.make_replay()

    def make_network(self, sizes: list[int]) -> nn.MLP:
        return nn.MLP(sizes, self.rng, nn.ACTIVATIONS[self.settings.activation])

    def make_optimiser(self, params: Array) -> Any:
        return nn.Adam(params, self.settings.lr)

    def make_replay(self) -> Replay:
        return Replay(self.settings.buffer_size, self.n_inputs, self.rng)

    # --- Acting -----------------------------------------------------------------------------------

    def act(self, state: Array) -> Any:
        """Epsilon-greedy, as in chapter 1, once the warm-up has given the replay a start."""
        if self.transitions < self.settings.warmup or self.rng.random() < self.epsilon:
            return self.explore()
        return int(self.greedy(state))

    def explore(self) -> Any:
        return self.legal[self.rng.integers(len(self.legal))]

    def greedy(self, states: Array) -> Any:
        """The action with the highest Q, for one state or for each of a batch."""
        return self.values(states).argmax(axis=-1)

    def values(self, states: Array) -> Array:
        """Q for each action: a row for one state, or a row each for a batch of them."""
        return self.network.forward(states)

    @property
    def epsilon(self) -> float:
        """Explore less as we know more: start at 1, and shrink by a factor with each episode."""
        return max(self.settings.epsilon_min, self.settings.epsilon_decay**self.episodes)

    # --- Learning ---------------------------------------------------------------------------------

    def learn(self) -> float:
        """Chapter 1 moved one entry toward its target. Here one gradient step moves a batch.

        A transition has news of only the action that was taken, so only that Q gets a gradient.
        If rows 0 and 1 took the actions 3 and 2, those Qs are `q[[0, 1], [3, 2]]`.
        """
        batch = self.recall()
        targets = self.targets(batch)  # before `forward`, which must be the last for `backward`
        q = self.network.forward(batch.state)  # (batch, actions)
        rows = np.arange(len(q))
        loss, d_predictions = self.loss(q[rows, batch.action], targets)

        d_q = np.zeros(q.shape, q.dtype)
        d_q[rows, batch.action] = d_predictions
        self.network.backward(d_q)
        self.optimiser.step(self.network.grads)
        return loss

    def remember(self, transition: Transition, episode_over: bool) -> None:
        self.replay.add(transition)

    def recall(self) -> Transition:
        return self.replay.batch(self.replay.sample(self.settings.batch_size))

    def targets(self, batch: Transition) -> Array:
        """A TD target for each transition, from the target network's Qs for its next state."""
        next_q = self.target_network.forward(batch.next_state)  # (batch, actions)
        return td_target(batch.reward, batch.discount, next_q)  # (batch,)

    def loss(self, predictions: Array, targets: Array) -> tuple[float, Array]:
        return nn.LOSSES[self.settings.loss](predictions, targets)

    def update_is_due(self) -> bool:
        return self.transitions % self.settings.update_every == 0

    def update_target_network(self) -> None:
        """With no lag, raising a Q also raises its own target, which can feed on itself."""
        settings, slow, fast = self.settings, self.target_network.params, self.network.params
        if settings.target_update == "soft":
            follow(slow, fast, settings.tau)
        elif settings.target_update == "none" or self.updates % settings.copy_every == 0:
            slow[:] = fast  # "copy" is the paper's way: stand still, then jump

    @property
    def progress(self) -> float:
        """How much of the training is done, from 0 to 1."""
        return max(self.steps / self.settings.steps, self.episodes / self.settings.episodes)

    # --- That was all of DQN. The rest fits it to other environments, and you can skip it ---------

    masked = False  # whether the environment says which actions are legal, in info["action_mask"]

    def wrap(self, env: Env) -> Env:
        """The place to change what the agent sees, such as its rewards. Scores do not change."""
        return env

    def view(self, env: Env) -> Env:
        return View(self.wrap(env), self)

    def state_of(self, observation: Any, info: dict[str, Any] | None) -> Array:
        """A row of numbers, with a 1 among 0s for a discrete observation, and then any mask."""
        state = np.asarray(gym.spaces.flatten(self.observation_space, observation))
        if not self.masked:
            return state
        if "action_mask" not in (info or {}):
            raise ValueError("this agent needs an action_mask: call policy(observation, info).")
        return np.concatenate([state, info["action_mask"]], dtype=np.float32)  # type: ignore[index]

    def policy(self) -> Policy:
        """A greedy pilot for one episode, which speaks the environment's own language."""
        first_action = getattr(self.action_space, "start", 0)

        def pilot(observation: Any, info: dict[str, Any] | None = None) -> Any:
            return (self.greedy(self.state_of(observation, info)) + first_action).tolist()

        return pilot


def play(agent: Agent, env: Env, seed: int, policy: Policy | None = None) -> float:
    """The score of one episode with no exploring and no learning."""
    tally, policy = Tally(env), policy or agent.policy()
    env = agent.wrap(tally)
    observation, info = env.reset(seed=seed)
    while not tally.over:
        observation, _, _, _, info = env.step(policy(observation, info))
    return tally.score


class Step(NamedTuple):
    transition: Transition
    loss: float | None  # if there was an update
    episode_over: bool
    score: float  # of the episode so far
    length: int


class Tally(gym.Wrapper[Any, Any, Any, Any]):
    """Counts the environment's own steps and score, beneath whatever the agent wraps around it."""

    def __init__(self, env: Env, learner: Agent | None = None) -> None:
        super().__init__(env)
        self.learner = learner

    def reset(self, **arguments: Any) -> Any:
        self.score, self.length, self.over = 0.0, 0, False
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        _, reward, self.terminated, truncated, _ = outcome = self.env.step(action)
        self.score, self.length = self.score + float(reward), self.length + 1
        self.over = self.terminated or truncated
        if self.learner is not None:
            self.learner.steps += 1
        return outcome


class View(gym.Wrapper[Any, Any, Any, Any]):
    """The environment as `train` needs it: it shows states, and its actions count from 0."""

    def __init__(self, env: Env, agent: Agent) -> None:
        super().__init__(env)
        self.agent, self.first_action = agent, int(getattr(env.action_space, "start", 0))

    def reset(self, **arguments: Any) -> Any:
        observation, info = self.env.reset(**arguments)
        if "action_mask" in info and self.agent.transitions == 0 and not self.agent.masked:
            obey_masks(self.agent)
        return self.show(observation, info), info

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action + self.first_action)
        if terminated and self.agent.masked:  # no move follows, and 0 * -infinity would be NaN
            info = info | {"action_mask": np.ones(self.agent.n_actions)}
        return self.show(observation, info), reward, terminated, truncated, info

    def show(self, observation: Any, info: dict[str, Any]) -> Array:
        state = self.agent.state_of(observation, info)
        if self.agent.masked:
            self.agent.legal = state[-self.agent.n_actions :].nonzero()[0].tolist()
        return state


def obey_masks(agent: Agent) -> None:
    """From now on a state ends with its mask. So the replay stores it, and each network sees it."""
    for network in (agent.network, agent.target_network):
        network.layers = [Masked(copy(network), agent.n_inputs)]
    agent.masked, agent.n_inputs = True, agent.n_inputs + agent.n_actions
    agent.replay = agent.make_replay()


class Masked:
    """A network whose illegal actions have a Q of minus infinity, so that they never win a max."""

    def __init__(self, network: nn.MLP, n_inputs: int) -> None:
        self.network, self.n_inputs = network, n_inputs

    def forward(self, x: Array) -> Array:
        q, mask = self.network.forward(x[..., : self.n_inputs]), x[..., self.n_inputs :]
        if mask.size == 0:
            return q
        outputs_per_action = q.shape[-1] // mask.shape[-1]  # 1, unless a variant has several
        return np.where(mask.repeat(outputs_per_action, axis=-1), q, -np.inf)

    def backward(self, d_y: Array) -> Array:
        return self.network.backward(d_y)


# --- plumbing/ adds flags, saving, figures and films: see docs/runs.md ----------------------------


def __getattr__(name: str) -> Any:
    """Fetch `lander.run` and the other tools on demand, so that this file also works alone."""
    homes = dict(main="command", run="runs", resume="runs", History="runs", load="storage")
    homes |= dict(test="playing", film="playing", figures="plots")
    if name in homes:
        return getattr(import_module(f"plumbing.dqn.{homes[name]}"), name)
    raise AttributeError(f"module 'lander' has no attribute {name!r}")


if __name__ == "__main__":
    import_module("plumbing.dqn.command").main()
