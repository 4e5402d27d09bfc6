"""Make the user's environment from an id, a class, a function or an object, and check it."""

import importlib
import inspect
import random
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from math import isfinite, prod
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers

from plumbing.errors import InputError, packages_in

Env = gym.Env[Any, Any]
STEP_CAP = 10_000  # for an environment with no time limit, where a bad policy would never finish
NUMBER = float, int
KEEP_REWARDS: Any = gym.ObservationWrapper, gym.ActionWrapper, wrappers.FrameStackObservation
KEEP_REWARDS += wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker
KEEP_REWARDS += (wrappers.RecordEpisodeStatistics,)
API = (
    "It must be one gymnasium.Env, whose reset(seed=None, options=None) returns (observation, info)"
    " and whose step returns (observation, reward, terminated, truncated, info)."
)


def imported(name: Any) -> Any:
    """What `module:thing` names, if the module has such a thing. Otherwise `name` as it is."""
    if not isinstance(name, str) or ":" not in name:
        return name
    module, _, thing = name.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # an installed command does not look here by itself
    try:
        return getattr(importlib.import_module(module.strip(".") or "?"), thing, name)
    except ModuleNotFoundError as error:
        if packages_in(error)[-1] != "plumbing":  # the module is there, but one of its imports not
            raise
        raise InputError(f"{name}: {error}. For Thing in mine.py, write mine:Thing.") from None


def name_of(thing: Any) -> str:
    """How a saved run names an agent's class or an environment."""
    if isinstance(thing, str):
        return thing.removeprefix("gymnasium:")
    if hasattr(thing, "__qualname__"):
        return f"{thing.__module__}:{thing.__name__}"
    inner = getattr(thing, "unwrapped", thing)
    return f"<{getattr(getattr(inner, 'spec', None), 'id', type(inner).__name__)} object>"


@contextmanager
def refusing(name: str, remedy: str) -> Iterator[None]:
    """What Gymnasium objects to gets one line. An error in the user's code keeps its traceback."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # what would do harm is refused, in `check`
            yield
    except Exception as error:
        # `gym.make` hides a TypeError from the environment's own code behind one of its own.
        cause, is_hidden, _ = str(error).partition(" was raised from the environment creator")
        culprit = packages_in((is_hidden and error.__context__) or error)[-1]
        if isinstance(error, InputError) or culprit not in ("gymnasium", "plumbing"):
            raise
        if "gymnasium[box2d]" in cause:  # which has no wheel on some systems
            cause, remedy = "Box2D or pygame does not import", "pip install -r requirements.txt"
        raise InputError(f"cannot use {name}: {cause.rstrip('.')}. {remedy}") from error


def build(source: Any, args: dict[str, Any], draw: bool) -> Env:
    takes = inspect.signature(source).parameters if draw and callable(source) else ()
    if draw and (isinstance(source, str) or "render_mode" in takes):
        args["render_mode"] = "rgb_array"
    if isinstance(source, str):
        return gym.make(source, **{"disable_env_checker": True, **args})
    limit = args.pop("max_episode_steps", None)
    env = source(**args) if callable(source) or args else source
    if not isinstance(env, gym.Env):
        raise InputError(f"{name_of(source)} gives a {type(env).__name__}. {API}")
    return env if limit is None else wrappers.TimeLimit(env, limit)


class Checked(gym.Wrapper[Any, Any, Any, Any]):
    """An environment that repeats itself, ends, and gives only what a learner can use."""

    def __init__(self, source: Any, args: Any, seed: int = 0, draw: bool = False) -> None:
        self.name, source = name_of(source), imported(source)
        self.is_ours = not isinstance(source, gym.Env)
        self.generators: Any = random.getstate(), np.random.get_state()
        seed_generators(seed)  # in case a layout is drawn from them
        forms = "Check --env (an id, module:Name-v0 or module:function) and --env-arg."
        with refusing(self.name, "If it cannot draw itself, use --test." if draw else forms):
            env = build(source, deepcopy(dict(args)), draw)
        with refusing(self.name, API):
            self.cap = None if env.has_wrapper_attr("_max_episode_steps") else STEP_CAP
            super().__init__(wrappers.TimeLimit(env, self.cap) if self.cap else env)
            self.action_space = env.action_space  # or each look would go through every wrapper
            probe = wrappers.PassiveEnvChecker(self.env)
            observation, info = probe.reset(seed=0)
            self.masked, self.fits = "action_mask" in info, test_for(env.observation_space)
            self.check(observation, 0.0, False, info)
            self.action_space.seed(0)
            probe.step(random_action(self.action_space, info))
        spec, self.old_mode = env.unwrapped.spec, env.unwrapped.render_mode
        if isinstance(source, str) and spec:  # with its version, however it was typed
            self.name = self.name[: self.name.rfind(":") + 1] + spec.id
        self.threshold = threshold_of(env.unwrapped if isinstance(source, str) else env)
        self.is_lander = type(env.unwrapped).__name__ == "LunarLander"
        self.set_mode("rgb_array" if draw else self.old_mode)

    def reset(self, **arguments: Any) -> Any:
        if arguments.get("seed") is not None:
            seed_generators(arguments["seed"] % 2**32)
        observation, info = self.env.reset(**arguments)
        self.check(observation, 0.0, False, info)
        return observation, info

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        reward = self.check(observation, reward, terminated, info)
        return observation, reward, terminated, truncated, info

    def check(self, observation: Any, reward: Any, terminated: bool, info: Any) -> float:
        """Returns the reward as a plain number."""
        if not isinstance(reward, NUMBER):
            with suppress(TypeError, ValueError):  # it may be an array of one number
                reward = np.asarray(reward, float).item()
        try:
            fits = self.fits(observation)
        except (TypeError, ValueError, LookupError):  # such as None, or a part that is missing
            fits = False
        if not (isinstance(reward, NUMBER) and isfinite(reward)):
            fault = f"the reward {reward}, not one finite number"
        elif not fits:
            fault = f"the observation {observation!r:.200}, not finite or outside its space, "
            fault += f"{self.observation_space!r:.200}"
        elif (self.masked or "action_mask" in info) and not (terminated or self.has_mask(info)):
            fault = f"the action_mask {info.get('action_mask')!r:.200}. From reset until the "
            fault += "episode terminates, it needs a 0 or 1 for each action, and at least one 1"
        else:
            return float(reward)
        raise InputError(f"{self.name} gave {fault}. Mend the environment.")

    def has_mask(self, info: Any) -> bool:
        flags = np.asarray(info.get("action_mask"))
        is_a_row = self.masked and flags.shape == (getattr(self.action_space, "n", 0),)
        return is_a_row and {1} <= set(flags.tolist()) <= {0, 1}

    def set_mode(self, mode: str | None) -> None:
        with suppress(AttributeError):  # a property that cannot be set
            self.unwrapped.render_mode = mode

    def close(self) -> None:
        """An object stays open for its owner, and the global generators go on where they were."""
        self.set_mode(self.old_mode)
        random.setstate(self.generators[0])
        np.random.set_state(self.generators[1])
        if self.is_ours:
            self.env.close()


def seed_generators(seed: int) -> None:
    """Many environments roll their dice with these, and not with `self.np_random`."""
    random.seed(seed)
    np.random.seed(seed)


def test_for(space: Any) -> Callable[[Any], Any]:
    """Like `x in space`, but quick, and the bounds of a Box are often loose and do not matter."""
    match space:
        case spaces.Box() | spaces.MultiBinary():
            size = prod(space.shape)
            return lambda x: (  # a sum of squares is the quicker test, but it can overflow
                np.asarray(x).size == size and (isfinite(np.vdot(x, x)) or np.isfinite(x).all())
            )
        case spaces.Discrete():
            choices = range(space.start, space.start + space.n)
            return lambda x: x in choices if type(x) is int else x in space
        case spaces.Tuple() | spaces.Dict():
            keys: Any = range(len(space)) if isinstance(space, spaces.Tuple) else space.keys()
            tests = {key: test_for(space[key]) for key in keys}
            return lambda x: len(x) >= len(tests) and all(tests[key](x[key]) for key in tests)
    return lambda x: not isinstance(space, spaces.MultiDiscrete) or x in space


def random_action(space: Any, info: Mapping[str, Any]) -> Any:
    return space.sample(np.array(info["action_mask"], np.int8) if "action_mask" in info else None)


def threshold_of(env: Any) -> float | None:
    """A wrapper that may change the rewards voids the threshold of the environment beneath it."""
    own = getattr(env, "reward_threshold", None)
    if own is None and isinstance(env, gym.Wrapper):
        return threshold_of(env.env) if isinstance(env, KEEP_REWARDS) else None
    goal = getattr(env.spec, "reward_threshold", None) if own is None else own
    return None if goal is None else np.asarray(goal).item()  # NumPy's numbers are not JSON's
