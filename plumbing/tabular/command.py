"""The `tabular_q.py` command: solve the problem that the flags name, and report."""

from argparse import Namespace

from plumbing.errors import InputError, one_line_errors
from plumbing.files import reading, write_csv
from plumbing.tabular import flags, reports
from plumbing.tabular.mazes import Maze
from plumbing.tabular.models import Model
from plumbing.tabular.tables import read_table
from plumbing.tabular.worlds import GymWorld
from tabular_q import MAZE, Table, greedy, q_learning, value_iteration, why_not_the_lander


def plan(model: Model, gamma: float) -> Table:
    # At gamma 1 the values may never settle, and a large model must not take minutes to say so.
    sweeps = min(300_000, 10**10 // len(model)) if gamma == 1 else 10**6
    try:
        return value_iteration(model, gamma, sweeps)
    except ValueError as error:
        raise InputError(str(error)) from error


def save(args: Namespace, q: Table) -> None:
    if args.out:
        rows = ((s, greedy(row), float(f"{max(row.values()):.9g}")) for s, row in q.items())
        write_csv(args.out, reports.HEADER, rows)


def solve_table(args: Namespace) -> None:
    gamma = 0.99 if args.gamma is None else args.gamma
    model = Model(read_table(args.table, args.encoding, print))
    save(args, q := plan(model, gamma))
    if ends := sorted({s2 for _, _, _, s2, end, _ in model if not end and s2 not in q}):
        some = ", ".join(map(repr, ends[:5])) + (f" and {len(ends) - 5:,} more" if ends[5:] else "")
        print(f"Next states that have no rows, and so are worth 0: {some}.")
    print(f"Batch Q-iteration at gamma {gamma:g}: the best policy for the recorded outcomes.\n")
    reports.show_table(q)


def learn(args: Namespace, world: Maze | GymWorld) -> None:
    """Learn by trying, and set the result beside planning with the world's rules, if it has any."""
    maze = world if isinstance(world, Maze) else None
    gamma = world.gamma if args.gamma is None else args.gamma
    length = f"{args.episodes:,} episodes" if args.episodes else f"{world.steps:,} steps"
    print(f"Q-learning at gamma {gamma:g}, for {length}.\n", flush=True)
    q, totals = q_learning(world, gamma, args.alpha, args.epsilon, args.episodes, args.seed)
    if maze and not maze.slip and {args.alpha, args.epsilon, args.episodes} == {None}:
        q = maze.finish(q, gamma, totals)
    log = [(*step, n) for step, n in world.log.items()] if isinstance(world, GymWorld) else []
    if log and not any(reward for _, _, reward, *_ in log):
        raise InputError(
            f"no reward was ever seen in {len(totals):,} episodes, so there was nothing to learn "
            "from. Make the goal easier to find by chance, or reward the steps toward it."
        )
    learned = reports.measure(world, q)
    scores = {"Q-learning (model-free)": learned}
    if gamma == 1 and learned.time_outs and any(r >= 0 and not end for _, _, r, _, end, _ in log):
        print("At gamma 1 waiting is free, and Q-learning cannot tell it from progress.")
        print("So this policy comes from batch Q-iteration on the steps that it took.\n")
        q = plan(Model(log), gamma)
        learned = scores["batch Q-iteration on its steps"] = reports.measure(world, q)
    acted = {state for state, *_ in log} or q.keys()
    q = {state: q[state] for state in sorted(acted)}  # type: ignore[type-var]
    save(args, q)
    if args.plot:
        from plumbing.tabular.plots import figure

        figure(totals, maze, q).savefig(args.plot)
    if maze:
        reports.show_maze(maze, q)
    else:
        reports.show_table(q)

    planned = learned
    possible = [row for row in world.model() if row[-1]]  # without outcomes whose chance is 0
    if possible:
        planned = reports.measure(world, plan(Model(possible), gamma))
        scores["value iteration (model-based)"] = planned
    reports.show_scores(scores)
    if planned.mean - learned.mean > planned.error + learned.error + 0.02 * abs(planned.mean):
        print(f"Q-learning fell short. Give it more than --episodes {len(totals)}.")
    elif maze and gamma < 1 and planned.time_outs:
        print(f"At gamma {gamma:g} the goal is too far away to count. Raise --gamma.")


@one_line_errors()
def main() -> None:
    args = flags.parse()
    if args.table:
        solve_table(args)
    elif args.env:
        learn(args, world := GymWorld(args.env, dict(args.env_arg or ())))
        if world.cut:
            print(
                f"We cut {world.cut:,} of the episodes at {world.cap:,} steps, as the environment "
                "has no time limit. --env-arg max_episode_steps=N gives it one."
            )
    elif args.maze:
        marks = dict(mark.partition("=")[::2] for mark in args.marks or ())
        with reading(args.maze, 1, args.encoding) as file:
            maze = Maze(file.read(), args.slip or 0, marks)
        learn(args, maze)
    else:
        learn(args, Maze(MAZE, args.slip or 0))
        print("\n" + why_not_the_lander())
