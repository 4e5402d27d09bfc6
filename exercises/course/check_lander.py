"""The checks of chapter 4. They replace some of an agent's methods, as a subclass may."""

from copy import deepcopy
from inspect import signature
from typing import Any

import gymnasium as gym
import numpy as np

import lander
import nn
from nn import Array
from replay import Transition

from .check_replay import fields
from .trials import Trial, Wrong, expect

SHAPES = [(2, 3), (3, 3), (1, 2), (4, 2), (16, 4)]  # transitions in a batch, and actions
SMALL: Any = dict(hidden=(3,), buffer_size=20, batch_size=1)
CARTPOLE_STEPS = 12_000


class Variant(lander.Agent):
    """Like `Tuned`, it has its own rule for epsilon, and its own units for values."""

    epsilon = 0.0

    def values(self, states: Array) -> Array:
        return super().values(states) * 10

    def make_network(self, sizes: list[int]) -> nn.MLP:
        return nn.MLP(sizes, self.rng, nn.Tanh, np.float64)


def make_agent(t: Trial, actions: int, **settings: Any) -> Any:
    spaces = gym.spaces.Box(-99, 99, (2,)), gym.spaces.Discrete(actions, start=-1)
    agent = Variant(lander.Settings(**SMALL | settings), *spaces)
    for network in (agent.network, agent.target_network):
        network.params[:] = t.numbers(len(network.params), size=2)
    return agent


def watch(calls: list[Any], owner: Any, name: str, method: Any) -> None:
    """Give `owner` this method, and note its name and arguments at each call."""

    def watched(*arguments: Any, **named: Any) -> Any:
        calls.append((name, deepcopy(signature(method).bind(*arguments, **named).args)))
        return method(*arguments, **named)

    setattr(owner, name, watched)


def make_batch(t: Trial, rows: int, actions: int) -> Transition:
    state, next_state = t.numbers(2, rows, 2, size=1).astype(np.float32)
    reward, discount = t.numbers(rows, size=9), t.rng.choice([0.9, 0.5, 0], rows)
    return Transition(state, t.rng.randint(actions, size=rows), reward, next_state, discount)


def batch_target(t: Trial) -> None:
    """Each row of `next_q` belongs to one transition. What is a state's value, given its Qs?"""
    for rows, actions in SHAPES * 4:
        (_, _, reward, _, discount), next_q = make_batch(t, rows, actions), t.numbers(rows, actions)
        t.given(reward=reward, discount=discount, next_q=next_q)
        t.compare("the targets", lander.td_target(reward, discount, next_q))
        t.compare("the arguments afterwards", [reward, discount, next_q])


def follow(t: Trial) -> None:
    """A tau of 0 changes nothing, and 1 makes a copy. `slow = ...` only renames a new array."""
    for size, tau in enumerate([0.25, 0.01, 0, 1, 0.7] * 3, 2):
        slow, fast = t.numbers(2, size)
        t.given(slow=slow, fast=fast, tau=tau)
        lander.follow(slow, fast, tau)
        t.compare("slow afterwards", slow)
        t.compare("fast afterwards", fast)


def act(t: Trial) -> None:
    """There are two reasons to explore. The agent has a method or a property for all else, and a
    subclass may have replaced it. `explore` may change the agent: call it only to use its action.
    """
    agent, states, noted = make_agent(t, 4, warmup=10), t.numbers(2000, 2, size=1), list[Any]()
    watch(noted, agent, "explore", lambda: 9)
    for transitions, epsilon in [(10, 0.0), (0, 0.0), (9, 0.3), (11, 1.0), (10, 0.3), (999, 0.04)]:
        agent.transitions, agent.steps, agent.epsilon = transitions, 4 * transitions, epsilon
        scene = f"warmup=10, {transitions=}, steps={agent.steps}, self.epsilon={epsilon}"
        t.given(f"{scene}, in a subclass\nwith its own epsilon, whose `explore` gives 9")
        agent.rng, calls = np.random.default_rng(0), 2000 if 0 < epsilon < 1 else 50
        noted.clear()
        actions = np.array([agent.act(state) for state in states[:calls]])
        expect("the action is an integer", actions.dtype.kind == "i" and actions.ndim == 1, True)
        share, explored = 1.0 if transitions < 10 else epsilon, actions == 9
        noise = 5 * (share * (1 - share) / calls) ** 0.5
        expect("the share of actions from `explore`", explored.mean(), share, within=noise)
        expect("the calls of `explore`", len(noted), explored.sum(), "one for each such action")
        best = agent.greedy(states[:calls])
        expect("the other actions", actions[~explored], best[~explored], "they are the best")
        agent.rng = np.random.default_rng(0)
        again = [agent.act(state) for state in states[:50]]
        expect("the actions, again with one seed", again, actions[:50], "draw from self.rng")
        expect("the counts", [agent.transitions, agent.steps], [transitions, 4 * transitions])


def targets(t: Trial) -> None:
    """Which network gives targets that stay put, and for which states? Each transition has its own
    discount, which already knows whether the episode ended.
    """
    for rows, actions in SHAPES * 4:
        agent, batch = make_agent(t, actions, batch_size=rows), make_batch(t, rows, actions)
        t.given("an agent whose two networks differ", **batch._asdict())
        t.compare("the targets", agent.targets(batch))
        t.compare("the batch afterwards", batch)


def learn(t: Trial) -> None:
    """These are the three moves at the top of nn.py, on `network` itself and not `values`. The loss
    sees one Q in each row, but `backward` wants a slope for every Q: what is it for the others?
    """
    for rows, actions in SHAPES:
        agent = make_agent(t, actions, batch_size=rows)
        agent.replay.sample, agent.replay.added, agent.transitions = np.arange, 20, 9999
        for _ in range(3):
            expect_update(t, agent, make_batch(t, rows, actions))


def expect_update(t: Trial, agent: Any, batch: Transition) -> None:
    network, calls = agent.network, list[Any]()

    def targets(batch: Transition) -> Any:
        network.forward(batch.next_state)
        return batch.reward / 2

    def loss(predictions: Array, targets: Array) -> tuple[float, Array]:
        error = nn.difference(predictions, targets, 1)
        return float(np.cosh(error).sum()), np.sinh(error)

    def backward(d_y: Array) -> Any:
        hint = "`backward` goes by the latest `forward`, and `targets` may run one"
        expect("the network's latest input", network.layers[0].x, batch.state, hint)
        network.grads[:] = t.numbers(len(network.grads))
        return np.zeros_like(batch.state)

    watch(calls, agent, "recall", lambda: batch)
    watch(calls, agent, "targets", targets)
    watch(calls, agent, "loss", loss)
    watch(calls, network, "backward", backward)
    watch(calls, agent.optimiser, "step", lambda grads: None)
    words = "a subclass, whose `targets` runs `network` too, and whose `loss` sums cosh(error)"
    t.given(words, Qs=network.forward(batch.state), actions=batch.action, targets=targets(batch))
    result = agent.learn()
    names, given = [name for name, _ in calls], dict(calls)
    t.compare("the methods called", list(given), "use the agent's own: a subclass may replace them")
    t.compare("[recalls, steps]", [*map(names.count, ["recall", "step"])], "one batch, one step")
    t.compare("the predictions and targets given to `loss`", [*map(np.ravel, given["loss"])])
    t.compare("the gradient given to `backward`", given["backward"][0])
    expect("what the optimiser is given", given["step"][0], network.grads, "it is network.grads")
    t.compare("the result", result, "it is the loss alone")
    untouched = [agent.updates, agent.target_network.params, network.params]
    t.compare("updates, and both networks' weights", untouched, "they are for others to change")


class Script(gym.Env[Any, Any]):
    """Only the view gives its states and actions the right form. Episodes end in every way."""

    action_space = gym.spaces.Discrete(3, start=-1)

    def __init__(self) -> None:
        self.episode, self.clock, self.over = 0, 0, True
        self.luck: list[float] = []  # a draw for each episode

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if self.clock and not self.over:
            raise Wrong(got="a reset in the middle of an episode")
        super().reset(seed=seed)
        self.clock, self.over = 0, False
        return np.array([[self.episode, 0]]), {}

    def step(self, action: Any) -> Any:
        if self.over:
            raise Wrong(got="a step with no reset after the episode was terminated or truncated")
        self.luck += [self.np_random.random()] * (self.clock == 0)
        self.clock += 1
        self.over = self.clock == [2, 3, 1, 4][self.episode % 4]
        state, kind = np.array([[self.episode, self.clock]]), self.episode % 3
        self.ending = (self.over and kind != 1, self.over and kind != 0)
        self.episode += self.over
        return state, 2.5 - self.clock * 1.25, *self.ending, {}


def train(t: Trial) -> None:
    """After which kind of ending could the agent have gone on earning? Both kinds need a reset,
    but only after their last transition is stored. What must be carried into the next turn?
    """
    for warmup, update_every in [(4, 2), (1, 1), (5, 3), (0, 4)]:
        luck = expect_loop(t, gamma=0.5, warmup=warmup, update_every=update_every, steps=14)
    twin, other = (expect_loop(t, seed=seed, warmup=3, steps=14) for seed in (0, 1))
    hint = "seed each reset as the docstring shows"
    expect("the agent's seed fixes the episodes", luck == twin != other, True, hint)
    expect("the episodes all differ", len(set(luck)) == len(luck), True, hint)
    for budget in ({"episodes": 9}, {"steps": 19}):  # the second is already spent
        expect_loop(t, head_start=5, gamma=0.9, warmup=8, update_every=1, **budget)


def expect_loop(t: Trial, head_start: int = 0, **settings: Any) -> list[float]:
    agent, env, calls, seen = make_agent(t, 3, **settings), Script(), list[Any](), list[int]()
    agent.steps, agent.transitions, agent.replay.added = 4 * head_start, head_start, 1
    agent.episodes = agent.updates = head_start
    agent.wrap = lambda inner: gym.wrappers.TransformReward(inner, lambda r: 41 * float(r))
    watch(calls, agent, "act", lambda state: agent.steps % 3)
    watch(calls, env, "step", env.step)
    watch(calls, agent, "remember", lambda transition, episode_over: seen.append(agent.transitions))
    watch(calls, agent, "learn", lambda: agent.steps % 4 / 2)
    watch(calls, agent, "update_target_network", lambda: seen.append(agent.updates))
    t.given(scene := f"{settings}. A state is [episode, steps into it]")
    for turn, step in enumerate(lander.train(agent, env), 1):
        t.given(f"{scene}\nturn {turn}, in which (terminated, truncated) = {env.ending}")
        t.compare("another turn is due", True, "stop when agent.progress reaches 1")
        t.compare("the calls", [c for c, _ in calls], "learn from `warmup` on, if update_is_due()")
        (state,), (action,), (transition, episode_over) = (given for _, given in calls[:3])
        t.compare("act's state, and the real env's action", [state, action])
        for name, value in zip(Transition._fields, fields(transition), strict=True):
            t.compare(f"the transition's {name}", value)
        t.compare("episode_over, as given to `remember`", episode_over)
        totals = [agent.steps, agent.transitions, agent.episodes, agent.updates]
        t.compare("the agent's steps, transitions, episodes and updates", totals, "add 1 to each")
        t.compare("transitions at `remember`, updates at the target's update", seen, "count sooner")
        t.compare("the Step", step, "a reset clears the tally, so it comes after the `yield`")
        del calls[:], seen[:]
        t.given(f"{scene}\nturn {turn + 1}")
    t.compare("another turn is due", False, "yield in every turn, until agent.progress reaches 1")
    expect("the calls after the last yield", calls, [])
    return env.luck


def cartpole(t: Trial) -> None:
    """The parts pass alone, so look for what depends on size or lasts between calls."""
    from refinements import Settings, Tuned

    t.given(f"CartPole-v1, beneath refinements.Tuned: 3 tries of {CARTPOLE_STEPS:,} steps")
    env, exam = gym.make("CartPole-v1"), gym.make("CartPole-v1")
    for seed in range(3):  # right code can be unlucky
        agent = Tuned(Settings(seed, steps=CARTPOLE_STEPS), env.observation_space, env.action_space)
        for count, _ in enumerate(lander.train(agent, env), 1):
            scores = (lander.play(agent, exam, 2**31 + i) for i in range(5))
            if count % 250 == 0 and all(score >= 475 for score in scores):
                return
    last = [lander.play(agent, exam, 2**31 + i) for i in range(5)]
    raise Wrong(expected="475 or more in each of 5 fresh episodes", got=str(last))
