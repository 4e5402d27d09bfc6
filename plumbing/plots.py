"""The figures of a run and of a sweep, as ordinary matplotlib figures. Needs the `plot` extra."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from numpy.typing import ArrayLike, NDArray

from plumbing.averages import interval, rounded, running_mean

ENGINES = {"nothing": "0.85", "left engine": "C0", "main engine": "C3", "right engine": "C2"}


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


def training_figure(history: Mapping[str, Any], env: str, threshold: float | None) -> Figure:
    figure = Figure((9, 6), layout="constrained")
    layout: Any = [3 * ["return"], ["length", "epsilon", "loss"]]
    panels = figure.subplot_mosaic(layout, height_ratios=[2, 1])
    draw_returns(panels["return"], history["return"], threshold)
    panels["return"].set_title(literal(env))
    for name, label in {"length": "length in steps", "epsilon": "epsilon", "loss": "loss"}.items():
        panels[name].plot(history["episode"], history[name], linewidth=0.8)
        panels[name].set(xlabel="training episode", ylabel=label)
    if (history["loss"] > 0).any():
        panels["loss"].set_yscale("log")
    return figure


def scores_figure(scores: Sequence[float], env: str, threshold: float | None) -> Figure:
    figure = Figure((7, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(np.arange(len(scores)) + 1, scores, "o", markersize=4)
    mean = float(np.mean(scores))
    axes.axhline(mean, color="navy", label=f"mean ({rounded(mean)})")
    draw_threshold(axes, threshold)
    axes.set(xlabel="test episode", ylabel="return", title=literal(f"{env}: the best agent"))
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def values_figure(agent: Any) -> Figure:
    """A slice through the lander's eight dimensions: above the pad, and sinking slowly."""
    angle, height = np.meshgrid(np.linspace(-0.6, 0.6, 121), np.linspace(0, 1.4, 141))
    states = np.zeros((angle.size, 8), np.float32)
    states[:, 1], states[:, 3], states[:, 4] = height.ravel(), -0.3, angle.ravel()
    q = agent.values(states).reshape(*angle.shape, -1)

    figure = Figure((10, 4), layout="constrained")
    figure.suptitle("Above the pad, with a vertical speed of -0.3 and no drift or spin")
    left, right = figure.subplots(1, 2, sharey=True)
    figure.colorbar(left.pcolormesh(angle, height, q.max(axis=2)), label="value: the highest Q")
    colours = ListedColormap(list(ENGINES.values()))
    chosen = right.pcolormesh(angle, height, q.argmax(axis=2), cmap=colours, vmin=-0.5, vmax=3.5)
    figure.colorbar(chosen, label="chosen action").set_ticks(range(4), labels=list(ENGINES))
    left.set(xlabel="angle in radians", ylabel="height")
    right.set(xlabel="angle in radians")
    return figure


def run_figures(
    agent: Any, history: Mapping[str, Any], result: Mapping[str, Any] | None
) -> dict[str, Figure]:
    """A run that has not finished has no test to draw yet."""
    from gymnasium import registry

    env = agent.settings.env
    threshold = (
        result["threshold"] if result else getattr(registry.get(env), "reward_threshold", None)
    )
    figures = {"training": training_figure(history, env, threshold)}
    if result:
        figures["test"] = scores_figure(result["test_returns"], env, threshold)
    if env == "LunarLander-v3":
        figures["values"] = values_figure(agent)
    return figures


def draw_band(axes: Axes, x: NDArray[Any], curves: ArrayLike, label: str) -> None:
    """The mean of one curve per seed, inside its 95% interval."""
    mean, half = interval(curves)
    (line,) = axes.plot(x, mean, label=literal(label))
    axes.fill_between(x, mean - half, mean + half, color=line.get_color(), alpha=0.15, linewidth=0)


def draw_curves(axes: Axes, groups: Mapping[str, Sequence[Mapping[str, Any]]]) -> None:
    """Each label's 100-episode average against steps, as far as all of its runs got."""
    for label, histories in groups.items():
        if histories := [history for history in histories if len(history["steps"])]:
            steps = np.linspace(0, min(history["steps"][-1] for history in histories), 200)
            curves = [np.interp(steps, h["steps"], running_mean(h["return"])) for h in histories]
            draw_band(axes, steps, curves, label)
    axes.set(xlabel="steps", ylabel="training return, 100-episode average")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))  # 200k, since 200000 would crowd
    if axes.lines:
        axes.legend(fontsize="small")


def sweep_figure(groups: Mapping[str, Sequence[Mapping[str, Any]]], env: str) -> Figure:
    figure = Figure((8, 4.5), layout="constrained")
    axes = figure.subplots()
    draw_curves(axes, groups)
    axes.set_title(literal(f"{env}: mean and 95% interval across seeds"))
    return figure
