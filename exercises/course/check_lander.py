"""The checks of chapter 4. Stand-ins take the place of the other steps, until the last check."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np

import lander
from nn import Array
from replay import Transition

from .verdicts import Wrong, expect, given, show

CARTPOLE_STEPS = 15_000
STATES = np.eye(3, dtype=np.float32)  # each picks out its own row of Qs
Q = np.array([[1.0, 5, 2], [9, 3, 4], [-8, -7, -6]])
BATCH = Transition(
    state=STATES,
    action=np.array([2, 0, 0]),
    reward=np.array([-1.0, 100, 2]),
    next_state=STATES[[1, 0, 2]],
    discount=np.array([0.5, 0, 0.25]),
)


class Lookup:
    """Stands in for a network. It looks its Qs up, and notes what `backward` is given."""

    def __init__(self, q: Array) -> None:
        self.q, self.grads = q, np.zeros_like(q)
        self.latest: Any = None
        self.gradient_of: Any = None

    def forward(self, x: Array) -> Array:
        self.latest = x
        return x @ self.q

    def backward(self, d_y: Array) -> None:
        self.gradient_of, self.grads = self.latest, np.array(d_y)


def make_agent(kind: type[lander.Agent] = lander.Agent, **settings: Any) -> Any:
    spaces = gym.spaces.Box(-99, 99, (3,)), gym.spaces.Discrete(3, start=-1)
    agent: Any = kind(lander.Settings(buffer_size=10, **settings), *spaces)
    agent.network, agent.target_network = Lookup(Q), Lookup(2 * Q)
    return agent


def batch_target() -> None:
    reward, discount = BATCH.reward, BATCH.discount
    for next_q, wanted in [(Q, [1.5, 100, 0.5]), (Q[:, :2], [1.5, 100, 0.25])]:
        with given(f"reward={show(reward)}, discount={show(discount)},\nnext_q={show(next_q)}"):
            slips = {
                "that is the highest Q of each column. A state's Qs are a row": [3.5, 100, 3],
                "that is the highest Q of the whole batch, not of each row": [3.5, 100, 4.25],
                "argmax gives the best action, not its Q": [-0.5, 100, 2.5],
            }
            got = lander.td_target(reward.copy(), discount.copy(), next_q.copy())
            expect("the targets", got, wanted, slips)


def follow() -> None:
    for tau, wanted in [(0.25, [3.5, 3]), (1, [8, 0])]:
        with given(f"slow=[2, 4], fast=[8, 0], {tau=}"):
            slow, fast = np.array([2.0, 4]), np.array([8.0, 0])
            lander.follow(slow, fast, tau)
            slips = {
                "`slow = ...` makes a new array. Change it in place": [2, 4],
                "move by a fraction of the gap, not of `fast`": [4, 4],
                "tau is the share of `fast`, not of `slow`": [6.5, 1],
            }
            expect("slow", slow, wanted, slips)
            expect("fast", fast, [8, 0], hint="only `slow` may change")


def choices(transitions: int, episodes: int) -> list[Any]:
    agent = make_agent(warmup=10, epsilon_decay=0.3, epsilon_min=0)
    agent.transitions, agent.steps, agent.episodes = transitions, 4 * transitions, episodes
    agent.target_network = Lookup(-Q)
    return [agent.act(STATES[0]) for _ in range(2000)]


def act() -> None:
    uniform, greedy = [1 / 3] * 3, [0, 1, 0]
    for transitions, episodes, wanted in [
        (10, 99, greedy),
        (9, 99, uniform),
        (50, 1, [0.1, 0.8, 0.1]),
    ]:
        scene = f"Qs of {show(Q[0])}, warmup=10, {transitions=}, epsilon={0.3**episodes:.1f}"
        with given(f"{scene}, and 2,000 calls"):
            actions = choices(transitions, episodes)
            if not isinstance(actions[0], int | np.integer):
                raise Wrong(expected="an action, as a whole number", got=repr(actions[0]))
            slips = {
                "it never explores here": greedy,
                "it always explores here, though `transitions` has reached the warm-up": uniform,
                "epsilon is the chance of exploring, not of greed": [0.233, 0.533, 0.233],
            }
            shares = np.bincount(actions, minlength=3) / 2000
            expect("each action's share", shares, wanted, slips, within=0.05)
            repeats = actions == choices(transitions, episodes)
            expect("one seed gives the same actions", repeats, True, hint="draw only from self.rng")
    with given("the warm-up, in a subclass whose `explore` returns 7"):
        agent = make_agent()
        agent.explore = lambda: 7
        expect("the action", agent.act(STATES[0]), 7, hint="call self.explore()")


def targets() -> None:
    with given(
        f"reward={show(BATCH.reward)}, discount={show(BATCH.discount)}, and for the next states\n"
        f"the target network gives {show(2 * BATCH.next_state @ Q)}"
    ):
        slips = {
            "those come from the network that is trained. Ask its slow copy": [3.5, 100, 0.5],
            "those come from the states. Use the next states": [4, 100, -1],
            "use the batch's own discounts, which are 0 at an end, not gamma": [
                16.82,
                109.9,
                -9.88,
            ],
        }
        expect("the targets", make_agent().targets(BATCH), [8, 100, -1], slips)


class Learner(lander.Agent):
    """Replaces all that `learn` should call, as a variant may. It is also its own optimiser."""

    def make_optimiser(self, params: Array) -> Any:
        self.stepped: list[Array] = []
        self.compared: Any = None
        return self

    def step(self, grads: Array) -> None:
        self.stepped.append(grads.copy())

    def recall(self) -> Transition:
        return BATCH

    def values(self, states: Array) -> Array:
        return super().values(states) * 10  # as `Tuned` changes their units

    def targets(self, batch: Transition) -> Array:
        self.network.forward(batch.next_state)  # as Double DQN does
        return np.array([10.0, 20, 30])

    def loss(self, predictions: Array, targets: Array) -> tuple[float, Array]:
        self.compared = predictions, targets
        return 7.0, np.array([0.5, -1, 2])


def learn() -> None:
    with given(
        f"`recall` gives the actions {show(BATCH.action)}, in states whose Qs are\n{show(Q)},\n"
        "`targets` gives [10, 20, 30], and `loss` gives (7, [0.5, -1, 2])"
    ):
        agent = make_agent(Learner)
        loss = agent.learn()
        expect("self.loss was called", agent.compared is not None, True)
        slips = {
            "take the Q of the action that was taken, not the highest": [5, 9, -6],
            "use network.forward: a variant may change the units of `values`": [20, 90, -80],
            "those are the target network's Qs": [4, 18, -16],
            "q[:, actions] takes every action for every row. Index the rows too": Q[
                :, BATCH.action
            ],
        }
        expect("the predictions given to the loss", agent.compared[0], [2, 9, -8], slips)
        expect("the targets given to the loss", agent.compared[1], [10, 20, 30])
        network, d_q = agent.network, [[0, 0, 0.5], [-1, 0, 0], [2, 0, 0]]
        expect("network.backward was called", network.gradient_of is not None, True)
        hint = "zeros, except for the loss's gradient at the action that each row took"
        expect("d_q", network.grads, d_q, hint=hint)
        hint = "`backward` uses the latest `forward`, and `targets` may run one. Get them first"
        expect("the latest input before `backward`", network.gradient_of, STATES, hint=hint)
        hint = "step the optimiser once, with network.grads, after `backward`"
        expect("the gradients given to the optimiser", agent.stepped, [d_q], hint=hint)
        expect("the result", loss, 7, hint="return the loss alone")


class Script(gym.Env[Any, Any]):
    """Episodes of two steps, which end in each possible way. It reuses its observation's array."""

    ENDINGS = ((True, False), (False, True), (True, True))  # terminated, truncated
    SCENE = (
        "episodes that go 10, 11, 12 (terminated); 20, 21, 22 (truncated); 30, 31, 32 (both);\n"
        "and so on. Each step pays 1. The actions are -1, 0 and 1. gamma=0.5, steps=7,\n"
        "warmup=4, update_every=2"
    )

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(0, 999, (1,))
        self.action_space = gym.spaces.Discrete(3, start=-1)
        self.state, self.over, self.steps = np.zeros(1, np.float32), True, 0
        self.luck: list[float] = []  # a draw for each episode

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.luck.append(self.np_random.random())
        self.state[:], self.over = 10 * len(self.luck), False
        return self.state, {}

    def step(self, action: Any) -> Any:
        expect("the action, when `act` gives 0", action, -1, hint="step in agent.view(tally)")
        if self.over:
            hint = "reset at the start, and after an episode is terminated or truncated"
            raise Wrong(got="a step outside an episode", hint=hint)
        if self.steps == 50:
            hint = "keep agent.steps up to date, and stop when agent.progress reaches 1"
            raise Wrong(got="50 steps, and no end", hint=hint)
        self.state += 1
        self.steps, self.over = self.steps + 1, bool(self.state[0] % 10 == 2)
        ending = self.ENDINGS[(len(self.luck) - 1) % 3] if self.over else (False, False)
        return self.state, 1.0, *ending, {}


class Spy(lander.Agent):
    """Notes what the loop asks of it."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.seen: list[float] = []
        self.memories: list[tuple[Transition, bool, int]] = []
        self.calls: list[str] = []

    def act(self, state: Array) -> int:
        self.seen.append(state[0])
        return 0

    def remember(self, transition: Transition, episode_over: bool) -> None:
        self.memories.append((transition, episode_over, self.transitions))

    def learn(self) -> float:
        self.calls.append(f"learn from {len(self.memories)} transitions")
        return 0.25

    def update_target_network(self) -> None:
        self.calls.append(f"target network after update {self.updates}")


class Twice(gym.Wrapper[Any, Any, Any, Any]):
    def step(self, action: Any) -> Any:
        self.env.step(action)
        return self.env.step(action)


def start_training() -> tuple[Any, Script, Iterator[lander.Step]]:
    agent, env = make_agent(Spy, gamma=0.5, steps=7, warmup=4, update_every=2), Script()
    return agent, env, lander.train(agent, env)


def train() -> None:
    with given(Script.SCENE):
        agent, env, loop = start_training()
        expect("`train` is a generator", isinstance(loop, Iterator), True, hint="yield each Step")
        steps = list(islice(loop, 1))
        expect("the steps taken before the first pause", env.steps, 1, hint="yield at every step")
        steps += loop
        expect("the steps taken, and yielded", [env.steps, len(steps)], [7, 7])
        expect_memories(agent)
        counts = [agent.steps, agent.transitions, agent.episodes, agent.updates]
        expect("the agent's steps, transitions, episodes and updates", counts, [7, 7, 3, 2])
        calls = ["learn from 4 transitions", "target network after update 1"]
        calls += ["learn from 6 transitions", "target network after update 2"]
        expect("the calls", agent.calls, calls, hint="see 3 and 4 in the comment, and their order")
        wanted = [[None, False, 1, 1], [0.25, True, 2, 2], [None, False, 1, 1]]
        got = [list(step[1:]) for step in steps[2:5]]
        expect("loss, episode_over, score and length of Steps 3 to 5", got, wanted)
        expect("the last Step's transition", steps[-1].transition, agent.memories[-1][0])

        _, twin, loop = start_training()
        list(loop)
        hint = "seed each reset with a new number from agent.rng"
        expect("one seed gives the same episodes", env.luck == twin.luck, True, hint=hint)
        expect("the episodes all differ", len(set(env.luck)) == len(env.luck), True, hint=hint)

    with given(f"{Script.SCENE}. The agent has 3 steps behind it, and holds each action for 2"):
        agent, env, _ = start_training()
        agent.steps, agent.wrap = 3, Twice
        got = [[agent.steps, step.score] for step in lander.train(agent, env)]
        hint = "the tally lies beneath the agent's view. Start its steps at the agent's, and copy"
        expect("agent.steps and the score at each Step", got, [[5, 2], [7, 2]], hint=hint)


def expect_memories(agent: Spy) -> None:
    expect("the calls of agent.remember", len(agent.memories), 7)
    transitions, overs, counts = zip(*agent.memories, strict=True)
    state, action, reward, next_state, discount = map(np.ravel, zip(*transitions, strict=True))
    hint = "move on to the next state after each step, and to the new first state after a reset"
    expect("the states acted on", agent.seen, [10, 11, 20, 21, 30, 31, 40], hint=hint)
    expect("the states remembered", state, agent.seen, hint="remember before you move on")
    hint = "no transition may span two episodes"
    expect("the next states", next_state, [11, 12, 21, 22, 31, 32, 41], hint=hint)
    expect("the actions and the rewards", [action, reward], [[0] * 7, [1] * 7])
    slips = {
        "a time-out is not terminal: its discount is gamma": [0.5, 0, 0.5, 0, 0.5, 0, 0.5],
        "a true end counts even on the last allowed step": [0.5, 0, 0.5, 0.5, 0.5, 0.5, 0.5],
        "nothing follows a terminated episode: its discount is 0": [0.5] * 7,
    }
    expect("the discounts", discount, [0.5, 0, 0.5, 0.5, 0.5, 0, 0.5], slips)
    hint = "an episode is over when it is terminated or truncated"
    expect("episode_over", overs, [False, True] * 3 + [False], hint=hint)
    hint = "count a transition before you remember it"
    expect("agent.transitions at each `remember`", counts, [1, 2, 3, 4, 5, 6, 7], hint=hint)


def cartpole() -> None:
    """Right code can be unlucky, so it has three tries."""
    from refinements import Settings, Tuned

    with given(
        f"CartPole-v1, your code beneath refinements.Tuned, 3 tries of {CARTPOLE_STEPS:,} steps"
    ):
        env, exam = gym.make("CartPole-v1"), gym.make("CartPole-v1")
        for seed in range(3):
            agent = Tuned(
                Settings(seed, steps=CARTPOLE_STEPS), env.observation_space, env.action_space
            )
            for count, _ in enumerate(lander.train(agent, env), 1):
                scores = (lander.play(agent, exam, 2**31 + i) for i in range(10))
                if count % 250 == 0 and all(score >= 475 for score in scores):
                    return
        raise Wrong(
            expected="475 or more in each of 10 fresh episodes",
            got=show([lander.play(agent, exam, 2**31 + i) for i in range(10)]),
            hint="the parts pass alone, so look for what depends on size or lasts between calls",
        )
