"""The generated folder, used as a teacher and a student would use it."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from test_handout_steps import OTHERWISE, STEP_OF

from exercises import handout
from exercises.blanks import find, replace_body
from exercises.course.steps import STEPS

FOLDER = Path("for students")


def python(line):
    """With our checkout on the path, as an installed copy would be, and with no display."""
    env = os.environ | {"PYTHONPATH": str(handout.ROOT), "SDL_VIDEODRIVER": "dummy"}
    command = [sys.executable, *line.split()]
    done = subprocess.run(command, cwd=FOLDER, env=env, capture_output=True, text=True)
    assert "Traceback" not in done.stdout + done.stderr
    return done


def generate(*flags, answers=None):
    handout.main([str(FOLDER), *flags])
    for name, body in (answers or {}).items():
        module, function = name.split(".", 1)
        path = FOLDER / f"{module}.py"
        path.write_text(replace_body(path.read_text("utf-8"), function, body), "utf-8")


def test_a_blank_handout_scores_nothing_and_explains_only_the_first_step():
    generate()
    done = python("-m pytest --junitxml=grades.xml")
    assert done.returncode == 1 and f"Score: 0 of {len(STEPS)}" in done.stdout
    assert re.findall(r"^Step (\d+)", done.stdout, re.M) == ["1"]
    assert len(done.stdout.splitlines()) < len(STEPS) + 12
    cases = list(ElementTree.parse(FOLDER / "grades.xml").iter("testcase"))
    assert len(cases) == len(STEPS) and cases[0].get("name") == "test_step[01_td_target]"
    assert all(case.find("failure") is not None for case in cases)
    assert "not written yet" in cases[0].find("failure").get("message")


@pytest.mark.parametrize("script", ["tabular_q.py", "nn.py", "lander.py"])
def test_a_blank_chapter_names_the_step_that_it_lacks(script):
    generate()
    done = python(script)
    assert done.returncode == 1 and re.fullmatch(
        r"error: step \d+ .* not written .*\n", done.stderr
    )


def test_answers_written_otherwise_get_full_marks_and_fly():
    generate(answers=OTHERWISE)
    done = python("-m pytest")
    assert done.returncode == 0 and f"Score: {len(STEPS)} of {len(STEPS)}" in done.stdout
    assert "Why not a table" in python("tabular_q.py").stdout
    flight = python("lander.py --preset plain --steps 1100").stdout
    endings = re.search(r"(\d+) landed, (\d+) crashed, (\d+) timed out", flight).groups()
    assert sum(map(int, endings)) == 100
    assert "no display" in flight and (FOLDER / "landing.png").stat().st_size


def test_a_typo_in_a_later_chapter_leaves_earlier_steps_graded():
    generate(
        answers={"tabular_q.td_target": OTHERWISE["tabular_q.td_target"], "nn.mse": "return ("}
    )
    out = python("-m pytest").stdout
    assert " 1. right" in out
    out = python("-m pytest -k 04").stdout
    assert "SyntaxError" in out and "nn.py, line" in out


def test_a_failure_shows_what_the_student_printed():
    generate(answers={"tabular_q.td_target": "print('reward is', reward)\nreturn 0"})
    assert "reward is -1" in python("-m pytest -k 01").stdout


def test_an_installed_chapter_never_stands_in_for_a_missing_one():
    generate()
    (FOLDER / "tabular_q.py").unlink()
    out = python("-m pytest").stdout
    assert "tabular_q.py is missing" in out and "Score: 0" in out


def test_the_handout_keeps_the_docstrings_adds_the_hints_and_has_none_of_the_answers():
    files = handout.contents([1, 2, 3, 4])
    hints = {name: text.splitlines() for name, text in handout.HINTS.items()}
    for name in STEP_OF:
        module, function = name.split(".", 1)
        source = handout.read(f"{module}.py")
        ours, theirs = find(source, function), find(files[f"{module}.py"], function)
        assert ast.get_docstring(theirs) == ast.get_docstring(ours)
        assert [type(n) for n in theirs.body[bool(ast.get_docstring(ours)) :]] == [ast.Raise]
        assert all(line.strip() in files[f"{module}.py"] for line in hints.pop(function, ()))
        body = ast.get_source_segment(source, ours.body[-1])
        assert len(body) < 30 or not any(body in text for text in files.values())
    assert not hints
    assert not any(re.search(r"plumbing|exercises", text) for text in files.values())


def test_chapters_that_are_not_chosen_are_whole_and_not_graded():
    generate("--chapters", "1")
    assert "NotImplementedError" not in (FOLDER / "nn.py").read_text("utf-8")
    assert "Score: 0 of 3" in python("-m pytest").stdout
    assert "| 4 |" not in (FOLDER / "README.md").read_text("utf-8")


def test_a_students_work_is_never_overwritten():
    FOLDER.mkdir()
    (FOLDER / "nn.py").write_text("mine")
    for target in (FOLDER, FOLDER / "nn.py"):
        with pytest.raises(SystemExit, match="Name a new folder"):
            handout.main([str(target)])
    assert [path.read_text() for path in FOLDER.iterdir()] == ["mine"]


def test_a_chapter_that_does_not_exist_is_refused():
    with pytest.raises(SystemExit, match="invalid choice"):
        generate("--chapters", "5")
    assert not FOLDER.exists()


def test_a_renamed_function_is_reported_before_anything_is_written(monkeypatch):
    read = handout.read
    monkeypatch.setattr(handout, "read", lambda name: read(name).replace("def follow", "def trail"))
    with pytest.raises(SystemExit, match="has no follow"):
        generate()
    assert not FOLDER.exists()
