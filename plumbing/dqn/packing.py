"""Turn any agent into JSON and arrays, and pour those back into a new agent of the same class.

Nothing here knows a particular network, optimiser or replay: we walk whatever the agent holds. Code
is never stored. It comes from the new agent, and so does anything else that is not data.
"""

import random
import sys
from collections import deque, namedtuple
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from nn import Array
from plumbing.dqn.fingerprints import is_library

KEEP = {"keep": True}
CONTAINERS = {"list": list, "tuple": tuple, "deque": deque, "set": set}
NOT_DATA = {*sys.stdlib_module_names, "gymnasium", "matplotlib"}


class ChangedError(Exception):
    """The new agent is not built like the saved one."""


def is_data(thing: Any) -> bool:
    package = type(thing).__module__.partition(".")[0]
    return hasattr(thing, "__dict__") and (package == "__main__" or package not in NOT_DATA)


def trimmed(array: Array) -> Array:
    """Without its last rows of zeros, such as a replay's empty slots."""
    used = np.flatnonzero(array.any(axis=tuple(range(1, array.ndim))))
    return array[: used.max(initial=-1) + 1]


def pack(agent: Any, leave_out: tuple[str, ...] = ()) -> tuple[Any, dict[str, Array]]:
    """A description of the agent, and its arrays by name. They are the agent's own, not copies."""
    arrays: dict[str, Array] = {}
    paths: dict[int, str] = {id(getattr(agent, name)): "" for name in ("settings", *leave_out)}

    def walk(thing: Any, path: str, inline: bool) -> Any:
        if isinstance(thing, np.generic):
            return {"scalar": thing.item(), "dtype": thing.dtype.str}
        if thing is None or isinstance(thing, bool | int | float | str):
            return thing
        if id(thing) in paths:  # met before, or left out
            return {"same": paths[id(thing)]} if paths[id(thing)] else KEEP
        if not isinstance(thing, tuple):
            paths[id(thing)] = path
        match thing:
            case np.ndarray():
                node = {"shape": thing.shape, "dtype": thing.dtype.str}
                if inline or thing.dtype == object:
                    return node | {"flat": walk_all(thing.ravel().tolist(), path, True)}
                arrays[path] = rows = trimmed(np.atleast_1d(thing))
                return node | {"array": path, "stored": rows.shape}
            case np.random.Generator():
                return {"generator": thing.bit_generator.state}
            case random.Random():
                return {"random": thing.getstate()}
            case dict():
                return {"dict": walk_all(list(thing.items()), path, inline)}
            case list() | tuple() | deque() | set():
                names = {"fields": thing._fields} if hasattr(thing, "_fields") else {}
                return names | {
                    "class": type(thing).__name__,
                    "items": walk_all(thing, path, inline),
                }
        if not is_data(thing):
            paths[id(thing)] = ""
            return KEEP
        parts = {n: walk(v, f"{path}.{n}", inline) for n, v in vars(thing).items()}
        return {"class": type(thing).__name__, "parts": parts}

    def walk_all(things: Any, path: str, inline: bool) -> list[Any]:
        alive.append(things)
        inline |= len(things) > 100  # an archive is slow with very many small entries
        return [walk(thing, f"{path}.{i}", inline) for i, thing in enumerate(things)]

    alive: list[Any] = []  # or a new list could take the id of one that we have met
    return walk(agent, "agent", False), arrays


def check(node: Any, arrays: Mapping[str, Array]) -> None:
    """Raise unless each array that a description names is there, in its shape."""
    if isinstance(node, dict) and "stored" in node and "array" in node:
        if list(arrays[node["array"]].shape) != list(node["stored"]):
            raise ValueError(f"{node['array']} has the wrong shape")
    elif isinstance(node, dict | list):
        for part in node.values() if isinstance(node, dict) else node:
            check(part, arrays)


def unpack(agent: Any, description: Any, arrays: Mapping[str, Array]) -> None:
    """Arrays are filled in place, since layers and optimisers share them."""
    made: dict[str, Any] = {}
    methods = [method for base in type(agent).__mro__ for method in vars(base).values()]
    names = [thing for m in methods for thing in getattr(m, "__globals__", {}).values()]
    classes = {c.__name__: c for c in names if isinstance(c, type) and not is_library(c)}

    def walk(node: Any, old: Any, path: str) -> Any:
        if not isinstance(node, dict):
            return node
        if "same" in node or "keep" in node:
            return made.get(node.get("same", ""), old)
        new = made[path] = build(node, old, path)
        return new

    def build(node: dict[str, Any], old: Any, path: str) -> Any:
        match node:
            case {"scalar": value, "dtype": dtype}:
                return np.array(value, dtype)[()]
            case {"shape": shape, "dtype": dtype}:
                fits = isinstance(old, np.ndarray) and [*old.shape, old.dtype] == [*shape, dtype]
                if not fits and getattr(old, "base", None) is not None:  # a stretch of `params`
                    raise ChangedError(f"{path} had the shape {tuple(shape)}")
                new = old if fits else np.zeros(shape, dtype)
                if "flat" in node:
                    for i, item in enumerate(walk_all(node["flat"], [], path)):
                        new.flat[i] = item
                    return new
                rows, whole = arrays[path], np.atleast_1d(new)
                whole[: len(rows)] = rows
                if whole[len(rows) :].any():  # asked first, so that unused memory stays unused
                    whole[len(rows) :] = 0
                return new
            case {"generator": state}:
                new = old or np.random.default_rng()
                new.bit_generator.state = state
                return new
            case {"random": [version, state, gauss]}:
                new = old or random.Random()
                new.setstate((version, tuple(state), gauss))
                return new
            case {"dict": pairs}:
                new = old if isinstance(old, dict) else {}
                items = walk_all(pairs, list(new.items()), path)
                new.clear()
                new.update(items)
                return new
            case {"fields": fields, "class": name, "items": items}:
                kind: Any = classes.get(name) or named_tuple(name, tuple(fields))
                return kind._make(walk_all(items, old, path))
            case {"class": name, "items": items}:
                items = walk_all(items, old, path)
                return deque(items, old.maxlen) if type(old) is deque else CONTAINERS[name](items)
        name = node["class"]
        if old is None and name in classes:  # only the agent's own kinds, never a library's
            old = object.__new__(classes[name])
        if type(old).__name__ != name or not is_data(old):
            raise ChangedError(f"{path} was a {name}")
        made[path], own = old, vars(old)
        for part, value in node["parts"].items():
            if value != KEEP:
                own[part] = walk(value, own.get(part), f"{path}.{part}")
        return old

    def walk_all(nodes: list[Any], old: Any, path: str) -> list[Any]:
        olds = dict(enumerate(old)) if isinstance(old, list | tuple | deque) else {}
        if hasattr(olds.get(0), "backward") and len(olds) != len(nodes):
            raise ChangedError(f"{path} had {len(nodes)} layers")
        return [walk(node, olds.get(i), f"{path}.{i}") for i, node in enumerate(nodes)]

    walk(description, agent, "agent")


@cache
def named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    return namedtuple(name, fields)
