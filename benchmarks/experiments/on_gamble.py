"""What the squared error and the Huber loss learn, beside the truth from chapter 1's table."""

from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import lander
import tabular_q
from plumbing.averages import interval, with_interval
from plumbing.dqn import plots
from plumbing.dqn.plans import prepare

OUTCOMES = [(1, 0.95), (-100, 0.05)]  # of a bet: the reward, and its chance


class Gamble(gym.Env[Any, Any]):
    """One move: walk away with nothing, or bet."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        return 0, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        (win, chance), (loss, _) = OUTCOMES
        return 0, action * (win if self.np_random.random() < chance else loss), True, False, {}


def gamble(seeds: int, out: Path, budget: dict[str, Any]) -> Any:
    rules = [("start", "bet", reward, "end", True, chance) for reward, chance in OUTCOMES]
    truth = tabular_q.value_iteration(rules, gamma=1)["start"]["bet"]
    axes = (figure := plots.new_figure(7, 4)).subplots()
    steps = budget.get("steps", 50_000)
    for loss in ("mse", "huber"):
        curves = []
        for seed in range(seeds):
            _, agent, env = prepare(env=Gamble, loss=loss, seed=seed, steps=steps)
            loop = lander.train(agent, env)
            curves.append([agent.values(np.ones(1))[1] for _ in loop if agent.steps % 100 == 0])
        plots.draw_band(axes, np.arange(100, steps + 1, 100), curves, loss)
        print(f"{loss:6} Q of the bet {with_interval(*interval([c[-1] for c in curves]))}")
    axes.axhline(truth, color="black", linestyle="--", label=f"the true Q, {truth:g}")
    axes.set(xlabel="training steps", ylabel="Q of the bet", ylim=(-12, 4))
    axes.legend()
    return figure
