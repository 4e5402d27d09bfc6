"""Tell whether two runs were made by the same code.

We follow the functions and classes that an agent and an environment reach. A file counts as it is
on disk, without its comments. A notebook has no file, so there the values in use count instead.
"""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

CHAPTERS = ("lander", "nn", "replay", "refinements")
LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def is_library(thing: Any) -> bool:
    name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__
    if name in (*CHAPTERS, "__main__", None):
        return False
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    return name in sys.builtin_module_names or file.startswith(LIBRARIES)


def file_of(module: str) -> bool:
    return module != "__main__" and str(getattr(sys.modules.get(module), "__file__", "")).endswith(
        ".py"
    )


def closure(function: Any) -> list[Any]:
    return [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]


def fingerprint(*things: Any) -> str:
    digest, seen, waiting = hashlib.sha256(), {}, list(things)
    while waiting:
        thing = waiting.pop()
        if thing is None or isinstance(thing, int | float | str | bytes | np.generic):
            digest.update(repr(thing).encode())
        elif isinstance(thing, tuple) or id(thing) not in seen:
            seen[id(thing)] = thing  # kept, so that its id is not used again
            waiting += parts(thing)
    return digest.hexdigest()[:16]


def parts(thing: Any) -> Iterator[Any]:
    match thing:
        case type() | FunctionType() | ModuleType() if is_library(thing):
            yield thing.__name__
        case ModuleType() if file_of(thing.__name__):
            yield ast.dump(ast.parse(Path(thing.__file__ or "").read_bytes()))
            yield from (
                v for v in vars(thing).values() if isinstance(v, ModuleType | type | FunctionType)
            )
        case type() | FunctionType() if file_of(thing.__module__):
            yield from (thing.__qualname__, sys.modules[thing.__module__])
            yield from closure(thing)
        case type():
            own = sorted(vars(thing).items())
            yield from (v for n, v in own if n[0] != "_" or isinstance(v, FunctionType))
            yield from thing.__bases__
        case FunctionType():
            yield from (thing.__code__, thing.__defaults__, thing.__kwdefaults__, *closure(thing))
            yield from (thing.__globals__.get(name) for name in names_in(thing.__code__))
        case CodeType():
            yield from (thing.co_code, thing.co_names, *thing.co_consts)
        case property():
            yield thing.fget
        case staticmethod() | classmethod():
            yield thing.__func__
        case partial():
            yield from (thing.func, thing.args, thing.keywords)
        case dict():
            yield from thing.items()
        case list() | tuple():
            yield from thing
        case set() | frozenset():
            yield from sorted(map(repr, thing))
        case np.ndarray() if thing.dtype != object:
            yield thing.tobytes()
        case gym.Env():
            yield from (type(thing), *(v for n, v in vars(thing).items() if "random" not in n))
        case _ if not isinstance(thing, ModuleType | FunctionType) and not is_library(type(thing)):
            yield from (type(thing), getattr(thing, "__dict__", None))


def names_in(code: CodeType) -> list[str]:
    inner = [name for c in code.co_consts if isinstance(c, CodeType) for name in names_in(c)]
    return [*code.co_names, *inner]
