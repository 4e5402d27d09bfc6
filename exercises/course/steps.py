"""The steps of the assignment, in reading order."""

from collections.abc import Collection
from typing import NamedTuple

CHAPTERS = {1: "tabular_q", 2: "nn", 3: "replay", 4: "lander"}


class Step(NamedTuple):
    number: int
    chapter: int
    name: str  # of its check, in check_<the chapter's module>.py
    functions: tuple[str, ...]  # that the student writes
    needs: tuple[int, ...] = ()  # earlier steps that its check runs through
    seconds: float = 5  # of processor time, after which it counts as an endless loop

    @property
    def module(self) -> str:
        return CHAPTERS[self.chapter]

    @property
    def task(self) -> str:
        return f"{self.module}.py: {', '.join(self.functions) or 'your code solves CartPole'}"


BENDS = ("ReLU.backward", "Tanh.backward", "Softsign.backward", "ELU.backward")
STEPS = [
    Step(1, 1, "td_target", ("td_target",)),
    Step(2, 1, "update", ("update",)),
    Step(3, 1, "episode", ("learn_episode",), needs=(1, 2)),
    Step(4, 2, "linear", ("Linear.backward",)),
    Step(5, 2, "activations", BENDS),
    Step(6, 2, "backpropagation", ("MLP.backward",), needs=(4,)),
    Step(7, 2, "losses", ("mse", "huber")),
    Step(8, 2, "adam", ("Adam.step",)),
    Step(9, 3, "ring_buffer", ("Replay.add", "Replay.sample")),
    Step(10, 3, "n_step", ("join", "NStep.push")),
    Step(11, 4, "batch_target", ("td_target",)),
    Step(12, 4, "follow", ("follow",)),
    Step(13, 4, "act", ("Agent.act",)),
    Step(14, 4, "targets", ("Agent.targets",), needs=(11,)),
    Step(15, 4, "learn", ("Agent.learn",)),
    Step(16, 4, "train", ("train",)),
    Step(17, 4, "cartpole", (), needs=tuple(range(4, 17)), seconds=120),
]


def assigned(chapters: Collection[int]) -> list[Step]:
    """The steps of these chapters, and the last one too if it would run any of them."""
    *written, last = STEPS
    steps = [step for step in written if step.chapter in chapters]
    return [*steps, last] if any(step.number in last.needs for step in steps) else steps
