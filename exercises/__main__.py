"""Check the answers in exercises/tasks.py."""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module

from exercises.checks import CHECKS
from exercises.course.verdicts import judge
from plumbing.errors import Parser, check_range, one_line_errors


def check(number: int, module: str) -> None:
    CHECKS[number - 1](import_module(module))  # a typo in the module gets a verdict too


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog="python -m exercises", description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, help="which to check (default: all)")
    parser.add_argument("--solutions", action="store_true", help="check solutions.py instead")
    args = parser.parse_args(argv)
    for number in args.numbers:
        check_range("the exercise", number, 1, len(CHECKS))
    module, failures = "exercises.solutions" if args.solutions else "exercises.tasks", []
    for number in args.numbers or range(1, len(CHECKS) + 1):
        verdict = judge(partial(check, number, module))
        print(f"{number:2}. {verdict.word}")
        if verdict.word != "right":
            failures.append(f"\nExercise {number} is {verdict.word}.\n\n{verdict.explanation}")
    if failures:
        print(failures[0])
        sys.exit(1)


if __name__ == "__main__":
    main()
