"""Show an agent at work, in a window or as a GIF."""

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from plumbing.environments import Env
from plumbing.errors import InputError
from plumbing.files import replacing

MAX_FRAMES = 750  # 30 s of film


def perform(env: Env, policy: Callable[[Any], int], seed: int) -> Iterator[float]:
    """Play one episode, and yield the score so far before the first step and after each."""
    observation, _ = env.reset(seed=seed)
    score, over = 0.0, False
    yield score
    while not over:
        observation, reward, terminated, truncated, _ = env.step(policy(observation))
        score, over = score + float(reward), terminated or truncated
        yield score


def watch(env: Env, agent: Any, seeds: range) -> None:
    for seed in seeds:
        for score in perform(env, agent.policy(), seed):  # noqa: B007
            pygame = sys.modules.get("pygame")  # Gymnasium's windows ignore their close button
            if pygame and pygame.display.get_init():
                if pygame.display.get_driver() in ("offscreen", "dummy") and not os.getenv(
                    "SDL_VIDEODRIVER"
                ):
                    raise InputError("there is no display to open a window on. Use --gif instead.")
                if pygame.event.peek(pygame.QUIT):
                    return
        print(f"return {score:.1f}", flush=True)


def film(env: Env, agent: Any, seed: int, path: Path) -> float:
    """Film one episode at its natural speed, about 25 frames a second, and return its score."""
    from PIL import Image

    fps = env.metadata.get("render_fps", 25)
    stride = max(1, round(fps / 25))
    frames: list[Image.Image] = []
    for step, score in enumerate(perform(env, agent.policy(), seed)):  # noqa: B007
        if step % stride == 0 and len(frames) < MAX_FRAMES:
            pixels: Any = env.render()
            frames.append(Image.fromarray(pixels).quantize(64, Image.Quantize.FASTOCTREE))
    durations = [1000 * stride / fps] * (len(frames) - 1) + [1000]
    with replacing(path) as file:
        frames[0].save(
            file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0
        )
    return score
