"""Supervise a training loop: show its progress, check it, keep its best agent and save it."""

import math
import platform
import re
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium
import numpy as np

import lander
from lander import Agent, Step
from plumbing.averages import rounded
from plumbing.dqn import folders, plans, scoring, storage
from plumbing.dqn.fingerprints import fingerprint
from plumbing.dqn.guard import Guard
from plumbing.dqn.history import History
from plumbing.dqn.interrupts import Interrupts
from plumbing.dqn.plans import Plan, command_for
from plumbing.dqn.scoring import Episode, within
from plumbing.dqn.storage import Log, Result, Snapshot
from plumbing.errors import InputError, check_range
from plumbing.progress import Progress
from refinements import Tuned

SAVE_EVERY = 15  # seconds
MEASURED = (
    "Measured: inputs x {input_scale[0]:.3g} to {input_scale[1]:.3g}, "
    "rewards x {reward_scale:.3g}, hold {hold}, exploration {exploration:g}"
)


def start(plan: Plan, agent: Agent, env: Guard, out: str | Path | None, quiet: bool) -> Result:
    best = storage.snapshot(agent, np.array([agent.view(env).reset(seed=0)[0]]))
    with folders.claimed(out, re.sub(r"[^\w-]+", "-", plan.env).strip("-")) as folder:
        run = Run(folder, plan, agent, env, Log(), best)
        run.save()
        return run.go(quiet)


def resume(
    folder: Path, kind: Any, env: Any, budget: dict[str, int], quiet: bool, code: str | None = None
) -> Result:
    storage.load_history(folder)  # refuse a foreign folder before putting a lock file in it
    with folders.locked(folder):
        saved = storage.Saved(folder, "checkpoint.npz")
        plan, log = saved.plan, Log(**saved.meta["log"])
        saved.best_agent(kind)  # which refuses a network that has been edited
        agent = saved.revive(kind, saved.meta["last"], saved.arrays)
        for name, total in budget.items():
            check_range(f"{name} (the new total)", total, getattr(agent, name) + 1, 10**9)
        if budget:
            vars(agent.settings).update({"steps": 10**9, "episodes": 10**9} | budget)
            plan.until_solved &= log.solved_steps is None
        guard = plans.reopen(plan, agent, env, {}, draw=False)
        if not plans.is_the_same_problem(plan, guard):
            raise InputError(f"{plans.OTHER_PROBLEM}. Make it as it was, or start a new run.")
        if agent.progress < 1:
            (folder / "result.json").unlink(missing_ok=True)
            if plan.code != (code or fingerprint(type(agent), guard.code)):
                plan.code = None
        run = Run(folder, plan, agent, guard, log, saved.best)
        run.history.rows = saved.arrays["episodes"].tolist()
        del saved
        return run.go(quiet)


class Run:
    def __init__(
        self, folder: Path, plan: Plan, agent: Agent, env: Guard, log: Log, best: Snapshot
    ) -> None:
        self.folder, self.plan, self.agent, self.env = folder, plan, agent, env
        self.log, self.best = log, best
        self.history, self.states = History(agent), deque(best.arrays["states"], 16)
        self.check_seeds, self.test_seeds = scoring.episode_seeds(agent.settings.seed)
        self.diverged, self.doing = False, ""
        self.largest_reward = max(1.0, float(abs(best.arrays["qs"]).max()))  # a guess, to begin

    def go(self, quiet: bool) -> Result:
        self.progress = Progress(1, self.agent.progress, quiet=quiet)
        self.saved_at = self.pulsed_at = time.perf_counter()
        settings = self.agent.settings
        budgets = [f"{n:,} {u}" for u in ("steps", "episodes") if (n := vars(settings)[u]) < 10**9]
        self.progress.say(
            f"Training on {self.env.name} for {' or '.join(budgets)}, in {self.folder}"
        )
        try:
            # An overflow is reported once, as divergence, not as a stream of NumPy warnings.
            with closing(self.env), np.errstate(all="ignore"), Interrupts() as self.interrupts:
                try:
                    self.train()
                finally:
                    self.save()
                return self.test()
        except KeyboardInterrupt:
            self.progress.say(
                f"Stopped. To go on: {command_for('--resume', self.folder, self.plan)}"
            )
            raise

    def save(self) -> None:
        try:
            storage.save(
                self.folder, self.plan, self.agent, self.log, self.history.table, self.best
            )
            try:
                storage.save_episodes(self.folder, self.history.rows)
            except PermissionError:  # a spreadsheet has it open
                note = "episodes.csv is locked. Close it, and the next save or --resume updates it."
                print("note:", note, file=sys.stderr)
        except OSError as error:
            raise InputError(
                f"cannot save {error.filename}: {error.strerror}. The last save is intact. "
                f"Put that right, then: {command_for('--resume', self.folder, self.plan)}"
            ) from error
        self.saved_at = time.perf_counter()

    def pulse(self, *_: object) -> None:
        """Called between any two moves, where it is safe to stop or to save."""
        if self.interrupts.pending:
            raise self.interrupts.error()
        if (now := time.perf_counter()) - self.pulsed_at > 0.02:
            self.pulsed_at = now
            if self.progress.due(self.agent.progress):
                self.progress.show(self.agent.progress, self.status(), self.doing)
            if now - self.saved_at > SAVE_EVERY:
                self.save()
            self.history.began += time.perf_counter() - now

    def status(self) -> str:
        recent = [row[3] for row in self.history.rows[-100:]]
        return (
            f"step {self.agent.steps:7,}  episode {self.agent.episodes:4}  "
            f"average {rounded(fmean(recent or [math.nan])):>6}  epsilon {self.agent.epsilon:.2f}"
        )

    def train(self) -> None:
        agent, log, history = self.agent, self.log, self.history
        history.began = time.perf_counter() - log.seconds
        for step in lander.train(agent, self.env) if not self.is_solved() else ():
            history.add(step)
            log.seconds = history.seconds
            if self.is_wild(step):
                self.diverged = True
                return
            if agent.transitions == agent.settings.warmup and isinstance(agent, Tuned):
                self.progress.say(MEASURED.format(**measured(agent)))
            if step.episode_over and agent.progress < 1:  # the environment is free for a check
                self.states.append(step.transition.state)
                if self.check_is_due():
                    self.check()
                    history.began = time.perf_counter() - log.seconds
                    if self.is_solved():
                        return
            self.pulse()
        if not log.checks or log.checks[-1][0] < agent.steps:
            if isinstance(agent, Tuned) and agent.hold > 1 and not agent.settings.hold:
                self.try_holding(agent)
            self.check()

    def try_holding(self, agent: Tuned) -> None:
        """Some agents play better as they were trained, and others if free at every step."""
        scores = {}
        for agent.holds_in_play in (True, False):
            played = within(self.play("check", agent, self.check_seeds[:40]), agent.steps / 25)
            scores[agent.holds_in_play] = [episode.score for episode in played]
        agent.holds_in_play = scoring.is_clearly_worse(scores[False], scores[True])

    def is_solved(self) -> bool:
        return self.plan.until_solved and self.log.solved_steps is not None

    def is_wild(self, step: Step) -> bool:
        """True for NaN, and for errors or Qs 10,000 times larger than any reward."""
        if abs(step.transition.reward) > self.largest_reward:
            self.largest_reward = abs(step.transition.reward)
        limit = 1e4 * self.largest_reward
        return not (abs(self.history.q) < limit and (step.loss or 0) < limit * limit)

    def is_seeking(self) -> bool:
        return self.plan.threshold is not None and self.log.solved_steps is None

    def check_is_due(self) -> bool:
        """Checks wait while they have played more than their share of the run's steps."""
        steps, log, every = self.agent.steps, self.log, self.plan.check_every
        total = steps / self.agent.progress
        if not self.is_seeking():  # less is at stake
            every = max(every, round(total / 10))
        if steps // every <= (log.checks[-1][0] if log.checks else 0) // every:
            return False
        return self.plan.until_solved or log.spent <= (total + steps) / 6

    def play(
        self, name: str, agent: Agent, seeds: Iterable[int], pilot: Any = None
    ) -> Iterator[Episode]:
        self.doing = f"{name} 1"
        try:
            played = scoring.episodes(agent, self.env, seeds, pilot, self.pulse)
            for number, episode in enumerate(played, 2):
                self.doing = f"{name} {number}"
                yield episode
        finally:
            self.doing = ""

    def check(self) -> None:
        """Play greedily. DQN can collapse, so keep the latest agent that is not clearly worse."""
        agent, log, threshold = self.agent, self.log, self.plan.threshold or 0.0
        scores, steps = [], 0
        for episode in self.play("check", agent, self.check_seeds):
            scores.append(episode.score)
            steps += episode.length
            if self.is_seeking() and scoring.may_pass(scores, threshold):
                continue
            if steps > agent.steps / agent.progress / 100 or len(scores) >= 30:
                break
        solved = self.is_seeking() and scoring.passes(scores, threshold)
        log.checks.append((agent.steps, fmean(scores), len(scores)))
        log.spent += 0 if solved else steps
        if solved or not scoring.is_clearly_worse(scores, log.record):
            self.best, log.best_steps = storage.snapshot(agent, np.array(self.states)), agent.steps
        if solved or not log.record or fmean(scores) >= fmean(log.record[: len(scores)]):
            log.record = scores
        if solved:
            log.solved_steps, log.solved_seconds = agent.steps, log.seconds
            self.progress.say(
                f"Solved at step {agent.steps:,}, after {log.seconds:.1f} s of training: "
                f"with no exploring, it averages {fmean(scores):.4g} (it needs {threshold:g})."
            )

    def test(self) -> Result:
        agent, log, seeds = self.agent, self.log, self.test_seeds
        kept = storage.Saved(self.folder).best_agent(type(agent))
        last = best = scoring.summarise(list(self.play("test", kept, seeds)))
        if log.best_steps != agent.steps:
            last = scoring.summarise(list(self.play("test of the last", agent, seeds)))
        at_random = self.play("random", kept, seeds, scoring.random_pilot(kept))
        luck = [episode.score for episode in within(at_random, agent.steps / 50)]
        plan = {name: vars(self.plan)[name] for name in ("agent", "env", "env_args", "check_every")}
        result = {
            "env": self.plan.env,
            "seed": agent.settings.seed,
            "steps": agent.steps,
            "seconds": log.seconds,
            "solved_steps": log.solved_steps,
            "solved_seconds": log.solved_seconds,
            "threshold": self.plan.threshold,
            "diverged": self.diverged,
            "best_steps": log.best_steps,
            "last_mean": last["test_mean"],
            **best,
            "random_returns": luck,
            "checks": log.checks,
            "settings": plan | asdict(agent.settings),
            "measured": measured(kept) if isinstance(kept, Tuned) else None,
            "code": self.plan.code,
            "versions": {
                "python": platform.python_version(),
                "numpy": np.__version__,
                "gymnasium": gymnasium.__version__,
            },
        }
        storage.save_result(self.folder, result)
        return result | {"folder": str(self.folder)}


def measured(agent: Tuned) -> dict[str, Any]:
    scales = agent.rescale.scale[agent.rescale.scale > 0].tolist() or [0]
    names = ("reward_scale", "hold", "holds_in_play", "exploration")
    return {"input_scale": [min(scales), max(scales)]} | {n: getattr(agent, n) for n in names}
