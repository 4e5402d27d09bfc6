"""The `lander.py` command: train, resume, or look at a saved run."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from plumbing.averages import rounded
from plumbing.dqn import api, films, flags, storage
from plumbing.dqn.plans import command_for
from plumbing.dqn.scoring import in_words
from plumbing.errors import InputError, Parser, installed, one_line_errors

LOOK = ("agent", "env", "env_args", "seed")
MODES = {  # what each does, and the other flags that it takes
    "resume": ("continue a run, to a new total if given", ("agent", "env", "steps", "episodes")),
    "test": ("score the best agent beside a random policy", LOOK),
    "watch": ("show five episodes in a window", LOOK),
    "gif": ("film one episode, as RUN/film.gif", LOOK),
    "plot": ("draw a run, a sweep, or several runs on one figure", ("agent", "env", "x", "y")),
}


def parse(argv: Sequence[str] | None) -> tuple[argparse.Namespace, dict[str, Any]]:
    parser = Parser(description="Train a deep Q-network from scratch, or look at a saved run.")
    parser.add_argument("--out", metavar="RUN", help="the run's folder (default: new, in runs/)")
    group = parser.add_argument_group("saved runs")
    modes = group.add_mutually_exclusive_group()
    for mode, (purpose, _) in MODES.items():
        many: Any = "+" if mode == "plot" else 1
        modes.add_argument(f"--{mode}", metavar="RUN", type=Path, nargs=many, help=purpose)
    group.add_argument("--x", choices=("steps", "episodes"), help="what --plot draws against")
    group.add_argument("--y", choices=("return", "length"), help="what --plot compares")
    types = flags.add_settings(parser, argv)
    args = parser.parse_args(argv)
    return args, flags.given(args, types)


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args, given = parse(argv)
    mode = next((mode for mode in MODES if getattr(args, mode)), None)
    allowed = (mode, *MODES[mode][1]) if mode else ("out", *given)
    for name, value in vars(args).items():
        if value is not None and name not in allowed:
            flag = name.replace("env_args", "env_arg").replace("_", "-")
            other = f"--{mode}" if mode else "training"
            raise InputError(f"--{flag} does not go with {other}. Leave it out.")
    if mode is None:
        return report(api.run(args.out, **given), args.agent)

    folder, *others = getattr(args, mode)
    if mode == "resume":
        report(api.resume(folder, **given), args.agent)
    elif mode == "plot":
        source = [folder, *others] if others else folder
        print("Drew", *draw(folder, api.figures(source, x=args.x, y=args.y or "return", **given)))
    elif mode == "gif":
        api.film(folder, **given)
    elif mode == "watch":
        with api.stage(folder, args.agent, args.env, given.get("env_args"), True) as (agent, env):
            films.watch(agent, env, api.seeds_for(agent, args.seed)[:5])
    else:
        result = api.test(folder, **given)
        print(f"Best agent  {in_words(result)}\nRandom      {in_words(result['random'])}")


def draw(folder: Path, figures: dict[str, Any]) -> list[Path]:
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png")
    return [folder / f"{name}.png" for name in figures]


def report(result: storage.Result, agent: str | None) -> None:
    folder = Path(result["folder"])
    print(f"\nTest of the best agent (step {result['best_steps']:,}) on 100 fresh episodes:")
    print(f"  {in_words(result)}")
    if result["best_steps"] != result["steps"]:
        print(f"The last weights (step {result['steps']:,}) score {rounded(result['last_mean'])}.")
    if can_plot := installed("matplotlib"):
        draw(folder, api.figures(folder, agent=agent))
    print(f"Saved in {folder}" + (", with figures." if can_plot else "."))
    if result["diverged"]:
        raise InputError(
            f"training diverged at step {result['steps']:,}: its errors grew without bound. "
            "The best agent is kept. Try a lower --lr, --gamma or --tau."
        )
    plan, more = storage.Saved(folder).plan, max(result["steps"] // 500, 1) * 1000
    print(f"\nNext:\n  {command_for('--watch', folder, plan)}")
    print(f"  {command_for('--resume', folder, plan)} --steps {more}")
    if not can_plot:
        print('  pip install ".[plot]"    for --plot and --gif')
