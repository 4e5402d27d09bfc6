"""What each setting does to plain DQN, and what each idea adds to the default."""

from pathlib import Path

from lander_settings import choose
from matplotlib.figure import Figure

from benchmarks.experiments.compare import Changes, compare
from plumbing import summaries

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


WITHOUT: list[Changes] = [
    {},
    {"hold": 1, "gamma": 0.9937, "update_every": 4, "n_step": 8, "warmup": 400},  # same per step
    {"n_step": 1},
    {"input_scale": 1},
    {"reward_scale": 1},
    {"lr_decay": 0},
]


def settings(seeds: int, out: Path, budget: Changes) -> Figure:
    panels = {}
    for name, values in ONE_AT_A_TIME.items():
        default: dict[str, Changes] = {f"{getattr(choose('plain'), name)} (default)": {}}
        panels[name] = default | {str(value): {name: value} for value in values}
    panels["the course report"] = {summaries.label(c): c for c in COURSE_REPORT}
    return compare(panels, seeds, out, PLAIN | budget)


def ablation(seeds: int, out: Path, budget: Changes) -> Figure:
    panel = {summaries.label(changes).split()[0]: changes for changes in WITHOUT}
    return compare({"The default, without one idea": panel}, seeds, out, {"seed": 4000} | budget)
