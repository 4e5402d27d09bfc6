"""The stopwatch and the check that every side of a comparison shares."""

import time
from collections.abc import Callable, Iterable
from statistics import fmean
from typing import Any

import gymnasium as gym

import lander
from lander import Env, Policy

CHECK_EVERY = 5_000
CHECK_SEEDS = range(900_000, 900_100)
WARM = 2_000  # with no checks, we want the steady speed: these steps, where JAX compiles, are free


def mean_score(env: Env, pilot: Callable[[], Policy], seeds: Iterable[int]) -> float:
    bystander = lander.Agent(
        lander.Settings(buffer_size=1), env.observation_space, env.action_space
    )
    return fmean(lander.play(bystander, env, seed, pilot()) for seed in seeds)


class Referee:
    """Times a training run, and stops the clock every 5,000 steps to see if it has solved."""

    def __init__(self, env: str, pilot: Callable[[], Policy], checks: bool) -> None:
        self.env, self.pilot, self.threshold = gym.make(env), pilot, gym.spec(env).reward_threshold
        self.checks, self.next_check = checks, CHECK_EVERY
        self.means: list[float] = []
        self.seconds = self.cpu_seconds = 0.0
        self.steps = 0
        self.solved = False

    def start(self) -> None:
        self.seconds -= time.perf_counter()
        self.cpu_seconds -= time.process_time()

    def stop(self) -> None:
        self.seconds += time.perf_counter()
        self.cpu_seconds += time.process_time()

    def is_solved(self, steps: int) -> bool:
        """Call after every decision."""
        self.steps = steps
        if not self.checks and steps == WARM:
            self.seconds = self.cpu_seconds = 0.0
            self.start()
        if self.checks and steps >= self.next_check:
            self.stop()
            self.next_check += CHECK_EVERY
            mean = mean_score(self.env, self.pilot, CHECK_SEEDS[:20])
            if mean > 0:  # otherwise it is hopeless, and slow to play out
                mean = 0.2 * mean + 0.8 * mean_score(self.env, self.pilot, CHECK_SEEDS[20:])
            self.means.append(mean)
            self.solved = self.means[-1] >= (self.threshold or 0)
            self.start()
        return self.solved

    def result(self) -> dict[str, Any]:
        """CPU time far below the wall time would show that something else had the core."""
        names = ("solved", "steps", "seconds", "cpu_seconds", "means")
        return {name: getattr(self, name) for name in names}
