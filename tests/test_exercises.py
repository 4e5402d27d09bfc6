"""The ten checks accept right answers, however they are written, and refuse plausible slips."""

import inspect
import re
from types import SimpleNamespace

import pytest

import lander
from exercises import solutions, tasks
from exercises.__main__ import main
from exercises.checks import CHECKS
from exercises.course.verdicts import judge
from plumbing.tabular.mazes import Maze
from tabular_q import greedy

OTHERWISE = {
    1: """
def discounted_return(rewards, gamma):
    return sum(gamma**t * r for t, r in enumerate(rewards))
""",
    2: """
def epsilon_greedy_chances(q, epsilon):
    best = q == q.max()
    return np.full_like(q, epsilon / len(q)) + (1 - epsilon) * best / best.sum()
""",
    3: """
class Softplus(tasks.Softplus):
    def backward(self, d_y):
        return d_y * (1 + np.tanh(self.x / 2)) / 2
""",
    4: """
class Momentum:
    def __init__(self, params, lr, beta=0.9):
        self.p, self.lr, self.beta, self.v = params, lr, beta, 0
    def step(self, grads):
        self.v = grads + self.beta * self.v
        self.p[:] = self.p - self.lr * self.v
""",
    5: """
def discount_for(terminated, truncated, gamma):
    return gamma * (not terminated)
""",
    6: """
def td_loss(q, actions, targets):
    return np.mean((np.take_along_axis(q, actions[:, None], axis=1) - targets[:, None]) ** 2)
""",
    7: """
class SlowCopy:
    def __init__(self, online):
        self.online, self.target = online, np.array(online)
    def update(self, tau):
        self.target = (1 - tau) * self.target + tau * self.online
""",
    8: """
def episode_returns(episode):
    returns, later = np.zeros(len(episode)), 0
    for t in reversed(range(len(episode))):
        returns[t] = later = episode[t].reward + episode[t].discount * later
    return returns
""",
    9: """
def sarsa(world, episodes, alpha, epsilon, gamma):
    rng, q = random.Random(7), {}
    def choose(s):
        row = q.setdefault(s, dict.fromkeys(world.actions(s), 0))
        best = [a for a in row if row[a] == max(row.values())]
        return rng.choice(best if rng.random() >= epsilon else list(row))
    for _ in range(episodes):
        s = world.reset(rng)
        a = choose(s)
        while True:
            s2, r, terminated, truncated = world.step(a)
            a2 = None if terminated else choose(s2)
            later = 0 if terminated else q[s2][a2]
            q[s][a] = (1 - alpha) * q[s][a] + alpha * (r + gamma * later)
            if terminated or truncated:
                break
            s, a = s2, a2
    return q
""",
    10: """
class LayerNorm(tasks.LayerNorm):
    def backward(self, d_y):
        d = d_y - self.y * np.mean(d_y * self.y, -1, keepdims=True)
        return (d - np.mean(d, -1, keepdims=True)) / self.spread
""",
}

SLIPS = [  # the exercise, an edit to the answer above, and words from the explanation
    (1, "(rewards))", "(rewards, 1))", "first reward is not discounted"),
    (1, "(rewards))", "(rewards[::-1]))", "discounted most"),
    (1, "return sum", "pass; sum", "`pass` left over"),
    (2, " / best.sum()", "", "only once"),
    (2, "epsilon / len(q)", "epsilon / (len(q) - 1)", "share epsilon"),
    (3, "(1 + np.tanh(self.x / 2)) / 2", "1 / (1 + np.exp(-self.x))", "overflow"),
    (3, "(1 + np.tanh(self.x / 2)) / 2", "np.exp(self.x) / (1 + np.exp(self.x))", "overflow"),
    (3, "d_y * (1", "(1", "chain rule"),
    (3, "return d_y", "pass; d_y", "`pass` left over"),
    (4, "self.beta * self.v", "(1 - self.beta) * self.v", "not 1 - beta"),
    (4, "grads +", "(1 - self.beta) * grads +", "all of the gradient"),
    (4, "self.p[:]", "self.p", "in place"),
    (5, "not terminated", "not (terminated or truncated)", "learned value"),
    (5, "not terminated", "truncated or not terminated", "terminated=True, truncated=True"),
    (5, "return gamma", "pass; gamma", "`pass` left over"),
    (6, "targets[:, None]", "targets", "the loss = 0"),
    (6, "np.mean", "np.sum", "Got:      11"),
    (7, "np.array(online)", "online[:]", "the target = [4, -2]"),
    (7, "np.array(online)", "np.zeros_like(online)", "starts equal"),
    (7, "(1 - tau) * self.target", "self.target", "fraction of the gap"),
    (8, "return returns", "return returns[::-1]", "reverse"),
    (8, "episode[t].discount", "episode[0].discount", "its own discount"),
    (9, "0 if terminated else", "0 if terminated or truncated else", "time-out"),
    (9, "0 if terminated else q[s2][a2]", "q[s2][a2 or choose(s2)]", "nothing follows"),
    (9, "q[s2][a2]", "max(q[s2].values())", "use its Q"),
    (9, "s, a = s2, a2", "s, a = s2, choose(s2)", "then take it"),
    (9, "if terminated or truncated:", "if terminated:", "outside an episode"),
    (10, " - np.mean(d, -1, keepdims=True)", "", "row's mean"),
    (10, "self.y, -1,", "self.y, 0,", "row's spread"),
    (10, "(d, -1,", "(d, 1,", "axis 1"),
]


def verdict_on(number, source):
    names = dict(vars(solutions))
    exec(source, names)
    return judge(lambda: CHECKS[number - 1](SimpleNamespace(**names)))


def test_the_solutions_pass(capsys):
    main(["--solutions"])
    assert capsys.readouterr().out.split()[1::2] == ["right"] * 10


@pytest.mark.parametrize("number", range(1, 11))
def test_an_answer_written_otherwise_passes(number):
    assert verdict_on(number, OTHERWISE[number]) == ("right", "")


@pytest.mark.parametrize(("number", "old", "new", "words"), SLIPS)
def test_a_slip_fails_and_is_explained(number, old, new, words):
    assert OTHERWISE[number].count(old) == 1
    verdict = verdict_on(number, OTHERWISE[number].replace(old, new))
    assert verdict.word == "wrong" and words in verdict.explanation


def test_failures_leave_ten_verdicts_and_one_explanation(monkeypatch, capsys):
    monkeypatch.setattr(tasks, "discounted_return", lambda rewards, gamma: None)
    monkeypatch.setattr(tasks, "td_loss", lambda *_: 1 / 0)
    with pytest.raises(SystemExit, match="1"):
        main([])
    out = capsys.readouterr().out
    assert len(re.findall(r"^ ?\d+\. ", out, re.M)) == 10
    assert out.count("Exercise") == 1 and "`pass` left over" in out


def test_an_exercise_that_does_not_exist_is_refused_at_once(capsys):
    with pytest.raises(SystemExit, match="from 1 to 10"):
        main(["1", "11"])
    assert not capsys.readouterr().out


def test_sarsa_keeps_clear_of_the_cliff():
    cliff = Maze("......\n......\nSXXXXG")
    q = solutions.sarsa(cliff, episodes=5000, alpha=0.02, epsilon=0.1, gamma=1)
    path = cliff.path({cell: greedy(row) for cell, row in q.items() if cell in cliff.floor})
    assert len(path) - 1 == 9


@pytest.mark.parametrize("name", ["Softplus", "Momentum", "LayerNorm"])
def test_the_line_that_ends_an_answer_trains_with_it(name, command, monkeypatch):
    answer, method = getattr(solutions, name), "step" if name == "Momentum" else "backward"
    calls, original = [], getattr(answer, method)
    monkeypatch.setattr(answer, method, lambda *given: calls.append(1) or original(*given))
    line = inspect.getdoc(getattr(solutions, f"With{name}")).removeprefix("python lander.py")
    command(f"{line} --env CartPole-v1 --steps 200 --warmup 20 --out run")
    assert calls and lander.load("run", agent=getattr(solutions, f"With{name}")).updates
