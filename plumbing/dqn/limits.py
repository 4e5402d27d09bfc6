"""Refuse settings that make no sense or would not fit in memory, before anything is built."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import fields
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

import nn
from lander import Agent, Settings
from plumbing.errors import InputError, check_names, check_range

MAX_BUFFER_GIB = 4
MAX_WEIGHTS = 20_000_000
MAX_ACTIVATIONS = 100_000_000  # in one batch

COUNTS = "steps episodes check_every buffer_size warmup copy_every"
FRACTIONS = "gamma epsilon_decay epsilon_min exploration lr_decay"
RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(COUNTS.split(), (1, 10**9)),
    **dict.fromkeys(FRACTIONS.split(), (0, 1)),
    "seed": (0, 2**32 - 1),
    "hidden": (1, 10_000),
    "lr": (1e-12, 10**6),
    "batch_size": (1, 100_000),
    "tau": (1e-9, 1),
    "update_every": (0, 10**9),
    "hold": (0, 1000),
    "n_step": (1, 1000),
    "input_scale": (1e-9, 10**9),
    "reward_scale": (0, 10**9),
}
CHOICES: dict[str, Any] = {
    "activation": nn.ACTIVATIONS,
    "loss": nn.LOSSES,
    "target_update": ("soft", "copy", "none"),
}


def settings_class(agent_class: type[Agent]) -> type[Settings]:
    """The class that an agent names in its annotation `settings: ...`."""
    kind: type[Settings] = get_type_hints(agent_class)["settings"]
    for base in kind.__mro__[:-1]:
        declared = get_type_hints(base).keys() & getattr(base, "__annotations__", {})
        lost = [n for n, v in vars(base).items() if isinstance(v, Real | str | tuple)]
        lost = [name for name in lost if name[0] != "_" and name not in declared]
        if lost or "__dataclass_fields__" not in vars(base):
            raise InputError(
                f"{base.__name__} would be ignored. Put @dataclass above it, and give each "
                "setting a type, as in `lr: float = 0.01`."
            )
    return kind


def kinds(agent_class: type[Agent]) -> dict[str, Any]:
    """The type of each of an agent's settings."""
    kind = settings_class(agent_class)
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind)}


def make_settings(agent_class: type[Agent], values: Mapping[str, Any]) -> Any:
    types = kinds(agent_class)
    check_names("setting", values, types)
    return settings_class(agent_class)(**{n: checked(n, types[n], v) for n, v in values.items()})


def checked(name: str, kind: Any, value: Any) -> Any:
    """The value as a plain Python type, if it is of the kind and in the range declared."""
    if get_origin(kind) is tuple:
        values = value if isinstance(value, Iterable) else [value]
        return tuple(checked(name, get_args(kind)[0], v) for v in values)
    if kind is bool:
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} is {value!r}; give True or False.")
        return bool(value)
    if kind in (int, float):
        if isinstance(value, bool) or not isinstance(value, Integral if kind is int else Real):
            raise InputError(f"{name} is {value!r}; give a {'whole ' * (kind is int)}number.")
        check_range(name, kind(value), *RANGES.get(name, (-np.inf, np.inf)))
        return kind(value)
    if name in CHOICES:
        check_names(name, [value], CHOICES[name])
    try:
        return json.loads(json.dumps(value))  # a resumed run must get exactly the same
    except TypeError as error:
        raise InputError(
            f"{name} cannot be saved ({error}). Use numbers, text and lists."
        ) from None


def check_sizes(settings: Settings, inputs: int, actions: int) -> None:
    if len(getattr(settings, "input_scale", [1])) not in (1, inputs):
        raise InputError(
            f"the state has {inputs} numbers. Give --input-scale 1 or {inputs} values."
        )
    slot = 8 * inputs + 24  # bytes
    if settings.buffer_size > (most := MAX_BUFFER_GIB * 2**30 // slot):
        raise InputError(
            f"this buffer needs {slot * settings.buffer_size / 2**30:,.1f} GiB of memory, and the "
            f"limit is {MAX_BUFFER_GIB}. Give a --buffer-size below {most:,}."
        )
    sizes = [inputs, *settings.hidden, actions]
    if sum(a * b for a, b in pairwise(sizes)) > MAX_WEIGHTS:
        raise InputError(f"the limit is {MAX_WEIGHTS:,} weights. Give smaller --hidden widths.")
    if sum(sizes) * settings.batch_size > MAX_ACTIVATIONS:
        raise InputError("a batch this large will not fit in memory. Give a smaller --batch-size.")
    check_range("warmup (to cover n_step)", settings.warmup, getattr(settings, "n_step", 1), 10**9)
    check_range("update_every", settings.update_every, 0 if hasattr(settings, "hold") else 1, 10**9)


def idle_settings(agent: Agent) -> dict[str, str]:
    """Settings that the others leave with nothing to do, and what would give them a use."""
    s, idle = vars(agent.settings), {}
    if type(agent).update_target_network is Agent.update_target_network:
        needs = {"tau": "soft", "copy_every": "copy"}
        idle = {
            n: f"--target-update {way}" for n, way in needs.items() if s["target_update"] != way
        }
    if not s.get("prioritized"):
        idle["importance"] = "--prioritized"
    if s["epsilon_decay"] < 1:
        idle["exploration"] = "--epsilon-decay 1"
    return idle
