"""What the figures of both sides share. Needs the `plot` extra."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from plumbing.averages import running_mean


def literal(text: str) -> str:
    """Stop matplotlib from reading a user's dollar signs as mathematics."""
    return text.replace("$", r"\$")


def draw_threshold(axes: Axes, threshold: float | None) -> None:
    if threshold is not None:
        axes.axhline(threshold, color="C2", linestyle="--", label=f"solved ({threshold:g})")


def draw_returns(axes: Axes, returns: ArrayLike, threshold: float | None = None) -> None:
    episodes = np.arange(np.size(returns)) + 1
    axes.plot(episodes, returns, linewidth=0.6, alpha=0.4, label="each episode")
    axes.plot(episodes, running_mean(returns), color="navy", label="100-episode average")
    draw_threshold(axes, threshold)
    axes.set(xlabel="training episode", ylabel="return")
    axes.legend(loc="lower right")
