"""Make the user's environment from an id, a class, a function or an object."""

import importlib
import re
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym

from plumbing.errors import InputError

Env = gym.Env[Any, Any]
OLD_API = (
    "it has the old gym API. Subclass gymnasium.Env, make reset(seed=None, options=None) return "
    "(state, info), and make step return (state, reward, terminated, truncated, info)."
)
FORMS = "Give an id such as CartPole-v1, module:Name-v0 if a package has it, or module:function."
REMEDIES = {  # by the words of the error
    "Malformed": FORMS,
    "pygame is not": "pygame does not import: pip install --force-reinstall pygame-ce",
    "Box2D is not": 'it needs Box2D: pip install "gymnasium[box2d]"',
    "inherit from the gymnasium.Env|argument '(seed|options)'": OLD_API,
    "argument 'render_mode'": "it cannot draw itself. Use --test instead.",
}


def imported(name: Any) -> Any:
    """What `module:thing` names, if the module has such a thing. Otherwise `name` as it is."""
    if not isinstance(name, str) or ":" not in name:
        return name
    module, _, thing = name.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # an installed command does not look here by itself
    if not all(part.isidentifier() for part in module.split(".")) or module.endswith(".py"):
        raise InputError(f"cannot import {module!r}. For Thing in mine.py, write mine:Thing.")
    try:
        return getattr(importlib.import_module(module), thing, name)
    except ModuleNotFoundError as error:
        raise InputError(f"cannot import {name}: {error}. Check the name, or install it.") from None


def name_of(thing: Any) -> str:
    """How a saved run names an agent's class or an environment."""
    if isinstance(thing, str):
        return thing.removeprefix("gymnasium:")
    if hasattr(thing, "__qualname__"):
        return f"{thing.__module__}:{thing.__name__}"
    inner = getattr(thing, "unwrapped", thing)
    return f"<{getattr(getattr(inner, 'spec', None), 'id', type(inner).__name__)} object>"


def make_stock(source: Any, args: Mapping[str, Any]) -> Env:
    """The environment as its author wrote it, with errors that say what to do."""
    name, source, env = name_of(source), imported(source), None
    try:
        env = build(source, dict(args))
        if not has_new_api(env):
            raise InputError(OLD_API)
        return env
    except gym.error.UnregisteredEnv as error:
        module, _, thing = name.rpartition(":")
        raise InputError(
            f"{module} imports, but neither registers nor defines {thing}. Check the name, or "
            "write a function that returns the environment, and give --env module:function."
            if module
            else f"cannot find the environment {name}: {error} {FORMS}"
        ) from error
    except (TypeError, ValueError, KeyError, AssertionError, ImportError, gym.error.Error) as error:
        cause = str(error).partition(" was raised from the environment creator")[0]
        remedy = next((text for sign, text in REMEDIES.items() if re.search(sign, cause)), None)
        if not (remedy or isinstance(error, InputError | ImportError | gym.error.Error)):
            if env or not (args or "required" in cause):
                raise  # a fault in the user's own code, which its traceback will show
            remedy = f"{cause}. Check --env and --env-arg."
        raise InputError(f"cannot make {name}: {remedy or cause}") from error


def build(source: Any, args: dict[str, Any]) -> Env:
    if isinstance(source, str):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # old versions, and Box2D's SWIG
            warnings.filterwarnings("ignore", ".*(latest versioned|possible render_modes)")
            return gym.make(source, **{"disable_env_checker": True, **args})
    limit = args.pop("max_episode_steps", None)
    if args and not callable(source):
        raise TypeError(f"an object that is already made cannot take {', '.join(args)}")
    env = source(**args) if callable(source) else source
    if not isinstance(env, gym.Env):
        other = f"it gives a {type(env).__name__}. Give a gymnasium.Env, or its id."
        raise InputError(OLD_API if hasattr(env, "step") else other)
    return env if limit is None else gym.wrappers.TimeLimit(env, limit)


def has_new_api(env: Env) -> bool:
    match env.reset(seed=0):
        case (_, dict()):
            env.action_space.seed(0)
            return len(env.unwrapped.step(env.unwrapped.action_space.sample())) == 5
    return False
