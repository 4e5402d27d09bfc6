"""Each step accepts an answer that is not ours, and refuses plausible slips with their cause."""

import ast
import inspect
import pkgutil
from functools import partial

import pytest

from exercises.blanks import replace_body
from exercises.course.grading import run_check
from exercises.course.steps import STEPS
from exercises.course.verdicts import judge

OTHERWISE = {  # these also draw their random numbers in another order
    "tabular_q.td_target": "return next_value * discount + reward",
    "tabular_q.update": "row[action] = (1 - alpha) * row[action] + alpha * target",
    "tabular_q.learn_episode": """
rewards, s, done = [], world.reset(rng), False
while not done:
    any_action = rng.choice(world.actions(s))
    a = greedy(q[s]) if rng.random() >= epsilon else any_action
    s2, r, terminated, truncated = world.step(a)
    target = r if terminated else td_target(r, gamma, q[s2][greedy(q[s2])])
    update(q[s], a, target, alpha)
    rewards += [r]
    s, done = s2, terminated or truncated
return rewards""",
    "nn.Linear.backward": """
self.d_W[:] = np.einsum("bi,bo->io", self.x, d_y)
self.d_b[:] = np.sum(d_y, 0)
return np.dot(self.W, d_y.T).T""",
    "nn.ReLU.backward": "return np.where(self.x <= 0, 0, d_y)",
    "nn.Tanh.backward": "return d_y * (1 - self.y) * (1 + self.y)",
    "nn.Softsign.backward": "return d_y / self.divisor / self.divisor",
    "nn.ELU.backward": "d_y *= self.slope\nreturn d_y",
    "nn.MLP.backward": """
d = d_y
for layer in self.layers[::-1]:
    d = layer.backward(d)
self.grads = np.hstack([get().ravel() for get in self.gradient_getters])
return d""",
    "nn.mse": """
e = difference(prediction, target, sample_weights)
return np.mean(sample_weights * e * e), 2 * sample_weights * e / e.size""",
    "nn.huber": """
e = difference(prediction, target, sample_weights)
each = np.where(abs(e) <= 1, e * e / 2, abs(e) - 0.5)
slope = np.where(abs(e) <= 1, e, np.sign(e))
return np.mean(sample_weights * each), sample_weights * slope / e.size""",
    "nn.Adam.step": """
self.steps += 1
self.mean = self.beta1 * self.mean + (1 - self.beta1) * grads
self.square = self.beta2 * self.square + (1 - self.beta2) * grads * grads
m, s = self.mean / (1 - self.beta1**self.steps), self.square / (1 - self.beta2**self.steps)
self.params[:] = self.params - self.lr * m / (s**0.5 + 1e-8)""",
    "replay.Replay.add": """
for i in range(5):
    self.columns[i][self.added % self.capacity] = transition[i]
self.added = self.added + 1""",
    "replay.Replay.sample": "return self.rng.integers(0, len(self), size)",
    "replay.join": """
total = second.reward * first.discount + first.reward
both = second.discount * first.discount
return first._replace(reward=total, next_state=second.next_state, discount=both)""",
    "replay.NStep.push": """
self.waiting.append(transition)
return list(self.release(0) if episode_over else self.release(self.n - 1))""",
    "lander.td_target": "return np.max(next_q, -1) * discount + reward",
    "lander.follow": "slow[:] = (1 - tau) * slow + tau * fast",
    "lander.Agent.act": """
lucky = self.rng.uniform() > self.epsilon
if lucky and self.transitions >= self.settings.warmup:
    return self.greedy(state)
return self.explore()""",
    "lander.Agent.targets": """
_, _, r, s2, discount = batch
return r + discount * self.target_network.forward(s2).max(1)""",
    "lander.Agent.learn": """
batch = self.recall()
y = self.targets(batch)
q = self.network.forward(batch.state)
taken = np.eye(self.n_actions, dtype=q.dtype)[batch.action]
loss, d = self.loss((q * taken).sum(1), y)
self.network.backward(taken * d[:, None])
self.optimiser.step(self.network.grads)
return loss""",
    "lander.train": """
tally = Tally(env)
tally.steps = agent.steps
view = agent.view(tally)
while agent.progress < 1:
    s, done = view.reset(seed=int(agent.rng.random() * 1e9))[0], False
    while not done and agent.progress < 1:
        a = agent.act(s)
        s2, r, terminated, truncated, _ = view.step(a)
        done, loss = terminated or truncated, None
        agent.steps, agent.transitions = tally.steps, agent.transitions + 1
        t = Transition(s, a, r, s2, agent.settings.gamma * (not terminated))
        agent.remember(t, done)
        agent.episodes += int(done)
        if agent.update_is_due() and agent.transitions >= agent.settings.warmup:
            loss = agent.learn()
            agent.updates += 1
            agent.update_target_network()
        yield Step(t, loss, done, tally.score, tally.length)
        s = s2""",
}

SLIPS = {  # for each function: an edit to the answer above, and words from the explanation
    "tabular_q.td_target": [
        ("next_value * discount + reward", "discount * (reward + next_value)", "only the next"),
        (" * discount", "", "not used"),
        ("return ", "", "`return` missing"),
    ],
    "tabular_q.update": [
        ("(1 - alpha) * ", "", "fraction of the gap"),
        ("row[action] =", "return", "not changed"),
    ],
    "tabular_q.learn_episode": [
        ("r if terminated", "r if terminated or truncated", "time-out"),
        ("r if terminated", "r if terminated and not truncated", "nothing follows"),
        ("r if terminated else ", "", "nothing follows"),
        ("s2, terminated or truncated", "s2, terminated", "outside an episode"),
        ("s, done = s2,", "s, done = s,", "never moved on"),
        (">= epsilon", ">= 0", "never explores"),
        ("rng.choice", "random.choice", "only from `rng`"),
        ("greedy(q[s2])", "greedy(q[s2]) if rng.random() >= epsilon else any_action", "SARSA"),
    ],
    "nn.Linear.backward": [
        ("np.sum", "np.mean", "sum over the batch"),
        ("d_W[:] =", "d_W +=", "do not add"),
        ("self.W, d_y.T", "self.W.T, d_y", "shape should be (2, 2)"),
        ("self.W, d_y.T", "self.W, d_y", "nn.py, line"),
    ],
    "nn.ReLU.backward": [("0, d_y", "0, 1", "chain rule"), ("self.x", "d_y", "slope at x")],
    "nn.Tanh.backward": [("(1 - self.y) * (1 + self.y)", "(1 - np.tanh(self.y) ** 2)", "Tanh")],
    "nn.Softsign.backward": [("d_y / self.divisor", "d_y", "Softsign")],
    "nn.ELU.backward": [("*= self.slope", "*= self.slope - 1", "ELU")],
    "nn.MLP.backward": [
        ("[::-1]", "", "last layer to the first"),
        ("backward(d)", "backward(d_y)", "the one before"),
        ("self.grads =", "grads =", "overwrite it"),
        ("self.grads =", "self.grads +=", "overwrite it"),
    ],
    "nn.mse": [
        ("difference(prediction, target, sample_weights)", "prediction - target", "broadcast"),
        ("2 * ", "", "factor of 2"),
        (" / e.size", "", "not the sum"),
        ("e.size", "len(e)", "not of rows"),
        ("2 * sample_weights", "2", "weigh each"),
    ],
    "nn.huber": [(" - 0.5", "", "the loss"), ("np.sign(e)", "1", "the gradient")],
    "nn.Adam.step": [
        ("params[:] =", "params =", "in place"),
        ("self.lr * m / (s**", "self.lr * self.mean / (self.square**", "divide both"),
        ("self.steps += 1", "self.steps = 1", "from step to step"),
        (" + 1e-8", "", "1e-8"),
    ],
    "replay.Replay.add": [
        ("self.added % self.capacity", "min(self.added, self.capacity - 1)", "the oldest"),
        ("self.added + 1", "(self.added + 1) % self.capacity", "for ever"),
        ("range(5)", "range(4)", "columns.discount"),
    ],
    "replay.Replay.sample": [
        ("len(self)", "self.capacity", "no empty slot"),
        ("len(self)", "self.added", "past the end"),
        ("len(self)", "len(self) - 1", "evenly"),
        ("self.rng.integers", "np.random.randint", "self.rng"),
    ],
    "replay.join": [
        ("second.discount * first.discount", "first.discount**2", "they may differ"),
        ("reward * first", "reward * second", "first's discount"),
    ],
    "replay.NStep.push": [("release(0)", "release(2)", "episode is over"), (" - 1", "", "n - 1")],
    "lander.td_target": [
        (", -1", ", 0", "each column"),
        (", -1", "", "whole batch"),
        (", -1", ", -1, keepdims=True", "shape should be (3,)"),
        ("np.max", "np.argmax", "not its Q"),
    ],
    "lander.follow": [("slow[:]", "slow", "in place"), ("(1 - tau) * ", "", "of the gap")],
    "lander.Agent.act": [
        ("> self.epsilon", "< self.epsilon", "always explores"),
        (" and self.transitions >= self.settings.warmup", "", "never explores"),
        ("self.transitions", "self.steps", "never explores"),
        ("self.rng.uniform", "np.random.uniform", "self.rng"),
        ("self.explore()", "self.rng.integers(self.n_actions)", "call self.explore()"),
    ],
    "lander.Agent.targets": [
        ("target_network", "network", "slow copy"),
        ("(s2)", "(batch.state)", "next states"),
        ("+ discount", "+ self.settings.gamma", "own discounts"),
    ],
    "lander.Agent.learn": [
        ("(q * taken).sum(1)", "q.max(1)", "not the highest"),
        ("(q * taken).sum(1)", "q[:, batch.action]", "Index the rows"),
        (".sum(1)", ".sum(1, keepdims=True)", "shape should be (3,)"),
        (".sum(1), y", ".sum(1), self.targets(batch)", "Get them first"),
        ("self.network.forward", "self.values", "units"),
        ("taken * d", "np.ones_like(q) * d", "zeros, except"),
        ("self.optimiser.step(self.network.grads)", "", "step the optimiser"),
    ],
    "lander.train": [
        ("(not terminated)", "(not done)", "time-out is not terminal"),
        ("(not terminated)", "(truncated or not terminated)", "last allowed step"),
        ("r, s2, agent", "r, view.reset()[0] if done else s2, agent", "Expected: the states"),
        ("view = agent.view(tally)", "view = tally", "agent.view(tally)"),
        ("Transition(s, a, r, s2,", "Transition(s, a, r, env.state,", "next states"),
        ("seed=int(agent.rng.random() * 1e9)", "", "same episodes"),
        ("seed=int(agent.rng.random() * 1e9)", "seed=agent.settings.seed", "all differ"),
        ("loss = terminated or truncated", "loss = terminated", "outside an episode"),
        ("        s = s2", "", "move on"),
        ("= tally.steps, agent", "= agent.steps, agent", "no end"),
        ("= tally.steps, agent", "= agent.steps + 1, agent", "beneath"),
        ("tally.steps = agent.steps", "", "Start its steps"),
        (">= agent.settings.warmup", ">= 0", "updates"),
        ("agent.update_target_network()", "", "the calls"),
    ],
}
STEP_OF = {f"{step.module}.{name}": step for step in STEPS for name in step.functions}


@pytest.fixture
def answer(monkeypatch):
    """Give one of the chapters' functions another body, for the length of a test."""

    def install(name, body):
        function = pkgutil.resolve_name(name)
        stub = f"def f({', '.join(inspect.signature(function).parameters)}):\n    ..."
        names, tree = {}, ast.parse(replace_body(stub, "f", body))
        exec(compile(tree, function.__code__.co_filename, "exec"), names)
        monkeypatch.setattr(function, "__code__", names["f"].__code__)

    return install


def grade(step, seconds=5):
    return judge(partial(run_check, step), seconds)


@pytest.mark.parametrize("step", STEPS[:-1], ids=lambda step: step.name)
def test_our_answer_and_one_written_otherwise_both_pass(step, answer):
    assert grade(step) == ("right", "")
    for name in step.functions:
        answer(f"{step.module}.{name}", OTHERWISE[f"{step.module}.{name}"])
    assert grade(step) == ("right", "")


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("name", "old", "new", "words"), [(name, *slip) for name in SLIPS for slip in SLIPS[name]]
)
def test_a_slip_fails_and_is_explained(name, old, new, words, answer):
    assert OTHERWISE[name].count(old) == 1
    answer(name, OTHERWISE[name].replace(old, new))
    verdict = grade(STEP_OF[name])
    assert verdict.word == "wrong" and words in verdict.explanation
    assert verdict.explanation.startswith("Input:") and "Got:" in verdict.explanation


def test_every_step_is_tried_with_two_slips_or_more():
    steps = [STEP_OF[name] for name in SLIPS for _ in SLIPS[name]]
    assert all(steps.count(step) >= 2 for step in STEPS[:-1])


@pytest.mark.parametrize("step", STEPS[:-1], ids=lambda step: step.name)
def test_a_step_passes_with_all_blank_but_those_that_it_needs(step, answer):
    for name, other in STEP_OF.items():
        if other.number not in (step.number, *step.needs):
            answer(name, "raise NotImplementedError")
    assert grade(step) == ("right", "") and all(n < step.number for n in step.needs)


@pytest.mark.parametrize("name", STEP_OF)
def test_a_leftover_pass_is_explained(name, answer):
    answer(name, "pass")
    verdict = grade(STEP_OF[name])
    assert verdict.word == "wrong" and "Expected:" in verdict.explanation


def test_an_endless_loop_fails_even_if_it_catches_exceptions(answer):
    answer("tabular_q.update", "while True:\n  try: sum(range(999))\n  except Exception: pass")
    verdict = grade(STEP_OF["tabular_q.update"], seconds=0.1)
    assert verdict.word == "wrong" and "loop never end" in verdict.explanation


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("nn.Adam.step", "- self.lr", "+ self.lr"),
        ("lander.Agent.learn", "(taken * d", "(0 * taken * d"),
    ],
)
def test_code_that_does_not_learn_does_not_solve_cartpole(name, old, new, answer, monkeypatch):
    monkeypatch.setattr("exercises.course.check_lander.CARTPOLE_STEPS", 1000)
    answer(name, OTHERWISE[name].replace(old, new))
    verdict = grade(STEPS[-1], STEPS[-1].seconds)
    assert verdict.word == "wrong" and "475 or more" in verdict.explanation
