"""Chapter 5. `Tuned`, the default agent: plain DQN, with a short override for each idea.

Plain DQN needs hundreds of thousands of steps to land, and other numbers for each new task. `Tuned`
first lands in a tenth of that, and its defaults suit most small tasks, because it measures them.

    scaling    Networks learn best from numbers near 1. So measure the states and the rewards as
               they come, and their units stop mattering.
    hold       One puff of an engine changes so little that the actions' Qs differ by less than the
               network's error, but a burn is easy to tell from a coast. So keep each action up for
               a few steps. A transition is then one decision, however many steps that lasts.
    n_step     Carry rewards back several decisions in one update: `NStep`, in replay.py.
    settling   Explore, update and move the weights less as time goes on.

    switch     an input that takes only two values, such as a leg's contact. Others are graded
    spread     the standard deviation

Double DQN, prioritized replay and `steady` are here too, switched off. docs/results.md shows what
each idea is worth. Read `Tuned` first, and the helpers above it as it calls them.
"""

from dataclasses import asdict, dataclass
from typing import Any

import gymnasium as gym
import numpy as np

import lander
import nn
from lander import Env, Policy
from nn import Array
from replay import NStep, PrioritizedReplay, Replay, Transition

MEASURE_EVERY = 100  # transitions
TYPICAL_RETURN = 6  # rewards are scaled to make returns this large. Like 1.5 below, found by trial


@dataclass
class Settings(lander.Settings):
    steps: int = 100_000
    epsilon_decay: float = 1.0  # below 1, it multiplies epsilon after each episode instead
    activation: str = "softsign"
    loss: str = "huber"
    lr: float = 0.003
    buffer_size: int = 30_000
    warmup: int = 300
    update_every: int = 0  # decisions between updates; 0 is 2 steps or more, and later 4
    tau: float = 0.04

    normalize: bool = True  # measure each input, and bring it to a standard size
    input_scale: tuple[float, ...] = (1.0,)  # then multiplies all inputs, or each
    reward_scale: float = 0.0  # multiplies rewards inside the learner; 0 measures it
    hold: int = 0  # steps for which an action is held; 0 measures it
    n_step: int = 6  # decisions joined into one transition
    exploration: float = 0.0  # the fraction of the run in which epsilon plunges; 0 chooses it
    lr_decay: float = 0.99  # 0 keeps lr as it is; 1 brings it to 0 by the end of the run
    steady: bool = False  # act on the target network, an average of recent networks
    double: bool = False  # Double DQN: one network picks the next action, the other values it
    prioritized: bool = False  # replay surprising transitions more often
    importance: bool = True  # correct the bias of prioritized replay with weights


OFF: Any = dict(normalize=False, reward_scale=1.0, hold=1, n_step=1, lr_decay=0.0)
PLAIN = Settings(**asdict(lander.Settings()), **OFF)  # with these, Tuned is exactly lander.Agent

# What `python lander.py` changes for the lander. Most of the steps only polish its landing.
LANDER: dict[str, Any] = {"steps": 200_000, "gamma": 0.993, "hold": 4, "exploration": 0.03}


class Gauge:
    """Measures each column of all the batches that it is shown, without keeping them.

    >>> gauge = Gauge(columns=2)
    >>> gauge.add(np.array([[1.0, 0], [3, 0]]))
    >>> gauge.add(np.array([[5.0, 0], [7, 9]]))
    >>> gauge.mean, gauge.variance[0].item(), gauge.is_switch   # (9 + 1 + 1 + 9) / 4
    (array([4.  , 2.25]), 5.0, array([False,  True]))
    """

    def __init__(self, columns: int) -> None:
        self.batches, self.mean, self.variance = 0, np.zeros(columns), np.zeros(columns)
        self.low, self.high = np.zeros(columns), np.zeros(columns)
        self.is_switch = np.ones(columns, bool)  # so far, never between its lowest and its highest

    def add(self, x: Array) -> None:
        self.batches += 1
        share, shift = 1 / self.batches, x.mean(axis=0) - self.mean
        self.mean += share * shift
        # The variance, or spread squared, is that within batches plus that between their means.
        self.variance += share * (x.var(axis=0) + (1 - share) * shift**2 - self.variance)
        x = np.vstack([x, self.low, self.high]) if self.batches > 1 else x
        self.low, self.high = x.min(axis=0), x.max(axis=0)
        self.is_switch &= ((x == self.low) | (x == self.high)).all(axis=0)


class Rescale:
    """A first layer that learns nothing: it brings the inputs to useful sizes.

    >>> layer, gauge = Rescale(n_inputs=3, scale=(1,)), Gauge(3)
    >>> gauge.add(np.array([[300.0, 0, 7], [100, 0, 7], [200, 0, 7], [200, 9, 7]]))
    >>> layer.fit(gauge, scale=(1,))   # means of 200, 2.25 and 7; the first has a spread of 70.7
    >>> layer.forward(np.array([300, 9, 7])).round(2)   # 100 / (1.5 * 70.7), 6.75 / (2 * 9), 0
    array([0.94, 0.38, 0.  ])
    """

    def __init__(self, n_inputs: int, scale: tuple[float, ...]) -> None:
        self.centre = np.zeros(n_inputs, np.float32)
        self.scale = np.full(n_inputs, scale, np.float32)

    def fit(self, gauge: Gauge, scale: tuple[float, ...]) -> None:
        """Divide a graded input by 1.5 spreads, and make a constant one 0.

        A switch moves its input by 0.5, or by 3 in a discrete state, where few of many are on.
        """
        span, move = gauge.high - gauge.low, 3 if gauge.is_switch.all() else 0.5
        graded_unit = np.maximum(1.5 * np.sqrt(gauge.variance), span / 20)  # no outlier passes 20
        unit = np.where(gauge.is_switch, span / move, graded_unit)
        self.centre[:], self.scale[:] = gauge.mean, scale / np.where(span > 0, unit, np.inf)

    def forward(self, x: Array) -> Array:
        return (x - self.centre) * self.scale

    def backward(self, d_y: Array) -> Array:
        return d_y * self.scale


def safe_hold(inputs: Gauge, changes: Array) -> int:
    """The most steps, 1 to 4, in which no graded input typically moves over 1.25 spreads.

    >>> gauge = Gauge(2)
    >>> gauge.add(np.array([[-10.0, -1], [0, 0], [0, 0], [10, 1]]))   # spreads of 7.1 and 0.71
    >>> safe_hold(gauge, np.array([0.1, 0.01])), safe_hold(gauge, np.array([0.1, 0.5]))
    (4, 1)
    """
    graded = ~inputs.is_switch
    speeds = changes[graded] / np.sqrt(inputs.variance[graded])
    return int(np.clip(1.25 / speeds.max(), 1, 4)) if speeds.any() else 1


class Hold(gym.Wrapper[Any, Any, Any, Any]):
    """One step of this environment is several of the real one, with their rewards discounted.

    >>> env = gym.make("CartPole-v1")   # which pays 1 for each step
    >>> env = Tuned(Settings(hold=3, gamma=0.5), env.observation_space, env.action_space).view(env)
    >>> start, (_, reward, *_) = env.reset(seed=0), env.step(0)
    >>> reward   # 1 + 0.5 + 0.25
    1.75
    """

    def __init__(self, env: Env, agent: "Tuned") -> None:
        super().__init__(env)
        self.agent = agent

    def reset(self, **arguments: Any) -> Any:
        self.state, info = self.env.reset(**arguments)
        return self.state, info

    def step(self, action: Any) -> Any:
        agent, start, total = self.agent, self.state, 0.0
        agent.held = 0
        while True:
            self.state, reward, terminated, truncated, info = self.env.step(action)
            total += agent.settings.gamma**agent.held * float(reward)
            agent.held += 1
            if terminated or truncated or not agent.keeps_holding(agent.held, start, self.state):
                return self.state, total, terminated, truncated, info


def double_td_target(reward: Array, discount: Array, next_q: Array, chooser_q: Array) -> Array:
    """Double DQN (van Hasselt et al., 2016): one network picks the action, the other values it.

    The largest of several noisy guesses is usually too large, and DQN's max passes that error on.
    A second network is unlikely to share the lucky error. Here it picks 6 where max would take 10:

    >>> next_q, chooser_q = np.array([[6.0, 10.0]]), np.array([[8.0, 7.0]])
    >>> double_td_target(np.array([-1.0]), np.array([0.5]), next_q, chooser_q)
    array([2.])
    """
    chosen = np.take_along_axis(next_q, chooser_q.argmax(axis=1, keepdims=True), axis=1)
    return lander.td_target(reward, discount, chosen)


class Tuned(lander.Agent):
    settings: Settings

    def __init__(
        self, settings: Settings, observation_space: gym.Space[Any], action_space: gym.Space[Any]
    ) -> None:
        super().__init__(settings, observation_space, action_space)
        self.rescale = Rescale(self.n_inputs, settings.input_scale)
        self.network.layers.insert(0, self.rescale)  # it has no weights, so both can share it
        self.target_network.layers.insert(0, self.rescale)
        self.reward_scale = settings.reward_scale or 1.0
        self.inputs, self.returns = Gauge(self.n_inputs), Gauge(1)
        self.recent: list[tuple[Array, Array, float]] = []  # not yet measured
        self.running_return = 0.0
        self.hold, self.holds_in_play = settings.hold or 1, bool(settings.hold)
        self.held = 1  # the steps that the latest decision really lasted
        self.changes, self.tolerance = Gauge(self.n_inputs), np.zeros(self.n_inputs, np.float32)
        self.exploration = settings.exploration or 0.1
        self.n_step = NStep(settings.n_step)
        self.first_lr, self.updated_at = getattr(self.optimiser, "lr", 0.0), 0

    def remember(self, transition: Transition, episode_over: bool) -> None:
        """Note it for measuring, discount it for the steps that `Hold` took, and join it."""
        state, action, reward, next_state, discount = transition
        # Past rewards, discounted: about the size of a return, but known already.
        so_far = self.settings.gamma**self.held * self.running_return + reward
        self.running_return = 0.0 if episode_over else so_far
        self.recent.append((state, next_state, so_far))
        if len(self.recent) == MEASURE_EVERY or self.transitions == self.settings.warmup:
            self.measure()
        decision = Transition(state, action, reward, next_state, discount**self.held)
        for joined in self.n_step.push(decision, episode_over):
            super().remember(joined, episode_over)

    # --- Scaling ----------------------------------------------------------------------------------

    def measure(self) -> None:
        """This goes on after the warm-up, since a better agent meets new states and rewards."""
        states, next_states, returns = (np.array(c, float) for c in zip(*self.recent, strict=True))
        self.recent.clear()
        self.inputs.add(states)
        self.returns.add(returns[:, None])
        self.tolerance[:] = np.where(self.inputs.is_switch, 0, 2 * np.sqrt(self.inputs.variance))
        if self.transitions <= self.settings.warmup:
            self.changes.add(abs(next_states - states))
        if self.transitions == self.settings.warmup:
            self.hold = self.settings.hold or safe_hold(self.inputs, self.changes.mean)
            if self.inputs.is_switch.all():  # nothing carries over, so each state needs a visit
                self.exploration = self.settings.exploration or 0.4
        if self.settings.normalize:
            self.rescale.fit(self.inputs, self.settings.input_scale)
        typical = np.sqrt(self.returns.mean**2 + self.returns.variance).item()
        largest = max(-self.returns.low.item(), self.returns.high.item())
        if largest and not self.settings.reward_scale:
            self.reward_scale = TYPICAL_RETURN / max(typical, largest / 4)  # rare prizes too

    def recall(self) -> Transition:
        """The network learns in its own units, so `targets` and `loss` see scaled rewards."""
        self.slots = self.replay.sample(self.settings.batch_size)
        state, action, reward, next_state, discount = self.replay.batch(self.slots)
        return Transition(state, action, reward * self.reward_scale, next_state, discount)

    def values(self, states: Array) -> Array:
        """Back in the environment's units."""
        q = self.target_network.forward(states) if self.settings.steady else super().values(states)
        return q / self.reward_scale

    # --- Holding ----------------------------------------------------------------------------------

    def view(self, env: Env) -> Env:
        self.end_joining()  # an earlier loop may have stopped in mid-episode
        return Hold(super().view(env), self)

    def keeps_holding(self, held: int, start: Array, state: Array) -> bool:
        """A measured hold ends early if a switch flips, or a graded input jumps by 2 spreads."""
        if self.settings.hold or held >= self.hold:
            return held < self.hold
        return not np.count_nonzero(abs(state - start) > self.tolerance)

    def policy(self) -> Policy:
        """Outside training, repeat actions only if `holds_in_play`: at first, if you set `hold`.

        A beginner does better to stick to what it has practised, but an expert that may change its
        mind at every step crashes less. So `lander.run` tries both ways, and keeps the better.
        """
        choose, action, held = super().policy(), None, 0

        def pilot(observation: Any) -> Any:
            nonlocal action, held
            action = choose(observation) if held % self.hold == 0 else action
            held += 1
            return action

        return pilot if self.holds_in_play else choose

    # --- N-step returns ---------------------------------------------------------------------------

    def explore(self) -> Any:
        """Cut the n-step return here, or the last action would be blamed for a random one."""
        self.end_joining()
        return super().explore()

    def end_joining(self) -> None:
        for joined in self.n_step.release(keep=0):
            super().remember(joined, False)

    # --- Settling ---------------------------------------------------------------------------------

    @property
    def epsilon(self) -> float:
        """Plunge from 1, and then glide from 0.1 toward 0 over the whole run. Half way through:

        >>> agent = Tuned(Settings(steps=100_000), gym.spaces.Discrete(9), gym.spaces.Discrete(2))
        >>> agent.steps = 50_000
        >>> agent.epsilon, round(agent.lr, 4)   # from 1 and 0.003
        (0.05, 0.0015)
        """
        if self.settings.epsilon_decay < 1:
            return super().epsilon
        progress = self.progress
        plunge, glide = 1 - progress / self.exploration, 0.1 * (1 - progress)
        return max(plunge, glide, self.settings.epsilon_min)

    @property
    def lr(self) -> float:
        return self.first_lr * (1 - self.settings.lr_decay * min(self.progress, 1))

    def update_is_due(self) -> bool:
        """An update costs more than a step, and early ones teach most. So let the gap grow."""
        if self.settings.update_every:
            return super().update_is_due()
        return self.steps >= self.updated_at + min(2 + self.steps // 25_000, 4)

    def learn(self) -> float:
        self.updated_at, self.optimiser.lr = self.steps, self.lr
        return super().learn()

    # --- Switched off: Double DQN and prioritized replay ------------------------------------------

    def targets(self, batch: Transition) -> Array:
        if not self.settings.double:
            return super().targets(batch)
        next_q = self.target_network.forward(batch.next_state)
        chooser_q = self.network.forward(batch.next_state)
        return double_td_target(batch.reward, batch.discount, next_q, chooser_q)

    def make_replay(self) -> Replay:
        if self.settings.prioritized:
            return PrioritizedReplay(self.settings.buffer_size, self.n_inputs, self.rng)
        return super().make_replay()

    def loss(self, predictions: Array, targets: Array) -> tuple[float, Array]:
        """Importance weights correct more of the bias as learning settles, when it matters most."""
        if not isinstance(self.replay, PrioritizedReplay):
            return super().loss(predictions, targets)
        weights = self.replay.weights(self.slots, correction=0.4 + 0.6 * min(self.progress, 1))
        self.replay.reprioritize(self.slots, targets - predictions)
        loss = nn.LOSSES[self.settings.loss]
        return loss(predictions, targets, weights if self.settings.importance else 1)
