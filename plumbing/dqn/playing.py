"""Play a trained agent: to score it, or to show it with its Qs in a window or a GIF."""

import inspect
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any, NamedTuple

import numpy as np

import lander
from lander import Agent, Policy
from nn import Array
from plumbing.averages import interval, rounded, with_interval
from plumbing.dqn import plans, storage
from plumbing.dqn.storage import Result
from plumbing.environments import STEP_CAP, Checked, name_of, random_action
from plumbing.errors import InputError, check_range, require
from plumbing.files import replacing

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

TEST_STEPS = 100_000  # a test of 100 episodes stops early after this many, or the run's own
MAX_FRAMES = 750  # 30 s of film
ENGINES = ["nothing", "left engine", "main engine", "right engine"]
WIDTH, HEIGHT = 250, 400  # of the panel of Qs; a smaller picture is enlarged to its height
PAPER, INK, BAR, CHOSEN = (250, 250, 250), (20, 20, 20), (170, 180, 195), (235, 120, 20)


class Episode(NamedTuple):
    score: float  # the environment's own return, undiscounted
    length: int
    ending: str  # "time-out" or "cut"; otherwise "landing" or "crash" for the lander, or "end"


def games(
    agent: Agent, env: Checked, seeds: Any, steps: float, rule: Any = None, look: Any = None
) -> Iterator[Episode]:
    """Play the agent, or `rule`, until the seeds or the `steps` run out. `look` sees each move."""

    def watched(observation: Any, info: Any) -> Any:
        action = policy(observation, info)
        look(observation, info, action, tally)
        return action

    for seed in seeds:
        tally, policy = lander.Tally(env), rule or agent.policy()
        lander.play(agent, tally, seed, watched if look else policy)
        ending = "end" if tally.terminated else "cut" if tally.length == env.cap else "time-out"
        if tally.terminated and env.is_lander:  # Box2D puts a body at rest to sleep
            ending = "crash" if env.get_wrapper_attr("lander").awake else "landing"
        yield Episode(tally.score, tally.length, ending)
        if (steps := steps - tally.length) <= 0:
            return


def at_random(agent: Agent) -> Policy:
    agent.action_space.seed(agent.settings.seed)
    return lambda _, info: random_action(agent.action_space, info)


def summarise(played: Iterable[Episode]) -> Result:
    scores, lengths, endings = zip(*played, strict=True)
    return {
        "test_mean": fmean(scores),
        "test_ci95": interval(scores)[1] if len(scores) > 1 else None,
        "test_std": pstdev(scores),
        "test_length": fmean(lengths),
        "test_endings": dict(Counter(endings).most_common()),
        "test_returns": list(scores),
    }


def in_words(test: Result) -> str:
    words = {"landing": "landed", "crash": "crashed", "end": "ended", "time-out": "timed out"}
    words["cut"] = f"cut at {STEP_CAP:,} steps (--env-arg max_episode_steps=N sets another limit)"
    counts = [f"{n:,} {words[ending]}" for ending, n in test["test_endings"].items()]
    if (played := len(test["test_returns"])) < 100 and played * test["test_length"] >= TEST_STEPS:
        counts.append("and long episodes shorten a test unless you give --test --episodes")
    mean, spread = test["test_mean"], test["test_std"]
    return (
        f"mean {with_interval(mean, test['test_ci95'])} of {played:,} episodes, spread "
        f"{rounded(spread, mean)}, length {test['test_length']:.0f}; {', '.join(counts)}"
    )


@contextmanager
def stage(
    source: Any, env: Any, agent: Any, env_args: Any = None, seed: Any = None, draw: bool = False
) -> Iterator[tuple[Agent, Checked, int]]:
    """An agent, its environment and its first test seed: of a run, an agent or a rule."""
    if isinstance(source, str | Path):
        saved = storage.Saved(source, "agent.npz")
        player, first = saved.agent("best", agent), saved.plan.test_seed
        made = plans.reopen(saved.plan, player, env, env_args, draw)
    elif env is None:
        raise InputError(f"{name_of(source)} does not know its environment. Give it as env.")
    else:
        own_seed = source.settings.seed if isinstance(source, Agent) else seed or 0
        made, first = Checked(env, env_args or {}, own_seed, draw), plans.test_seed(own_seed)
        player = source if isinstance(source, Agent) else follower(source, made)
    seed = plans.checked("seed", int | None, seed)
    with closing(made):
        yield player, made, first if seed is None else plans.test_seed(seed)


def follower(rule: Callable[..., Any], env: Checked) -> Agent:
    """An agent that does as `rule` says. A rule with a parameter named `info` is given it."""
    agent = Agent(lander.Settings(buffer_size=1), env.action_space, env.action_space)
    takes_info = not inspect.isbuiltin(rule) and "info" in inspect.signature(rule).parameters
    vars(agent)["policy"] = lambda: rule if takes_info else lambda seen, _: rule(seen)
    return agent


def test(source: Any, env: Any = None, agent: Any = None, **how: Any) -> Result:
    """Play the test episodes, and the same at random. `source` is a run, an agent or a rule."""
    episodes = plans.checked("episodes", int | None, how.pop("episodes", None))
    check_range("episodes", episodes, 1, 10**7)
    with stage(source, env, agent, **how) as (player, made, first):
        seeds = range(first, first + (episodes or 100))
        steps = np.inf if episodes else max(TEST_STEPS, player.steps)
        ours = summarise(games(player, made, seeds, steps))
        luck = summarise(games(player, made, seeds, steps, at_random(player)))
        about = {"env": made.name, "threshold": made.threshold}
        return about | ours | {"random": luck, "random_returns": luck["test_returns"]}


def frame(picture: Array, q: Array, chosen: Any, names: list[str], headline: str) -> Any:
    """Qs differ little next to their size, so the bars span only the lowest to the highest."""
    import pygame

    pygame.font.init()
    height, legal = max(HEIGHT, len(picture)), q[q != -np.inf]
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
    lengths = 8 + (WIDTH - 38) * (q - legal.min()) / (np.ptp(legal) or 1)
    for action, (name, value, length) in enumerate(zip(names, q, lengths, strict=False)):
        y, size, taken = 90 + action * row, min(24, row), np.array_equal(action, chosen)
        if length > 0:
            canvas.fill(CHOSEN if taken else BAR, (width + 15, y, int(length), row * 2 // 3 + 1))
        middle = y + row // 3 - size // 3
        write(f" {name}  <" if taken else f" {name}", middle, size)
        write(f"{value:.4g} " if value != -np.inf else "illegal ", middle, size, right=True)
    return canvas


def perform(agent: Agent, env: Checked, seed: int, show: Any, stride: int = 1) -> float:
    """Play one episode. Hand `show` a frame of every `stride` steps, and of the end."""
    first, latest = getattr(agent.action_space, "start", 0), list[Any]()
    names = ENGINES if env.is_lander else [f"action {first + n}" for n in range(agent.n_actions)]
    names = env.get_wrapper_attr("action_names") if env.has_wrapper_attr("action_names") else names

    def look(observation: Any, info: Any, action: Any, tally: lander.Tally) -> None:
        latest[:] = observation, info, action, tally
        if tally.over or tally.length % stride == 0:
            picture = None
            with suppress(NotImplementedError):
                picture = env.render()
            if not isinstance(picture, np.ndarray):
                raise InputError(f"{env.name} cannot draw itself as an rgb_array. Use --test.")
            q, score = agent.values(agent.state_of(observation, info)), rounded(tally.score)
            show(frame(picture, q, np.subtract(action, first), names, f"return {score}"))

    (episode,) = games(agent, env, [seed], np.inf, look=look)
    look(*latest)
    return episode.score


def watch(source: Any, env: Any = None, agent: Any = None, **how: Any) -> None:
    import pygame

    pygame.display.init()
    if pygame.display.get_driver() in ("offscreen", "dummy") and not os.getenv("SDL_VIDEODRIVER"):
        raise InputError("there is no display to open a window on. Use --gif instead.")
    clock = pygame.time.Clock()

    def show(canvas: Any) -> None:
        window = pygame.display.get_surface() or pygame.display.set_mode(canvas.get_size())
        window.blit(canvas, (0, 0))
        pygame.display.flip()
        clock.tick(made.metadata.get("render_fps", 25))
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            raise SystemExit

    with stage(source, env, agent, draw=True, **how) as (player, made, first):
        for number in range(5):
            print(f"return {rounded(perform(player, made, first + number, show))}", flush=True)


def film(source: Any, env: Any = None, agent: Any = None, path: Any = None, **how: Any) -> Path:
    """Film the first test episode as a GIF of about 25 frames a second. Returns its path."""
    require("PIL", "plot")
    import pygame
    from PIL import Image

    path = Path(path or Path("." if isinstance(source, Agent) else source, "film.gif"))
    frames: list[Image.Image] = []

    def show(canvas: Any) -> None:
        image = Image.frombytes("RGB", canvas.get_size(), pygame.image.tobytes(canvas, "RGB"))
        del frames[MAX_FRAMES - 1 :]  # a long episode is cut, but shows how it ended
        frames.append(image.quantize(64, Image.Quantize.FASTOCTREE))

    with stage(source, env, agent, draw=True, **how) as (player, made, first):
        fps = made.metadata.get("render_fps", 25)
        stride = max(1, round(fps / 25))
        score = perform(player, made, first, show, stride)
    times = [1000 * stride / fps] * (len(frames) - 1) + [1500]
    with replacing(path) as file:
        frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=times, loop=0)
    print(f"Filmed an episode with return {rounded(score)}: {path}")
    return Path(path)
