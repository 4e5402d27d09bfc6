"""The `lander.py` command: train, resume, or look at a saved run."""

import argparse
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lander_settings import choose
from plumbing import film, flags, runs, storage
from plumbing.averages import rounded
from plumbing.environments import Choose
from plumbing.errors import InputError, Parser, command_for, installed, one_line_errors, require
from plumbing.scoring import Examiner, episode_seeds, in_words, summarise

LOOK = ("env", "env_args", "seed")
MODES = {  # what each does, and the other flags that it takes
    "resume": ("continue a run; --steps sets a new total", ("env", "steps")),
    "test": ("score the best agent beside a random policy", LOOK),
    "watch": ("show five episodes in a window", LOOK),
    "gif": ("film one episode, as RUN/film.gif", LOOK),
    "plot": ("draw the run's figures again", ("env",)),
}


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(description="Train a deep Q-network from scratch, or look at a saved run.")
    parser.add_argument("--out", metavar="RUN", help="the run's folder (default: new, in runs/)")
    parser.add_argument(
        "--until-solved", action="store_true", default=None, help="stop at the first solved check"
    )
    modes = parser.add_argument_group("saved runs").add_mutually_exclusive_group()
    for mode, (purpose, _) in MODES.items():
        modes.add_argument(f"--{mode}", metavar="RUN", type=Path, help=purpose)
    flags.add_settings(parser)
    return parser.parse_args(argv)


@one_line_errors()
def main(agent_class: Any, train: runs.Train, argv: Sequence[str] | None = None) -> None:
    args = parse(argv)
    given = flags.given_settings(args)
    mode = next((mode for mode in MODES if getattr(args, mode)), None)
    if mode is None:
        settings, until_solved = choose(**given), bool(args.until_solved)
        report(agent_class, runs.start(agent_class, train, settings, args.out, until_solved, False))
        return

    for name, value in vars(args).items():
        if value is not None and name not in (mode, *MODES[mode][1]):
            flag = name.replace("env_args", "env_arg").replace("_", "-")
            raise InputError(f"--{flag} does not go with --{mode}. Leave it out.")
    folder = getattr(args, mode)
    if mode == "resume":
        report(agent_class, runs.resume(agent_class, train, folder, args.steps, args.env, False))
    elif mode == "plot":
        require("matplotlib", "plot")
        print("Drew", *draw(agent_class, folder))
    else:
        look(storage.load_best(agent_class, folder), folder, mode, given)


def figures(agent_class: Any, folder: str | Path) -> dict[str, Any]:
    require("matplotlib", "plot")
    from plumbing.plots import run_figures

    agent = storage.load_best(agent_class, folder)
    return run_figures(agent, storage.load_history(folder), storage.load_result(folder))


def draw(agent_class: Any, folder: Path) -> list[Path]:
    drawn = figures(agent_class, folder)
    for name, figure in drawn.items():
        figure.savefig(folder / f"{name}.png")
    return [folder / f"{name}.png" for name in drawn]


def look(agent: Any, folder: Path, mode: str, given: dict[str, Any]) -> None:
    """--test, --watch and --gif all play the run's test episodes, or those of another --seed."""
    if mode == "gif":
        require("PIL", "plot")
    rendering = {"watch": {"render_mode": "human"}, "gif": {"render_mode": "rgb_array"}}
    env_args = agent.settings.env_args | given.get("env_args", {})
    with closing(runs.reopen(agent, given.get("env"), env_args | rendering.get(mode, {}))) as env:
        settings = replace(agent.settings, **given | {"env_args": env_args})
        _, seeds = episode_seeds(settings.seed)
        if mode != "test" and env.render_mode not in env.metadata.get("render_modes", ()):
            raise InputError(f"{settings.env} cannot draw itself. Use --test instead.")
        if mode == "watch":
            film.watch(env, agent, seeds[:5])
        elif mode == "gif":
            score = film.film(env, agent, seeds[0], folder / "film.gif")
            print(f"Filmed an episode with return {score:.1f}: {folder / 'film.gif'}")
        else:
            rng = np.random.default_rng(settings.seed)
            players: list[tuple[str, int, Choose]] = [
                ("Best agent", settings.hold, agent.greedy),
                ("Random    ", 1, lambda states: rng.integers(agent.n_actions, size=len(states))),
            ]
            for name, hold, player in players:
                episodes = Examiner(replace(settings, hold=hold)).test(player)
                print(f"{name}  {in_words(summarise(episodes), settings.env)}")


def report(agent_class: Any, result: runs.Result) -> None:
    folder, env = Path(result["folder"]), result["env"]
    print(f"\nTest of the best agent (step {result['best_steps']:,}) on 100 fresh episodes:")
    print(f"  {in_words(result, env)}")
    print(f"The last weights (step {result['steps']:,}) score {rounded(result['last_mean'])}.")
    can_plot = installed("matplotlib")
    if can_plot:
        draw(agent_class, folder)
    print(f"Saved in {folder}" + (", with figures." if can_plot else "."))
    if result["diverged"]:
        raise InputError(
            f"training diverged at step {result['steps']:,}: its errors grew without bound. "
            "The best agent is kept. Try a lower --lr, --gamma or --tau."
        )
    print("\nNext:")
    print(f"  {command_for('--watch', folder, env)}")
    print(
        f"  {command_for('--resume', folder, env)} --steps {max(result['steps'] // 500, 1) * 1000}"
    )
    if not can_plot:
        print('  pip install ".[plot]"    for --plot and --gif')
