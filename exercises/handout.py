"""Write an assignment: the chapters with their key functions blank, a grader, and instructions."""

from collections.abc import Sequence
from inspect import cleandoc
from pathlib import Path

from exercises.blanks import replace_body, without_entry_points
from exercises.course.steps import CHAPTERS, Step, assigned
from exercises.hints import HINTS
from plumbing.errors import InputError, Parser, one_line_errors

ROOT = Path(__file__).parent.parent
COPIED = ["refinements.py", "requirements.txt", "LICENSE"]
ENTRY_POINT = """

if __name__ == "__main__":
    from course import demos

    demos.run("{module}")
"""
PYTEST_INI = """[pytest]
chapters = {chapters}
testpaths = course/grading.py
pythonpath = .
addopts = -qq -rN --tb=no --disable-warnings -p no:cacheprovider
console_output_style = classic
"""


def read(name: str | Path) -> str:
    return (ROOT / name).read_text(encoding="utf-8")


def chapter(module: str, steps: Sequence[Step]) -> str:
    whole = read(f"{module}.py")
    source = without_entry_points(whole)
    for step in steps:
        for name in step.functions if step.module == module else ():
            hint = "".join(f"# {line}\n" for line in cleandoc(HINTS.get(name, "")).splitlines())
            blank = f'{hint}raise NotImplementedError("step {step.number} ({name})")'
            try:
                source = replace_body(source, name, blank)
            except LookupError:
                raise InputError(
                    f"{module}.py has no {name}. Restore it, or edit exercises/course/steps.py."
                ) from None
    return source + (ENTRY_POINT.format(module=module) if "__main__" in whole else "")


def contents(chapters: Sequence[int]) -> dict[str, str]:
    """The text of each file, by its path in the handout."""
    steps, course = assigned(chapters), ROOT / "exercises" / "course"
    rows = "\n".join(f"| {step.number} | {step.task} |" for step in steps)
    instructions = read(course / "instructions.md")
    return {
        "README.md": instructions.format(steps=rows, first=f"{steps[0].number:02}"),
        "pytest.ini": PYTEST_INI.format(chapters=" ".join(map(str, chapters))),
        "conftest.py": 'pytest_plugins = ["course.report"]\n',
        **{f"{module}.py": chapter(module, steps) for module in CHAPTERS.values()},
        **{name: read(name) for name in COPIED},
        **{f"course/{path.name}": read(path) for path in course.glob("*.py")},
    }


def write(folder: Path, chapters: Sequence[int]) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use, and may hold someone's work. Name a new folder.")
    files = contents(chapters)
    (folder / "course").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def main(argv: Sequence[str] | None = None) -> None:
    with one_line_errors():
        parser = Parser(prog="python -m exercises.handout", description=__doc__)
        parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
        parser.add_argument(
            "--chapters",
            type=int,
            nargs="+",
            choices=list(CHAPTERS),
            default=list(CHAPTERS),
            help="which to blank (default: all). The others are handed out whole",
        )
        args = parser.parse_args(argv)
        write(args.folder, args.chapters)
        steps = len(assigned(args.chapters))
        print(f"Wrote {steps} steps to {args.folder}. Students start with its README.md.")


if __name__ == "__main__":
    main()
