"""Exploring against exploiting, and delayed reward, with a table."""

import random
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import tabular_q
from plumbing.averages import interval, running_mean
from plumbing.dqn import plots
from plumbing.tabular.worlds import Maze, episode, from_function


def exploring(seeds: int, out: Path, budget: dict[str, Any]) -> Figure:
    """The built-in maze, as it is and with its only reward moved to the goal."""
    maze, episodes = Maze(tabular_q.MAZE), 500

    def prize_only(cell: Any, action: str) -> tuple[Any, float, bool]:
        to = maze.move(cell, action)
        return to, {"G": 1.0, "X": -1.0}.get(maze.cells[to], 0.0), maze.cells[to] in "GX"

    worlds: dict[str, tabular_q.World] = {
        "Each move costs 1": maze,
        "Only the goal pays": from_function(prize_only, tabular_q.MOVES, [maze.start], 1000),
    }
    figure = Figure((13, 3.8), layout="constrained")
    *curves, carry = figure.subplots(1, 3)
    for axes, (title, world) in zip(curves, worlds.items(), strict=True):
        for epsilon in (0, 0.1, 0.5, None):
            runs = [
                tabular_q.q_learning(world, 0.99, 1, epsilon, episodes, s) for s in range(seeds)
            ]
            label = f"epsilon {'fading' if epsilon is None else epsilon}"
            returns = [running_mean(totals, 25) for _, totals in runs]
            plots.draw_band(axes, np.arange(episodes), returns, label)
            policies = [{s: tabular_q.greedy(row) for s, row in q.items()} for q, _ in runs]
            walks = [list(episode(maze, policy, random.Random(0))) for policy in policies]
            found = sum(maze.cells[walk[-1][3]] == "G" for walk in walks)
            last = interval([np.mean(totals[-100:]) for _, totals in runs])
            print(
                f"{title}, {label}: goal {found}/{seeds}, last 100: {last[0]:.2f} +- {last[1]:.2f}"
            )
        axes.set(title=title, xlabel="episode", ylabel="return, 25-episode average")
    curves[0].legend()

    distance, world = (
        np.array([maze.to_goal[cell] for cell in maze.floor]),
        worlds["Only the goal pays"],
    )
    for gamma in (0.5, 0.9, 0.99):
        tables = [tabular_q.q_learning(world, gamma, 1, 1, 3000, s)[0] for s in range(seeds)]
        values = np.mean([[max(q[cell].values()) for cell in maze.floor] for q in tables], axis=0)
        carry.plot(distance, values, "o", label=f"gamma {gamma}")
        start = values[maze.floor.index(maze.start)]
        print(f"gamma {gamma}: the start is worth {start:.3g}; gamma^15 is {gamma**15:.3g}")
    carry.set(title="Only the goal pays", xlabel="moves from the goal", ylabel="learned value")
    carry.legend()
    return figure
