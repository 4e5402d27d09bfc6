"""Command-line flags, derived from an agent's settings and the comments beside them."""

import argparse
import inspect
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any, get_args, get_origin

from lander import Agent
from plumbing.dqn import limits, plans
from plumbing.errors import InputError, Parser, key_value, literal
from refinements import Tuned

OF_RUN = {"agent": str, "env": str, "preset": str, "check_every": int}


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
    return dict(zip(("type", "metavar"), readers.get(kind, (literal, "VALUE")), strict=True))


def agents_in(argv: Sequence[str] | None) -> list[type[Agent]]:
    """The agents that a command line names. They decide which flags the rest of it may use."""
    scout = Parser(add_help=False, allow_abbrev=False)
    scout.add_argument("--agent", action="append", default=[])
    scout.add_argument("--vary", action="append", default=[])
    args, _ = scout.parse_known_args(argv)
    varied = [text[6:].split(",") for text in args.vary if text.startswith("agent=")]
    return [plans.agent_class(name.strip()) for names in [args.agent, *varied] for name in names]


def comments(kind: type) -> dict[str, str]:
    found: dict[str, str] = {}
    for base in reversed(kind.__mro__):
        with suppress(OSError, TypeError):  # no source to read
            found |= dict(re.findall(r"^\s+(\w+):.*  # (.*)", inspect.getsource(base), re.M))
    return found


def add_settings(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> dict[str, Any]:
    """Returns the type of everything that can be set."""
    add = parser.add_argument_group("what to train").add_argument
    add("--env", help=f"an id, module:Name-v0, module:Class or module:function ({plans.LANDER})")
    pairs: Any = {"type": key_value, "nargs": "+", "action": "extend", "metavar": "KEY=VALUE"}
    add("--env-arg", dest="env_args", help="for making it, such as enable_wind=True", **pairs)
    add("--agent", metavar="MODULE:CLASS", help="a variant of your own (refinements:Tuned)")
    add("--preset", choices=plans.PRESETS, help="tuned, or the plain DQN of chapter 4")
    add("--until-solved", action="store_true", default=None, help="stop at the first solved check")
    add("--check-every", help=f"steps between checks ({plans.CHECK_EVERY})", **options(int))

    group, types = parser.add_argument_group("settings"), {}
    for agent in agents_in(argv) or [Tuned]:
        kind, helps = limits.settings_class(agent), comments(limits.settings_class(agent))
        for name, hint in limits.kinds(agent).items():
            values = {"default": asdict(kind())[name]}
            for label, preset in {"lander": "tuned", "plain": "plain"}.items():
                if (value := plans.defaults(agent, preset, None).get(name)) is not None:
                    values |= {label: value} if value != values["default"] else {}
            shown = "; ".join(f"{label} {value}" for label, value in values.items())
            text = f"{helps.get(name, '')} ({shown})".replace("%", "%%")
            try:
                if name not in types:
                    group.add_argument("--" + name.replace("_", "-"), help=text, **options(hint))
            except argparse.ArgumentError:
                raise InputError(f"{name} is a flag already. Rename that setting.") from None
            types[name] = hint
    if "alpha" not in types:
        group.add_argument("--alpha", dest="lr", help="another name for --lr", **options(float))
    return types | OF_RUN


def given(args: argparse.Namespace, types: dict[str, Any]) -> dict[str, Any]:
    """What the user typed. The agent's defaults supply the rest."""
    names = (*types, "env_args", "until_solved")
    typed = {name: v for name, v in vars(args).items() if name in names and v is not None}
    return typed | ({"env_args": dict(typed["env_args"])} if "env_args" in typed else {})


def variation(text: str, types: dict[str, Any]) -> tuple[str, list[Any]]:
    """Read `--vary`.

    >>> variation("hidden=32x32,64", {"hidden": tuple[int, ...]})
    ('hidden', [(32, 32), (64,)])
    >>> variation("env-arg.gravity=-5,-10", {})
    ('env_arg.gravity', [-5, -10])
    """
    name, _, values = text.partition("=")
    name = name.strip().lstrip("-").replace("-", "_")
    name = "lr" if name == "alpha" and name not in types else name
    if name.partition(".")[0] not in (*types, "env_arg") or not values:
        raise InputError(f"cannot vary {text!r}. Write NAME=V1,V2 with a setting from --help.")
    how, words = options(types.get(name)), [word.strip() for word in values.split(",")]
    read = how["type"] if how.get("type") in (whole_number, str) else literal
    try:
        return name, [tuple(map(read, w.split("x"))) if "nargs" in how else read(w) for w in words]
    except argparse.ArgumentTypeError as error:
        raise InputError(f"cannot vary {name}: {error}.") from None
