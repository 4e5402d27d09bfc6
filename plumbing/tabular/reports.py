"""Show a policy, and measure what it earns."""

import random
from collections.abc import Hashable, Mapping
from itertools import islice
from typing import Any, NamedTuple

from plumbing.averages import aligned, interval
from plumbing.tabular.mazes import Maze
from plumbing.tabular.worlds import walk
from tabular_q import MOVES, Table, World, greedy

HEADER = ["state", "action", "value"]
ROWS_SHOWN = 20
ARROWS: dict[Hashable, str] = dict(zip(MOVES, "^v<>", strict=True))


class Score(NamedTuple):
    mean: float  # of the undiscounted returns
    error: float  # half the width of its 95% interval
    episodes: int
    time_outs: int


def measure(world: World, q: Table) -> Score:
    """Play greedily for 10,000 episodes, or as many as fit in 100,000 steps, but at least 20."""
    policy, totals = {state: greedy(row) for state, row in q.items()}, []
    total = time_outs = 0
    for steps, row in enumerate(walk(world, policy, random.Random("test")), 1):
        _, _, reward, _, terminated, truncated = row
        total += reward
        if terminated or truncated:
            totals.append(total)
            total, time_outs = 0, time_outs + (not terminated)
            if len(totals) >= (20 if steps >= 100_000 else 10_000):
                break
    mean, error = interval(totals)
    return Score(mean, error if len(set(totals)) > 1 else 0.0, len(totals), time_outs)


def show_scores(scores: Mapping[str, Score]) -> None:
    rows = [
        [name, f"{s.mean:.5g} +- {s.error:.2g}", f"{s.episodes:,}", f"{s.time_outs:,}"]
        for name, s in scores.items()
    ]
    print("\n" + aligned([["Played greedily", "return", "episodes", "time-outs"], *rows]))


def show_maze(maze: Maze, q: Table) -> None:
    def draw(marks: Mapping[Any, str]) -> list[str]:
        rows = enumerate(maze.rows)
        return ["".join(marks.get((r, c), m) for c, m in enumerate(row)) for r, row in rows]

    policy = {cell: greedy(row) for cell, row in q.items()}
    path = maze.path(policy)
    pictures = [
        ["The maze", *maze.rows],
        ["Learned moves", *draw({cell: ARROWS[move] for cell, move in policy.items()})],
        ["The path", *draw({cell: "*" for cell in path[1:] if cell in policy})],
    ]
    if len(maze.rows[0]) <= 24:
        print(aligned([list(line) for line in zip(*pictures, strict=True)]))
    else:
        print("\n\n".join(map("\n".join, pictures)))
    end = {"G": "reaches the goal", "X": "falls into a pit"}.get(maze.cells[path[-1]], "is stuck")
    print(f"\nThe greedy policy {end} after {len(path) - 1} moves.")


def show_table(q: Table) -> None:
    shown = islice(q.items(), ROWS_SHOWN)
    rows = [[str(state), str(greedy(row)), f"{max(row.values()):.6g}"] for state, row in shown]
    print(aligned([HEADER, *([c if c.isprintable() else repr(c) for c in row] for row in rows)]))
    if len(q) > ROWS_SHOWN:
        print(f"... and {len(q) - ROWS_SHOWN:,} more states. --out FILE writes them all.")
