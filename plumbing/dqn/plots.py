"""The figures of a run and of a comparison, as matplotlib figures. Needs the `plot` extra."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import EngFormatter
from numpy.typing import ArrayLike

from lander import Agent
from nn import Array
from plumbing.averages import interval, rounded, running_mean
from plumbing.dqn.checks import Log
from plumbing.dqn.films import ENGINES
from plumbing.dqn.plans import LANDER
from plumbing.dqn.storage import Result
from plumbing.plots import draw_returns

Columns = Mapping[str, Array]
X_COLUMN = {"steps": "steps", "episodes": "episode"}


class Figure(matplotlib.figure.Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows this, even if pyplot has never been imported."""
        self.savefig(png := io.BytesIO(), format="png")
        return png.getvalue()


def literal(text: str) -> str:
    """Stop matplotlib from reading a user's dollar signs as mathematics."""
    return text.replace("$", r"\$")


def draw_threshold(axes: Axes, threshold: float | None) -> None:
    if threshold is not None:
        axes.axhline(threshold, color="C2", linestyle="--", label=f"solved ({threshold:g})")


def label_x(axes: Axes, x: str) -> None:
    axes.set_xlabel(f"training {x}")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))  # 200k, since 200000 would crowd


def training_figure(history: Columns, log: Log, threshold: float | None, x: str) -> Figure:
    figure = Figure((10, 7.5))
    layout: Any = [2 * ["return"], ["q", "length"], ["epsilon", "loss"]]
    margins = {"left": 0.09, "right": 0.98, "top": 0.95, "bottom": 0.07, "hspace": 0.2}
    panels = figure.subplot_mosaic(
        layout, height_ratios=[4, 2, 1.3], sharex=True, gridspec_kw=margins
    )
    at, window = history[X_COLUMN[x]], max(1, len(history["steps"]) // 30)

    def place(steps: Any) -> Any:
        return steps if x == "steps" else history["steps"].searchsorted(steps, "right")

    top = panels["return"]
    draw_returns(top, at, history["return"])
    draw_threshold(top, threshold)
    if log.checks:
        steps, means, _ = np.transpose(log.checks)
        top.plot(place(steps), means, "o-", color="C1", markersize=4, label="greedy checks")
        top.axvline(place(log.best_steps), color="C3", linestyle=":", label="best agent")
    top.legend(loc="lower right")
    top.tick_params(labelbottom=True)
    for name, label in {"q": "predicted Q", "obtained": "discounted return obtained"}.items():
        known = ~np.isnan(history[name])  # older runs did not record them
        panels["q"].plot(at[known], running_mean(history[name][known], window), label=label)
    panels["q"].legend(fontsize="small")
    panels["length"].plot(at, running_mean(history["length"], window))
    panels["epsilon"].plot(at, history["epsilon"])
    panels["loss"].plot(at, history["loss"], linewidth=0.6)
    if (history["loss"] > 0).any():
        panels["loss"].set_yscale("log")
        panels["loss"].minorticks_off()
    for name, axes in panels.items():
        axes.set_ylabel({"q": "from the first state", "length": "episode length"}.get(name, name))
    label_x(panels["epsilon"], x)
    label_x(panels["loss"], x)
    return figure


def scores_figure(result: Result, threshold: float | None) -> Figure:
    figure = Figure((7, 4))
    axes = figure.subplots(gridspec_kw={"left": 0.13, "right": 0.98, "top": 0.92, "bottom": 0.22})
    for key, name, colour in [("test_returns", "agent", "C0"), ("random_returns", "random", "0.5")]:
        if scores := result.get(key):
            label = f"{name}: mean {rounded(float(np.mean(scores)))}"
            axes.plot(np.arange(len(scores)) + 1, scores, "o", color=colour, ms=4, label=label)
    draw_threshold(axes, threshold)
    axes.set(xlabel="test episode", ylabel="return")
    figure.legend(loc="lower center", ncols=3, frameon=False)
    return figure


def values_figure(agent: Agent) -> Figure:
    """A slice through the lander's eight dimensions: above the pad, and sinking slowly."""
    angle, height = np.meshgrid(np.linspace(-0.6, 0.6, 121), np.linspace(0, 1.4, 141))
    states = np.zeros((angle.size, 8), np.float32)
    states[:, 1], states[:, 3], states[:, 4] = height.ravel(), -0.3, angle.ravel()
    q = agent.values(states).reshape(*angle.shape, -1)

    figure = Figure((10, 4))
    figure.suptitle("Above the pad, with a vertical speed of -0.3 and no drift or spin")
    margins = {"left": 0.07, "right": 0.92, "bottom": 0.13}
    left, right = figure.subplots(1, 2, sharey=True, gridspec_kw=margins)
    grid: Any = {"extent": (-0.6, 0.6, 0, 1.4), "origin": "lower", "aspect": "auto"}
    figure.colorbar(left.imshow(q.max(axis=2), **grid), label="value: the highest Q")
    colours = ListedColormap(["0.85", "C0", "C3", "C2"])
    chosen = right.imshow(q.argmax(axis=2), colours, vmin=-0.5, vmax=3.5, **grid)
    figure.colorbar(chosen, label="chosen action").set_ticks(range(4), labels=ENGINES)
    left.set(xlabel="angle in radians", ylabel="height")
    right.set(xlabel="angle in radians")
    return figure


def of_agent(
    env: str,
    threshold: float | None,
    history: Columns | None,
    log: Log,
    result: Result | None,
    agent: Agent | None,
    x: str | None,
) -> dict[str, Figure]:
    """As many figures as there is something to draw: an unfinished run has no test yet."""
    figures = {}
    if history:
        figures["training"] = training_figure(history, log, threshold, x or "episodes")
    if result:
        figures["test"] = scores_figure(result, threshold)
    for figure in figures.values():
        figure.axes[0].set_title(literal(env))
    if agent and LANDER in env and (agent.n_inputs, agent.n_actions) == (8, 4):
        figures["values"] = values_figure(agent)
    return figures


def draw_band(axes: Axes, x: Array, curves: ArrayLike, label: str) -> None:
    """The mean of one curve per seed, in its 95% interval as far as any seed has gone."""
    mean, half = interval(curves)
    (line,) = axes.plot(x, mean, ["-", "--", ":"][len(axes.lines) // 10 % 3], label=literal(label))
    low, high = np.clip([mean - half, mean + half], np.min(curves, 0), np.max(curves, 0))
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.15, linewidth=0)


def draw_curves(
    axes: Axes, groups: Mapping[str, Sequence[Columns]], x: str = "steps", y: str = "return"
) -> None:
    """Each label's 100-episode average, as far as all of its runs got."""
    for label, histories in groups.items():
        if curves := [(h[X_COLUMN[x]], running_mean(h[y])) for h in histories if len(h[y])]:
            at = np.linspace(0, min(along[-1] for along, _ in curves), 200)
            draw_band(axes, at, [np.interp(at, *curve) for curve in curves], label)
    axes.set_ylabel(f"training {y}, 100-episode average")
    label_x(axes, x)
    if axes.lines:
        axes.legend(axes.lines, [str(line.get_label()) for line in axes.lines], fontsize="small")


def comparison(groups: Mapping[str, Sequence[Columns]], env: str, x: str, y: str) -> Figure:
    figure = Figure((8, 4.5), layout="constrained")
    axes = figure.subplots()
    draw_curves(axes, groups, x, y)
    several = any(len(histories) > 1 for histories in groups.values())
    axes.set_title(literal(env) + several * ": mean and 95% interval, within the seeds' range")
    return figure
