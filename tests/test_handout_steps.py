"""Each step accepts right answers however they are written, and refuses wrong ones."""

import random
import re
from contextlib import ExitStack
from textwrap import indent

import pytest
from answers import ALSO_RIGHT, OTHERWISE, WRONG

from benchmarks.mutants import STEP_OF, answering, definition, first_line, grade, mutants
from exercises.course.steps import STEPS
from exercises.course.verdicts import judge
from exercises.handout import record

SIGNATURES = {name: first_line(definition(name)) for name in STEP_OF}


def written(name, body):
    return f"{SIGNATURES[name]}\n{indent(body, '    ')}"


def edited(name, old, new):
    assert OTHERWISE[name].count(old) == 1
    return written(name, OTHERWISE[name].replace(old, new))


WRITTEN = {name: written(name, body) for name, body in OTHERWISE.items()}
BLANKS = {name: written(name, "raise NotImplementedError") for name in STEP_OF}


@pytest.mark.parametrize("name", ALSO_RIGHT)
def test_right_answers_pass(name):
    for old, new in ALSO_RIGHT.get(name, []):
        assert grade(name, edited(name, old, new), seconds=5) == ("right", ""), new


@pytest.mark.parametrize("name", STEP_OF)
def test_wrong_answers_fail_at_their_own_step_with_an_input_and_a_hint(name):
    for source in [written(name, "pass"), *(edited(name, *edit) for edit in WRONG[name])]:
        word, explanation = grade(name, source, seconds=5)
        assert word == "wrong", source
        assert re.search("Input:.*Got:.*(Hint|Consider):", explanation, re.S), explanation


@pytest.mark.parametrize("name", STEP_OF)
def test_a_sample_of_mutants_fail_unless_they_are_harmless(name):
    for mutant in random.Random(0).choices(mutants(name), k=3):
        verdict = grade(name, mutant.source, seconds=5 if mutant.excuse else 0.5)
        assert verdict.word == ("right" if mutant.excuse else "wrong"), mutant.change


@pytest.mark.parametrize("step", [step for step in STEPS if step.functions], ids=lambda s: s.name)
def test_a_step_runs_no_answers_but_its_own_and_those_that_it_needs(step):
    with ExitStack() as stack:
        for name, other in STEP_OF.items():
            needed = other.number in (step.number, *step.needs)
            stack.enter_context(answering(name, WRITTEN[name] if needed else BLANKS[name]))
        assert judge(step, record()) == ("right", "")


def test_a_blank_function_hides_no_mistake_in_the_next_of_its_step():
    with answering("nn.mse", BLANKS["nn.mse"]):
        word, explanation = grade("nn.huber", edited("nn.huber", " - 0.5", ""))
    assert word == "wrong" and "huber" in explanation


def test_a_crash_in_the_loop_shows_its_own_error_and_blames_nothing_else():
    explanation = grade("lander.train", edited("lander.train", "(t, done)", "(t, done + [])"))[1]
    assert "TypeError" in explanation and "lander.py, line" in explanation
    assert "Hint:" not in explanation


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("while True:\n  try: sum(range(999))\n  except Exception: pass", "never stop"),
        ("raise SystemExit", "SystemExit"),
        ("import pytest\npytest.skip()", "Skipped"),
    ],
)
def test_no_answer_can_stall_or_end_the_grading(body, words):
    word, explanation = grade("tabular_q.update", written("tabular_q.update", body), seconds=0.05)
    assert word == "wrong" and words in explanation


def test_code_that_does_not_learn_does_not_solve_cartpole(monkeypatch):
    monkeypatch.setattr("exercises.course.check_lander.CARTPOLE_STEPS", 400)
    with answering("nn.Adam.step", edited("nn.Adam.step", "- self.lr", "+ self.lr")):
        word, explanation = judge(STEPS[16], record())
    assert word == "wrong" and "475 or more" in explanation
