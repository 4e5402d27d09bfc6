"""Write an assignment: the chapters with their key functions blank, a grader, and a lab."""

import json
import sys
from collections.abc import Sequence
from functools import cache
from inspect import cleandoc
from pathlib import Path

from exercises import tasks
from exercises.course.demos import Parser
from exercises.course.steps import CHAPTERS, STEPS, Step, assigned
from exercises.course.trials import Trial
from exercises.course.verdicts import Records, find_check
from exercises.editing import leave_out, replace_body, replace_words

ROOT = Path(__file__).parent.parent
MAIN = '\nif __name__ == "__main__":\n'
PYTEST_INI = """[pytest]
testpaths = course/grading.py
addopts = -qq -rN --tb=no --disable-warnings -p no:cacheprovider
console_output_style = classic
"""


def read(name: str | Path) -> str:
    return (ROOT / name).read_text(encoding="utf-8")


@cache
def record() -> Records:
    """Run every trial on the finished chapters."""
    records = {}
    for step in STEPS:
        for function in step.functions:
            find_check(step, function)(trial := Trial(function, None))
            records[f"{step.module}.{function}"] = trial.results
    return records


def chapter(module: str, steps: Sequence[Step]) -> str:
    whole = read("exercises/extras.py" if module == "extras" else f"{module}.py")
    source, runs, _ = whole.partition(MAIN)
    source = leave_out(source, tasks.LEFT_OUT.get(module, []), tasks.MENTIONS)
    blanks = {name: s.number for s in steps if s.module == module for name in s.functions}
    for name, number in blanks.items():
        body = cleandoc(tasks.AROUND.get(f"{module}.{name}", "{blank}"))
        blank = f'raise NotImplementedError("step {number}")'
        source = replace_body(source, name, body.format(blank=blank))
    for name, words in tasks.WORDS.items():
        if blanks and name.startswith(f"{module}."):
            source = replace_words(source, name.removeprefix(f"{module}."), cleandoc(words))
    demo = f'\n{MAIN}    from course import demos\n\n    demos.run("{module}")\n'
    return source + (demo if runs else "")


def contents(chapters: Sequence[int]) -> dict[str, str]:
    """The text of each file, by its path in the handout."""
    steps, modules = assigned(chapters), [*CHAPTERS.values(), "refinements", "extras"]
    rows = "\n".join(f"| {s.number} | {s.task}{' (optional)' * s.optional} |" for s in steps)
    files = {f"{module}.py": chapter(module, steps) for module in modules}
    for path in ROOT.glob("exercises/course/*.py"):
        files[f"course/{path.name}"] = read(path).replace("from exercises import", "import")
    return files | {
        "course/results.json": json.dumps([chapters, record()]),
        "README.md": read("exercises/instructions.md").format(steps=rows, first=steps[0].number),
        "LAB.md": read("exercises/lab.md"),
        "pytest.ini": PYTEST_INI,
        "conftest.py": 'pytest_plugins = ["course.grading"]\n',
        "requirements.txt": read("requirements.txt") + "matplotlib>=3.8.4\n",
        "LICENSE": read("LICENSE"),
    }


def main(argv: Sequence[str] | None = None) -> None:
    parser, every = Parser(prog="python -m exercises.handout", description=__doc__), [*CHAPTERS]
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    which = "which to blank (default: all). The others are handed out whole"
    parser.add_argument("--chapters", type=int, nargs="+", choices=every, default=every, help=which)
    args = parser.parse_args(argv)
    try:
        if args.folder.exists() and (args.folder.is_file() or any(args.folder.iterdir())):
            sys.exit(f"error: {args.folder} may hold someone's work. Name a new folder.")
        files = contents(args.chapters)
        (args.folder / "course").mkdir(parents=True)
        for name, text in files.items():
            (args.folder / name).write_text(text, encoding="utf-8")
    except KeyError as name:
        sys.exit(f"error: the chapters have no {name}. Restore it, or edit exercises/tasks.py.")
    except OSError as error:
        sys.exit(f"error: {error}. Name a folder that you can write to.")
    print(f"Wrote the assignment to {args.folder}. Students start with its README.md.")


if __name__ == "__main__":
    main()
