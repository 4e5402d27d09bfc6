"""For pytest: a test for each step, and a report in place of pytest's own."""

import json
from pathlib import Path
from typing import Any

import pytest

from .steps import STEPS, Step, assigned
from .verdicts import Verdict, judge

HERE = Path(__file__).parent
CHAPTERS, RECORDS = json.loads((HERE / "results.json").read_text())
FILES = [f"{module}.py" for module in ("refinements", *(step.module for step in STEPS))]
VERDICTS: dict[Step, Verdict] = {}
PRINTED: dict[Step, list[str]] = {}


@pytest.mark.parametrize("step", assigned(CHAPTERS), ids=lambda s: f"{s.number:02}_{s.name}")
def test_step(step: Step, capsys: pytest.CaptureFixture[str]) -> None:
    unmet = [s.number for s, v in VERDICTS.items() if s.number in step.needs and v.word != "right"]
    missing = [name for name in FILES if not (HERE.parent / name).exists()]
    if missing:  # Python might find an installed copy, and we would grade that
        verdict = Verdict("not graded", f"{missing[0]} is missing. Put it back in this folder.")
    elif unmet:
        verdict = Verdict(f"waits for {unmet[0]}", f"It runs your answer to step {unmet[0]}.")
    else:
        verdict = judge(step, RECORDS)
    VERDICTS[step], PRINTED[step] = verdict, capsys.readouterr().out.splitlines()[-10:]
    if verdict.word != "right":
        (pytest.skip if step.optional else pytest.fail)(f"{verdict.word}\n{verdict.explanation}")


def pytest_report_teststatus(report: pytest.TestReport) -> tuple[str, str, str] | None:
    """No row of dots and Fs."""
    return (report.outcome, "", "") if report.when == "call" else None


def pytest_terminal_summary(terminalreporter: Any) -> None:
    say, explained = terminalreporter.write_line, set()
    for step, (word, _) in VERDICTS.items():
        say(f"{step.number:2}. {word:16} {step.task}{' (optional)' * step.optional}")
    for step, (word, explanation) in VERDICTS.items():
        if word in ("wrong", "not graded") and explanation not in explained:
            explained.add(explanation)  # one typo fails many steps in the same words
            say(f"\nStep {step.number}, {step.task}\n\n{explanation}")
            for line in PRINTED[step]:
                say(f"Printed:  {line}")
    marks = [verdict.word == "right" for step, verdict in VERDICTS.items() if not step.optional]
    blanks = [v.explanation for v in VERDICTS.values() if v.word == "not written yet"]
    if marks:
        say(f"\nScore: {sum(marks)} of {len(marks)}", bold=True)
    if not VERDICTS:
        say("No step was graded. To grade them all, run: python -m pytest")
    elif marks and all(marks) and any(not step.functions for step in VERDICTS):
        say("Now land: python lander.py. Then do LAB.md.")
    elif blanks:
        say(f"Write next: {blanks[0].splitlines()[-1]}")
