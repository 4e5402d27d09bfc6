"""One check for each exercise. It takes the module to check, and raises if the answer is wrong."""

from typing import Any

import numpy as np

import nn
from plumbing.tabular.mazes import Maze
from plumbing.tabular.worlds import from_function
from replay import Transition
from tabular_q import greedy


def expect(what: str, got: Any, wanted: Any, within: float = 1e-6) -> None:
    if np.shape(got) != np.shape(wanted) or not np.allclose(got, wanted, rtol=0, atol=within):
        raise AssertionError(f"{what} should be {wanted}, but is {got}")


def discounted_return(answers: Any) -> None:
    expect("the return of 1, 2, 8 at gamma 0.5", answers.discounted_return([1, 2, 8], 0.5), 4)
    expect("the return of 3, 5 at gamma 0.9", answers.discounted_return([3, 5], 0.9), 7.5)
    expect("the return of no rewards", answers.discounted_return([], 0.9), 0)


def epsilon_greedy(answers: Any) -> None:
    for q, wanted in [([1, 5, 2, 0], [0.05, 0.85, 0.05, 0.05]), ([-1, -3], [0.9, 0.1])]:
        chances = answers.epsilon_greedy_chances(np.array(q), 0.2)
        expect(f"the chances for Q = {q} at epsilon 0.2", chances, wanted)


def softplus(answers: Any) -> None:
    nn.check_layer(answers.Softplus(), np.random.default_rng(1).normal(size=(4, 5)))


def momentum(answers: Any) -> None:
    params = np.array([1.0])
    optimiser = answers.Momentum(params, lr=0.1, beta=0.5)
    for gradient, wanted in [(2.0, 0.8), (4.0, 0.3), (0.0, 0.05)]:
        optimiser.step(np.array([gradient]))
        expect(f"after a gradient of {gradient}, the weight", params[0], wanted)


def time_outs(answers: Any) -> None:
    value = 0.0
    for step in range(1, 50_001):  # 1 a step for ever, in episodes of 10 steps
        value += 0.01 * (1 + answers.discount_for(False, step % 10 == 0, 0.9) * value - value)
    expect("the learned value of a pole that never falls", round(value, 2), 10)
    for truncated in (False, True):
        expect("the discount after a fall", answers.discount_for(True, truncated, 0.9), 0)


def broadcasting(answers: Any) -> None:
    q, actions = np.array([[1.0, 2.0], [7.0, 9.0]]), np.array([1, 0])
    expect("the loss of perfect predictions", answers.td_loss(q, actions, np.array([2, 7])), 0)
    expect("the loss of errors of 1 and 3", answers.td_loss(q, actions, np.array([3, 4])), 5)


def aliasing(answers: Any) -> None:
    online = np.zeros(1)
    copy = answers.SlowCopy(online)
    online += 1
    copy.update(tau=0.1)
    expect("after online goes from 0 to 1, the target at tau 0.1", copy.target[0], 0.1)


def monte_carlo(answers: Any) -> None:
    episode = [Transition(0, 0, r, 0, discount) for r, discount in [(1, 0.5), (4, 0.5), (8, 0)]]
    expect("the returns of 1, 4, 8 at gamma 0.5", answers.episode_returns(episode), [5, 8, 8])


def sarsa(answers: Any) -> None:
    # Of two actions, one pays 1. Exploring half the time earns 0.75 a step: 1.5 in all.
    coin = from_function(lambda state, pays: (state, pays), [0, 1], ["here"])
    q = answers.sarsa(coin, episodes=200, alpha=0.01, epsilon=0.5, gamma=0.5)
    expect("with 1 now and 0.75 a step later, Q at gamma 0.5", q["here"][1], 1.75, within=0.1)

    cliff = Maze("......\n......\nSXXXXG")
    q = answers.sarsa(cliff.world(), episodes=5000, alpha=0.02, epsilon=0.1, gamma=1)
    path = cliff.path({cell: greedy(row) for cell, row in q.items() if cell in cliff.floor})
    expect("the number of moves on the safe path round the cliff", len(path) - 1, 9)


def layer_norm(answers: Any) -> None:
    nn.check_layer(answers.LayerNorm(), np.random.default_rng(1).normal(size=(4, 5)))


CHECKS = [discounted_return, epsilon_greedy, softplus, momentum, time_outs]
CHECKS += [broadcasting, aliasing, monte_carlo, sarsa, layer_norm]
