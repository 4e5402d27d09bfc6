"""Write Gymnasium spaces as JSON and read them back, so a saved agent needs no environment."""

from typing import Any

import numpy as np
from gymnasium import spaces

from plumbing.errors import InputError


def describe(space: spaces.Space[Any], name: str = "the observation") -> list[Any]:
    """Keep what flattening depends on: not, for example, the bounds of a Box."""
    match space:
        case spaces.Box() | spaces.MultiBinary():
            return ["Box", space.shape]
        case spaces.Discrete():
            return ["Discrete", int(space.n), int(space.start)]
        case spaces.MultiDiscrete():
            return ["MultiDiscrete", space.nvec.tolist(), space.start.tolist()]
        case spaces.Text():
            return ["Text", space.max_length, space.character_list]
        case spaces.Tuple():
            return ["Tuple", [describe(part) for part in space.spaces]]
        case spaces.OneOf():
            return ["OneOf", [describe(part) for part in space.spaces]]
        case spaces.Dict():
            return ["Dict", [[k, describe(part, f"{name}[{k!r}]")] for k, part in space.items()]]
    raise InputError(
        f"a network needs numbers of a fixed size, but {name} is a {type(space).__name__}. "
        "Write a function that wraps the environment in gymnasium.wrappers.FilterObservation or "
        "TransformObservation to leave that out, and give --env module:function."
    )


def rebuild(description: list[Any]) -> spaces.Space[Any]:
    match description:
        case ["Box", shape]:
            return spaces.Box(-np.inf, np.inf, tuple(shape))
        case ["Discrete", size, start]:
            return spaces.Discrete(size, start=start)
        case ["MultiDiscrete", sizes, starts]:
            return spaces.MultiDiscrete(sizes, start=starts)
        case ["Text", length, characters]:
            return spaces.Text(length, charset="".join(characters))
        case ["Tuple", parts]:
            return spaces.Tuple(map(rebuild, parts))
        case ["OneOf", parts]:
            return spaces.OneOf(map(rebuild, parts))
        case ["Dict", items]:
            return spaces.Dict([(key, rebuild(part)) for key, part in items])
    raise ValueError(f"unknown space {description}")
