"""The `tabular_q.py` command: solve the problem that the flags name, and report."""

import random
import re
from argparse import Namespace
from pathlib import Path

from plumbing.averages import aligned, interval
from plumbing.errors import Parser, check_names, check_range, key_value, one_line_errors, require
from plumbing.files import reading, write_csv
from plumbing.tabular.planning import Model
from plumbing.tabular.tables import read_table
from plumbing.tabular.worlds import GymWorld, Maze, episode
from tabular_q import MAZE, MOVES, Table, World, greedy, q_learning, why_not_the_lander

HEADER = ["state", "action", "value"]
PLAY_STEPS, FEWEST_EPISODES = 100_000, 20  # to score a policy in about a second
POLICY = re.compile(rb"state,action,value\r?\n|\Z")  # all that --out may replace


@one_line_errors()
def main() -> None:
    args = parse()
    if args.table:
        model = Model(read_table(args.table, args.encoding, print))
        print(f"Batch Q-iteration at gamma {args.gamma:g}: the best policy for these outcomes.")
        if ends := model.dead_ends:
            print(f"Next states with no rows, and so worth 0: {len(ends):,}, such as {ends[0]}.")
        report(args, model.solve(args.gamma))
    elif args.env:
        world = GymWorld(args.env, dict(args.env_arg or ()))
        with world.env:
            learn(args, world)
    elif args.maze:
        marks = dict(mark.partition("=")[::2] for mark in args.marks or ())
        with reading(args.maze, 1, args.encoding) as file:
            maze = Maze(file.read(), args.slip or 0, marks)
        learn(args, maze)
    else:
        learn(args, Maze(MAZE, args.slip or 0))
        print("\n" + why_not_the_lander())


def parse() -> Namespace:
    parser = Parser(description="Q-learning with a table. With no source given, on a small maze.")
    source, flag = parser.add_mutually_exclusive_group().add_argument, parser.add_argument
    source("maze", nargs="?", type=Path, help="text: # wall, . floor, S start, G goal, X pit")
    source("--env", metavar="ID", help="a Gymnasium environment whose states are whole numbers")
    source("--table", metavar="FILE", help="a CSV file with state,action,reward,next_state")
    flag("--env-arg", type=key_value, nargs="+", action="extend", metavar="KEY=VALUE")
    flag("--marks", nargs="+", action="extend", help="a maze's own, such as wall=%% start=P goal=.")
    flag("--encoding", help="of the maze or the table, such as cp1252 (default UTF-8)")
    flag("--slip", type=float, help="the chance that a move in a maze goes sideways (default 0)")
    flag("--alpha", "--lr", type=float, help="the learning rate (default: fading; 1 in a dry maze)")
    flag("--gamma", type=float, help="the discount (default 0.99; 1 in a maze)")
    flag("--epsilon", type=float, help="the chance of a random action (default: fading from 0.5)")
    flag("--episodes", type=int, help="how long to train (default: sized to the problem)")
    flag("--seed", type=int, default=0)
    flag("--out", type=Path, metavar="POLICY_CSV", help="write the policy: state,action,value")
    flag("--plot", type=Path, metavar="PNG", help="draw the learning curve and a maze's values")
    args = parser.parse_args()
    applies = dict.fromkeys(["alpha", "epsilon", "episodes", "plot"], not args.table)
    applies |= {"slip": not (args.env or args.table), "env_arg": args.env, "marks": args.maze}
    if idle := [name for name in applies if vars(args)[name] is not None and not applies[name]]:
        parser.error(f"--{idle[0].replace('_', '-')} does not apply here. Leave it out")
    if args.gamma is None:
        args.gamma = World.gamma if args.env or args.table else Maze.gamma
    for name, low, high in ("gamma", 0, 1), ("alpha", 1e-9, 1), ("epsilon", 0, 1):
        check_range(name, vars(args)[name], low, high)
    check_range("episodes", args.episodes, 1, 10_000_000)
    for name, default in ("out", "policy.csv"), ("plot", "learning.png"):
        if path := vars(args)[name]:
            vars(args)[name] = (path / default if path.is_dir() else path).resolve()
    old = args.out
    if old and old.exists() and not (old.is_file() and POLICY.match(old.read_bytes())):
        parser.error(f"{old} is not a policy. Choose another --out")
    if args.plot:
        require("matplotlib", "plot")
        check_names("picture format", [args.plot.suffix.lower()], [".png", ".pdf", ".svg"])
    return args


def learn(args: Namespace, world: Maze | GymWorld) -> None:
    print(f"Learning at gamma {args.gamma:g}. Then, played greedily, the return is:", flush=True)
    q, totals = q_learning(world, args.gamma, args.alpha, args.epsilon, args.episodes, args.seed)
    exact = Model(world.model()).solve(args.gamma)
    learned, error = play(world, q, "Q-learning (model-free)")
    planned, _ = play(world, exact, "Value iteration (model-based)")
    if args.env and args.gamma == 1 and planned > learned:
        print("At gamma 1 waiting can tie with progress, so value iteration's policy is kept.")
        q = exact
    elif planned - learned > 2 * error:
        print(f"Q-learning fell short. Give it more than --episodes {len(totals)}.")
    q = {state: q[state] for state in exact if state in q}
    report(args, q, world)
    if args.plot:
        plot(args.plot, totals, q, world)


def play(world: Maze | GymWorld, q: Table, name: str) -> tuple[float, float]:
    """Print and return the greedy policy's mean return, and half of its 95% interval."""
    policy, rng = {state: greedy(row) for state, row in q.items()}, random.Random("test")
    totals, steps, late = list[float](), 0, 0
    while len(totals) < (FEWEST_EPISODES if steps >= PLAY_STEPS else 10_000):
        _, _, rewards, _, ends = zip(*episode(world, policy, rng), strict=True)
        totals.append(sum(rewards))
        steps, late = steps + len(rewards), late + (not ends[-1])
    mean, error = (round(float(number), 12) for number in interval(totals))
    print(f"{name:29}  {mean:.5g} +- {error:.2g} in {len(totals):,} episodes, {late:,} timed out")
    if late and isinstance(world, GymWorld) and world.env.cap:
        print(f"Without --env-arg max_episode_steps=N, we cut them at {world.env.cap:,} steps.")
    return mean, error


def report(args: Namespace, q: Table, world: World | None = None) -> None:
    rows = [(state, greedy(row), float(f"{max(row.values()):.9g}")) for state, row in q.items()]
    if args.out:
        write_csv(args.out, HEADER, rows)
    if not isinstance(world, Maze):
        shown = [[s if s.isprintable() else repr(s) for s in map(str, row)] for row in rows[:20]]
        print(f"\n{aligned([HEADER, *shown])}\n{len(shown)} of {len(q):,} states. --out has all.")
        return
    dry, policy = Maze("\n".join(world.rows)), {cell: move for cell, move, _ in rows}
    *path, last = [cell for _, _, _, cell, _ in episode(dry, policy, random.Random(0))]
    marks = {cell: "^v<>"[list(MOVES).index(str(move))] for cell, move in policy.items()}
    marks |= dict.fromkeys(path, "*") | {world.start: "S"}
    for r, line in enumerate(["", *world.rows], start=-1):
        print("".join(marks.get((r, c), mark) for c, mark in enumerate(line)))
    end = {"G": "reaches the goal", "X": "falls into a pit"}.get(world.cells[last], "is stuck")
    print(f"\nThe greedy policy {end} after {len(path) + 1} moves, along the stars.")


def plot(path: Path, totals: list[float], q: Table, world: World) -> None:
    from plumbing.dqn.plots import draw_returns, new_figure

    figure = new_figure(11, 4)
    axes = figure.add_subplot(1, 2 if isinstance(world, Maze) else 1, 1, xlabel="training episode")
    draw_returns(axes, range(1, len(totals) + 1), totals)
    axes.legend(loc="lower right")
    if isinstance(world, Maze):
        axes = figure.add_subplot(1, 2, 2, xlabel="column", ylabel="row", facecolor="0.85")
        image = [[float("nan")] * len(line) for line in world.rows]
        for (r, c), mark in world.cells.items():
            image[r][c] = max(q.get((r, c), {}).values(), default=float("nan"))
            axes.text(c, r, mark.strip("."), ha="center", va="center", color="red", weight="bold")
        figure.colorbar(axes.imshow(image), label="value")
    figure.savefig(path)
