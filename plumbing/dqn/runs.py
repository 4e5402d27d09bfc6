"""Supervise a training loop: show its progress, have it checked, save it, and test it."""

import math
import platform
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium
import numpy as np

import lander
from lander import Agent, Step
from plumbing.averages import rounded
from plumbing.dqn import scoring, storage
from plumbing.dqn.checks import Log, is_clearly_worse
from plumbing.dqn.guard import Guard
from plumbing.dqn.history import History
from plumbing.dqn.plans import Plan, command_for
from plumbing.dqn.scoring import Episode, within
from plumbing.errors import InputError, deferred_interrupts
from plumbing.progress import Progress
from refinements import Tuned

SAVE_EVERY = 15  # seconds, and as many again for each second that a save takes
MEASURED = (
    "Measured: inputs x {input_scale[0]:.3g} to {input_scale[1]:.3g}, "
    "rewards x {reward_scale:.3g}. Hold {hold}; epsilon plunges for {exploration:g} of the run."
)


@dataclass
class Run:
    folder: Path
    plan: Plan
    agent: Agent
    env: Guard
    log: Log
    history: History
    best: storage.Snapshot

    def go(self, quiet: bool) -> storage.Result:
        self.progress, self.doing = Progress(1, self.agent.progress, quiet=quiet), ""
        self.states = deque(self.best.arrays["states"], 16)
        self.largest_reward = max(1.0, float(abs(self.best.arrays["qs"]).max()))  # a first guess
        self.check_seeds, self.test_seeds = scoring.episode_seeds(self.agent.settings.seed)
        self.pulsed_at, self.save_at = 0.0, time.perf_counter() + SAVE_EVERY
        self.to_go_on = command_for("--resume", self.folder, self.plan)
        settings = vars(self.agent.settings)
        budget = " or ".join(
            f"{n:,} {u}" for u in ("steps", "episodes") if (n := settings[u]) < 1e9
        )
        self.progress.say(f"Training on {self.env.name} for {budget}, in {self.folder}")
        try:
            # An overflow is reported once, as divergence, not as a stream of NumPy warnings.
            with closing(self.env), np.errstate(all="ignore"), deferred_interrupts() as self.stops:
                try:
                    if self.agent.steps == 0:
                        self.save()
                    diverged = self.train()
                finally:
                    self.save()
                return self.test(diverged)
        except KeyboardInterrupt:
            self.progress.say(f"Stopped. To go on: {self.to_go_on}")
            raise

    def train(self) -> bool:
        """Returns whether it diverged."""
        agent, plan, log, history = self.agent, self.plan, self.log, self.history
        history.began = time.perf_counter() - log.seconds
        loop = lander.train(agent, self.env)
        while not (plan.until_solved and log.solved_steps) and (step := next(loop, None)):
            history.add(step)
            log.seconds = history.seconds
            if self.is_wild(step):
                return True
            if agent.transitions == agent.settings.warmup and (scales := measured(agent)):
                self.progress.say(MEASURED.format(**scales))
            if step.episode_over and agent.progress < 1:  # the environment is free for a check
                self.states.append(step.transition.state)
                if log.is_due(agent, plan):
                    self.check()
            self.pulse()
        if log.latest < agent.steps:
            self.check()
        return False

    def is_wild(self, step: Step) -> bool:
        """True for NaN, for Qs 10,000 times any reward, and for a loss that is that squared."""
        self.largest_reward = max(self.largest_reward, abs(step.transition.reward))
        limit = 1e4 * self.largest_reward
        return not (abs(self.history.q) < limit and (step.loss or 0) < limit * limit)

    def pulse(self, *_: object) -> None:
        """Called between any two moves, where it is safe to stop or to save."""
        if self.stops:
            raise self.stops[0]
        if (now := time.perf_counter()) - self.pulsed_at > 0.02:
            agent, self.pulsed_at = self.agent, now
            if self.progress.due(agent.progress):
                average = rounded(fmean([row[3] for row in self.history.rows[-100:]] or [math.nan]))
                status = f"step {agent.steps:7,}  episode {agent.episodes:4}  average {average:>6}"
                self.progress.show(
                    agent.progress, f"{status}  epsilon {agent.epsilon:.2f}", self.doing
                )
            if now > self.save_at:
                self.save()
            self.history.began += time.perf_counter() - now

    def save(self) -> None:
        began = time.perf_counter()
        try:
            storage.save(self.folder, self.plan, self.agent, self.log, self.history, self.best)
        except OSError as error:
            raise InputError(
                f"cannot save {error.filename}: {error.strerror}. The last save is intact. "
                f"Put that right, then: {self.to_go_on}"
            ) from error
        now = time.perf_counter()
        self.save_at = now + SAVE_EVERY * (1 + now - began)

    def play(
        self, name: str, agent: Agent, seeds: Iterable[int], pilot: Any = None
    ) -> Iterator[Episode]:
        for number, seed in enumerate(seeds, 1):
            self.doing = f"{name} {number}"
            (episode,) = scoring.episodes(agent, self.env, [seed], pilot, self.pulse)
            self.doing = ""
            yield episode

    def check(self) -> None:
        agent, log, goal = self.agent, self.log, self.plan.threshold
        if isinstance(agent, Tuned) and agent.hold > 1 and log.has_ended_a_half(agent):
            self.try_holding(agent)
        log.check(agent, self.plan, self.play("check", agent, self.check_seeds))
        if log.best_steps == agent.steps:
            self.best = storage.snapshot(agent, np.array(self.states))
        if log.solved_steps == agent.steps:
            self.progress.say(
                f"Solved at step {agent.steps:,}, after {log.seconds:.1f} s of training: with no "
                f"exploring, it averages {log.checks[-1][1]:.4g} (it needs {goal:g})."
            )
        self.history.began = time.perf_counter() - log.seconds

    def try_holding(self, agent: Tuned) -> None:
        """Some agents play better as they were trained, and others if free at every step."""
        scores = {}
        for agent.holds_in_play in (True, False):
            played = within(self.play("check", agent, self.check_seeds[:40]), agent.steps / 25)
            scores[agent.holds_in_play] = [episode.score for episode in played]
        agent.holds_in_play = is_clearly_worse(scores[False], scores[True])

    def test(self, diverged: bool) -> storage.Result:
        agent, plan, log, seeds = self.agent, self.plan, self.log, self.test_seeds
        kept = storage.Saved(self.folder).best_agent(type(agent))
        last = best = scoring.summarise(self.play("test", kept, seeds))
        if log.best_steps != agent.steps:
            last = scoring.summarise(self.play("test of the last", agent, seeds))
        luck = within(
            self.play("random", kept, seeds, scoring.random_pilot(kept)), agent.steps / 50
        )
        result = {
            **pick(plan, "env", "threshold", "code"),
            "seed": agent.settings.seed,
            "steps": agent.steps,
            **pick(log, "seconds", "solved_steps", "solved_seconds", "best_steps", "checks"),
            "diverged": diverged,
            "last_mean": last["test_mean"],
            **best,
            "random_returns": [episode.score for episode in luck],
            "settings": pick(plan, "agent", "env", "env_args", "check_every")
            | asdict(agent.settings),
            "measured": measured(kept),
            "versions": {"python": platform.python_version()}
            | {module.__name__: module.__version__ for module in (np, gymnasium)},
        }
        storage.save_result(self.folder, result)
        return result | {"folder": str(self.folder)}


def pick(thing: object, *names: str) -> dict[str, Any]:
    return {name: getattr(thing, name) for name in names}


def measured(agent: Agent) -> dict[str, Any] | None:
    """None for an agent that was given its scales and its hold."""
    if not isinstance(agent, Tuned):
        return None
    if agent.settings.hold and agent.settings.reward_scale and not agent.settings.normalize:
        return None
    scales = agent.rescale.scale[agent.rescale.scale > 0].tolist() or [0]
    chosen = pick(agent, "reward_scale", "hold", "holds_in_play", "exploration")
    return {"input_scale": [min(scales), max(scales)]} | chosen
