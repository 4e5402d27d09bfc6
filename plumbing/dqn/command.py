"""The `lander.py` command: flags, made from an agent's settings, and what each mode does."""

import argparse
import inspect
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import lander
from plumbing.averages import rounded
from plumbing.dqn import plans, playing, runs, storage
from plumbing.errors import InputError, Parser, installed, key_value, literal, one_line_errors

LOOK = ("agent", "env", "env_args", "seed")
MODES = {  # what each does, and the other flags that it takes
    "resume": ("continue a run, to a new total if given", ("agent", "env", "steps", "episodes")),
    "test": ("score the best agent beside a random policy", (*LOOK, "episodes")),
    "watch": ("show five episodes in a window", LOOK),
    "gif": ("film one episode, as RUN/film.gif", LOOK),
    "plot": ("draw a run, a sweep, or several of either's", ("agent", "env", "x", "y", "format")),
}


def whole_number(text: str) -> int:
    """
    >>> [whole_number(text) for text in ("100000", "100_000", "1e5", "100k")]
    [100000, 100000, 100000, 100000]
    """
    with suppress(ValueError):
        if (number := float(text.lower().replace("k", "e3").replace("m", "e6"))).is_integer():
            return int(number)
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")


def options(kind: Any) -> dict[str, Any]:
    """How argparse should read a setting of this type."""
    if kind is bool:
        return {"action": argparse.BooleanOptionalAction}
    if get_origin(kind) is tuple:
        return options(get_args(kind)[0]) | {"nargs": "+"}
    readers = {int: (whole_number, "N"), float: (float, "X"), str: (str, "WORD")}
    reader, placeholder = readers.get(kind, (literal, "VALUE"))
    return {"type": reader, "metavar": placeholder}


def add_settings(parser: Parser, argv: Sequence[str] | None) -> dict[str, Any]:
    """Add a flag for each setting of the agents that `argv` names. Returns the type of each."""
    add = parser.add_argument_group("what to train").add_argument
    add("--env", help=f"an id, module:Name-v0, module:Class or module:function ({plans.LANDER})")
    pairs: Any = {"type": key_value, "nargs": "+", "action": "extend", "metavar": "KEY=VALUE"}
    add("--env-arg", dest="env_args", help="for making it, such as enable_wind=True", **pairs)
    add("--agent", metavar="MODULE:CLASS", help="a variant of your own (refinements:Tuned)")
    add("--preset", choices=plans.CHOICES["preset"], help="tuned, or the plain DQN of chapter 4")
    add("--until-solved", action="store_true", help="stop once greedy play passes the threshold")
    add("--check-every", help="steps between checks (a tenth of the run)", **options(int))

    add = parser.add_argument_group("settings").add_argument
    types: dict[str, Any] = {}
    for agent in agents_in(argv):
        for name, hint in plans.kinds(agent).items():
            if name not in types:
                add("--" + name.replace("_", "-"), help=helps(agent)[name], **options(hint))
                types[name] = hint
    if "alpha" not in types:
        add("--alpha", dest="lr", help="another name for --lr", **options(float))
    return types | {"agent": str, "env": str, "preset": str, "check_every": int}


def agents_in(argv: Sequence[str] | None) -> list[Any]:
    """A first look at the flags, since the agents decide which others there are."""
    scout = Parser(add_help=False, allow_abbrev=False)
    for flag in ("--agent", "--vary"):
        scout.add_argument(flag, action="append", default=[])
    found, _ = scout.parse_known_args(argv)
    varied = [text.removeprefix("agent=") for text in found.vary if text.startswith("agent=")]
    names = ",".join(found.agent + varied) or "refinements:Tuned"
    return [plans.agent_class(name.strip()) for name in names.split(",")]


@cache
def helps(agent: Any) -> dict[str, str]:
    """For each setting, the comments beside it, its default, and those of presets that differ."""
    kind, code = get_type_hints(agent)["settings"], ""
    for base in reversed(kind.__mro__):
        with suppress(OSError, TypeError):  # no source to read
            code += inspect.getsource(base)
    texts = {}
    tuned, plain = (plans.defaults(agent, preset, True) for preset in ("tuned", "plain"))
    for name, usual in asdict(kind()).items():
        comments = "; ".join(re.findall(rf"^\s+{name}:.*  # (.*)", code, re.M))
        presets = {"lander": tuned.get(name, usual), "plain": plain.get(name, usual)}
        others = "".join(f"; {n} {value}" for n, value in presets.items() if value != usual)
        texts[name] = f"{comments} ({usual}{others})".replace("%", "%%")
    return texts


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    purpose = "Train a deep Q-network from scratch, or look at a saved run."
    parser = Parser(description=purpose, argument_default=argparse.SUPPRESS)
    parser.add_argument("--out", metavar="RUN", help="the run's folder (default: new, in runs/)")
    add = parser.add_argument_group("saved runs").add_argument
    for name, (purpose, _) in MODES.items():
        add(f"--{name}", metavar="RUN", type=Path, nargs="+" if name == "plot" else 1, help=purpose)
    add("--x", choices=("steps", "episodes"), help="what --plot draws against")
    add("--y", choices=("return", "length"), help="what --plot compares")
    add("--format", choices=("png", "pdf"), help="what --plot writes")
    add_settings(parser, argv)
    given = vars(parser.parse_args(argv))  # only what was typed: the agent supplies the rest
    mode = next((mode for mode in MODES if mode in given), "")
    folder, *others = given.pop(mode, [None])
    idle = given.keys() - MODES[mode][1] if mode else given.keys() & {"x", "y", "format"}
    if idle:
        flag = min(idle).replace("env_args", "env_arg").replace("_", "-")
        task = f"--{mode}" if mode else "training"
        raise InputError(f"--{flag} does not go with {task}. Leave it out.")
    if mode == "plot":
        print("Drew", *draw(folder, *others, **given))
    elif mode == "test":
        result = playing.test(folder, **given)
        print(f"Best agent  {playing.in_words(result)}")
        print(f"Random      {playing.in_words(result['random'])}")
    elif mode in ("gif", "watch"):
        (playing.film if mode == "gif" else playing.watch)(folder, **given)
    else:
        report(runs.resume(folder, **given) if mode else runs.run(**given))


def draw(folder: Path, *others: Path, format: str = "png", **how: Any) -> list[Path]:
    figures = lander.figures([folder, *others] if others else folder, **how)
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.{format}")
    return [folder / f"{name}.{format}" for name in figures]


def report(result: storage.Result) -> None:
    folder, goal, episode = Path(result["folder"]), result["threshold"], result["solved_episode"]
    if episode:
        print(f"\nSolved at episode {episode:,}, when the mean of the last 100 reached {goal:g}.")
    elif goal is not None:
        print(f"\nNot solved in training: the mean of 100 episodes never reached {goal:g}.")
    print(f"Test of the best agent (step {result['best_steps']:,}):\n  {playing.in_words(result)}")
    if result["best_steps"] != result["steps"]:
        print(f"The last weights (step {result['steps']:,}) score {rounded(result['last_mean'])}.")
    if installed("matplotlib"):
        draw(folder)
        print(f"Saved in {folder}, with figures.")
    else:
        print(f'Saved in {folder}. For figures: pip install ".[plot]"')
    if result["diverged"]:
        remedy = "The best agent is kept. Try a lower --lr, --gamma or --tau."
        raise InputError(f"training diverged at step {result['steps']:,}. {remedy}")
    plan = storage.Saved(folder, "agent.npz").plan
    look = runs.command_for("--watch" if result["draws"] else "--test", folder, plan)
    twice = max(result["steps"] // 500, 1) * 1000  # in round thousands
    print(f"\nNext:\n  {look}\n  {runs.command_for('--resume', folder, plan)} --steps {twice}")
