"""The one test that pytest runs, once for each step. report.py supplies its arguments."""

from importlib import import_module

import pytest

from .steps import CHAPTERS, Step
from .verdicts import Verdict, judge

NEEDED = [f"{module}.py" for module in (*CHAPTERS.values(), "refinements")]


def run_check(step: Step) -> None:
    """The import is part of the check, so that a typo in one chapter leaves earlier ones graded."""
    getattr(import_module(f".check_{step.module}", __package__), step.name)()


def test_step(step: Step, verdicts: dict[int, Verdict], pytestconfig: pytest.Config) -> None:
    unmet = [n for n in step.needs if n in verdicts and verdicts[n].word != "right"]
    missing = [name for name in NEEDED if not (pytestconfig.rootpath / name).exists()]
    if missing:  # Python might find an installed copy, and we would grade that
        verdict = Verdict("not graded", f"{missing[0]} is missing. Put it back in this folder.")
    elif unmet:
        verdict = Verdict(f"waits for {unmet[0]}", f"It runs your answer to step {unmet[0]}.")
    else:
        verdict = judge(lambda: run_check(step), step.seconds)
    verdicts[step.number] = verdict
    if verdict.word != "right":
        pytest.fail(f"{verdict.word}\n{verdict.explanation}", pytrace=False)
