"""Every setting of the DQN, declared once, and the presets that choose their values.

A step is one step of the environment. A decision is one choice by the agent: `hold` steps.
"""

from dataclasses import dataclass, field, fields
from typing import Any

from plumbing.errors import check_range
from plumbing.limits import check_names, checked


def setting(default: Any, purpose: str, *allowed: Any) -> Any:
    """`allowed` is the lowest and the highest value of a number, or the choices for a word."""
    return field(default=default, metadata={"help": purpose, "allowed": allowed})


@dataclass(frozen=True)
class Settings:
    """These defaults are the `plain` preset: the DQN of the courses."""

    env: str = setting("LunarLander-v3", "a Gymnasium id, or module:Name-v0 for your own")
    env_args: dict[str, Any] = field(
        default_factory=dict, metadata={"help": "for gymnasium.make, such as enable_wind=True"}
    )
    seed: int = setting(0, "fixes every random choice of the run", 0, 2**32 - 1)
    steps: int = setting(400_000, "how long to train", 1, 10**9)
    check_every: int = setting(10_000, "steps between greedy checks, until solved", 1, 10**9)

    hidden: tuple[int, ...] = setting((64, 64), "the widths of the hidden layers", 1, 10_000)
    activation: str = setting("relu", "the bend between layers", "relu", "tanh", "elu")
    loss: str = setting("mse", "how a TD error is charged", "mse", "huber")
    lr: float = setting(0.001, "Adam's learning rate", 1e-12, 10**6)
    gamma: float = setting(0.99, "the discount per decision", 0, 1)
    epsilon_decay: float = setting(0.995, "multiplies epsilon after each episode", 0, 1)
    epsilon_min: float = setting(0.01, "where epsilon stops falling", 0, 1)

    buffer_size: int = setting(100_000, "decisions that the replay holds", 1, 10**9)
    batch_size: int = setting(64, "transitions in an update", 1, 100_000)
    warmup: int = setting(1000, "random decisions before learning starts", 1, 10**9)
    update_every: int = setting(4, "decisions between updates", 1, 10**9)
    target_update: str = setting("soft", "how the target network follows", "soft", "copy", "none")
    tau: float = setting(0.01, "how far a soft target moves after each update", 1e-9, 1)
    copy_every: int = setting(250, "updates between copies, for --target-update copy", 1, 10**9)

    double: bool = setting(False, "Double DQN: one network picks the action, the other values it")
    prioritized: bool = setting(False, "replay surprising transitions more often")
    importance: bool = setting(True, "correct the bias of prioritized replay with weights")

    hold: int = setting(1, "steps for which each action is held", 1, 1000)
    n_step: int = setting(1, "decisions joined into one transition", 1, 1000)
    normalize: bool = setting(False, "divide each input by the range that it had in the warm-up")
    input_scale: tuple[float, ...] = setting((1.0,), "multiplies all inputs, or each", 1e-9, 10**9)
    reward_scale: float = setting(1.0, "multiplies rewards inside the learner only", 1e-9, 10**6)
    lr_decay: float = setting(0.0, "the fraction of lr that is gone by the end of the run", 0, 1)

    def __post_init__(self) -> None:
        for declared in fields(self):
            value = checked(declared, getattr(self, declared.name))
            object.__setattr__(self, declared.name, value)
        check_range("warmup (which must cover n_step)", self.warmup, self.n_step, 10**9)


# The tuned preset is plain DQN, with these changes everywhere,
TUNED: dict[str, Any] = dict(
    lr=0.002, lr_decay=0.99, tau=0.025, n_step=3, update_every=1, check_every=5000
)

# and with these for the environment. A name that is not here gets those of "any other".
TUNED_FOR: dict[str, dict[str, Any]] = {
    "LunarLander-v3": dict(
        steps=300_000,
        hold=4,
        gamma=0.975,
        activation="tanh",  # bounded: with ReLU, Q can run away in states beyond those seen
        loss="huber",
        reward_scale=0.05,
        input_scale=(3, 1.3, 2.2, 2.5, 2, 2.5, 0.5, 0.5),  # x, y, their speeds, angle, spin, legs
        n_step=2,
        lr=0.0025,
        buffer_size=30_000,
        warmup=100,
        epsilon_decay=0.92,
        epsilon_min=0.04,
    ),
    "CartPole-v1": dict(
        steps=30_000,
        check_every=2500,
        hold=2,
        reward_scale=0.1,
        normalize=True,
        input_scale=3,
        warmup=300,
        epsilon_decay=0.97,
        epsilon_min=0.05,
    ),
    "MountainCar-v0": dict(
        steps=120_000,
        hold=3,
        gamma=0.98,
        n_step=2,
        activation="tanh",
        lr=0.004,
        reward_scale=0.1,
        input_scale=(5, 70),  # position, speed
        warmup=100,
        epsilon_decay=0.95,
        epsilon_min=0.05,
    ),
    "Acrobot-v1": dict(
        steps=200_000,
        check_every=2500,
        hold=2,
        gamma=0.98,
        n_step=2,
        loss="huber",
        reward_scale=0.1,
        normalize=True,
        input_scale=3,
        warmup=500,
        epsilon_decay=0.8,
    ),
    "any other": dict(
        steps=100_000,
        activation="tanh",
        update_every=2,
        double=True,
        normalize=True,
        input_scale=3,
        epsilon_decay=0.99,
        epsilon_min=0.1,
    ),
}
PRESETS = ("tuned", "plain")


def choose(preset: str = "tuned", **changes: Any) -> Settings:
    """A preset's settings for the environment, with your changes on top.

    >>> choose("plain", env="CartPole-v1", gamma=0.9).gamma
    0.9
    """
    check_names("preset", [preset], PRESETS)
    check_names("setting", changes, [declared.name for declared in fields(Settings)])
    if preset == "plain":
        return Settings(**changes)
    for_env = TUNED_FOR.get(changes.get("env", Settings.env), TUNED_FOR["any other"])
    return Settings(**TUNED | for_env | changes)
