"""One check for each exercise. It takes the module to check, and raises if the answer is wrong."""

from typing import Any

import numpy as np

from exercises.course.check_nn import expect_gradient
from exercises.course.check_tabular_q import TwoSteps
from exercises.course.verdicts import expect, given, show
from replay import Transition
from tabular_q import Step


def discounted_return(answers: Any) -> None:
    with given("rewards=[1, 2, 8], gamma=0.5"):
        slips = {"the first reward is not discounted": 2, "the last is discounted most": 9.25}
        expect("the return", answers.discounted_return([1, 2, 8], 0.5), 4, slips)
    for rewards, wanted in [([3, -5], -1.5), ([], 0)]:
        with given(f"{rewards=}, gamma=0.9"):
            expect("the return", answers.discounted_return(rewards, 0.9), wanted)


def epsilon_greedy(answers: Any) -> None:
    for q, wanted in [([1.0, 5, 2, 0], [0.05, 0.85, 0.05, 0.05]), ([-1.0, -3], [0.9, 0.1])]:
        with given(f"q={q}, epsilon=0.2"):
            chances = answers.epsilon_greedy_chances(np.array(q), 0.2)
            expect("the chances", chances, wanted, hint="all actions share epsilon, the best too")
    with given("q=[4, 1, 4], epsilon=0.6"):
        chances = answers.epsilon_greedy_chances(np.array([4.0, 1, 4]), 0.6)
        expect("the sum of the chances", sum(chances), 1, hint="1 - epsilon is given out only once")
        expect("the lowest chance, and the worst action's", [min(chances), chances[1]], [0.2, 0.2])


def softplus(answers: Any) -> None:
    x, d_y = np.array([[-2.0, 0.5], [3, 0]]), np.array([[2.0, -3], [5, 4]])
    expect_gradient(answers.Softplus(), x, d_y, "the slope of log(u) is the slope of u, over u")
    with given("forward([-1000, 1000]), then backward([3, 3]). e^1000 is too large for a float"):
        layer = answers.Softplus()
        with np.errstate(over="raise", invalid="raise"):
            layer.forward(np.array([-1000.0, 1000]))
            expect("d_x", layer.backward(np.array([3.0, 3])), [0, 3])


def momentum(answers: Any) -> None:
    params = np.array([1.0])
    optimiser = answers.Momentum(params, lr=0.1, beta=0.8)
    with given("params=[1], lr=0.1, beta=0.8, and a step with grads=[2]"):
        optimiser.step(np.array([2.0]))
        slips = {"change `params` in place": [1], "unlike Adam, add all of the gradient": [0.96]}
        expect("params", params, [0.8], slips)
    with given("params=[1], lr=0.1, beta=0.8, and steps with grads=[2], then [4]"):
        optimiser.step(np.array([4.0]))
        slips = {
            "the velocity keeps beta of itself, not 1 - beta": [0.36],
        }
        slips["keep the velocity from step to step"] = [0.4]
        expect("params", params, [0.24], slips)
    with given("the same optimiser, with its lr then set to 1, and a third step with grads=[0]"):
        optimiser.lr = 1
        optimiser.step(np.zeros(1))
        expect("params", params, [-4.24], hint="multiply the velocity by self.lr at every step")


def time_outs(answers: Any) -> None:
    """The planted bug is shown its symptom, which leaves the cause to be found."""
    with given("terminated=False, truncated=False, gamma=0.9"):
        expect("the discount", answers.discount_for(False, False, 0.9), 0.9)
    with given("a pole that pays 1 a step for ever, in episodes of 10 steps, at gamma 0.9"):
        value = 0.0
        for step in range(1, 20_001):
            value += 0.01 * (1 + answers.discount_for(False, step % 10 == 0, 0.9) * value - value)
        expect("its learned value", value, 10)
    for terminated, truncated, wanted in [(True, False, 0), (True, True, 0), (False, True, 0.5)]:
        with given(f"{terminated=}, {truncated=}, gamma=0.5"):
            expect("the discount", answers.discount_for(terminated, truncated, 0.5), wanted)


def broadcasting(answers: Any) -> None:
    q, actions = np.array([[1.0, 2], [7, 9], [5, 3]]), np.array([1, 0, 0])
    for targets, wanted in [([2.0, 7, 5], 0), ([3.0, 4, 6], 11 / 3)]:
        with given(f"q={show(q)}, actions={show(actions)}, {targets=}"):
            expect("the loss", answers.td_loss(q, actions, np.array(targets)), wanted)


def aliasing(answers: Any) -> None:
    online = np.array([2.0, -4])
    with given("online=[2, -4]"):
        copy = answers.SlowCopy(online)
        expect("the target", copy.target, [2, -4], hint="it starts equal to the online weights")
    online += 8
    for wanted in ([4, -2], [5.5, -0.5]):
        with given("online was [2, -4] and is now [10, 4]. After each update(tau=0.25)"):
            copy.update(tau=0.25)
            slips = {"close a fraction of the gap; do not add a fraction of online": [4.5, -3]}
            expect("the target", copy.target, wanted, slips)
            expect("online", online, [10, 4])


def monte_carlo(answers: Any) -> None:
    steps = [(1, 0.5), (4, 0.25), (8, 0)]
    with given(f"an episode whose (reward, discount) are {steps}"):
        episode = [Transition(0, 0, reward, 0, discount) for reward, discount in steps]
        slips = {"they are in reverse": [8, 6, 4], "each step has its own discount": [5, 8, 8]}
        expect("the returns", answers.episode_returns(episode), [4, 6, 8], slips)


class Loop(TwoSteps):
    """A to B pays nothing, and B back to A pays 1 for 'right'. Then the episode is over."""

    def step(self, action: str) -> Step:
        if super().step(action)[0] == "B":
            return "B", 0.0, False, False
        return "A", float(action == "right"), *self.ending


def sarsa(answers: Any) -> None:
    scene = "A to B pays 0. B to A pays 1 for 'right', and is"
    with given(f"{scene} terminated.\n2,000 episodes, alpha=0.1, epsilon=0.4, gamma=0.9"):
        world = Loop()
        q = answers.sarsa(world, episodes=2000, alpha=0.1, epsilon=0.4, gamma=0.9)
        expect("the result is a table", isinstance(q, dict), True, hint="return it")
        expect("the steps taken", len(world.taken), 4000)
        share = world.taken[1001::2].count("left") / 1500
        expect("the share of 'left' in B", share, 0.2, hint="be epsilon-greedy", within=0.05)
        expect("q['B']['right']", q["B"]["right"], 1, hint="nothing follows a terminated episode")
        a, b = {"left": 0.0, "right": 0.0}, {"left": 0.0, "right": 0.0}
        for first, second in zip(world.taken[::2], world.taken[1::2], strict=True):
            a[first] += 0.1 * (0.9 * b[second] - a[first])
            b[second] += 0.1 * ((second == "right") - b[second])
        hint = "choose the next action once: use its Q in the target, and then take it"
        got = [q["A"][action] for action in a]
        expect("the Qs of A, for the actions it took", got, list(a.values()), hint=hint)

    with given(f"{scene} truncated.\n4,000 episodes, alpha=0.02, epsilon=1, gamma=0.8"):
        q = answers.sarsa(Loop(False, True), episodes=4000, alpha=0.02, epsilon=1, gamma=0.8)
        slips = {"a time-out is not the end: the next state keeps its value": 1}
        later = 0.8**2 * 0.5 / (1 - 0.8**2)  # random play earns 0.5 at every second step
        expect("q['B']['right']", q["B"]["right"], 1 + later, slips, within=0.3)


def layer_norm(answers: Any) -> None:
    x, d_y = np.array([[1.0, 2, 6], [0, -3, 1]]), np.array([[2.0, -3, 1], [5, 4, -1]])
    hint = "x also reaches y through its row's mean, and through its row's spread"
    expect_gradient(answers.LayerNorm(), x, d_y, hint)
    expect_gradient(answers.LayerNorm(), x[0], d_y[0], "a single row has no axis 1: use -1")


CHECKS = [discounted_return, epsilon_greedy, softplus, momentum, time_outs]
CHECKS += [broadcasting, aliasing, monte_carlo, sarsa, layer_norm]
