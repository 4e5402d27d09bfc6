"""Problems for chapter 1 to act in: a drawn maze, a Python function, or a Gymnasium environment."""

import math
import random
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from itertools import compress, islice
from typing import Any, SupportsFloat

from plumbing.errors import InputError, check_names, check_range
from tabular_q import MOVES, MazeWorld, Step, World

MARKS = {"wall": "#", "floor": ".", "start": "S", "goal": "G", "pit": "X"}
SIDES = {move: ("left", "right") if move in ("up", "down") else ("up", "down") for move in MOVES}
ADVICE = "Give each cell one of # . S G X, or name your own: --marks wall=% start=P goal=."
SEPARATORS = ",;|\t"


def tidy(text: str, marks: Mapping[str, str]) -> list[str]:
    """The rows of a maze in our own marks. A space is floor, unless `marks` names another."""
    check_names("kind of mark", marks, MARKS)
    if len(set(given := "".join(marks.values()))) < len(given):
        raise InputError("a mark is in --marks twice. Give it one meaning.")
    theirs = {m: MARKS[k] for k in marks for m in marks[k] if k != "floor" or m not in SEPARATORS}
    text = text.translate(str.maketrans({"s": "S", "g": "G", "x": "X", "\ufeff": ""} | theirs))
    spaced = re.sub(f"[{SEPARATORS}]", " ", text)
    if re.search(r"\S +\S", spaced) and not re.search(r"\S\S", spaced):  # no two marks touch
        layouts = {re.sub(r"\S", "x", line.rstrip()) for line in spaced.splitlines()} - {""}
        if len(layouts) > 1 or "." not in text:
            raise InputError("a gap may be floor or a separator. Draw every floor cell as a dot.")
        text = spaced.replace(" ", "")
    for n, line in enumerate(lines := [line.rstrip() for line in text.splitlines()], 1):
        if odd := re.search(r"[^#. SGX]|(?<=\S) " if "floor" in marks else "[^#. SGX]", line):
            raise InputError(f"line {n}, column {odd.end()}: {odd[0]!r} is unknown. {ADVICE}")
    if any(line.isspace() for line in text.strip().splitlines()):
        raise InputError("a line has only spaces. Delete it, or draw its floor as dots.")
    rows = textwrap.dedent("\n".join(filter(None, lines))).splitlines()
    width = max(map(len, rows), default=0)
    check_range("the maze's longer side", max(width, len(rows)), 0, 101)
    return [row.ljust(width).replace(" ", ".") for row in rows]


class Maze(MazeWorld):
    """With the chance `slip` a move goes to one side. `marks` is like {"wall": "%"}."""

    def __init__(self, text: str, slip: float = 0, marks: Mapping[str, str] | None = None) -> None:
        check_range("slip", slip, 0, 0.9)
        self.rows, self.slip = tidy(text, marks or {}), slip
        super().__init__("\n".join(self.rows))
        goals = [cell for cell, mark in self.cells.items() if mark == "G"]
        if len(self.starts) != 1 or not goals:
            raise InputError(f"a maze needs exactly one start, and a goal. {ADVICE}")
        self.to_goal = dict.fromkeys(goals, 0)
        for cell in (queue := list(goals)):  # breadth-first search
            for neighbour in (self.move(cell, action) for action in MOVES):
                if neighbour not in self.to_goal and self.cells[neighbour] != "X":
                    self.to_goal[neighbour] = self.to_goal[cell] + 1
                    queue.append(neighbour)
        self.start, self.floor = self.starts[0], queue[len(goals) :]
        if self.start not in self.floor:
            raise InputError("the goal cannot be reached from the start. Remove a wall or a pit.")
        # Each Q must fall from 0 to minus its distance from the goal, by about 1 an update. And the
        # true values spread back along the path by only one cell for each walk down it.
        updates = sum((self.to_goal[cell] + 140) * len(self.actions(cell)) for cell in self.floor)
        updates += self.to_goal[self.start] ** 2 * 5 // 4
        self.steps = 300_000 + 4 * updates if slip else self.steps + updates
        self.alpha = None if slip else 1.0  # type: ignore[assignment]

    def reset(self, rng: random.Random) -> Any:
        self.rng = rng
        return super().reset(rng)

    def actions(self, state: Any) -> list[str]:
        return list(MOVES) if self.slip else super().actions(state)  # facing a wall may be safest

    def step(self, action: str) -> Step:
        slips = self.slip and self.rng.random() < self.slip
        return super().step(self.rng.choice(SIDES[action]) if slips else action)

    def model(self) -> Iterator[tuple[Any, ...]]:
        for cell in self.floor:
            for action in self.actions(cell):
                for actual in (action, *SIDES[action]):
                    mark = self.cells[to := self.move(cell, actual)]
                    chance = 1 - self.slip if actual == action else self.slip / 2
                    yield cell, action, self.rewards[mark], to, mark in "GX", chance


class FunctionWorld(World):
    """`function(state, action)` returns next_state, reward and optionally terminated."""

    def __init__(
        self, function: Any, actions: Any, starts: Any, time_limit: int = 100, steps: int = 300_000
    ) -> None:
        self.function, self.time_limit, self.steps = function, time_limit, steps
        self.choices, self.starts = list(actions), list(starts)
        if str in (type(actions), type(starts)) or not (self.choices and self.starts):
            raise InputError('give the actions and the start states as lists, such as ["s1"].')

    def reset(self, rng: random.Random) -> Any:
        self.state, self.clock = rng.choice(self.starts), 0
        return self.state

    def actions(self, state: Any) -> list[Any]:
        return self.choices

    def step(self, action: Any) -> Step:
        match outcome := self.function(self.state, action):
            case [Hashable() as state, SupportsFloat() as reward, *end] if math.isfinite(reward):
                self.state, self.clock = state, self.clock + 1
                return state, float(reward), any(end[:1]), self.clock >= self.time_limit
        raise InputError(f"return (a hashable state, a finite reward), not {outcome!r}.")


class GymWorld(World):
    """An environment whose observations are whole numbers. Its model is the log of its steps."""

    def __init__(self, name: Any, args: Mapping[str, Any] | None = None) -> None:
        from plumbing.environments import Checked  # here, so that a maze needs no Gymnasium

        self.env = Checked(name, args or {})
        if not (hasattr(actions := self.env.action_space, "n") and hasattr(actions, "start")):
            raise InputError(f"a table needs Discrete actions, not {actions}. Try FrozenLake-v1.")
        self.choices = range(int(actions.start), int(actions.start + actions.n))
        self.label, self.legal = labeller(self.env.observation_space), dict[Any, list[int]]()
        self.log, self.rng = Counter[tuple[Any, ...]](), random.Random()

    def arrive(self, observation: Any, info: Mapping[str, Any], terminated: bool = False) -> Any:
        self.state = self.label(observation)
        if self.env.masked and not terminated:
            legal = list(compress(self.choices, info["action_mask"]))
            if self.legal.setdefault(self.state, legal) != legal:
                raise InputError(f"the mask varies in state {self.state}. Add it to the state.")
        return self.state

    def reset(self, rng: random.Random) -> Any:
        seed = None if self.rng is rng else rng.getrandbits(32)  # once a run: seeding is slow
        self.rng = rng
        return self.arrive(*self.env.reset(seed=seed))

    def actions(self, state: Any) -> Any:
        return self.legal.get(state, self.choices)

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        state, next_state = self.state, self.arrive(observation, info, terminated)
        self.log[state, action, reward, next_state, bool(terminated)] += 1
        return next_state, reward, terminated, truncated

    def model(self) -> Iterator[tuple[Any, ...]]:
        if not any(reward for _, _, reward, _, _ in self.log):
            raise InputError("no reward was ever seen. Train for longer, or reward the way to it.")
        return ((*step, often) for step, often in self.log.items())


def labeller(space: Any, name: str = "observation") -> Callable[[Any], Any]:
    """What turns an observation from `space` into a number or a tuple, to label a row."""
    if parts := getattr(space, "spaces", None):
        keys = parts if isinstance(parts, Mapping) else range(len(parts))
        labellers = {key: labeller(parts[key], f"{name}[{key!r}]") for key in keys}
        return lambda seen: tuple(label(seen[key]) for key, label in labellers.items())
    if space.shape is None or space.dtype.kind not in "biu" or math.prod(space.shape) > 100:
        raise InputError(f"{name} is {space}. Make it up to 100 integers, or use lander.py.")
    return (lambda seen: tuple(map(int, getattr(seen, "flat", seen)))) if space.shape else int


def episode(world: World, policy: Mapping[Any, Any], rng: random.Random) -> Iterator[Any]:
    """Play, at random where `policy` is silent, and yield the rows of a table."""
    state, terminated, truncated = world.reset(rng), False, False
    while not (terminated or truncated):
        action = policy[state] if state in policy else rng.choice(world.actions(state))
        next_state, reward, terminated, truncated = world.step(action)
        yield state, action, reward, next_state, terminated
        state = next_state


def collect(world: World, size: int, seed: int = 0) -> list[tuple[Any, ...]]:
    """Act at random, and log `size` rows of (state, action, reward, next_state, terminated)."""
    rng = random.Random(seed)
    return list(islice((row for _ in range(size) for row in episode(world, {}, rng)), size))


from_maze, from_function, from_gymnasium = Maze, FunctionWorld, GymWorld
