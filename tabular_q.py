"""Chapter 1. Q-learning with a lookup table, on a maze.

An agent stands in a maze with no map. It picks an open move, and is told only where it is now and
that the move cost 1. Nobody says which move was right. How can it find the shortest way out?

    state        where the agent is
    action       what it does there
    reward       what one action earns at once: -1 in the maze
    episode      one attempt, until it ends (`terminated`) or time is up (`truncated`)
    gamma        the discount, 0 to 1: what a reward keeps of its worth for each step of delay
    return       all the rewards to come: first + gamma * second + gamma^2 * third + ...
    Q(s, a)      the return to expect from action a in state s, with the best play afterwards
    value        of a state: the highest Q there
    policy       a rule for choosing actions. The greedy one takes the highest Q
    alpha        the learning rate, 0 to 1: how far one experience moves an estimate
    epsilon      the chance of trying a random action instead of the greedy one
    TD           temporal difference: learning a guess from a later guess, or bootstrapping

Whoever knows Q knows what to do. And Q can be learned, because it must agree with itself:

    Q(s, a) = reward + gamma * (the highest Q in the next state), on average

One move from the goal, Q is -1. So at gamma 1 it is -2 one move further out, then -3, and so on:
knowledge spreads backward from the goal. Run `python tabular_q.py` to see it.
"""

import random
from collections.abc import Hashable, Iterable, Sequence
from importlib import import_module
from typing import Any, Protocol

import numpy as np

Table = dict[Hashable, dict[Hashable, float]]  # q[state][action]
Step = tuple[Hashable, float, bool, bool]  # next_state, reward, terminated, truncated


class World(Protocol):
    """All that an agent may ask of its problem, and the settings that suit the problem."""

    gamma: float = 0.99
    alpha: float | None = None  # None lets it fade
    steps: int = 400_000  # how long to train

    def reset(self, rng: random.Random) -> Hashable: ...  # begin an episode: the first state
    def actions(self, state: Any) -> Sequence[Hashable]: ...  # those on offer there
    def step(self, action: Any) -> Step: ...


def td_target(reward: Any, discount: float, next_value: Any) -> Any:
    """A better guess at Q(s, a): one real reward, plus our discounted estimate of the rest.

    >>> td_target(reward=-1, discount=0.5, next_value=10)
    4.0
    """
    return reward + discount * next_value


def greedy(row: dict[Hashable, float]) -> Hashable:
    """The action with the highest Q in one state's row of the table; of equals, the first.

    >>> greedy({"left": -3.0, "right": -1.0})
    'right'
    """
    return max(row, key=row.__getitem__)


def update(row: dict[Hashable, float], action: Hashable, target: float, alpha: float) -> None:
    """Move the action's Q, in place, the fraction `alpha` of the way to the target."""
    row[action] += alpha * (target - row[action])  # the bracket is the TD error


def learn_episode(
    world: World, q: Table, gamma: float, alpha: float, epsilon: float, rng: random.Random
) -> list[float]:
    """Q-learning: act, see what happens, and move Q toward the TD target. Returns the rewards.

    A blank row picks at random: here left, the goal. Its Q goes half of the way from 0 to -1:

    >>> q = BlankTable(world := MazeWorld("GS."))
    >>> learn_episode(world, q, gamma=1, alpha=0.5, epsilon=0, rng=random.Random(1)), q
    ([-1.0], {(0, 1): {'left': -0.5, 'right': 0.0}})

    The untried action now looks better, so the agent will try it. That lure works only while the
    first zeros are higher than the truth. Epsilon explores in any world.
    """
    state, rewards = world.reset(rng), []
    while True:
        row = q[state]
        # A row of zeros knows nothing. Greedy would take its first action every time, and where
        # only the goal pays, the zeros would stay and the agent would never get anywhere.
        explore = rng.random() < epsilon or not any(row.values())
        action = rng.choice(list(row)) if explore else greedy(row)
        next_state, reward, terminated, truncated = world.step(action)

        # Nothing follows a real end. A time-out only stops us watching: the state has no clock in
        # it, so a 0 here would blame a good state for the moment at which we happened to be there.
        next_value = 0.0 if terminated else max(q[next_state].values())
        update(row, action, td_target(reward, gamma, next_value), alpha)

        state = next_state
        rewards.append(reward)
        if terminated or truncated:
            return rewards


def q_learning(
    world: World,
    gamma: float | None = None,
    alpha: float | None = None,
    epsilon: float | None = None,
    episodes: int | None = None,
    seed: int = 0,
) -> tuple[Table, list[float]]:
    """Learn for many episodes. Returns the table, and the total reward of each episode.

    Unless they are set, epsilon and alpha shrink to 0: epsilon to explore less as we know more, and
    alpha to average out luck. The curves were found by trial.
    """
    gamma = world.gamma if gamma is None else gamma
    alpha = world.alpha if alpha is None else alpha
    if not all(0 <= rate <= 1 for rate in (gamma, alpha or 0, epsilon or 0)):
        raise ValueError("give gamma, alpha and epsilon from 0 to 1.")
    q, rng, totals = BlankTable(world), random.Random(seed), []
    steps, to_go = 0, 1.0  # the fraction of the training that remains: 1, later 1/2, at last 0
    while to_go > 0:
        alpha_now = to_go**4 if alpha is None else alpha  # 1, later 1/16, at last 0
        epsilon_now = to_go**2 / 2 if epsilon is None else epsilon  # 1/2, later 1/8, at last 0
        rewards = learn_episode(world, q, gamma, alpha_now, epsilon_now, rng)
        totals.append(sum(rewards))
        steps += len(rewards)
        to_go = 1 - (len(totals) / episodes if episodes else steps / world.steps)
    return dict(q), totals


class BlankTable(Table):
    """A table that knows nothing: each state gets a row of zeros when it is first looked up."""

    def __init__(self, world: World) -> None:
        self.world = world

    def __missing__(self, state: Hashable) -> dict[Hashable, float]:
        return self.setdefault(state, dict.fromkeys(self.world.actions(state), 0.0))


MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
MAZE = """
###########
#S..#.....#
#.#.#.###.#
#.#...#X..#
#.#####.#.#
#...X...#G#
###########
"""


class MazeWorld(World):
    """Walk from S to G. A pit, X, ends the episode at a heavy cost. A state is (row, column)."""

    gamma, alpha, steps = 1.0, 1.0, 60_000  # Q counts moves, and there is no luck to average out

    def __init__(self, text: str) -> None:
        marks = {(r, c): m for r, line in enumerate(text.split()) for c, m in enumerate(line)}
        self.cells = {cell: mark for cell, mark in marks.items() if mark != "#"}
        self.starts = [cell for cell, mark in marks.items() if mark == "S"]
        self.time_limit = max(100, 10 * (text.count(".") + 1))
        self.rewards = {"S": -1.0, ".": -1.0, "G": -1.0, "X": -float(self.time_limit)}

    def move(self, cell: tuple[int, int], action: str) -> tuple[int, int]:
        neighbour = cell[0] + MOVES[action][0], cell[1] + MOVES[action][1]
        return neighbour if neighbour in self.cells else cell

    def reset(self, rng: random.Random) -> Hashable:
        self.state, self.clock = rng.choice(self.starts), 0
        return self.state

    def actions(self, state: tuple[int, int]) -> list[str]:
        return [action for action in MOVES if self.move(state, action) != state]

    def step(self, action: str) -> Step:
        self.state, self.clock = self.move(self.state, action), self.clock + 1
        mark = self.cells[self.state]
        return self.state, self.rewards[mark], mark in "GX", self.clock >= self.time_limit


def plan(state: Any, reward: Any, chance: Any, gamma: float, settled: Any = np.allclose) -> Any:
    """Value iteration: whoever knows the rules can compute Q without taking a step.

    Q-learning averages the target over the outcomes that happen to occur; each round here takes
    the exact average, until the values have `settled`. DQN will not need this, but it checks us.

    The rules list every choice, an action in a state: choice i is made in state[i], pays reward[i]
    on average, and leads to state j with chance[i, j], or else ends the episode. Each gets a Q:

    >>> chance = np.array([[0, 0.0],   # in state 0, quit: it pays 1
    ...                    [0, 0.5],   # in state 0, bet: it pays 0, and half the time we go on
    ...                    [0, 0.0]])  # in state 1, collect: it pays 10
    >>> plan(state=[0, 0, 1], reward=[1, 0, 10], chance=chance, gamma=0.8).tolist()
    [1.0, 4.0, 10.0]
    """
    values = np.zeros(np.max(state) + 1)
    while True:
        q = td_target(reward, gamma, chance @ values)  # `@` averages over the next states
        old_values, values = values, np.full_like(values, -np.inf)
        np.maximum.at(values, state, q)  # each state takes the highest Q of its choices
        if settled(old_values, values):
            return q


def why_not_the_lander(bins: int = 20) -> str:
    """Chapter 4 lands a spacecraft. Round its state coarsely, and a soft touchdown shares its row
    with a crash. Round it finely, and almost every state is new. We need a function that gives
    similar states similar values: the network of chapter 2, `nn.py`.
    """
    rows, steps = bins**6 * 2**2, World.steps
    return (
        f"Why not a table for the lander? Cut each of its 6 measurements into {bins} bins, add\n"
        f"its 2 leg contacts, and there are {rows:,} rows. A run of {steps:,} steps could visit\n"
        f"at most {steps / rows:.2%} of them, and no row learns from its neighbours. Next: nn.py."
    )


# --- That was the lesson. The rest leads to the tools of docs/tabular.md --------------------------


def value_iteration(rows: Iterable[Any], gamma: float) -> Table:
    """`plan` for your own rows."""
    from plumbing.tabular.planning import Model

    return (rows if isinstance(rows, Model) else Model(rows)).solve(gamma)


def __getattr__(name: str) -> Any:
    if name in ("Model", "collect", "from_function", "from_gymnasium", "from_maze", "read_table"):
        module = {"Model": "planning", "read_table": "tables"}.get(name, "worlds")
        return getattr(import_module(f"plumbing.tabular.{module}"), name)
    raise AttributeError(f"module 'tabular_q' has no attribute {name!r}")


def main() -> None:
    import_module("plumbing.tabular.command").main()


if __name__ == "__main__":
    main()
