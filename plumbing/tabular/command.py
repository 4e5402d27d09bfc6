"""The `tabular_q.py` command: its flags, and what it prints, writes and draws."""

import io
import random
import sys
from argparse import Namespace
from collections.abc import Callable, Hashable
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

from plumbing.errors import InputError, Parser, key_value, one_line_errors, require
from plumbing.files import reading, write_csv
from plumbing.tabular.mazes import ARROWS, Maze
from plumbing.tabular.models import Model, Table
from plumbing.tabular.tables import read_table
from plumbing.tabular.worlds import World, from_gymnasium

Policy = dict[Hashable, Hashable]
HEADER = ("state", "action", "value")
ROWS_SHOWN = 20


def parse() -> Namespace:
    parser = Parser(description="Q-learning with a table. With no source given, on a small maze.")
    source = parser.add_mutually_exclusive_group().add_argument
    source(
        "maze", nargs="?", type=Path, help="a text file: # wall, . floor, S start, G goal, X pit"
    )
    source("--env", metavar="ID", help="a Gymnasium environment with discrete states")
    source("--table", metavar="FILE", help="a CSV file with state,action,reward,next_state")
    flag = parser.add_argument
    flag("--env-arg", type=key_value, nargs="+", action="extend", metavar="KEY=VALUE")
    flag("--slip", type=float, help="the chance that a move in a maze goes sideways (default 0)")
    flag("--alpha", "--lr", type=float, help="the learning rate (default: fading; 1 in a dry maze)")
    flag("--gamma", type=float, help="the discount (default 0.99; 1 in a maze)")
    flag("--epsilon", type=float, help="the chance of a random action (default: fading from 0.5)")
    flag("--episodes", type=int, help="how long to train (default: sized to the problem)")
    flag("--seed", type=int, default=0)
    flag("--out", type=Path, metavar="POLICY_CSV", help="write the policy: state,action,value")
    flag("--plot", type=Path, metavar="PNG", help="draw the learning curve and a maze's values")
    args = parser.parse_args()

    for name in ("alpha", "epsilon", "episodes", "plot"):
        if args.table and getattr(args, name) is not None:
            raise InputError(f"--{name} does not apply to a table: nobody acts. Leave it out.")
    if args.slip is not None and (args.env or args.table):
        raise InputError("--slip is for mazes. Leave it out.")
    if args.env_arg and not args.env:
        raise InputError("--env-arg needs --env. Add that, or leave it out.")
    for path in filter(None, (args.out, args.plot)):
        if not path.parent.is_dir():
            raise InputError(f"there is no folder {path.parent}. Create it, or choose another.")
    if args.out and args.out.exists() and args.out.stat().st_size:
        with args.out.open("rb") as file:
            if file.readline(100).strip() != ",".join(HEADER).encode():
                raise InputError(f"{args.out} exists and is not a policy. Choose another --out.")
    if args.plot:
        require("matplotlib", "plot")
        if args.plot.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise InputError(f"cannot draw to {args.plot}. End its name in .png, .pdf or .svg.")
    return args


def expected_return(
    world: World, value_iteration: Callable[..., Table], policy: Policy | None = None
) -> float:
    """The undiscounted return of `policy`, or of the best play, within the time limit.

    The value of each start is exact. Starts are averaged over 2,000 resets, the same each time.
    """
    rows = [
        row
        for row in world.model
        if policy is None or row.action == policy.get(row.state, world.actions(row.state)[0])
    ]
    q = value_iteration(Model(rows), 1.0, world.time_limit)
    rng = random.Random(0)
    return fmean(max(q[world.reset(rng)].values()) for _ in range(2000))


def show_maze(maze: Maze, policy: Policy) -> None:
    path = maze.path(policy)
    arrows = {cell: ARROWS[str(policy[cell])] for cell in maze.floor if cell in policy}
    pictures = {
        "The maze": maze.draw({}),
        "Learned moves": maze.draw(arrows),
        "The path": maze.draw({cell: "*" for cell in path[1:] if cell in maze.floor}),
    }
    columns = [[title, *lines] for title, lines in pictures.items()]
    if maze.width <= 24:
        for line in zip(*columns, strict=True):
            print("".join(part.ljust(max(maze.width, 13) + 3) for part in line).rstrip())
    else:
        print("\n\n".join("\n".join(column) for column in columns))
    end = {"G": "reaches the goal", "X": "falls into a pit"}.get(maze.cells[path[-1]], "is stuck")
    print(f"\nThe greedy policy {end} after {len(path) - 1} moves.")


def show_table(rows: list[tuple[Any, Any, float]]) -> None:
    lines = [HEADER, *((str(s), str(a), f"{v:.6g}") for s, a, v in islice(rows, ROWS_SHOWN))]
    cells = [[text if text.isprintable() else repr(text) for text in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
    if len(rows) > ROWS_SHOWN:
        print(f"... and {len(rows) - ROWS_SHOWN:,} more states. --out FILE writes them all.")


def compare(world: World, policy: Policy, q: Table, value_iteration: Any, gamma: float) -> None:
    """Set what was learned by trying beside what the model says."""
    learned = expected_return(world, value_iteration, policy)
    best = expected_return(world, value_iteration)
    start = world.reset(random.Random(0))
    exact = value_iteration(Model(world.model), gamma)
    print(f"\n{'':30}{'return':>10}{'value of the start':>21}")
    for name, total, table in [
        ("Q-learning (model-free)", learned, q),
        ("value iteration (model-based)", best, exact),
    ]:
        print(f"{name:30}{total:10.5g}{max(table.get(start, {0: 0.0}).values()):21.5g}")
    gap = max(0.0, best - learned)
    size = f"{gap / abs(best):.1%}" if best else f"{gap:.3g}"
    advice = " More --episodes may close the gap." if gap > 0.02 * abs(best) else ""
    print(f"The learned policy's return is {size} below the best possible.{advice}")
    agree = sum(
        row[policy[s]] >= max(row.values()) - 1e-6 for s, row in exact.items() if s in policy
    )
    print(f"It picks a best action in {agree} of {len(exact)} states. Rare states learn last.")


@one_line_errors()
def main(
    default_maze: str,
    q_learning: Callable[..., tuple[Table, list[float]]],
    value_iteration: Callable[..., Table],
    greedy: Callable[[dict[Hashable, float]], Hashable],
    epilogue: str,
) -> None:
    args = parse()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label that the terminal cannot show
    maze = world = None
    if args.table:
        gamma = World.gamma if args.gamma is None else args.gamma
        q = value_iteration(Model(read_table(args.table)), gamma)
        print(f"Batch Q-iteration at gamma {gamma:g}: the best policy for the recorded outcomes.\n")
    else:
        if args.maze:
            with reading(args.maze, megabytes=1) as file:
                maze = Maze(file.read())
        elif not args.env:
            maze = Maze(default_maze)
        world = (
            maze.world(args.slip or 0)
            if maze
            else from_gymnasium(args.env, dict(args.env_arg or ()))
        )
        gamma = world.gamma if args.gamma is None else args.gamma
        q, totals = q_learning(world, gamma, args.alpha, args.epsilon, args.episodes, args.seed)
        print(f"Q-learning at gamma {gamma:g}, after {len(totals):,} episodes.\n")
        ends = set(maze.cells) - set(maze.floor) if maze else set()
        q = {state: q[state] for state in sorted(q) if state not in ends}  # type: ignore[type-var]

    policy = {state: greedy(row) for state, row in q.items()}
    rows = [(state, action, q[state][action]) for state, action in policy.items()]
    if args.out:
        write_csv(args.out, HEADER, rows)
    if maze:
        show_maze(maze, policy)
    else:
        show_table(rows)
    if world and world.model:
        compare(world, policy, q, value_iteration, gamma)
    if args.plot:
        from plumbing.tabular.plots import figure

        figure(totals, maze, rows).savefig(args.plot)
    if maze and not args.maze:
        print("\n" + epilogue)
