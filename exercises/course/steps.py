"""The steps of the assignment, in reading order."""

from collections.abc import Collection
from typing import NamedTuple

CHAPTERS = {1: "tabular_q", 2: "nn", 3: "replay", 4: "lander"}


class Step(NamedTuple):
    number: int
    module: str
    name: str
    functions: tuple[str, ...]  # that the student writes
    needs: tuple[int, ...] = ()  # earlier steps that its check runs through

    @property
    def optional(self) -> bool:
        return self.module == "extras"

    @property
    def task(self) -> str:
        return f"{self.module}.py: {', '.join(self.functions) or 'your code solves CartPole'}"


STEPS = [
    Step(1, "tabular_q", "td_target", ("td_target",)),
    Step(2, "tabular_q", "update", ("update",)),
    Step(3, "tabular_q", "episode", ("learn_episode",), needs=(1, 2)),
    Step(4, "nn", "linear", ("Linear.backward",)),
    Step(5, "nn", "activations", ("ReLU.backward", "Tanh.backward", "Softsign.backward")),
    Step(6, "nn", "backpropagation", ("MLP.backward",), needs=(4,)),
    Step(7, "nn", "losses", ("mse", "huber")),
    Step(8, "nn", "adam", ("Adam.step",)),
    Step(9, "replay", "ring_buffer", ("Replay.add", "Replay.sample")),
    Step(10, "replay", "n_step", ("join", "NStep.push")),
    Step(11, "lander", "batch_target", ("td_target",)),
    Step(12, "lander", "follow", ("follow",)),
    Step(13, "lander", "act", ("Agent.act",)),
    Step(14, "lander", "targets", ("Agent.targets",), needs=(11,)),
    Step(15, "lander", "learn", ("Agent.learn",)),
    Step(16, "lander", "train", ("train",)),
    Step(17, "lander", "cartpole", (), needs=tuple(range(4, 17))),
    Step(18, "extras", "sarsa", ("sarsa_episode",), needs=(1, 2)),
    Step(19, "extras", "layer_norm", ("LayerNorm.backward",)),
    Step(20, "extras", "stalled_loss", ("td_loss",)),
    Step(21, "extras", "jumpy_targets", ("SlowCopy.__init__",), needs=(12,)),
]


def assigned(chapters: Collection[int]) -> list[Step]:
    """The steps of these chapters, CartPole if it would run any of them, and the optional ones."""
    modules = {"extras", *(CHAPTERS[chapter] for chapter in chapters)}
    return [s for s in STEPS if (s.module in modules if s.functions else max(chapters) > 1)]
