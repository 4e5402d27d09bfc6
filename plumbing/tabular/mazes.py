"""Vet a maze that a user has drawn, and make a world and a model of it."""

import random
import textwrap
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from plumbing.errors import InputError, check_range
from tabular_q import MOVES, BlankTable, MazeWorld, Step, Table, learn_episode

Cell = tuple[int, int]  # row and column, from 0 at the top left

MAX_SIDE = 101
MARKS = {"wall": "#", "floor": ".", "start": "S", "goal": "G", "pit": "X"}
SIDES = {move: ("left", "right") if move in ("up", "down") else ("up", "down") for move in MOVES}
ADVICE = (
    "Use # for a wall, . for floor, S the start, G the goal and X a pit, "
    "or say which mark is which, as in: --marks wall=% start=P goal=."
)


def tidy(text: str, marks: Mapping[str, str]) -> list[str]:
    """The rows of the maze in our own marks, all of one length."""
    meanings = {m: mark for mark in MARKS.values() for m in (mark, mark.lower())}
    theirs = {m: MARKS.get(kind) for kind, some in marks.items() for m in some}
    if None in theirs.values() or len(theirs) != sum(map(len, marks.values())):
        raise InputError(f"give each of --marks one meaning, out of: {', '.join(MARKS)}.")
    text = text.translate(str.maketrans(meanings | theirs | {"\ufeff": None}))
    lines = text.splitlines()
    drawn = [n for n, line in enumerate(lines, 1) if line.strip()]
    for n, line in enumerate(lines, 1):
        if line.isspace() and drawn and drawn[0] < n < drawn[-1]:
            raise InputError(f"line {n} has only spaces. Delete it, or draw its floor as dots.")
        for column, mark in enumerate(line.rstrip(), 1):
            if mark not in "#. SGX":
                raise InputError(f"line {n}, column {column}: {mark!r} is unknown. {ADVICE}")
    rows = [row.rstrip() for row in textwrap.dedent("\n".join(lines)).splitlines() if row.strip()]
    width = max(map(len, rows), default=0)
    if max(width, len(rows)) > MAX_SIDE:
        raise InputError(f"the limit is {MAX_SIDE} rows and columns. Draw a smaller maze.")
    return [row.ljust(width).replace(" ", ".") for row in rows]


class Maze(MazeWorld):
    """With the chance `slip` a move goes to one side. `marks` is like {"wall": "%"}."""

    def __init__(self, text: str, slip: float = 0, marks: Mapping[str, str] | None = None) -> None:
        check_range("slip", slip, 0, 0.9)
        self.rows, self.slip = tidy(text, marks or {}), slip
        super().__init__("\n".join(self.rows))
        goals = [cell for cell, mark in self.cells.items() if mark == "G"]
        if len(self.starts) > 1:
            raise InputError(f"the maze has {len(self.starts)} starts. Keep only one.")
        if not (self.starts and goals):
            raise InputError(f"the maze has no {'goal' if self.starts else 'start'}. {ADVICE}")
        self.start = self.starts[0]
        self.floor, self.to_goal = list(self.distances(self.starts)), self.distances(goals)
        if self.start not in self.to_goal:
            raise InputError("the goal cannot be reached from the start. Remove a wall or a pit.")
        # Each Q must fall from 0 to minus its distance from the goal, by about 1 an update. And the
        # true values spread back along the path by only one cell for each walk down it.
        updates = sum((self.to_goal[cell] + 140) * len(self.actions(cell)) for cell in self.floor)
        updates += self.to_goal[self.start] ** 2 * 5 // 4
        self.steps = 300_000 + 4 * updates if slip else self.steps + updates
        self.alpha = None if slip else 1.0  # type: ignore[assignment]

    def reset(self, rng: random.Random) -> Hashable:
        self.rng = rng
        return super().reset(rng)

    def actions(self, state: Cell) -> list[str]:
        """On a slippery floor, facing a wall may be safest."""
        return list(MOVES) if self.slip else super().actions(state)

    def step(self, action: str) -> Step:
        slips = self.slip and self.rng.random() < self.slip
        return super().step(self.rng.choice(SIDES[action]) if slips else action)

    def distances(self, sources: list[Cell]) -> dict[Cell, int]:
        """Breadth-first search."""
        distances, queue = dict.fromkeys(sources, 0), list(sources)
        for cell in queue:
            for neighbour in (self.move(cell, action) for action in MOVES):
                if neighbour not in distances and self.cells[neighbour] not in "GX":
                    distances[neighbour] = distances[cell] + 1
                    queue.append(neighbour)
        return distances

    def model(self) -> Iterator[tuple[Any, ...]]:
        for cell in self.floor:
            for action in self.actions(cell):
                for actual in (action, *SIDES[action]) if self.slip else [action]:
                    mark = self.cells[to := self.move(cell, actual)]
                    chance = 1 - self.slip if actual == action else self.slip / 2
                    yield cell, action, self.rewards[mark], to, mark in "GX", chance

    def path(self, policy: Mapping[Any, Any]) -> list[Cell]:
        """The cells that `policy` passes, if it never slips, until it ends or goes in a circle."""
        path, cell = {}, self.start
        while cell not in path:
            path[cell] = True
            if cell in policy:
                cell = self.move(cell, policy[cell])
        return list(path)

    def finish(self, learned: Table, gamma: float, totals: list[float]) -> Table:
        """Go on greedily until an episode pays what the table promised.

        Without slip a Q falls from 0 and never below the truth, so that path is the shortest.
        """
        q, rng = BlankTable(self), random.Random(0)
        q.update(learned)
        while True:
            promised = max(q[self.start].values())
            rewards = learn_episode(self, q, gamma, 1, 0, rng)
            totals.append(sum(rewards))
            if sum(reward * gamma**t for t, reward in enumerate(rewards)) > promised - 1e-9:
                return dict(q)
