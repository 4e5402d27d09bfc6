"""Keep a row for each episode of training."""

import math
import time

import numpy as np

from lander import Agent, Step
from nn import Array

COLUMNS = ("episode", "steps", "seconds", "return", "length", "epsilon", "loss", "q", "obtained")


class History:
    """`q` is what the agent expected of an episode's first state, and `obtained` what it got: the
    discounted sum of the rewards that it saw. `loss` is the mean of the episode's updates.
    """

    def __init__(self, agent: Agent, rows: list[list[float]] | None = None) -> None:
        self.agent, self.rows, self.began = agent, rows or [], time.perf_counter()
        self.losses: list[float] = []
        self.length, self.epsilon, self.q, self.obtained = 0, agent.epsilon, 0.0, 0.0

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.began

    def add(self, step: Step) -> None:
        """Call with every step of `lander.train`."""
        agent, transition = self.agent, step.transition
        if self.length == 0:
            self.epsilon, self.obtained, self.losses = agent.epsilon, 0.0, []
            self.q = float(agent.values(transition.state).max())
        self.obtained += agent.settings.gamma**self.length * transition.reward
        self.length = 0 if step.episode_over else step.length
        if step.loss is not None:
            self.losses.append(step.loss)
        if step.episode_over:
            loss = sum(self.losses) / len(self.losses) if self.losses else math.nan
            played = [agent.episodes, agent.steps, self.seconds, step.score, step.length]
            self.rows.append([*played, self.epsilon, loss, self.q, self.obtained])

    @property
    def table(self) -> Array:
        return np.array(self.rows).reshape(-1, len(COLUMNS))


def columns(table: Array) -> dict[str, Array]:
    return dict(zip(COLUMNS, table.T, strict=True))
