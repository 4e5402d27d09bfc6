"""What each setting does to plain DQN."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.experiments.compare import Changes, compare
from lander import Settings
from plumbing.dqn import summaries

PLAIN: Changes = {"preset": "plain", "steps": 200_000, "check_every": 100_000}
ONE_AT_A_TIME: dict[str, list[float]] = {
    "lr": [0.0001, 0.01],
    "gamma": [0.9, 0.999],
    "tau": [0.001, 0.1, 0.2, 0.3, 0.5],
    "buffer_size": [1000, 10_000],
    "epsilon_decay": [0.98, 0.999],
}
COURSE_REPORT: list[Changes] = [
    {"tau": 0.1, "buffer_size": 10_000},
    *({"tau": tau, "buffer_size": 1000} for tau in (0.2, 0.3, 0.5)),
    {"tau": 0.1, "buffer_size": 1000, "gamma": 0.999},
]


def settings(seeds: int, out: Path, budget: Changes) -> Figure:
    panels = {}
    for name, values in ONE_AT_A_TIME.items():
        default: dict[str, Changes] = {f"{getattr(Settings, name)} (default)": {}}
        panels[name] = default | {str(value): {name: value} for value in values}
    panels["the course report"] = {summaries.label(c): c for c in COURSE_REPORT}
    return compare(panels, seeds, out, PLAIN | budget)
