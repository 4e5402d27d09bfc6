"""The learning curve of tabular Q-learning, and a maze's values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plumbing.plots import draw_returns
from plumbing.tabular.mazes import Maze
from tabular_q import MOVES, greedy


def draw_values(axes: Axes, maze: Maze, q: dict[Any, Any]) -> None:
    """Colour each floor cell by its value, with an arrow for its greedy action."""
    image = np.full((len(maze.rows), len(maze.rows[0])), np.nan)
    for cell, row in q.items():
        image[cell] = max(row.values())
    picture = axes.imshow(image, colormaps["viridis"].with_extremes(bad="0.85"))
    axes.figure.colorbar(picture, label="value", shrink=0.8)
    y, x, dy, dx = np.array([(*cell, *MOVES[str(greedy(row))]) for cell, row in q.items()]).T
    axes.quiver(x, y, dx, -dy, color="white", pivot="mid", units="xy", scale=1.8, width=0.08)
    for (r, c), mark in maze.cells.items():
        if mark != ".":
            aside = 0.3 * (mark == "S")  # clear of its arrow
            axes.text(c - aside, r - aside, mark, ha="center", va="center", c="red", weight="bold")
    axes.set_axis_off()


def figure(totals: Sequence[float], maze: Maze | None, q: dict[Any, Any]) -> Figure:
    result = Figure((11 if maze else 6.5, 4), layout="constrained")
    axes = result.add_subplot(1, 2 if maze else 1, 1, xlabel="training episode")
    draw_returns(axes, range(1, len(totals) + 1), totals)
    axes.legend(loc="lower right")
    if maze:
        draw_values(result.add_subplot(1, 2, 2), maze, q)
    return result
