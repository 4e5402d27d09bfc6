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

Whoever knows Q knows what to do. And Q can be learned, because it must agree with itself:

    Q(s, a) = reward + gamma * (the highest Q in the next state), on average

One move from the goal, Q is -1. So at gamma 1 it is -2 one move further out, then -3, and so on:
knowledge spreads backward from the goal. Run `python tabular_q.py` to see it.
"""

import random
from collections.abc import Hashable
from typing import Any

import numpy as np

from plumbing.tabular import command
from plumbing.tabular.mazes import from_maze
from plumbing.tabular.models import Model
from plumbing.tabular.tables import read_table
from plumbing.tabular.worlds import World, check_settings, collect, from_function, from_gymnasium

# Ways to bring a problem of your own: see docs/tabular.md.
__all__ = ["Model", "collect", "from_function", "from_gymnasium", "from_maze", "read_table"]
__all__ += ["greedy", "q_learning", "value_iteration"]

Table = dict[Hashable, dict[Hashable, float]]  # q[state][action]

# S is the start, G the goal, and X a pit, which ends the episode at a heavy cost.
MAZE = """
###########
#S..#.....#
#.#.#.###.#
#.#...#X..#
#.#####.#.#
#...X...#G#
###########
"""


def td_target(reward: Any, discount: float, next_value: Any) -> Any:
    """A better guess at Q(s, a): one real reward, then our own estimate of the rest.

    Learning a guess from a later guess is called bootstrapping, or temporal-difference (TD)
    learning. `discount` is gamma, or 0 if the episode has terminated and nothing follows.

    >>> td_target(reward=-1, discount=0.5, next_value=10)
    4.0
    """
    return reward + discount * next_value


def greedy(row: dict[Hashable, float]) -> Hashable:
    """The best action in one state's row of the table.

    >>> greedy({"left": -3.0, "right": -1.0})
    'right'
    """
    return max(row, key=row.__getitem__)


# --- Model-free: learn by trying ------------------------------------------------------------------
#
# The agent meets its world through three calls, and knows nothing else about it:
#
#     world.reset(rng)       begins an episode, and returns the first state
#     world.actions(state)   lists the actions on offer
#     world.step(action)     returns next_state, reward, terminated, truncated


class BlankTable(Table):
    """A table that knows nothing: each state gets a row of zeros when it is first looked up."""

    def __init__(self, world: World) -> None:
        self.world = world

    def __missing__(self, state: Hashable) -> dict[Hashable, float]:
        return self.setdefault(state, dict.fromkeys(self.world.actions(state), 0.0))


def learn_episode(
    world: World, q: Table, gamma: float, alpha: float, epsilon: float, rng: random.Random
) -> list[float]:
    """Q-learning: act, see what happens, and move Q toward the TD target. Returns the rewards.

    In this maze the goal is one cell to the left. Q(start, left) goes half of the way from 0 to -1:

    >>> world = from_maze("GS.")
    >>> q = BlankTable(world)
    >>> learn_episode(world, q, gamma=1, alpha=0.5, epsilon=0, rng=random.Random(1))
    [-1.0]
    >>> q[0, 1]   # a state is (row, column)
    {'left': -0.5, 'right': 0.0}

    The untried action now looks better, so the agent will try it. That lure works only while the
    first zeros are higher than the truth. Epsilon explores in any world.
    """
    state, rewards = world.reset(rng), []
    while True:
        row = q[state]
        explore = rng.random() < epsilon or not any(row.values())  # all zeros: nothing to exploit
        action = rng.choice(list(row)) if explore else greedy(row)
        next_state, reward, terminated, truncated = world.step(action)

        # The clock is no part of the state, so after a time-out the next state still has its value.
        discount = 0.0 if terminated else gamma
        target = td_target(reward, discount, max(q[next_state].values()))
        row[action] += alpha * (target - row[action])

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

    A world comes with a gamma, an alpha and a number of steps that suit it, for what you leave out.
    A rate that is still None fades to 0. Epsilon does so to explore less as we know more. Where
    there is luck alpha must too, or the last few throws of the dice would decide the table.
    """
    gamma = world.gamma if gamma is None else gamma
    alpha = world.alpha if alpha is None else alpha
    check_settings(gamma, alpha, epsilon, episodes)
    q, rng = BlankTable(world), random.Random(seed)
    totals: list[float] = []
    steps, left = 0, 1.0  # `left` is the fraction of the training that remains
    while left > 0:
        alpha_now = left**4 if alpha is None else alpha  # the powers were found by trial
        epsilon_now = left**2 / 2 if epsilon is None else epsilon
        rewards = learn_episode(world, q, gamma, alpha_now, epsilon_now, rng)
        totals.append(sum(rewards))
        steps += len(rewards)
        left = 1 - (len(totals) / episodes if episodes else steps / world.steps)
    return dict(q), totals


# --- Model-based: work it out. DQN will not need this, but it gives us the right answers ----------


def value_iteration(model: Model, gamma: float, horizon: int | None = None) -> Table:
    """Compute Q without taking a step, from a model: every action's outcomes and their chances.

    The target is the same. Q-learning averages it over the outcomes that happen to occur; with a
    model we can take the exact average, for all states at once. Starting from zeros, each sweep
    looks one step further ahead, until nothing changes or the `horizon` is reached.

    A log of past experience is a model too, in which an outcome's chance is how often it occurred.
    This is then called batch Q-iteration. Each row is (state, action, reward, next state):

    >>> log = [("poor", "bet", 10, "rich")] + 3 * [("poor", "bet", -2, "broke")]
    >>> value_iteration(Model(log), gamma=0.9)
    {'poor': {'bet': 1.0}}
    """
    check_settings(gamma)
    values = np.zeros(len(model.states))  # an entry for each state; `q` has one per (state, action)
    for _ in model.sweeps_until_stable(values, horizon):
        next_values = model.mean_next(values)  # the sum, over outcomes, of chance * value
        q = td_target(model.mean_reward, gamma, next_values)
        values[:] = model.best_per_state(q)
    return model.table(q)


# --- Why a table cannot fly the lander ------------------------------------------------------------


def why_not_the_lander(bins: int = 20) -> str:
    """The lander's state is six real numbers and two switches. A table has to round them.

    Round coarsely, and a soft touchdown shares its row with a crash. Round finely, and almost every
    state is new, because a row learns nothing from its neighbours. We need a function that gives
    similar states similar values: the network of chapter 2, `nn.py`.
    """
    rows, steps = bins**6 * 2**2, 400_000
    return (
        f"Why not a table for the lander? Cut each of its 6 measurements into {bins} bins, add\n"
        f"its 2 leg contacts, and there are {rows:,} rows. A run of {steps:,} steps could visit\n"
        f"at most {steps / rows:.2%} of them, and no row learns from its neighbours. Next: nn.py."
    )


def main() -> None:
    command.main(MAZE, q_learning, value_iteration, greedy, why_not_the_lander())


if __name__ == "__main__":
    main()
