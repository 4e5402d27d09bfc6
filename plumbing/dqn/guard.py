"""Stand between an agent and the user's environment, and catch what would spoil a run unseen."""

import inspect
import math
import random
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import flatten

from lander import Env
from plumbing.dqn.fingerprints import fingerprint
from plumbing.dqn.spaces import describe
from plumbing.environments import imported, make_stock, name_of
from plumbing.errors import InputError

STEP_CAP = 10_000  # for an environment with no time limit, where a bad policy would never finish


class Guard(gym.Wrapper[Any, Any, Any, Any]):
    """Ends endless episodes, refuses numbers that are not finite, and notes how an episode ends."""

    def __init__(self, source: Any, args: Mapping[str, Any], seed: int, draw: bool = False) -> None:
        """Seeds the global generators for a moment, in case a layout is drawn from them."""
        made = imported(source)
        self.code = fingerprint(None if isinstance(made, str) else made)  # before play changes it
        takes = inspect.signature(made).parameters if draw and callable(made) else ()
        if draw and (isinstance(made, str) or "render_mode" in takes):
            args = {**args, "render_mode": "rgb_array"}
        before = random.getstate(), np.random.get_state()
        random.seed(seed)
        np.random.seed(seed)
        try:
            super().__init__(make_stock(source, args))
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])

        describe(self.observation_space)  # which refuses one that a network cannot take
        self.old_mode, spec = self.unwrapped.render_mode, self.unwrapped.spec
        self.unwrapped.render_mode = "rgb_array" if draw else self.old_mode
        self.name, self.is_ours = name_of(source), not isinstance(made, gym.Env)
        if isinstance(made, str) and spec:  # with its version, however it was typed
            self.name = self.name[: self.name.rfind(":") + 1] + spec.id
            self.code = fingerprint(spec.entry_point, type(self.unwrapped))
        trusted = spec and (isinstance(made, str) or keeps_rewards(self.env))
        declared = spec.reward_threshold if spec and trusted else None
        self.threshold: float | None = getattr(self.env, "reward_threshold", declared)
        self.cap = math.inf if self.has_wrapper_attr("_max_episode_steps") else STEP_CAP
        self.is_lander = type(self.unwrapped).__name__ == "LunarLander"
        self.score, self.length, self.ending = 0.0, 0, ""

    def reset(self, **arguments: Any) -> Any:
        self.score, self.length, self.ending = 0.0, 0, ""
        observation, info = self.env.reset(**arguments)
        self.check(observation, 0.0)
        return observation, info

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.length += 1
        self.score += float(reward)
        self.check(observation, float(reward))
        if terminated and self.is_lander:  # Box2D puts a body at rest to sleep
            self.ending = "crash" if self.get_wrapper_attr("lander").awake else "landing"
        elif terminated or truncated:
            self.ending = "end" if terminated else "time-out"
        elif self.length >= self.cap:
            self.ending, truncated = "cut", True
        return observation, reward, terminated, truncated, info

    def check(self, observation: Any, reward: float) -> None:
        if type(observation) is np.ndarray and observation.size < 50:  # the usual case, quickly
            if math.isfinite(sum(observation.ravel().tolist(), reward)):
                return
        elif isinstance(observation, int | np.integer) and math.isfinite(reward):
            return
        state = np.asarray(flatten(self.observation_space, observation))
        if not math.isfinite(reward):
            fault = f"the reward {reward}"
        elif not np.isfinite(state).all():
            fault = f"an observation with the value {state[np.isfinite(state).argmin()]}"
        else:
            return
        raise InputError(
            f"{self.name} gave {fault} at step {self.length} of an episode. "
            "A network needs finite numbers: mend the environment, or clip them in a wrapper."
        )

    def close(self) -> None:
        self.unwrapped.render_mode = self.old_mode
        if self.is_ours:  # an object stays open for its owner
            self.env.close()

    def signature(self) -> list[float]:
        """The outcomes of some fixed moves, to tell later whether the problem is still the same."""
        self.action_space.seed(0)
        outcomes = []
        for seed in range(8):
            self.reset(seed=seed)
            while self.length < 10 and not self.ending:
                observation, reward, *_ = self.step(self.action_space.sample())
                state = np.asarray(flatten(self.observation_space, observation), float)
                outcomes += [float(reward), float(abs(state) @ np.arange(1, len(state) + 1))]
        return outcomes


def keeps_rewards(env: Env) -> bool:
    """A wrapper that may change rewards voids the threshold of the environment beneath it."""
    if not isinstance(env, gym.Wrapper):
        return True
    stock = type(env).__module__.startswith("gymnasium.") and "Reward" not in type(env).__name__
    harmless = stock or isinstance(env, gym.ObservationWrapper | gym.ActionWrapper)
    return harmless and keeps_rewards(env.env)
