"""The figures of a run and of a comparison, as matplotlib figures. Needs the `plot` extra."""

import io
import math
from collections.abc import Mapping
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np

from lander import Agent
from nn import Array
from plumbing.averages import first_to_reach, interval, rounded, running_mean, with_interval
from plumbing.dqn import plans, playing, storage
from plumbing.errors import check_names, require

Columns = Mapping[str, Array]
X_COLUMN = {"steps": "steps", "episodes": "episode"}
POINTS = 1000  # more than this in a line would only thicken it


def new_figure(width: float, height: float) -> Any:
    require("matplotlib", "plot")
    from matplotlib.figure import Figure

    class Inline(Figure):
        def _repr_png_(self) -> bytes:
            """A notebook shows this, even if pyplot has never been imported."""
            self.savefig(png := io.BytesIO(), format="png")
            return png.getvalue()

    return Inline((width, height), layout="constrained")


def literal(text: str) -> str:
    """Stop matplotlib from reading a user's dollar signs as mathematics."""
    return text.replace("__main__:", "").replace("$", r"\$").replace(" +- ", " ± ")


def figures(
    source: Any, env: Any = None, agent: Any = None, history: Any = None, x: str = "", y: str = ""
) -> dict[str, Any]:
    """Figures by name: of a run, an agent, a sweep, or a list of runs or of a sweep's variants."""
    require("matplotlib", "plot")
    check_names("x axis", [x or "steps"], X_COLUMN)
    check_names("y axis", [y or "return"], ("return", "length"))
    player: Agent | None
    if isinstance(source, Agent):
        result, log, player = playing.test(source, env), {}, source
        name, goal = result["env"], result["threshold"]
        table = history and {name: np.array(column) for name, column in history.columns.items()}
    elif isinstance(source, str | Path) and Path(source, "checkpoint.npz").exists():
        saved, result = storage.Saved(source), storage.load_result(source)
        name, goal, table = saved.plan.env, saved.plan.threshold, saved.history
        log = saved.meta["log"]
        player = saved.agent("best", agent) if agent or saved.plan.agent in plans.OURS else None
    else:
        return {"curves": comparison(source, x or "steps", y or "return")}
    made = {}
    if table:
        made["training"] = training_figure(table, log, goal, x or "episodes")
        made["curve"] = new_figure(7, 4)
        draw_training(made["curve"].subplots(), table, {}, goal, x or "episodes")
    if result:
        made["test"] = test_figure(result, goal)
    for figure in made.values():
        figure.axes[0].set_title(literal(name))
    if player and plans.LANDER in name and (player.n_inputs, player.n_actions) == (8, 4):
        made["values"] = values_figure(player)
    return made


def draw_returns(axes: Any, at: Any, returns: Any) -> None:
    """Thousands of episodes would merge into a block, so those are drawn as a band."""
    at, stride = np.asarray(at), len(at) // POINTS + 1
    if stride <= 2:
        axes.plot(at, returns, linewidth=0.6, alpha=0.35, label="each episode")
    else:
        parts = np.array_split(returns, 100)
        low, high = np.transpose([np.percentile(part, [10, 90]) for part in parts])
        middles = [part.mean() for part in np.array_split(at, 100)]
        axes.fill_between(middles, low, high, alpha=0.2, label="the middle 80% of episodes")
    axes.plot(at[::stride], running_mean(returns)[::stride], "navy", label="100-episode average")
    axes.set_ylabel("return")


def draw_training(axes: Any, history: Columns, log: Any, goal: float | None, x: str) -> None:
    def place(steps: Any) -> Any:
        return steps if x == "steps" else history["steps"].searchsorted(steps, "right")

    at = history[X_COLUMN[x]]
    draw_returns(axes, at, history["return"])
    if goal is not None:
        axes.axhline(goal, color="C2", linestyle="--", label=f"threshold ({goal:g})")
    if episode := first_to_reach(history["return"], goal):
        label = f"solved at episode {episode:,}"
        axes.plot(at[episode - 1], goal, "*", color="C2", markersize=14, label=label)
    if log.get("checks"):
        steps, means, _ = np.transpose(log["checks"])
        axes.plot(place(steps), means, "o-", color="C1", markersize=4, label="greedy checks")
        axes.axvline(place(log["best_steps"]), color="C3", linestyle=":", label="best agent")
    axes.legend(loc="lower right")
    axes.set_xlabel(f"training {x}")


def training_figure(history: Columns, log: Any, goal: float | None, x: str) -> Any:
    figure, layout = new_figure(10, 8), [2 * ["return"], ["q", "length"], ["epsilon", "loss"]]
    panels = figure.subplot_mosaic(layout, height_ratios=[4, 2, 1.6])
    draw_training(panels["return"], history, log, goal, x)
    at, window = history[X_COLUMN[x]], max(1, len(history["steps"]) // 30)
    labels = {"q": "predicted Q", "obtained": "discounted return obtained"}
    for name in ("q", "obtained", "length", "epsilon", "loss"):
        axes, known = panels.get(name, panels["q"]), np.isfinite(history[name])
        curve = running_mean(history[name][known], 1 if name == "epsilon" else window)
        axes.plot(at[known], curve, label=labels.get(name))
        axes.set_ylabel("from the first state" if name in labels else name)
        axes.locator_params(nbins=5)
    panels["loss"].set_ylim(bottom=0)
    panels["q"].legend(fontsize="small")
    return figure


def test_figure(result: storage.Result, goal: float | None) -> Any:
    figure, scores = new_figure(7, 4), result["test_returns"]
    axes = figure.subplots()
    label = literal(f"agent: mean {with_interval(*interval(scores))}")
    axes.plot(np.arange(len(scores)) + 1, scores, "o", markersize=4, label=label)
    if luck := result.get("random_returns"):
        mean = float(np.mean(luck))
        axes.axhline(mean, color="0.5", linestyle=":", label=f"random play: mean {rounded(mean)}")
    if goal is not None:
        axes.axhline(goal, color="C2", linestyle="--", label=f"threshold ({goal:g})")
    axes.set(xlabel="test episode", ylabel="return")
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    return figure


def values_figure(agent: Agent) -> Any:
    """A slice through the lander's eight dimensions: above the pad, and sinking slowly."""
    from matplotlib.colors import ListedColormap

    angle, height = np.meshgrid(np.linspace(-0.6, 0.6, 121), np.linspace(0, 1.4, 141))
    states = np.zeros((angle.size, 8), np.float32)
    states[:, 1], states[:, 3], states[:, 4] = height.ravel(), -0.3, angle.ravel()
    q, figure = agent.values(states).reshape(*angle.shape, -1), new_figure(10, 4.3)
    figure.suptitle(
        "Each point is a lander sinking slowly above the pad, at that tilt and height.\n"
        "Left: the return still to come, which includes the pay for levelling out and descending. "
        "Right: what it fires."
    )
    tilt = {"xlabel": "tilt in radians, positive to the left"}
    left, right = figure.subplots(1, 2, sharey=True, subplot_kw=tilt)
    grid = {"extent": (-0.6, 0.6, 0, 1.4), "origin": "lower", "aspect": "auto"}
    figure.colorbar(left.imshow(q.max(axis=2), **grid), label="value: the highest Q")
    colours = ListedColormap(["0.85", "C0", "C3", "C2"])
    chosen = right.imshow(q.argmax(axis=2), colours, vmin=-0.5, vmax=3.5, **grid)
    figure.colorbar(chosen).set_ticks(range(4), labels=playing.ENGINES)
    left.set_ylabel("height")
    return figure


def draw_band(axes: Any, at: Array, curves: Any, label: str, number: int | None = None) -> None:
    """The mean of one curve per seed, in its 95% interval as far as any seed has gone."""
    number = len(axes.lines) if number is None else number
    (mean, half), colour = interval(curves), f"C{number % 10}"
    axes.plot(at, mean, ["-", "--", ":"][number // 10 % 3], color=colour, label=literal(label))
    low, high = np.clip([mean - half, mean + half], np.min(curves, 0), np.max(curves, 0))
    axes.fill_between(at, low, high, color=colour, alpha=0.15, linewidth=0)


def comparison(source: Any, x: str, y: str) -> Any:
    """One panel, or for a sweep of one setting at a time, a panel for each setting."""
    root, panels = Path(), {"": source}
    if isinstance(source, str | Path):  # a sweep, which lists its variants once it has finished
        root, sweep = Path(source), storage.load_json(Path(source, "sweep.json"))
        found = sorted({run.parent.name for run in root.glob("*/seed-*")}) or ["."]
        panels = sweep.get("panels") or {"": sweep.get("labels", found)}
    rows, columns = math.ceil(len(panels) / 3), min(len(panels), 3)
    figure = new_figure(3 + 4.5 * columns, 4.8 * rows)
    for place, (title, folders) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, place, title=literal(title))
        envs = {draw_variant(axes, root / folder, x, y) for folder in folders}
        axes.set(xlabel=f"training {x}", ylabel=f"training {y}, 100-episode average")
        axes.locator_params("x", nbins=5)
        axes.legend(axes.lines, [line.get_label() for line in axes.lines], fontsize="small")
    figure.suptitle(literal(", ".join(sorted(envs))) + ": means, and 95% intervals across seeds")
    return figure


def draw_variant(axes: Any, folder: Path, x: str, y: str) -> str:
    """With the label, runs and colour of its row in a sweep's table. Returns its environment."""
    sweep = storage.load_json(folder.parent / "sweep.json")
    label, runs, colour = str(folder), sorted(folder.glob("seed-*")) or [folder], None
    if folder.name in sweep.get("labels", ()):
        label, runs = sweep["labels"][folder.name], [folder / run for run in sweep["runs"]]
        colour = list(sweep["labels"]).index(folder.name)
    histories = [storage.Saved(run).history for run in runs]
    results = [result for run in runs if (result := storage.load_result(run))]
    tests = [result["test_mean"] for result in results]
    label += f", {len(runs)} seeds" if len(runs) > 1 else ", 1 seed"
    if diverged := sum(result["diverged"] for result in results):
        label += f", cut short as {diverged} diverged"
    label += f": tests at {with_interval(*interval(tests))}" if tests else ""
    if curves := [(h[X_COLUMN[x]], running_mean(h[y])) for h in histories if len(h[y])]:
        at = np.linspace(0, min(along[-1] for along, _ in curves), 200)
        draw_band(axes, at, [np.interp(at, *curve) for curve in curves], fill(label, 75), colour)
    return storage.Saved(runs[0], "agent.npz").plan.env
