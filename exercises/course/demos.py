"""What `python tabular_q.py`, `python nn.py` and `python lander.py` do in a handout."""

import argparse
import sys
from importlib import import_module
from typing import NoReturn


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        sys.exit(f"error: {message}. See --help.")


def walk_the_maze() -> None:
    import tabular_q

    q, totals = tabular_q.q_learning(tabular_q.MazeWorld(tabular_q.MAZE))
    print("The value of each cell, as your Q-learning found it:\n")
    for r, line in enumerate(tabular_q.MAZE.split()):
        for c, mark in enumerate(line):
            known = mark in "S." and (r, c) in q
            print(f"{max(q[r, c].values()):4.0f}" if known else f"{mark:>4}", end="")
        print()
    print(f"\nThe first episode scored {totals[0]:.0f}, and the last {totals[-1]:.0f}.\n")
    print(tabular_q.why_not_the_lander())


def run(module: str) -> None:
    try:
        if module == "tabular_q":
            walk_the_maze()
        else:
            import_module(".lab" if module == "lander" else module, __package__).main()
    except NotImplementedError as blank:
        sys.exit(f"error: {blank} is not written yet. For the next step, run: python -m pytest")
    except (MemoryError, PermissionError) as error:
        sys.exit(f"error: {error}. Give smaller sizes, or an --out that you can write to.")
    except KeyboardInterrupt:
        sys.exit(130)
