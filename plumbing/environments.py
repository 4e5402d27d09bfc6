"""Make the user's environment from an id, a class, a function or an object."""

import importlib
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym

from plumbing.errors import InputError

Env = gym.Env[Any, Any]
OLD_API = (
    "{} has the old gym API. Subclass gymnasium.Env, make reset(seed=None, options=None) return "
    "(state, info), and make step return (state, reward, terminated, truncated, info)."
)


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
    name, source, args = name_of(source), imported(source), dict(args)
    try:
        if isinstance(source, str):
            env = from_id(source, args)
        else:
            limit = args.pop("max_episode_steps", None)
            if args and not callable(source):
                raise TypeError(f"an object that is already made cannot take {', '.join(args)}")
            env = source(**args) if callable(source) else source
            if not isinstance(env, gym.Env):
                other = f"{name} gives a {type(env).__name__}. Give a gymnasium.Env, or its id."
                raise InputError(OLD_API.format(name) if hasattr(env, "step") else other)
            env = env if limit is None else gym.wrappers.TimeLimit(env, limit)
    except (TypeError, ValueError, KeyError, AssertionError) as error:
        cause = str(error).partition(" was raised from the environment creator")[0]
        if "gymnasium.Env" in cause and not isinstance(error, InputError):
            raise InputError(OLD_API.format(name)) from error
        if "'render_mode'" in cause:
            raise InputError(f"{name} cannot draw itself. Use --test instead.") from error
        if isinstance(error, InputError) or not (args or "required" in cause):
            raise  # a fault in the user's own code, which its traceback will show
        raise InputError(f"cannot make {name}: {cause}. Check --env and --env-arg.") from error
    if not has_new_api(env):
        raise InputError(OLD_API.format(name))
    return env


def from_id(name: str, args: Mapping[str, Any]) -> Env:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # old versions, and Box2D's SWIG
            warnings.filterwarnings("ignore", ".*(latest versioned|possible render_modes)")
            return gym.make(name, **{"disable_env_checker": True, **args})
    except gym.error.DependencyNotInstalled as error:
        remedy = str(error)
        if remedy.startswith("pygame"):
            remedy = "pygame does not import: pip install --force-reinstall pygame-ce"
        elif remedy.startswith("Box2D"):
            remedy = 'it needs Box2D: pip install "gymnasium[box2d]"'
        raise InputError(f"cannot make {name}: {remedy}") from error
    except gym.error.DeprecatedEnv as error:
        raise InputError(f"{name} is gone. {error}") from error
    except (gym.error.Error, ImportError) as error:
        module, _, thing = name.rpartition(":")
        if module and isinstance(error, gym.error.UnregisteredEnv):
            raise InputError(
                f"{module} imports, but neither registers nor defines {thing}. Check the name, or "
                "write a function that returns the environment, and give --env module:function."
            ) from error
        raise InputError(
            f"cannot find the environment {name}: {error} Give an id such as CartPole-v1, "
            "module:Name-v0 for one that a package registers, or module:function."
        ) from error


def has_new_api(env: Env) -> bool:
    try:
        start = env.reset(seed=0)
    except TypeError as error:
        if "'seed'" in str(error) or "'options'" in str(error):
            return False
        raise
    if not (isinstance(start, tuple) and len(start) == 2 and isinstance(start[1], dict)):
        return False
    env.action_space.seed(0)
    return len(env.unwrapped.step(env.unwrapped.action_space.sample())) == 5
