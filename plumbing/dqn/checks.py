"""Checks: greedy episodes during training, which say when it is solved and which agent to keep."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from lander import Agent
from plumbing.dqn.plans import Plan
from plumbing.dqn.scoring import EPISODES, Episode


@dataclass
class Log:
    """What the checks have found."""

    seconds: float = 0.0  # of training, without the checks
    checks: list[tuple[int, float, int]] = field(default_factory=list)  # steps, mean, episodes
    spent: int = 0  # steps played in checks
    record: list[float] = field(default_factory=list)  # the scores of the highest check
    best_steps: int = 0
    solved_steps: int | None = None
    solved_seconds: float | None = None

    @property
    def latest(self) -> int:
        return self.checks[-1][0] if self.checks else 0

    def goal(self, plan: Plan) -> float | None:
        """The score to seek, until a check has reached it."""
        return plan.threshold if self.solved_steps is None else None

    def is_due(self, agent: Agent, plan: Plan) -> bool:
        """Checks wait while they have played more than their share of the run's steps."""
        total, every = agent.steps / agent.progress, plan.check_every
        if self.goal(plan) is None:  # less is at stake
            every = max(every, round(total / 10))
        can_afford = plan.until_solved or self.spent <= (total + agent.steps) / 6
        return can_afford and agent.steps // every > self.latest // every

    def has_ended_a_half(self, agent: Agent) -> bool:
        """Whether the run has passed its middle, or its end, since the latest check."""
        progress_then = agent.progress * self.latest / agent.steps
        return progress_then < 0.5 <= agent.progress or agent.progress >= 1

    def check(self, agent: Agent, plan: Plan, played: Iterable[Episode]) -> None:
        """DQN can collapse, so the best agent is the latest that is not clearly worse."""
        goal, scores, steps = self.goal(plan), [], 0
        for episode in played:
            scores.append(episode.score)
            steps += episode.length
            is_enough = steps > agent.steps / agent.progress / 100 or len(scores) >= 30
            if is_enough and (goal is None or not may_pass(scores, goal)):
                break
        self.checks.append((agent.steps, fmean(scores), len(scores)))
        if goal is not None and passes(scores, goal):
            self.solved_steps, self.solved_seconds, self.record = agent.steps, self.seconds, []
        else:
            self.spent += steps
        if not is_clearly_worse(scores, self.record):
            self.best_steps = agent.steps
        if not self.record or fmean(scores) >= fmean(self.record[: len(scores)]):
            self.record = scores


def error(scores: Sequence[float]) -> float:
    """The standard error: how far luck typically moves a mean of this many."""
    return float(np.std(scores)) / math.sqrt(len(scores))


def passes(scores: Sequence[float], threshold: float) -> bool:
    """Of many checks one will be lucky, so a pass must clear the bar by more than luck.

    >>> passes([210] * 100, 200), passes([110, 310] * 50, 200), passes([300] * 99, 200)
    (True, False, False)
    """
    return len(scores) == EPISODES and fmean(scores) - 2 * error(scores) >= threshold


def may_pass(scores: Sequence[float], threshold: float) -> bool:
    """Whether a check that has begun like this is worth playing on."""
    bar = threshold + 2 * float(np.std(scores)) / math.sqrt(EPISODES)
    return fmean(scores) + error(scores) >= bar or len(scores) < 3


def is_clearly_worse(scores: Sequence[float], record: Sequence[float]) -> bool:
    """All checks play the same episodes, so compare them one by one.

    >>> is_clearly_worse([5, 9, 1], [6, 7, 3]), is_clearly_worse([5, 6, 1], [6, 7, 3])
    (False, True)
    """
    gains = [new - old for new, old in zip(scores, record, strict=False)]
    return bool(gains) and fmean(gains) + 2 * error(gains) < 0
