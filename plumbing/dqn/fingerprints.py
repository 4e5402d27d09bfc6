"""Tell whether two runs were made by the same code.

We follow the functions and classes that an agent and an environment reach. A file counts as it is
on disk, without its comments. A notebook has no file, so there the values in use count instead.
"""

import ast
import gc
import hashlib
import sys
import sysconfig
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

CODE = (ModuleType, type, FunctionType)
CHAPTERS = ("lander", "nn", "replay", "refinements")
LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def is_library(thing: Any) -> bool:
    name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__
    if name in (*CHAPTERS, "__main__", None):
        return False
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    return name in sys.builtin_module_names or file.startswith(LIBRARIES)


def has_file(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module != "__main__" and file.endswith(".py")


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


def parts(thing: Any) -> Iterable[Any]:
    closure = thing.__closure__ if isinstance(thing, FunctionType) else None
    match thing:
        case type() | FunctionType() | ModuleType() if is_library(thing):
            return [thing.__name__]
        case ModuleType():
            source = Path(str(thing.__file__)).read_bytes() if has_file(thing.__name__) else ""
            named = [v for v in vars(thing).values() if isinstance(v, CODE)] if source else []
            return [ast.dump(ast.parse(source)), *named]
        case type() | FunctionType() if has_file(thing.__module__):
            return [thing.__qualname__, sys.modules[thing.__module__], closure]
        case type():
            own = [v for n, v in sorted(vars(thing).items()) if n[0] != "_" or isinstance(v, CODE)]
            return [*own, thing.__bases__]
        case FunctionType():
            used = [thing.__globals__.get(name) for name in names_in(thing.__code__)]
            return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, closure, *used]
        case CodeType():
            return [thing.co_code, thing.co_names, thing.co_consts]
        case (
            property() | staticmethod() | classmethod() | partial() | CellType() | list() | tuple()
        ):
            return gc.get_referents(thing)
        case dict():
            return thing.items()
        case set() | frozenset():
            return sorted(map(repr, thing))
        case np.ndarray() if thing.dtype != object:
            return [thing.tobytes()]
        case gym.Env():
            return [type(thing), *(v for n, v in vars(thing).items() if "random" not in n)]
    return [] if is_library(type(thing)) else [type(thing), getattr(thing, "__dict__", None)]


def names_in(code: CodeType) -> list[str]:
    inner = [name for c in code.co_consts if isinstance(c, CodeType) for name in names_in(c)]
    return [*code.co_names, *inner]
