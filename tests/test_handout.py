"""The generated folder, used as a teacher and a student would use it."""

import ast
import csv
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from answers import OTHERWISE

from benchmarks.mutants import STEP_OF, definition
from exercises import handout, tasks
from exercises.course import demos, lab
from exercises.editing import find, replace_body

FOLDER = Path("for students")
GAMBLE = "--env Gamble --preset plain --steps 900 --warmup 100 --hidden 4 --lr 0.02"


@pytest.fixture(scope="module")
def files():
    return handout.contents([1, 2, 3, 4])


def fill_in(files, answers):
    files = dict(files)
    for name, body in answers.items():
        module, function = name.split(".", 1)
        files[f"{module}.py"] = replace_body(files[f"{module}.py"], function, body)
    (FOLDER / "course").mkdir(parents=True)
    for name, text in files.items():
        (FOLDER / name).write_text(text, "utf-8")


def python(line):
    """With our checkout on the path, as an installed copy would be."""
    env = os.environ | {"PYTHONPATH": str(handout.ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, *line.split()]
    done = subprocess.run(command, cwd=FOLDER, env=env, capture_output=True, text=True)
    assert "Traceback" not in done.stdout + done.stderr
    return done


def test_answers_written_otherwise_get_full_marks_though_optional_steps_are_left(files):
    fill_in(files, {name: body for name, body in OTHERWISE.items() if "td_loss" not in name})
    done = python(
        "-m pytest --doctest-modules course/grading.py tabular_q.py nn.py replay.py lander.py"
    )
    assert done.returncode == 0 and "Score: 17 of 17" in done.stdout
    assert "19. right" in done.stdout and "20. not written yet" in done.stdout


def test_every_wrong_step_is_explained_whatever_is_blank_before_it(files):
    answers = {"replay.join": "print('first is', first.state)", "lander.follow": "return ("}
    fill_in(files, answers)
    done = python("-m pytest --junitxml=grades.xml")
    assert done.returncode == 1 and "Score: 0 of 17" in done.stdout
    assert re.findall(r"^Step (\d+)", done.stdout, re.M) == [
        "10",
        "11",
        "19",
    ]  # a typo, once a file
    assert "first is A" in done.stdout and "lander.py" in done.stdout.split("SyntaxError")[1]
    assert re.search(r"Write next: tabular_q.py, line \d+", done.stdout)
    cases = list(ElementTree.parse(FOLDER / "grades.xml").iter("testcase"))
    assert cases[3].get("name") == "test_step[04_linear]"
    assert [case[0].tag for case in cases] == ["failure"] * 17 + ["skipped"] * 4
    assert "Expected:" in cases[9][0].get("message")


def test_other_chapters_are_whole_and_an_installed_one_never_stands_in_for_a_missing_one():
    handout.main([str(FOLDER), "--chapters", "1"])
    assert "NotImplementedError" not in (FOLDER / "nn.py").read_text("utf-8")
    assert "| 4 |" not in (FOLDER / "README.md").read_text("utf-8")
    (FOLDER / "tabular_q.py").unlink()
    out = python("-m pytest").stdout
    assert "tabular_q.py is missing" in out and "Score: 0 of 3" in out


def test_a_blank_chapter_names_the_step_that_it_lacks(files):
    fill_in(files, {})
    done = python("tabular_q.py")
    assert done.returncode == 1 and done.stderr.startswith("error: step 3 is not written yet")


def test_the_handout_holds_no_line_of_an_answer_and_nothing_that_it_does_not_use(files):
    text = "\n".join(body for name, body in files.items() if name != "course/results.json")
    code = "\n".join(ast.unparse(ast.parse(files[name])) for name in files if name.endswith(".py"))
    given = "\n".join([*tasks.AROUND.values(), tasks.WORDS["lander.train"]])
    for name in STEP_OF:
        module, function = name.split(".", 1)
        blank = find(files[f"{module}.py"], function)
        assert any(isinstance(node, ast.Raise) for node in ast.walk(blank))
        for node in ast.walk(definition(name)):
            if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Return):
                answer = ast.unparse(node.value)
                assert (
                    len(answer) < 26 or answer not in code or answer in given.replace("**", " ** ")
                )
    assert not re.search(r"plumbing|exercises|Prioritized|SumTree|double_td|1 - y\^2", text)


def test_the_maze_demonstration_shows_the_start_sixteen_moves_from_the_goal(capsys, monkeypatch):
    monkeypatch.setattr("tabular_q.MazeWorld.steps", 8000)
    demos.run("tabular_q")
    assert "# -16" in capsys.readouterr().out


def test_the_lab_runs_each_value_and_saves_the_curves(monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(sys, "argv", f"lander.py {GAMBLE} --loss mse huber --out q4".split())
    lab.main()
    qs = re.findall(r"loss=(\w+), seed 0: .* \[(.*), (.*)\]", capsys.readouterr().out)
    assert [(loss, float(risky) > float(safe)) for loss, safe, risky in qs][1] == ("huber", False)
    rows = list(csv.DictReader(Path("q4.csv").read_text().splitlines()))
    assert len(rows) == 1800 and {row["variant"] for row in rows} == {"loss=mse", "loss=huber"}
    assert Path("q4.png").read_bytes().startswith(b"\x89PNG")


def test_every_command_of_the_lab_is_accepted(files, monkeypatch):
    commands = re.findall(r"`(--(?:env|steps) [^`]*)`", files["LAB.md"])
    assert len(commands) == 6
    for flags in commands:
        monkeypatch.setattr(sys, "argv", ["lander.py", *flags.split()])
        assert max(map(len, lab.read_flags()[1].values())) > 1


@pytest.mark.parametrize(
    "flags",
    ["--gamma 2", "--lr nan", "--steps 0", "--loss l1", "--out no/q", "--preset plain --hold 2"],
)
def test_the_lab_refuses_a_bad_flag_in_one_line(flags, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["lander.py", *flags.split()])
    with pytest.raises(SystemExit, match=r"^error: [^\n]*$"):
        lab.main()


def test_a_students_work_is_never_overwritten():
    FOLDER.mkdir()
    (FOLDER / "nn.py").write_text("mine")
    for target in (FOLDER, FOLDER / "nn.py"):
        with pytest.raises(SystemExit, match="Name a new folder"):
            handout.main([str(target)])
    assert [path.read_text() for path in FOLDER.iterdir()] == ["mine"]


def test_a_missing_chapter_or_function_is_reported_before_anything_is_written(monkeypatch):
    with pytest.raises(SystemExit, match="invalid choice"):
        handout.main([str(FOLDER), "--chapters", "5"])
    read = handout.read
    monkeypatch.setattr(handout, "read", lambda name: read(name).replace("def update", "def move"))
    with pytest.raises(SystemExit, match="have no 'update'"):
        handout.main([str(FOLDER)])
    assert not FOLDER.exists()
