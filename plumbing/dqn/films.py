"""Show an agent at work, with its Qs beside the picture: in a window, or as a GIF."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import flatten

from lander import Agent
from nn import Array
from plumbing.averages import rounded
from plumbing.dqn import scoring
from plumbing.dqn.guard import Guard
from plumbing.errors import InputError
from plumbing.files import replacing

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

MAX_FRAMES = 750  # 30 s of film
ENGINES = ["nothing", "left engine", "main engine", "right engine"]
WIDTH, HEIGHT = 250, 400  # of the panel; a smaller picture is enlarged to its height
PAPER, INK, BAR, CHOSEN = (250, 250, 250), (20, 20, 20), (170, 180, 195), (235, 120, 20)


def frame(picture: Array, q: Array, chosen: Any, names: list[str], headline: str) -> Any:
    """Qs differ little next to their size, so the bars span only the lowest to the highest."""
    import pygame

    pygame.font.init()
    height = max(HEIGHT, len(picture))
    width = picture.shape[1] * height // len(picture)
    canvas, row = pygame.Surface((width + WIDTH, height)), min(64, (height - 100) // len(q))
    canvas.fill(PAPER)
    scene = pygame.surfarray.make_surface(picture[..., :3].swapaxes(0, 1))
    canvas.blit(pygame.transform.scale(scene, (width, height)), (0, 0))

    def write(text: str, y: int, size: int, right: bool = False) -> None:
        words = pygame.font.Font(None, size).render(text, True, INK)
        canvas.blit(words, (width + (WIDTH - 15 - words.get_width() if right else 15), y))

    write(headline, 16, 30)
    write("Q of each action, low to high", 58, 21)
    lengths = 8 + (WIDTH - 38) * np.nan_to_num((q - q.min()) / (np.ptp(q) or 1))
    for action, (name, value, length) in enumerate(zip(names, q, lengths, strict=False)):
        y, size, taken = 90 + action * row, min(24, row), np.array_equal(action, chosen)
        canvas.fill(CHOSEN if taken else BAR, (width + 15, y, int(length), max(row * 2 // 3, 1)))
        write(f" {name}" + "  <" * taken, y + row // 3 - size // 3, size)
        write(f"{value:.4g} ", y + row // 3 - size // 3, size, right=True)
    return canvas


def perform(
    agent: Agent, env: Guard, seed: int, show: Callable[[Callable[[], Any]], None]
) -> float:
    """Play one episode. At each step and at the end, hand `show` a way to draw the frame."""
    first = agent.first_action
    names = [f"action {first + n}" for n in range(agent.n_actions)]
    names = ENGINES if env.is_lander and agent.n_actions == 4 else names
    latest: list[Any] = []

    def draw() -> Any:
        observation, action = latest
        picture = env.render() if type(env.unwrapped).render is not gym.Env.render else None
        if not isinstance(picture, np.ndarray):
            raise InputError(f"{env.name} cannot draw itself as an rgb_array. Use --test instead.")
        q = agent.values(np.asarray(flatten(agent.observation_space, observation)))
        return frame(picture, q, np.subtract(action, first), names, f"return {rounded(env.score)}")

    def look(*move: Any) -> None:
        latest[:] = move
        show(draw)

    (episode,) = scoring.episodes(agent, env, [seed], look=look)
    show(draw)
    return episode.score


def watch(agent: Agent, env: Guard, seeds: range) -> None:
    import pygame

    pygame.display.init()
    if pygame.display.get_driver() in ("offscreen", "dummy") and not os.getenv("SDL_VIDEODRIVER"):
        raise InputError("there is no display to open a window on. Use --gif instead.")
    clock = pygame.time.Clock()

    def show(draw: Callable[[], Any]) -> None:
        canvas = draw()
        window = pygame.display.get_surface() or pygame.display.set_mode(canvas.get_size())
        window.blit(canvas, (0, 0))
        pygame.display.flip()
        clock.tick(env.metadata.get("render_fps", 25))
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            raise EOFError

    with suppress(EOFError):  # the window was closed
        for seed in seeds:
            print(f"return {rounded(perform(agent, env, seed, show))}", flush=True)


def film(agent: Agent, env: Guard, seed: int, path: Path) -> float:
    """Film one episode at its natural speed, about 25 frames a second, and return its score."""
    import pygame
    from PIL import Image

    fps = env.metadata.get("render_fps", 25)
    stride = max(1, round(fps / 25))
    frames: list[Image.Image] = []

    def show(draw: Callable[[], Any]) -> None:
        if env.ending or (env.length % stride == 0 and len(frames) < MAX_FRAMES - 1):
            canvas = draw()
            image = Image.frombytes("RGB", canvas.get_size(), pygame.image.tobytes(canvas, "RGB"))
            frames.append(image.quantize(64, Image.Quantize.FASTOCTREE))

    score = perform(agent, env, seed, show)
    durations = [1000 * stride / fps] * (len(frames) - 1) + [1500]
    with replacing(path) as file:
        frames[0].save(
            file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0
        )
    return score
