"""Supervise a training loop: show its progress, check it, keep its best agent and save it."""

import math
import platform
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import flatdim

from lander_settings import Settings
from plumbing import folders, storage
from plumbing.averages import rounded
from plumbing.environments import Env, for_agent, make_stock, reward_threshold
from plumbing.errors import InputError, check_range, command_for
from plumbing.limits import check_sizes
from plumbing.progress import Progress
from plumbing.scoring import EPISODES, Examiner, summarise
from plumbing.spaces import describe
from plumbing.storage import Agent, Log

Train = Callable[[Agent, Env], Iterator[dict[str, Any]]]
Result = dict[str, Any]

SAVE_EVERY = 15  # seconds


def prepare(settings: Settings, until_solved: bool) -> Env:
    """Make the environment, and refuse now whatever would fail later."""
    stock = make_stock(settings.env, settings.env_args)
    for_agent(stock)
    check_sizes(settings, *map(flatdim, (stock.observation_space, stock.action_space)))
    if until_solved and reward_threshold(stock) is None:
        raise InputError(f"{settings.env} has no reward_threshold to reach. Give --steps instead.")
    return stock


def start(
    agent_class: Any,
    train: Train,
    settings: Settings,
    out: str | Path | None,
    until_solved: bool,
    quiet: bool,
) -> Result:
    stock = prepare(settings, until_solved)
    agent = agent_class(settings, stock.observation_space, stock.action_space)
    log = Log(settings.steps, until_solved, next_check=settings.check_every)
    log.best = storage.snapshot(agent)
    stem = re.sub(r"[^\w-]+", "-", settings.env)
    folder = folders.create(out, stem, lambda draft: storage.save(draft, agent, log))
    with folders.locked(folder):
        return Run(folder, agent, log, quiet).go(train, stock)


def resume(
    agent_class: Any,
    train: Train,
    folder: str | Path,
    steps: int | None,
    env: str | None,
    quiet: bool,
) -> Result:
    storage.load_history(folder)  # refuse a foreign folder before putting a lock file in it
    with folders.locked(Path(folder)):
        agent, log = storage.load_checkpoint(agent_class, folder)
        if steps is not None:
            check_range("steps (the new total)", steps, agent.steps + 1, 10**9)
            log.budget = steps
            log.until_solved &= log.solved_steps is None
        stock = reopen(agent, env, agent.settings.env_args)
        return Run(Path(folder), agent, log, quiet).go(train, stock)


def reopen(agent: Agent, env: str | None, env_args: dict[str, Any]) -> Env:
    """Make a saved agent's environment. Only the user may name a module: importing runs code."""
    saved = agent.settings.env
    if env is None and ":" in saved:
        raise InputError(f"this run imports its environment. If you trust it, add --env {saved}")
    if env is not None and env.rpartition(":")[2] != saved.rpartition(":")[2]:
        raise InputError(f"this run was trained on {saved}, not {env}. Give that, or no --env.")
    agent.settings = replace(agent.settings, env=env or saved)
    stock = make_stock(agent.settings.env, env_args)
    for name in ("observation_space", "action_space"):
        if describe(getattr(stock, name)) != describe(getattr(agent, name)):
            raise InputError(
                f"the {name} is now {getattr(stock, name)}, not the one that the agent learned. "
                "Use the environment as it was in training."
            )
    return stock


@contextmanager
def deferred_ctrl_c() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into a flag, so that we never save in the middle of an update."""
    pressed = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield pressed
        return

    def note(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, previous)

    previous = signal.signal(signal.SIGINT, note)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, previous)


class Run:
    def __init__(self, folder: Path, agent: Agent, log: Log, quiet: bool) -> None:
        self.folder, self.agent, self.log, self.examiner = (
            folder,
            agent,
            log,
            Examiner(agent.settings),
        )
        self.progress = None if quiet else Progress(log.budget, agent.steps)
        self.diverged = False

    def say(self, text: str) -> None:
        if self.progress:
            self.progress.say(text)

    def go(self, train: Train, stock: Env) -> Result:
        settings = self.agent.settings
        self.say(f"Training on {settings.env} for {self.log.budget:,} steps, in {self.folder}")
        try:
            # An overflow is reported once, as divergence, not as a stream of NumPy warnings.
            with closing(stock), np.errstate(over="ignore", invalid="ignore"):
                self.follow(train(self.agent, for_agent(stock, settings.hold, self.agent.steps)))
                return self.finish()
        except KeyboardInterrupt:
            self.say(f"Stopped. To go on: {self.how_to_resume()}")
            raise
        except OSError as error:
            if not Path(error.filename or "").is_relative_to(self.folder):
                raise
            raise InputError(
                f"cannot save {error.filename}: {error.strerror}. The last save is intact. "
                f"Make room, then: {self.how_to_resume()}"
            ) from error

    def how_to_resume(self) -> str:
        return command_for("--resume", self.folder, self.agent.settings.env)

    def done(self) -> bool:
        solved = self.log.until_solved and self.log.solved_steps is not None
        return solved or self.diverged or self.agent.steps >= self.log.budget

    def follow(self, loop: Iterator[dict[str, Any]]) -> None:
        agent, log = self.agent, self.log
        saved_at, losses = time.perf_counter(), []
        with deferred_ctrl_c() as ctrl_c:
            while not (self.done() or ctrl_c.is_set()):
                began, epsilon = time.perf_counter(), agent.epsilon
                info = next(loop)
                log.seconds += time.perf_counter() - began

                if "loss" in info:
                    losses.append(info["loss"])
                    self.diverged = self.is_wild(info["loss"])
                if episode := info.get("episode"):
                    loss, losses = sum(losses) / len(losses) if losses else math.nan, []
                    row = [agent.episodes, agent.steps, log.seconds, episode["r"], episode["l"]]
                    log.episodes.append([*map(float, row), epsilon, loss])
                if self.progress and self.progress.due(agent.steps):
                    self.progress.show(agent.steps, self.status())
                if agent.steps >= min(log.next_check, log.budget) and not self.diverged:
                    self.check()
                if began - saved_at > SAVE_EVERY:
                    storage.save(self.folder, agent, log)
                    saved_at = time.perf_counter()
            storage.save(self.folder, agent, log)
        if ctrl_c.is_set():
            raise KeyboardInterrupt

    def is_wild(self, loss: float) -> bool:
        """True for NaN, and for errors 10,000 times larger than any reward in the replay."""
        if loss < 1e8:
            return False
        return not loss < 1e8 * float(abs(self.agent.replay.columns.reward).max()) ** 2

    def status(self) -> str:
        recent = [row[3] for row in self.log.episodes[-100:]]
        return (
            f"step {self.agent.steps:7,}  episode {self.agent.episodes:4}  "
            f"average {rounded(fmean(recent or [math.nan])):>6}  epsilon {self.agent.epsilon:.2f}"
        )

    def check(self) -> None:
        """Play greedily. DQN often gets worse after its peak, so keep the best weights so far."""
        agent, log, threshold = self.agent, self.log, self.examiner.threshold
        best = -math.inf if log.best_mean is None else log.best_mean
        scores = self.examiner.check(
            agent.greedy, best if threshold is None else max(best, threshold)
        )
        mean = fmean(scores)
        log.checks.append((agent.steps, mean, len(scores)))
        if mean >= best:
            log.best, log.best_mean, log.best_steps = storage.snapshot(agent), mean, agent.steps
        solved = threshold is not None and mean >= threshold and len(scores) == EPISODES
        if solved and log.solved_steps is None:
            log.solved_steps, log.solved_seconds = agent.steps, log.seconds
            self.say(
                f"Solved at step {agent.steps:,}, after {log.seconds:.1f} s of training: "
                f"with no exploring, it averages {mean:.4g} (it needs {threshold:g})."
            )
        every = agent.settings.check_every
        if log.solved_steps is not None:  # from here on each check is long, and less is at stake
            every = max(every, log.budget // 5)
        log.next_check = (agent.steps // every + 1) * every

    def finish(self) -> Result:
        agent, log = self.agent, self.log
        last = best = summarise(self.examiner.test(agent.greedy))
        if log.best_steps != agent.steps:
            best = summarise(self.examiner.test(storage.load_best(type(agent), self.folder).greedy))
        result = {
            "env": agent.settings.env,
            "seed": agent.settings.seed,
            "steps": agent.steps,
            "seconds": log.seconds,
            "solved_steps": log.solved_steps,
            "solved_seconds": log.solved_seconds,
            "threshold": self.examiner.threshold,
            "diverged": self.diverged,
            "best_steps": log.best_steps,
            "last_mean": last["test_mean"],
            **best,
            "checks": log.checks,
            "settings": asdict(agent.settings),
            "versions": {
                "python": platform.python_version(),
                "numpy": np.__version__,
                "gymnasium": gymnasium.__version__,
            },
        }
        storage.save_result(self.folder, result)
        return result | {"folder": str(self.folder)}
