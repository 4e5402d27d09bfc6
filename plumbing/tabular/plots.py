"""The learning curve of tabular Q-learning, and a maze's values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plumbing.plots import draw_returns
from plumbing.tabular.mazes import MOVES, Maze


def draw_values(axes: Axes, maze: Maze, rows: Sequence[tuple[Any, Any, float]]) -> None:
    """Colour each floor cell by its value, with an arrow for its greedy action."""
    image = np.full((maze.height, maze.width), np.nan)
    for cell, _, value in rows:
        image[cell] = value
    picture = axes.imshow(image, colormaps["viridis"].with_extremes(bad="0.85"))
    axes.figure.colorbar(picture, label="value", shrink=0.8)
    y, x, dy, dx = np.array([(*cell, *MOVES[action]) for cell, action, _ in rows]).T
    axes.quiver(x, y, dx, -dy, color="white", pivot="mid", units="xy", scale=1.8, width=0.08)
    for (row, column), mark in maze.cells.items():
        if mark in "SGX":
            axes.text(
                column - 0.3 * (mark == "S"),
                row - 0.3 * (mark == "S"),
                mark,
                ha="center",
                va="center",
                color="red",
                weight="bold",
            )
    axes.set_axis_off()


def figure(
    totals: Sequence[float], maze: Maze | None = None, rows: Sequence[tuple[Any, Any, float]] = ()
) -> Figure:
    result = Figure((11 if maze else 6.5, 4), layout="constrained")
    draw_returns(result.add_subplot(1, 2 if maze else 1, 1), totals)
    if maze:
        draw_values(result.add_subplot(1, 2, 2), maze, rows)
    return result
