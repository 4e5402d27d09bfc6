"""A pytest plugin that shows a line for each step, the score, and the first failure only."""

from typing import Any

import pytest

from .steps import STEPS, assigned
from .verdicts import Verdict

VERDICTS: dict[int, Verdict] = {}  # by step number, as they come


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("chapters", "the chapters to grade", type="args")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "verdicts" in metafunc.fixturenames:
        steps = assigned([int(chapter) for chapter in metafunc.config.getini("chapters")])
        metafunc.parametrize("step", steps, ids=lambda step: f"{step.number:02}_{step.name}")


@pytest.fixture
def verdicts() -> dict[int, Verdict]:
    return VERDICTS


def pytest_report_teststatus(report: pytest.TestReport) -> tuple[str, str, str] | None:
    """No row of dots and Fs."""
    return (report.outcome, "", "") if report.when == "call" else None


def pytest_terminal_summary(terminalreporter: Any) -> None:
    say = terminalreporter.write_line
    graded = [(step, VERDICTS[step.number]) for step in STEPS if step.number in VERDICTS]
    failed = [(step, verdict) for step, verdict in graded if verdict.word != "right"]
    if not graded:
        say("No step was graded. To grade them all, run: python -m pytest")
        return
    for step, verdict in graded:
        say(f"{step.number:2}. {verdict.word:16} {step.task}", green=verdict.word == "right")
    say(f"\nScore: {len(graded) - len(failed)} of {len(graded)}", bold=True)
    if failed:
        step, verdict = failed[0]
        say(f"\nStep {step.number}, {step.task}\n\n{verdict.explanation}")
        for report in terminalreporter.getreports("failed")[:1]:
            if printed := report.capstdout.splitlines()[-20:]:
                say("\nThe last that it printed:\n" + "\n".join(printed))
    elif graded[-1][0] == STEPS[-1]:
        say("\nNow land: python lander.py")
