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
LIBRARIES = {*sys.stdlib_module_names, "gymnasium", "matplotlib"}


class LostError(Exception):
    """Something cannot be saved, or has no place to go back to."""


def is_plain_object(thing: Any) -> bool:
    """Whether its attributes are all that there is to it."""
    kind: Any = type(thing)
    is_theirs = kind.__module__.partition(".")[0] in LIBRARIES or hasattr(kind, "__slots__")
    return kind.__new__ is object.__new__ and not is_theirs


class Packer:
    """`pack` returns a description, and collects in `arrays` those that it names."""

    def __init__(self, leave_out: Iterable[Any] = ()) -> None:
        self.arrays: dict[str, Array] = {}
        self.met: dict[int, Any] = {id(thing): ({"keep": True}, thing) for thing in leave_out}

    def pack(self, thing: Any, path: str, inline: bool = False) -> Any:
        kind = type(thing)
        if thing is None or kind in (bool, int, float, str):
            return thing
        if isinstance(thing, np.number | np.bool_) and thing.dtype.kind in "biuf":
            return {"scalar": thing.item(), "dtype": thing.dtype.str}
        if id(thing) in self.met:
            return self.met[id(thing)][0]
        self.met[id(thing)] = {"same": path}, thing  # kept, so that its id is not used again
        if kind is np.ndarray and thing.dtype.kind in "biuf":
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
            return node | ({"maxlen": thing.maxlen} if kind is deque else {})
        if callable(thing) and "<" not in getattr(thing, "__qualname__", "<"):
            return {"code": thing.__qualname__}
        if not is_plain_object(thing):
            return {"lost": kind.__name__}
        parts = {n: self.pack(part, f"{path}.{n}", inline) for n, part in vars(thing).items()}
        return {"class": kind.__name__, "parts": parts}


class Unpacker:
    """An attribute that cannot come back whole stays as it is, and is named in `lost`."""

    def __init__(self, arrays: Mapping[str, Array], owner: type = object) -> None:
        self.arrays, self.filled = arrays, set[int]()
        self.lost: list[str] = []
        self.made: dict[str, Any] = {}
        methods = [method for base in owner.__mro__ for method in vars(base).values()]
        nearby = [thing for m in methods for thing in getattr(m, "__globals__", {}).values()]
        self.tuples = {c.__name__: c for c in nearby if type(c) is type and hasattr(c, "_make")}

    def unpack(self, node: Any, old: Any, path: str) -> Any:
        if not isinstance(node, dict):
            return node
        new = self.made[path] = self.build(node, None if id(old) in self.filled else old, path)
        self.filled.add(id(new))
        return old if "keep" in node else new

    def build(self, node: dict[str, Any], old: Any, path: str) -> Any:
        kind: Any = type(old)
        match node:
            case {"keep": _}:
                return None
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
                (dice := random.Random()).setstate((version, tuple(state), gauss))
                return dice
            case {"class": name, "items": nodes} if name in CONTAINERS or name in self.tuples:
                olds = old.items() if isinstance(old, dict) else old
                olds = dict(enumerate(olds)) if kind.__name__ == name else {}
                items = [self.unpack(n, olds.get(i), f"{path}.{i}") for i, n in enumerate(nodes)]
                if "any kind" in node and isinstance(old, dict):  # format 3 did not say which
                    old.clear()
                    dict.update(old, items)
                    return old
                if name == "deque":
                    return deque(items, node.get("maxlen", getattr(old, "maxlen", None)))
                kind = CONTAINERS.get(name) or self.tuples[name]._make
                return kind(dict(items) if name in ("dict", "Counter") else items)
            case {"class": name, "parts": parts} if is_plain_object(old) and name == kind.__name__:
                self.made[path], own = old, vars(old)
                for part, value in parts.items():
                    try:
                        own[part] = self.unpack(value, own.get(part), f"{path}.{part}")
                    except LostError:
                        self.lost.append(f"{path}.{part}")
                return old
        raise LostError(path)

    def array(self, node: dict[str, Any], old: Any, shape: Any, dtype: Any) -> Array:
        """Filled in place, since layers and optimisers share their arrays."""
        fits = type(old) is np.ndarray and (old.shape, old.dtype) == (shape, dtype)
        if not fits and getattr(old, "base", None) is not None:  # a stretch of other `params`
            raise LostError
        new: Array = old if fits else np.zeros(shape, dtype)
        rows = np.reshape(node["flat"], shape) if "flat" in node else self.arrays[node["array"]]
        if tuple(node.get("stored", shape)) != rows.shape:
            raise ValueError(f"{node['array']} has the wrong shape")
        rows, whole = np.atleast_1d(rows, new)
        whole[: len(rows)] = rows
        if whole[len(rows) :].any():  # asked first, so that unused memory stays unused
            whole[len(rows) :] = 0
        return new
