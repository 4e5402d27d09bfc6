"""Chapter 4. The deep Q-network (DQN; Mnih et al., 2015), landing on the moon.

The lander's state is eight numbers: its position, velocity, angle and spin, and whether each leg is
down. It has four actions: do nothing, or fire the left, main or right engine. Nearing the pad slow
and upright earns reward, fuel costs a little, a crash pays -100 and coming to rest +100.

No table could hold those states, so we keep the Q-learning of chapter 1 and swap its table for the
network of chapter 2: a state goes in, and one Q for each action comes out. Done naively that is
unstable, for two reasons, and DQN is the two remedies:

    Consecutive steps are too alike to train on.    So train on random batches from a replay.
    Each update shifts the targets that it chases.  So take the targets from a slow copy.

    env              a Gymnasium environment: chapter 1's world, with `reset` and `step`
    decision         one choice of action. In plain DQN that is one step of the environment
    network          acts, and is trained
    target_network   its slow copy, which supplies the TD targets
    tau              the fraction of the gap to `network` that the copy closes after each update

`python lander.py --preset plain` runs exactly that, with the numbers in lander_settings.py. Skip
whatever is marked "extra" until you reach refinements.py: delete it all, and plain DQN is the same.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import nn
from lander_settings import Settings, choose
from nn import Array
from plumbing import command, environments, runs, storage
from refinements import Rescale, double_td_target
from replay import NStep, PrioritizedReplay, Replay, Transition


def td_target(reward: Array, discount: Array, next_q: Array) -> Array:
    """The target of chapter 1, for a batch. `next_q` has a row of Qs for each next state.

    >>> next_q = np.array([[6.0, 10.0], [3.0, 5.0]])
    >>> td_target(np.array([-1.0, 100.0]), np.array([0.5, 0.0]), next_q)   # the second terminated
    array([  4., 100.])
    """
    target: Array = reward + discount * next_q.max(axis=1)
    return target


def follow(slow: Array, fast: Array, tau: float) -> None:
    """Move the target network's weights a little way toward those of the trained network.

    >>> slow = np.array([0.0, 4.0])
    >>> follow(slow, fast=np.array([8.0, 0.0]), tau=0.25)
    >>> slow
    array([2., 3.])
    """
    slow += tau * (fast - slow)


def train(agent: "Agent", env: gym.Env[Array, int]) -> Iterator[dict[str, Any]]:
    """Act, remember, learn. Pause after each decision, so that the caller can look, or stop.

    >>> env = gym.make("CartPole-v1")
    >>> agent = Agent(choose("plain"), env.observation_space, env.action_space)
    >>> for info in train(agent, env):
    ...     if agent.episodes == 100:
    ...         break

    To score the agent, play new episodes with `agent.greedy`: no exploring, and no learning.
    """
    settings = agent.settings
    state, _ = env.reset(seed=int(agent.rng.integers(2**31)))
    while True:
        action = agent.act(state)
        next_state, reward, terminated, truncated, info = env.step(action)
        agent.decisions += 1
        agent.steps = info.get("steps", agent.decisions)  # extra: `env` may be holding actions
        reward = float(reward) * settings.reward_scale  # extra

        discount = 0.0 if terminated else settings.gamma  # as in chapter 1, not 0 if truncated
        episode_over = terminated or truncated
        agent.remember(Transition(state, action, reward, next_state, discount), episode_over)

        if agent.decisions >= settings.warmup and agent.decisions % settings.update_every == 0:
            info["loss"] = agent.learn()
            agent.update_target_network()

        state = next_state
        if episode_over:
            state, _ = env.reset()
            agent.episodes += 1
        yield info


class Agent:
    def __init__(
        self, settings: Settings, observation_space: gym.Space[Any], action_space: gym.Space[Any]
    ) -> None:
        """The spaces are Gymnasium's descriptions of the states and the actions."""
        self.settings, self.rng = settings, np.random.default_rng(settings.seed)
        self.observation_space, self.action_space = observation_space, action_space
        n_inputs = gym.spaces.flatdim(observation_space)  # 8 for the lander
        self.n_actions = gym.spaces.flatdim(action_space)  # 4
        self.steps = self.decisions = self.episodes = 0

        sizes = [n_inputs, *settings.hidden, self.n_actions]
        activation = nn.ACTIVATIONS[settings.activation]
        self.network = nn.MLP(sizes, self.rng, activation)
        self.target_network = nn.MLP(sizes, self.rng, activation)
        self.target_network.params[:] = self.network.params  # `[:] =` copies; `=` would share
        self.optimiser = nn.Adam(self.network.params, settings.lr)
        self.loss = nn.LOSSES[settings.loss]
        self.replay = Replay(settings.buffer_size, n_inputs, self.rng)
        self.add_extras(n_inputs)  # extra

    @property
    def epsilon(self) -> float:
        """Explore less as we know more: start at 1, and shrink by a factor with each episode."""
        return max(self.settings.epsilon_min, self.settings.epsilon_decay**self.episodes)

    def greedy(self, states: Array) -> Array:
        return np.asarray(self.network.forward(states).argmax(axis=-1))

    def act(self, state: Array) -> int:
        """Epsilon-greedy, after a random warm-up that gives the replay something to draw from."""
        if self.decisions < self.settings.warmup or self.rng.random() < self.epsilon:
            return int(self.rng.integers(self.n_actions))
        return int(self.greedy(state))

    def remember(self, transition: Transition, episode_over: bool) -> None:
        if self.settings.n_step == 1:
            self.replay.add(transition)
        else:  # extra
            for joined in self.n_step.push(transition, episode_over):
                self.replay.add(joined)
        if self.settings.normalize and self.decisions == self.settings.warmup:  # extra
            self.rescale.fit(self.replay.columns.state[: len(self.replay)])

    def targets(self, batch: Transition) -> Array:
        next_q = self.target_network.forward(batch.next_state)  # (batch, actions)
        if self.settings.double:  # extra
            chooser_q = self.network.forward(batch.next_state)
            return double_td_target(batch.reward, batch.discount, next_q, chooser_q)
        return td_target(batch.reward, batch.discount, next_q)  # (batch,)

    def learn(self) -> float:
        """Chapter 1 moved one entry toward its target. Here one gradient step moves a batch.

        A transition has news of only the action that was taken, so only that output gets a
        gradient. If two rows took the actions 1 and 0, then d_q = [[0, d], [d, 0]].
        """
        slots = self.replay.sample(self.settings.batch_size)
        batch = self.replay.batch(slots)
        targets = self.targets(batch)  # first, since `backward` uses the latest `forward`

        q = self.network.forward(batch.state)  # (batch, actions)
        rows = np.arange(len(q))
        predictions = q[rows, batch.action]  # (batch,)
        sample_weights: Array | float = 1.0  # every row counts alike
        if self.settings.prioritized:  # extra
            sample_weights = self.prioritize(slots, targets - predictions)
        loss, d_predictions = self.loss(predictions, targets, sample_weights)

        d_q = np.zeros_like(q)
        d_q[rows, batch.action] = d_predictions
        self.network.backward(d_q)
        self.optimiser.lr = self.settings.lr * (1 - self.settings.lr_decay * self.progress)  # extra
        self.optimiser.step(self.network.grads)
        return loss

    def update_target_network(self) -> None:
        """With no lag, raising a Q also raises its own target, which can feed on itself."""
        settings, slow, fast = self.settings, self.target_network.params, self.network.params
        if settings.target_update == "soft":
            follow(slow, fast, settings.tau)
        elif settings.target_update == "copy":  # the paper's way: stand still, then jump
            if self.optimiser.steps % settings.copy_every == 0:
                slow[:] = fast
        else:  # "none", to see what goes wrong
            slow[:] = fast

    # --- That was all of DQN. The rest serves the extras, and those who use a trained agent -------

    def add_extras(self, n_inputs: int) -> None:
        settings = self.settings
        self.rescale, self.n_step = Rescale(n_inputs, settings.input_scale), NStep(settings.n_step)
        if settings.normalize or settings.input_scale != (1,):
            self.network.layers.insert(0, self.rescale)
            self.target_network.layers.insert(0, self.rescale)
        if settings.prioritized:
            self.replay = PrioritizedReplay(settings.buffer_size, n_inputs, self.rng)

    @property
    def progress(self) -> float:
        return min(self.steps / self.settings.steps, 1.0)

    def prioritize(self, slots: Array, td_errors: Array) -> Array | float:
        """Return the batch's importance weights, and tell the replay how surprising it was.

        The correction grows from 0.4 to 1, because bias matters most when learning settles.
        """
        assert isinstance(self.replay, PrioritizedReplay)
        sample_weights = self.replay.weights(slots, correction=0.4 + 0.6 * self.progress)
        self.replay.reprioritize(slots, td_errors)
        return sample_weights if self.settings.importance else 1.0

    def values(self, states: Array) -> Array:
        """Q for each action, in the environment's own units of reward."""
        return self.network.forward(states) / self.settings.reward_scale

    def policy(self) -> Callable[[Any], int]:
        """A greedy pilot for one episode of `gym.make(...)`. Call it at every step."""
        spaces = self.observation_space, self.action_space
        return environments.stock_policy(self.greedy, *spaces, self.settings.hold)


# --- Running it: plumbing/ makes the environment, calls `train`, tests and saves ------------------


def run(
    out: str | Path | None = None, until_solved: bool = False, quiet: bool = False, **changes: Any
) -> dict[str, Any]:
    """Train, test and save: `run(env="CartPole-v1", gamma=0.9)`. Returns result.json's contents."""
    return runs.start(Agent, train, choose(**changes), out, until_solved, quiet)


def load(folder: str | Path) -> Agent:
    """The best agent of a saved run."""
    agent: Agent = storage.load_best(Agent, folder)
    return agent


def figures(folder: str | Path) -> dict[str, Any]:
    """The matplotlib figures of a saved run, by name."""
    return command.figures(Agent, folder)


def main(argv: Sequence[str] | None = None) -> None:
    command.main(Agent, train, argv)


if __name__ == "__main__":
    main()
