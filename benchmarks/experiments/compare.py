"""Sweep some variants, and draw their learning curves side by side."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from plumbing.dqn import plots, storage, summaries
from sweep import folder_for, sweep

Changes = dict[str, Any]


def compare(
    panels: Mapping[str, Mapping[str, Changes]], seeds: int, out: Path, fixed: Changes
) -> Figure:
    """Sweep every variant once, and draw a panel of learning curves for each group of them."""
    variants = {summaries.label(v): v for panel in panels.values() for v in panel.values()}
    sweep(list(variants.values()), seeds, out, **fixed)
    first = fixed.get("seed", 0)
    columns = min(len(panels), 2)
    rows = -(-len(panels) // columns)
    figure = Figure((max(8, 5.5 * columns), 3.8 * rows), layout="constrained")
    for number, (title, panel) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, number, title=title)
        histories = {
            name: [storage.load_history(folder_for(out, changes, first + n)) for n in range(seeds)]
            for name, changes in panel.items()
        }
        plots.draw_curves(axes, histories)
        axes.set_ylim(bottom=max(axes.get_ylim()[0], -500))
    return figure
