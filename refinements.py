"""Chapter 5. `Tuned`, the default agent: plain DQN, with a short override for each idea.

Plain DQN needs hundreds of thousands of steps to land, and other numbers for each new task. `Tuned`
first lands in a tenth of that, and one set of numbers suits most small tasks.

    scaling    Networks learn best from numbers near 1. So measure the states and the rewards as
               they come, and their units stop mattering.
    n-step     Carry rewards back several transitions in one update: `NStep`, in replay.py.
    roaming    Random moves cancel each other out, and get nowhere. So at first, repeat some.
    settling   Explore less, and move the weights less, as time goes on.
    holding    One puff of an engine changes so little that the actions' Qs differ by less than the
               network's error, but a burn is easy to tell from a coast. So the lander trains with
               each action held for a few steps. A transition is then one decision, however long.

Double DQN and prioritized replay are here too, switched off. docs/results.md shows what each idea
is worth.
"""

from collections import deque
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

import gymnasium as gym
import numpy as np

import lander
import nn
from lander import Env, Policy, Space
from nn import Array
from replay import NStep, PrioritizedReplay, Replay, Transition

MEASURE_EVERY = 100  # transitions: often enough to keep up, and seldom enough to cost nothing
TYPICAL_RETURN = 8  # the size that returns are scaled to: a few times a new network's outputs
POWER = 4  # size = mean(return^4)^(1/4). With squares, a rare prize would be scaled far too large


@dataclass
class Settings(lander.Settings):
    steps: int = 90_000
    activation: str = "softsign"  # it is bounded, so Qs are slow to run away
    lr: float = 0.002
    buffer_size: int = 45_000
    warmup: int = 300
    update_every: int = 3
    tau: float = 0.04

    normalize: bool = True  # measure each input, and bring it to a standard size
    input_scale: tuple[float, ...] = (1.0,)  # then multiplies all inputs, or each
    reward_scale: float | None = None  # multiplies rewards for learning; measured unless given
    n_step: int = 3  # transitions joined into one
    longest_roam: int = 100  # the most times in a row that a random action is repeated
    exploration: float = 0.1  # the fraction of the run in which epsilon plunges from 1
    epsilon_glide: float = 0.2  # where its slow glide down, over the whole run, starts
    epsilon_decay: float = 1.0  # below 1, it replaces the plunge and the glide, as in chapter 4
    lr_decay: float = 0.99  # the fraction of lr that is gone by the end of the run
    hold: int = 1  # steps for which each action is held
    hold_in_play: bool = True  # whether it is held outside training too
    double: bool = False  # Double DQN: one network picks the next action, the other values it
    prioritized: bool = False  # replay surprising transitions more often
    importance: bool = True  # correct the bias of prioritized replay with weights


class Tuned(lander.Agent):
    settings: Settings

    def __init__(self, settings: Settings, observation_space: Space, action_space: Space) -> None:
        super().__init__(settings, observation_space, action_space)
        self.rescale = Rescale(self.n_inputs, settings.input_scale)
        self.network.layers.insert(0, self.rescale)  # it has no weights, so both can share it
        self.target_network.layers.insert(0, self.rescale)
        self.inputs = Gauge(self.n_inputs)
        self.unmeasured: list[tuple[Array, float]] = []  # states, each with its running return
        measurements_kept = settings.buffer_size // MEASURE_EVERY + 1
        self.return_powers: deque[float] = deque(maxlen=measurements_kept)  # a mean from each
        self.reward_scale, self.running_return = settings.reward_scale or 1.0, 0.0
        self.n_step = NStep(settings.n_step)
        self.action, self.roams_left = 0, 0  # the latest action, and how often it is to be repeated
        self.first_lr = getattr(self.optimiser, "lr", 0.0)
        self.held = 1  # the steps that the latest decision lasted: `Hold` sets it

    # --- Scaling ----------------------------------------------------------------------------------

    def note(self, transition: Transition) -> None:
        """We need only the size of a return, and a fading sum of past rewards has about that."""
        self.running_return *= self.settings.gamma**self.held
        self.running_return += transition.reward
        self.unmeasured.append((transition.state, self.running_return))
        if len(self.unmeasured) == MEASURE_EVERY or self.transitions == self.settings.warmup:
            self.measure()

    def measure(self) -> None:
        """This goes on all through the run, since a better agent meets new states and rewards.

        `return_powers` looks back only as far as the replay does, so a freak is forgotten too.
        """
        states, returns = zip(*self.unmeasured, strict=True)
        self.unmeasured.clear()
        if self.settings.normalize:
            self.inputs.add(np.array(states, float))
            self.rescale.fit(self.inputs, self.settings.input_scale)
        self.return_powers.append(float(np.power(returns, POWER).mean()))
        typical = fmean(self.return_powers) ** (1 / POWER)
        if self.settings.reward_scale is None and typical > 0:
            self.reward_scale = TYPICAL_RETURN / typical

    def recall(self) -> Transition:
        """The network learns in its own units, so `targets` and `loss` see scaled rewards."""
        self.slots = self.replay.sample(self.settings.batch_size)
        state, action, reward, next_state, discount = self.replay.batch(self.slots)
        return Transition(state, action, reward * self.reward_scale, next_state, discount)

    def values(self, states: Array) -> Array:
        """Back in the environment's units."""
        return super().values(states) / self.reward_scale

    # --- Roaming, which cuts n-step returns short -------------------------------------------------

    def act(self, state: Array) -> Any:
        if self.roams_left > 0 and self.action in self.legal:
            self.roams_left -= 1
            self.end_joining()
        else:
            self.roams_left = 0
            self.action = super().act(state)  # which may call `explore`, and so start a roam
        return self.action

    def explore(self) -> Any:
        """While epsilon plunges, take a random action n times, with a chance of 0.6 / n^2.

        That is Zipf's law: most roams are short, and a few go a long way (Dabney et al., 2021).
        """
        self.end_joining()
        if self.settings.longest_roam > 1 and self.progress < self.settings.exploration:
            self.roams_left = min(int(self.rng.zipf(2)), self.settings.longest_roam) - 1
        return super().explore()

    def end_joining(self) -> None:
        """Cut the n-step return here, or earlier actions would be blamed for a random one."""
        for joined in self.n_step.release(keep=0):
            super().remember(joined, False)

    # --- Settling ---------------------------------------------------------------------------------

    @property
    def epsilon(self) -> float:
        """Plunge from 1, and then glide toward 0 over the whole run. Half way through:

        >>> settings = Settings(steps=1000, epsilon_glide=0.2, lr=0.004, lr_decay=1)
        >>> agent = Tuned(settings, gym.spaces.Discrete(9), gym.spaces.Discrete(2))
        >>> agent.steps = 500
        >>> agent.epsilon, agent.lr
        (0.1, 0.002)
        """
        if self.settings.epsilon_decay < 1:
            return super().epsilon
        settings, progress = self.settings, self.progress
        plunge, glide = 1 - progress / settings.exploration, settings.epsilon_glide * (1 - progress)
        return max(plunge, glide, settings.epsilon_min)

    @property
    def lr(self) -> float:
        """Large steps learn fast, but only small ones can average luck away."""
        return self.first_lr * (1 - self.settings.lr_decay * min(self.progress, 1))

    # --- Holding ----------------------------------------------------------------------------------

    def view(self, env: Env) -> Env:
        """The loop steps a `Hold`, below, and so never knows."""
        self.end_joining()  # an earlier loop may have stopped in mid-episode
        return Hold(super().view(env), self) if self.settings.hold > 1 else super().view(env)

    def policy(self) -> Policy:
        """The same hold for play, where there is no `view`. You can skip this method."""
        choose, action, steps_left = super().policy(), 0, 0
        first_action = getattr(self.action_space, "start", 0)

        def pilot(observation: Any, info: Any = None) -> Any:
            nonlocal action, steps_left
            if steps_left == 0 or (self.masked and not info["action_mask"][action - first_action]):
                action, steps_left = choose(observation, info), self.settings.hold
            steps_left -= 1
            return action

        return pilot if self.settings.hold_in_play else choose

    # --- Where the ideas meet ---------------------------------------------------------------------

    def remember(self, transition: Transition, episode_over: bool) -> None:
        """A decision that was held for k steps is discounted k times, and then joined."""
        state, action, reward, next_state, discount = transition
        decision = Transition(state, action, reward, next_state, discount**self.held)
        for joined in self.n_step.push(decision, episode_over):
            super().remember(joined, episode_over)
        self.note(decision)
        self.optimiser.lr = self.lr
        if episode_over:
            self.running_return, self.roams_left = 0.0, 0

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


# With these settings, Tuned is exactly lander.Agent: they are `--preset plain`.
OFF: Any = dict(normalize=False, reward_scale=1.0, n_step=1, longest_roam=1, lr_decay=0.0)
PLAIN = Settings(**asdict(lander.Settings()), **OFF)

# `python lander.py` lays these over `Settings()` for the lander. No other task has its own.
LANDER: dict[str, Any] = {
    "hold": 4,
    "hold_in_play": False,  # an expert that may change its mind at every step crashes less
    "longest_roam": 1,  # the hold roams already
    "update_every": 1,  # which is every 4 steps
    # Huber's loss heeds the usual outcome, not the mean, so it ignores rare disasters. But the
    # lander's large errors are mostly its own bad guesses, and it learns sooner for ignoring them.
    "loss": "huber",
}
LANDER |= dict(steps=150_000, gamma=0.995, lr=0.006, tau=0.1)  # found by trial
LANDER |= dict(n_step=4, batch_size=48, buffer_size=15_000, exploration=0.04, epsilon_glide=0.15)


def double_td_target(reward: Array, discount: Array, next_q: Array, chooser_q: Array) -> Array:
    """Double DQN (van Hasselt et al., 2016): one network picks the action, the other values it.

    The largest of several noisy guesses is usually too large, and DQN's max passes that error on.
    A second network is less likely to share the luck. Here it picks 6 where max would take 10:

    >>> next_q, chooser_q = np.array([[6.0, 10.0]]), np.array([[8.0, 7.0]])
    >>> double_td_target(np.array([-1.0]), np.array([0.5]), next_q, chooser_q)
    array([2.])
    """
    chosen = np.take_along_axis(next_q, chooser_q.argmax(axis=1, keepdims=True), axis=1)
    return lander.td_target(reward, discount, chosen)


class Hold(gym.Wrapper[Any, Any, Any, Any]):
    """One step of this environment is several of the real one, with their rewards discounted.

    >>> env = gym.make("CartPole-v1")   # which pays 1 for each step
    >>> env = Tuned(Settings(hold=3, gamma=0.5), env.observation_space, env.action_space).view(env)
    >>> start, (_, reward, *_) = env.reset(seed=0), env.step(0)
    >>> reward   # 1 + 0.5 + 0.25
    1.75
    """

    def __init__(self, env: Env, agent: Tuned) -> None:
        super().__init__(env)
        self.agent = agent

    def step(self, action: Any) -> Any:
        agent, total = self.agent, 0.0
        for held in range(agent.settings.hold):
            state, reward, terminated, truncated, info = self.env.step(action)
            total += agent.settings.gamma**held * float(reward)
            if terminated or truncated or (agent.masked and action not in agent.legal):
                break
        agent.held = held + 1
        return state, total, terminated, truncated, info


SPREAD_UNIT = 2  # an input is counted in units of this many standard deviations,
SPAN_UNIT = 1 / 3  # or of this much of its range if that is more, lest a rare 1 among 0s be huge


class Rescale:
    """A first layer that learns nothing: it brings each input to a mean of 0 and a useful size.

    >>> layer, gauge = Rescale(n_inputs=2, scale=(1,)), Gauge(2)
    >>> gauge.add(np.array([[100.0, 7], [300, 7]]))   # the first has a standard deviation of 100
    >>> layer.fit(gauge, scale=(1,))
    >>> layer.forward(np.array([400, 7])).round(2)   # (400 - 200) / (2 * 100); a constant is 0
    array([1., 0.])
    """

    def __init__(self, n_inputs: int, scale: tuple[float, ...]) -> None:
        self.centre = np.zeros(n_inputs, np.float32)
        self.scale = np.full(n_inputs, scale, np.float32)

    def fit(self, gauge: "Gauge", scale: tuple[float, ...]) -> None:
        span = gauge.high - gauge.low
        unit = np.maximum(SPREAD_UNIT * np.sqrt(gauge.variance), SPAN_UNIT * span)
        self.centre[:], self.scale[:] = gauge.mean, scale / np.where(span > 0, unit, np.inf)

    def forward(self, x: Array) -> Array:
        return (x - self.centre) * self.scale

    def backward(self, d_y: Array) -> Array:
        return d_y * self.scale


# --- Bookkeeping, which you can skip --------------------------------------------------------------


class Gauge:
    """Measures each column of all the rows that it is shown, without keeping them.

    >>> gauge = Gauge(columns=1)
    >>> gauge.add(np.array([[1.0], [3], [5]]))
    >>> gauge.add(np.array([[7.0]]))
    >>> gauge.mean, gauge.variance   # (9 + 1 + 1 + 9) / 4
    (array([4.]), array([5.]))
    """

    def __init__(self, columns: int) -> None:
        self.rows, self.mean, self.variance = 0, np.zeros(columns), np.zeros(columns)
        self.low, self.high = np.full(columns, np.inf), np.full(columns, -np.inf)

    def add(self, x: Array) -> None:
        """A column's range may only double each way at a time, so one freak cannot flatten it."""
        x = x[:, : len(self.mean)]  # without any action mask at its end
        span = np.where(self.high > self.low, self.high - self.low, 0)
        x = np.where(span > 0, x.clip(self.low - span, self.high + span), x)
        self.low, self.high = np.minimum(self.low, x.min(0)), np.maximum(self.high, x.max(0))
        self.rows += len(x)
        share, shift = len(x) / self.rows, x.mean(axis=0) - self.mean
        self.mean += share * shift
        # The variance of all is that within the old and the new, plus that between their means.
        self.variance += share * (x.var(axis=0) + (1 - share) * shift**2 - self.variance)
