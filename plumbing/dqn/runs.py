"""Supervise a training loop: show its progress, check it, save it, and test it."""

import math
import platform
import re
import sys
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from copy import copy, deepcopy
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium
import numpy as np

import lander
from lander import Agent, Step
from plumbing import errors
from plumbing.averages import clears, first_to_reach, rounded
from plumbing.dqn import plans, playing, storage
from plumbing.dqn.storage import Folder, Result
from plumbing.environments import Checked
from plumbing.errors import InputError, Progress, check_names, check_range
from plumbing.files import locked

SAVE_EVERY = 15  # seconds, and as many again for each second that a save takes
CHECK_SEEDS, PLAY_OFF_SEEDS = range(2**32 - 1100, 2**32 - 1000), range(2**32 - 1000, 2**32)
FILES = r"(checkpoint|agent).npz|episodes.csv|result.json|(training|curve|test|values).png"


def run(out: Folder | None = None, *, quiet: bool = False, **changes: Any) -> Result:
    """Train, test and save: `run(env="CartPole-v1", gamma=0.9)`. Returns result.json's contents."""
    plan, agent, env = plans.prepare(**changes)
    with closing(env):
        storage.given(plan, agent)
        state, _ = agent.view(env).reset(seed=0)
        stem = re.sub(r"[^\w-]+", "-", plan.env).strip("-")
        for folder in [Path(out)] if out else (Path("runs", f"{stem}-{n}") for n in count(1)):
            with suppress(FileExistsError):
                folder.resolve().mkdir(parents=True)  # of two runs that race for it, one wins
                break
        with locked(folder):
            if any(re.fullmatch(FILES, path.name) for path in folder.iterdir()):
                raise InputError(f"{folder} already has a run. Choose another --out, or --resume.")
            best, history = snapshot(agent), History(agent)
            return Run(folder, plan, agent, env, best, [state], Log(), history).go(quiet)


def resume(folder: Folder, agent: Any = None, env: Any = None, **budget: Any) -> Result:
    """Go on with a run. `steps` or `episodes` sets a new total, and the schedules stretch to it."""
    quiet = budget.pop("quiet", False)
    check_names("budget", budget, ("steps", "episodes"))
    budget = {name: plans.checked(name, int, total) for name, total in budget.items()}
    folder = storage.archive_in(folder).parent  # put no lock in a foreign folder
    with locked(folder):
        saved = storage.Saved(folder)
        last, best = saved.agent("last", agent), saved.agent("best", agent)
        plan, log, states = saved.plan, Log(**saved.meta["log"]), list(saved.states)
        best.settings, history = last.settings, History(last)
        history.columns = {name: column.tolist() for name, column in saved.history.items()}
        del saved  # a second copy of the replay
        for name, total in budget.items():
            check_range(f"{name} (the new total)", total, getattr(last, name) + 1, 10**9)
        if budget:
            vars(last.settings).update({"steps": 10**9, "episodes": 10**9} | budget)
            plan.until_solved = plan.until_solved and not log.solved_steps
        with closing(plans.reopen(plan, last, env)) as made:
            if last.progress < 1:
                (folder / "result.json").unlink(missing_ok=True)
            return Run(folder, plan, last, made, best, states, log, history).go(quiet)


class History:
    """In each of `storage.COLUMNS`, a number for each episode of training.

    `q` is what the agent expected of the first state, and `obtained` the discounted return it got.
    """

    def __init__(self, agent: Agent) -> None:
        self.agent, self.began, self.length = agent, time.perf_counter(), 0
        self.columns: dict[str, list[float]] = {name: [] for name in storage.COLUMNS}

    def add(self, step: Step) -> None:
        """Call with every step of `lander.train`."""
        agent = self.agent
        if self.length == 0:
            self.epsilon, self.obtained, self.losses = agent.epsilon, 0.0, list[float]()
            self.q = float(agent.values(step.transition.state).max())
        self.obtained += agent.settings.gamma**self.length * step.transition.reward
        self.length = 0 if step.episode_over else step.length
        if step.loss is not None:
            self.losses.append(step.loss)
        if step.episode_over:
            seconds = time.perf_counter() - self.began
            loss = sum(self.losses) / len(self.losses) if self.losses else math.nan
            played = [agent.episodes, agent.steps, seconds, step.score, step.length]
            row = [*played, self.epsilon, loss, self.q, self.obtained]
            for column, number in zip(self.columns.values(), row, strict=True):
                column.append(number)


@dataclass
class Log:
    seconds: float = 0.0  # of training, without checks and saving
    checks: list[tuple[int, float, int]] = field(default_factory=list)  # steps, mean, episodes
    best_steps: int = 0
    solved_steps: int | None = None
    solved_seconds: float | None = None


@dataclass
class Run:
    folder: Path
    plan: plans.Plan
    agent: Agent
    env: Checked
    best: Agent
    states: list[Any]  # a few, on which a reopened agent must repeat its Qs
    log: Log
    history: History

    def go(self, quiet: bool) -> Result:
        self.progress = Progress(1, self.agent.progress, quiet=quiet)
        budgets = {unit: getattr(self.agent.settings, unit) for unit in ("steps", "episodes")}
        budget = " or ".join(f"{n:,} {unit}" for unit, n in budgets.items() if n < 10**9)
        self.progress.say(f"Training on {self.env.name} for {budget}, in {self.folder}")
        try:
            # An overflow is reported once, as divergence, not as a stream of NumPy warnings.
            with np.errstate(all="ignore"), errors.deferred_interrupts() as self.stops:
                self.save()
                try:
                    diverged = self.train()
                    if not diverged:
                        self.choose()
                finally:
                    self.save()
                return self.test(diverged)
        except KeyboardInterrupt:
            line = command_for("--resume", self.folder, self.plan)
            self.progress.say(f"Stopped. To go on: {line}")
            raise

    def train(self) -> bool:
        """Returns whether it diverged: whether Q, or the root of the loss, dwarfs every reward."""
        agent, log, history = self.agent, self.log, self.history
        largest = max([1.0, *map(abs, history.columns["q"][-1:])])  # at first, the last Q
        history.began = time.perf_counter() - log.seconds
        steps = lander.train(agent, self.env)
        while not (self.plan.until_solved and log.solved_steps) and (step := next(steps, None)):
            history.add(step)
            largest = max(largest, abs(step.transition.reward))
            if step.episode_over or agent.transitions % 100 == 0 or self.stops:
                log.seconds = time.perf_counter() - history.began
                if not (abs(history.q) < 1e4 * largest and (step.loss or 0) < 1e8 * largest**2):
                    return True
                self.pause(step)
                history.began = time.perf_counter() - log.seconds
        return False

    def pause(self, step: Step) -> None:
        agent = self.agent
        self.states = [*self.states[-15:], step.transition.state]
        self.heed()
        if step.episode_over and agent.progress < 1:  # so the environment is free for a check
            every = self.plan.check_every or max(1, round(agent.steps / agent.progress / 10))
            if agent.steps // every > self.checked_at // every:
                self.check()
        if self.progress.due(agent.progress):
            average = rounded(fmean(self.history.columns["return"][-100:] or [math.nan]))
            status = f"step {agent.steps:7,}  episode {agent.episodes:4}  average {average:>6}"
            self.progress.show(agent.progress, f"{status}  epsilon {agent.epsilon:.2f}")
        if time.perf_counter() > self.save_at:
            self.save()

    def heed(self, *_: object) -> None:
        """Called where it is safe to stop."""
        if self.stops:
            raise self.stops[0]

    def save(self) -> None:
        began, columns = time.perf_counter(), self.history.columns
        storage.save(self.folder, self.plan, self.agent, self.best, self.states, self.log, columns)
        now = time.perf_counter()
        self.save_at = now + SAVE_EVERY * (1 + now - began)

    def play(self, agent: Agent, seeds: range, steps: float, rule: Any = None) -> Iterator[Any]:
        return playing.games(agent, self.env, seeds, steps, rule, self.heed)

    @property
    def checked_at(self) -> int:
        return self.log.checks[-1][0] if self.log.checks else 0

    def check(self) -> None:
        """Play a few episodes, and more while they might show that the task is solved."""
        agent, log, goal = self.agent, self.log, self.plan.threshold
        scores, steps, gap = [], 0, agent.steps - self.checked_at
        goal = math.inf if goal is None or log.solved_steps else goal
        for episode in self.play(agent, CHECK_SEEDS, math.inf):
            scores.append(episode.score)
            steps += episode.length
            is_enough = steps > gap / (20 if len(scores) >= 5 else 3)
            if is_enough and (len(scores) >= 30 or fmean(scores) < goal):
                break
        mean = fmean(scores)
        to_beat = [score for at, score, _ in log.checks if at == log.best_steps] or [-math.inf]
        log.checks.append((agent.steps, mean, len(scores)))
        if len(scores) >= 30 and clears(scores, goal):
            log.solved_steps, log.solved_seconds = agent.steps, log.seconds
            when = f"At step {agent.steps:,}, after {log.seconds:.1f} s of training,"
            self.progress.say(f"{when} greedy play averages {mean:.4g}, above the {goal:g} needed.")
        if mean >= max(to_beat) or log.solved_steps == agent.steps:
            self.best, log.best_steps = snapshot(agent), agent.steps

    def choose(self) -> None:
        """DQN can collapse. An earlier agent is kept only if it clearly wins on new episodes."""
        agent, log = self.agent, self.log
        if self.checked_at < agent.steps:
            self.check()
        if log.best_steps < agent.steps:
            games = [self.play(a, PLAY_OFF_SEEDS, agent.steps / 3) for a in (self.best, agent)]
            gains, steps = [], 0
            for earlier, last in zip(*games, strict=False):
                gains.append(earlier.score - last.score)
                steps += max(earlier.length, last.length)
                if len(gains) >= 10 and steps > agent.steps / 40:
                    break
            if not (len(gains) >= 5 and any(gains) and clears(gains, 0)):
                self.best, log.best_steps = snapshot(agent), agent.steps

    def test(self, diverged: bool) -> Result:
        agent, plan, steps = self.agent, self.plan, max(playing.TEST_STEPS, self.agent.steps)
        seeds = range(plan.test_seed, plan.test_seed + 100)
        last = best = playing.summarise(self.play(agent, seeds, steps))
        if self.log.best_steps < agent.steps:
            best = playing.summarise(self.play(self.best, seeds, steps))
        luck = self.play(agent, seeds, agent.steps / 100, playing.at_random(agent))
        result: Result = {"env": plan.env, "threshold": plan.threshold, "seed": agent.settings.seed}
        result |= {"steps": agent.steps, "diverged": diverged, "last_mean": last["test_mean"]}
        result["solved_episode"] = first_to_reach(self.history.columns["return"], plan.threshold)
        result |= asdict(self.log) | best | {"random_returns": [game.score for game in luck]}
        result["settings"] = asdict(plan) | asdict(agent.settings)
        result["versions"] = {module.__name__: module.__version__ for module in (np, gymnasium)}
        result["versions"]["python"] = platform.python_version()
        storage.save_json(self.folder / "result.json", result)
        if agent.updates == 0:
            remedy = "Train for longer, or give a smaller --warmup."
            errors.note(f"no update was made, so nothing was learned. {remedy}")
        draws = "rgb_array" in self.env.metadata.get("render_modes", ())
        return result | {"folder": str(self.folder), "draws": draws}


def snapshot(agent: Agent) -> Agent:
    """A copy to play with. It shares the replay, and whatever cannot be copied, such as a file."""
    shared = agent.settings, agent.observation_space, agent.action_space
    memo = {id(thing): thing for thing in (*shared, agent.replay, agent.optimiser)}
    twin = memo[id(agent)] = copy(agent)
    for name, value in vars(agent).items():
        with suppress(Exception):
            vars(twin)[name] = deepcopy(value, memo)
    return twin


def command_for(flag: str, folder: Path, plan: plans.Plan) -> str:
    """A line to paste, in the form that the user has: the installed command, or the script."""
    program = "lander" if Path(sys.argv[0]).name in ("lander", "lander.exe") else "python lander.py"
    path = str(folder) if re.fullmatch(r"[\w./\\:=,+-]+", str(folder)) else f'"{folder}"'
    agent = "" if plan.agent in plans.OURS else f" --agent {plan.agent}"
    line = f"{program} {flag} {path}{agent}" + (f" --env {plan.env}" if ":" in plan.env else "")
    return line.replace("__main__:", f"{Path(sys.argv[0]).stem}:")
