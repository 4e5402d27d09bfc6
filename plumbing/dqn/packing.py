"""Turn an agent into JSON and arrays, and pour those back into a new agent of the same class.

Numbers, text, arrays, random generators and plain containers come back exactly. Objects and
functions come from the new agent, so it must have their like in the same place. All else is lost,
and is never approximated.
"""

import random
import sys
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from nn import Array

CONTAINERS = {kind.__name__: kind for kind in (list, tuple, set, deque, dict, Counter)}
NUMBERS = "?bBhHiIlLqQefd"  # NumPy's codes for the types that JSON can hold exactly
LIBRARIES = {*sys.stdlib_module_names, "gymnasium", "matplotlib"}
MAX_DEPTH = 50  # a longer chain, such as a linked list, would overflow Python's stack


class LostError(Exception):
    """Something cannot be saved, or has no place to go back to."""


def is_plain_object(thing: Any) -> bool:
    """Whether its attributes are all that there is to it."""
    kind: Any = type(thing)
    is_theirs = kind.__module__.partition(".")[0] in LIBRARIES
    has_slots = getattr(kind, "__slots__", ()) or not hasattr(thing, "__dict__")
    return kind.__new__ is object.__new__ and not (is_theirs or has_slots)


class Packer:
    """`pack` returns a description, and collects in `arrays` those that it names."""

    def __init__(self, leave_out: Iterable[Any] = ()) -> None:
        self.arrays: dict[str, Array] = {}
        self.met: dict[int, Any] = {id(thing): ({"keep": True}, thing) for thing in leave_out}

    def pack(self, thing: Any, path: str, inline: bool = False) -> Any:
        kind = type(thing)
        if thing is None or kind in (bool, int, float, str):
            return thing
        if isinstance(thing, np.generic) and thing.dtype.char in NUMBERS:
            return {"scalar": thing.item(), "dtype": thing.dtype.str}
        if path.count(".") > MAX_DEPTH:
            return {"lost": kind.__name__}
        if id(thing) in self.met:
            return self.met[id(thing)][0]
        self.met[id(thing)] = {"same": path}, thing  # kept, so that its id is not used again
        if kind is np.ndarray and thing.dtype.char in NUMBERS:
            node = {"shape": thing.shape, "dtype": thing.dtype.str}
            if inline:
                return node | {"flat": thing.ravel().tolist()}
            rows = np.atleast_1d(thing)  # without its last rows of zeros, such as empty slots
            used = np.flatnonzero(rows.any(axis=tuple(range(1, rows.ndim))))
            self.arrays[path] = rows[: used.max(initial=-1) + 1]
            return node | {"array": path, "stored": self.arrays[path].shape}
        if kind is np.random.Generator and type(thing.bit_generator) is np.random.PCG64:
            return {"generator": thing.bit_generator.state}
        if kind is random.Random:
            return {"random": thing.getstate()}
        if kind in CONTAINERS.values() or (isinstance(thing, tuple) and hasattr(thing, "_fields")):
            items = thing.items() if isinstance(thing, dict) else thing
            inline |= len(items) > 100  # an archive is slow with very many small entries
            packed = [self.pack(item, f"{path}.{i}", inline) for i, item in enumerate(items)]
            node = {"class": kind.__name__, "items": packed}
            if hasattr(thing, "_fields"):
                node["fields"] = thing._fields
            return node | ({"maxlen": thing.maxlen} if kind is deque else {})
        if callable(thing) and "<" not in getattr(thing, "__qualname__", "<"):
            return {"code": thing.__qualname__}
        if not is_plain_object(thing):
            return {"lost": kind.__name__}
        parts = {n: self.pack(part, f"{path}.{n}", inline) for n, part in vars(thing).items()}
        return {"class": kind.__name__, "parts": parts}


def packed_best(agent: Any, states: Array) -> tuple[Any, dict[str, Array]]:
    """All that playing needs, and some states with their Qs, which a reopened agent must repeat."""
    unneeded = ["settings", "observation_space", "action_space", "replay", "optimiser"]
    packer = Packer(getattr(agent, name) for name in unneeded)
    description = packer.pack(agent, "agent")
    arrays = packer.arrays | {"states": states, "qs": agent.values(states)}
    return description, {f"best.{name}": array.copy() for name, array in arrays.items()}


class Unpacker:
    """An attribute that cannot come back whole stays as it is, and is named in `lost`."""

    def __init__(self, arrays: Mapping[str, Array], owner: type = object) -> None:
        self.arrays, self.filled = arrays, set[int]()
        self.lost: list[str] = []
        self.made: dict[str, Any] = {}
        own = [thing for base in owner.__mro__ for thing in vars(base).values()]
        nearby = [thing for method in own for thing in getattr(method, "__globals__", {}).values()]
        self.constants = set(map(id, own + nearby))  # of the owner's classes and their modules
        tuples = [kind for kind in nearby if type(kind) is type and hasattr(kind, "_fields")]
        self.tuples: Any = {(kind.__name__, *kind._fields): kind for kind in tuples}

    def unpack(self, node: Any, old: Any, path: str) -> Any:
        """`old` is what the new agent has here. It is filled only once, and never if a constant."""
        if not isinstance(node, dict):
            return node
        if "keep" in node:
            return old
        is_constant = old is not None and id(old) in self.constants
        if is_constant and node == Packer().pack(old, path):
            new = old
        else:
            new = self.build(node, None if is_constant or id(old) in self.filled else old, path)
        self.made[path] = new
        self.filled.add(id(new))
        return new

    def build(self, node: dict[str, Any], old: Any, path: str) -> Any:
        kind: Any = type(old)
        match node:
            case {"same": place} if place in self.made:
                return self.made[place]
            case {"code": name} if name == getattr(old, "__qualname__", None):
                return old
            case {"scalar": value, "dtype": dtype}:
                return np.array(value, dtype)[()]
            case {"shape": shape, "dtype": dtype}:
                return self.array(node, old, tuple(shape), np.dtype(dtype))
            case {"generator": state}:
                new = old if kind is np.random.Generator else np.random.default_rng()
                new.bit_generator.state = state
                return new
            case {"random": [version, state, gauss]}:
                dice = random.Random()
                dice.setstate((version, tuple(state), gauss))
                return dice
            case {"class": name, "fields": names} if (name, *names) in self.tuples:
                return self.tuples[(name, *names)]._make(self.items(node, old, path))
            case {"any kind": _} if isinstance(old, dict):  # format 3 did not say which
                pairs = self.items(node, old, path)
                old.clear()
                dict.update(old, pairs)
                return old
            case {"class": "deque", "items": _}:
                limit = node.get("maxlen", getattr(old, "maxlen", None))
                return deque(self.items(node, old, path), limit)
            case {"class": name, "items": _} if name in CONTAINERS:
                items = self.items(node, old, path)
                return CONTAINERS[name](dict(items) if name in ("dict", "Counter") else items)
            case {"class": name, "parts": parts} if is_plain_object(old) and name == kind.__name__:
                self.made[path], own = old, vars(old)
                for part, value in parts.items():
                    try:
                        own[part] = self.unpack(value, own.get(part), f"{path}.{part}")
                    except LostError:
                        self.lost.append(f"{path}.{part}")
                return old
        raise LostError(path)

    def items(self, node: dict[str, Any], old: Any, path: str) -> list[Any]:
        olds = old.items() if isinstance(old, dict) else old
        olds = dict(enumerate(olds)) if type(old).__name__ == node["class"] else {}
        return [self.unpack(n, olds.get(i), f"{path}.{i}") for i, n in enumerate(node["items"])]

    def array(self, node: dict[str, Any], old: Any, shape: Any, dtype: Any) -> Array:
        """Filled in place, since layers and optimisers share their arrays."""
        fits = type(old) is np.ndarray and (old.shape, old.dtype) == (shape, dtype)
        if not fits and getattr(old, "base", None) is not None:  # a stretch of other `params`
            raise LostError
        new: Array = old if fits and old.flags.writeable else np.zeros(shape, dtype)
        rows = np.reshape(node["flat"], shape) if "flat" in node else self.arrays[node["array"]]
        if tuple(node.get("stored", shape)) != rows.shape:
            raise ValueError(f"{node['array']} has the wrong shape")
        rows, whole = np.atleast_1d(rows, new)
        whole[: len(rows)] = rows
        if whole[len(rows) :].any():  # asked first, so that unused memory stays unused
            whole[len(rows) :] = 0
        return new
