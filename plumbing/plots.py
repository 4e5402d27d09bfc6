"""The learning curve, for both sides. Needs the `plot` extra."""

from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from plumbing.averages import running_mean


def draw_returns(axes: Axes, at: ArrayLike, returns: ArrayLike) -> None:
    axes.plot(at, returns, linewidth=0.6, alpha=0.3, label="each episode")
    axes.plot(at, running_mean(returns), color="navy", label="100-episode average")
    axes.set_ylabel("return")
