"""Turn a maze drawn in text into a world, and draw a policy back onto it."""

import random
from collections.abc import Mapping
from typing import Any

from plumbing.errors import InputError, check_range
from plumbing.tabular.models import Row
from plumbing.tabular.worlds import Simulation, World

Cell = tuple[int, int]  # row and column, from 0 at the top left

MAX_SIDE = 201
MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
ARROWS = dict(zip(MOVES, "^v<>", strict=True))


class Maze:
    """`#` is a wall, `.` or a space is floor, `S` the start, `G` a goal and `X` a pit."""

    def __init__(self, text: str) -> None:
        lines = {n: line for n, line in enumerate(text.splitlines(), 1) if line.strip()}
        indent = min((len(line) - len(line.lstrip(" ")) for line in lines.values()), default=0)
        self.width = max((len(line.rstrip()) - indent for line in lines.values()), default=0)
        self.height = len(lines)
        if max(self.width, self.height) > MAX_SIDE:
            raise InputError(f"the limit is {MAX_SIDE} rows and columns. Draw a smaller maze.")
        for n, line in enumerate(text.splitlines(), 1):
            if line.isspace() and lines and min(lines) < n < max(lines):
                raise InputError(f"line {n} has only spaces. Delete it, or draw its floor as dots.")

        self.cells: dict[Cell, str] = {}  # all but the walls
        self.places: dict[Cell, str] = {}  # where they are in the file
        for row, (n, line) in enumerate(lines.items()):
            for column, mark in enumerate(line[indent:].rstrip().ljust(self.width)):
                place = self.places[row, column] = f"line {n}, column {indent + column + 1}"
                if mark not in "#. SGXsgx":
                    raise InputError(
                        f"{place}: {mark!r} is not part of a maze. "
                        "Use # for a wall, . for floor, S the start, G the goal and X a pit."
                    )
                if mark != "#":
                    self.cells[row, column] = mark.upper()

        starts, goals = self.find("S", "start"), self.find("G", "goal")
        if len(starts) > 1:
            raise InputError(f"{self.places[starts[1]]}: a second start. Keep only one S.")
        self.start = starts[0]
        self.floor = [c for c in self.distances(starts) if self.cells[c] not in "GX"]
        self.to_goal = self.distances(goals)
        if self.start not in self.to_goal:
            raise InputError(
                f"{self.places[goals[0]]}: the goal cannot be reached from the start. "
                "Remove a wall or a pit."
            )

    def find(self, mark: str, name: str) -> list[Cell]:
        if found := [cell for cell in self.cells if self.cells[cell] == mark]:
            return found
        raise InputError(f"the maze has no {name}. Mark one cell with {mark}.")

    def move(self, cell: Cell, action: str) -> Cell:
        """A move into a wall or off the edge stays put."""
        neighbour = cell[0] + MOVES[action][0], cell[1] + MOVES[action][1]
        return neighbour if neighbour in self.cells else cell

    def distances(self, sources: list[Cell]) -> dict[Cell, int]:
        """Breadth-first search, to vet the maze and size the training. The agent never sees it."""
        distances, queue = dict.fromkeys(sources, 0), list(sources)
        for cell in queue:
            for neighbour in (self.move(cell, action) for action in MOVES):
                if neighbour not in distances and self.cells[neighbour] not in "GX":
                    distances[neighbour] = distances[cell] + 1
                    queue.append(neighbour)
        return distances

    def world(self, slip: float = 0.0) -> World:
        """A move costs 1. With the chance `slip` it goes to one side, left or right alike.

        Only open moves are on offer, unless it is slippery: then facing a wall may be safest.
        """
        check_range("slip", slip, 0, 0.9)
        pit = -10.0 * len(self.floor)
        landings = {
            (cell, action): (to, pit if self.cells[to] == "X" else -1.0, self.cells[to] in "GX")
            for cell in self.floor
            for action in MOVES
            for to in [self.move(cell, action)]
        }
        sides = {a: ("left", "right") if a in ("up", "down") else ("up", "down") for a in MOVES}

        def rule(cell: Cell, action: str, rng: random.Random) -> tuple[Cell, float, bool]:
            if slip and rng.random() < slip:
                action = rng.choice(sides[action])
            return landings[cell, action]

        def actions(cell: Cell) -> list[str]:
            return [action for action in MOVES if slip or self.move(cell, action) != cell]

        model, pairs = [], [(cell, action) for cell in self.floor for action in actions(cell)]
        for cell, action in pairs:
            for actual, chance in [(action, 1 - slip), *((s, slip / 2) for s in sides[action])]:
                to, reward, terminated = landings[cell, actual]
                if chance:
                    model.append(Row(cell, action, reward, to, terminated, chance))

        # Each Q must fall from 0 to minus its distance from the goal, by about 1 an update. And the
        # true values spread back along the path by only one cell for each walk down it.
        updates = sum(self.to_goal[cell] * 3 // 4 + 140 for cell, _ in pairs)
        updates += self.to_goal[self.start] ** 2 * 5 // 4
        time_limit = max(100, 10 * len(self.floor))
        simulation = Simulation(rule, [self.start], time_limit)
        return World(
            actions,
            simulation.reset,
            simulation.step,
            time_limit,
            steps=(300_000 + 4 * updates) if slip else 60_000 + updates,
            gamma=1.0,  # every episode ends, so Q can simply count the moves that remain
            alpha=None if slip else 1.0,  # with no luck to average out, believe each step in full
            model=model,
        )

    def path(self, policy: Mapping[Any, Any]) -> list[Cell]:
        """The cells that `policy` passes, if it never slips, until it ends or goes in a circle."""
        path, cell = {}, self.start
        while cell not in path:
            path[cell] = True
            if cell in policy:
                cell = self.move(cell, policy[cell])
        return list(path)

    def draw(self, marks: Mapping[Cell, str]) -> list[str]:
        cells = self.cells | dict(marks)
        return [
            "".join(cells.get((row, column), "#") for column in range(self.width))
            for row in range(self.height)
        ]


def from_maze(text: str, slip: float = 0.0) -> World:
    return Maze(text).world(slip)
