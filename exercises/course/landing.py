"""Train your lander, score it, and watch it land."""

import argparse
import os
import sys
import time
from collections import Counter
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np

import lander
import refinements

ENV, PICTURE = "LunarLander-v3", "landing.png"
FRESH = 2**31  # seeds from here on are never trained on


class Endings(gym.Wrapper[Any, Any, Any, Any]):
    """A mean score can hide hovering, so count how the episodes end."""

    def __init__(self, env: lander.Env) -> None:
        super().__init__(env)
        self.counts: Counter[str] = Counter({"landed": 0, "crashed": 0, "timed out": 0})

    def step(self, action: Any) -> Any:
        _, reward, terminated, truncated, _ = outcome = self.env.step(action)
        if terminated:
            self.counts["landed" if float(reward) > 0 else "crashed"] += 1
        elif truncated:
            self.counts["timed out"] += 1
        return outcome


def train(agent: lander.Agent, env: lander.Env) -> None:
    print(f"Training on {ENV} for {agent.settings.steps:,} steps")
    start, scores = time.perf_counter(), []
    for step in lander.train(agent, env):
        if step.episode_over:
            scores.append(step.score)
            if len(scores) % 50 == 0:
                average = np.mean(scores[-50:])
                print(f"step {agent.steps:7,}  episode {len(scores):4}  average {average:4.0f}")
    print(f"Trained in {time.perf_counter() - start:.0f} s.")


def score(agent: lander.Agent, env: lander.Env) -> None:
    endings = Endings(env)
    mean = np.mean([lander.play(agent, endings, FRESH + i) for i in range(100)])
    print(f"\nMean of 100 fresh episodes: {mean:.1f}. 200 counts as solved.")
    print(", ".join(f"{count} {ending}" for ending, count in endings.counts.items()))


def show(agent: lander.Agent) -> None:
    """In a window; or with no display, as one picture of the whole descent."""
    os.environ["PYGAME_HIDE_SUPPORT_PROMPT"] = "1"
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # or its search prints errors
    import pygame

    try:
        pygame.display.init()
        display = pygame.display.get_driver() not in ("dummy", "offscreen")
    except pygame.error:
        display = False
    with gym.make(ENV, render_mode="human" if display else "rgb_array_list") as env:
        result = lander.play(agent, env, FRESH)
        if display:
            print(f"The flight in the window scored {result:.0f}.")
            return
        frames: Any = env.render()
    exposure = np.max(frames[::-20], axis=0)  # the sky is black, so every lander shows
    pygame.image.save(pygame.surfarray.make_surface(exposure.swapaxes(0, 1)), PICTURE)
    print(f"There is no display, so {PICTURE} shows a flight instead. It scored {result:.0f}.")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        sys.exit(f"error: {message}. See --help.")


def main() -> None:
    parser = Parser(description=__doc__)
    presets = "tuned: your code beneath refinements.py; plain: your code alone, which may not land"
    parser.add_argument("--preset", choices=["tuned", "plain"], default="tuned", help=presets)
    parser.add_argument("--seed", type=int, default=0, help="fixes every random choice")
    parser.add_argument("--steps", type=int, help="how long to train")
    args = parser.parse_args()
    if args.seed < 0 or (args.steps is not None and args.steps < 1):
        parser.error("give a seed of 0 or more, and 1 step or more")
    try:
        env = gym.make(ENV)
    except gym.error.DependencyNotInstalled:
        sys.exit("error: the lander needs Box2D and pygame. Run: pip install -r requirements.txt")

    chosen = {"seed": args.seed} | ({"steps": args.steps} if args.steps else {})
    spaces = env.observation_space, env.action_space
    if args.preset == "plain":
        agent = lander.Agent(lander.Settings(**chosen), *spaces)
    else:
        agent = refinements.Tuned(refinements.Settings(**refinements.LANDER | chosen), *spaces)
    train(agent, env)
    score(agent, env)
    show(agent)
