"""What `python tabular_q.py`, `python nn.py` and `python lander.py` do in a handout."""

import sys
from importlib import import_module


def walk_the_maze() -> None:
    import tabular_q

    world = tabular_q.MazeWorld(tabular_q.MAZE)
    q, totals = tabular_q.q_learning(world)
    print("The value of each cell, as your Q-learning found it (`.` is never reached):\n")
    for r, line in enumerate(tabular_q.MAZE.split()):
        values = {
            c: max(q[r, c].values()) for c, mark in enumerate(line) if mark in "S." and (r, c) in q
        }
        print(
            "".join(f"{values[c]:4.0f}" if c in values else f"{m:>4}" for c, m in enumerate(line))
        )
    print(f"\nThe first episode scored {totals[0]:.0f}, and the last {totals[-1]:.0f}.\n")
    print(tabular_q.why_not_the_lander())


def run(module: str) -> None:
    try:
        if module == "tabular_q":
            walk_the_maze()
        else:
            import_module(".landing" if module == "lander" else module, __package__).main()
    except NotImplementedError as blank:
        sys.exit(f"error: {blank} is not written yet. For the next step, run: python -m pytest")
    except KeyboardInterrupt:
        sys.exit(130)
