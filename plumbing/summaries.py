"""Boil the runs of a sweep down to one row per variant."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

from plumbing.averages import interval, rounded
from plumbing.files import write_csv


def spelled(value: Any) -> Any:
    return "x".join(map(str, value)) if isinstance(value, tuple | list) else value


def label(changes: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={spelled(value)}" for name, value in changes.items()) or "default"


def row(name: str, changes: Mapping[str, Any], results: Sequence[Any]) -> dict[str, Any]:
    """Times to solve are medians over the seeds that solved, so read them with `solved`."""
    solved = [result for result in results if result["solved_steps"] is not None]
    figures: dict[str, Any] = {"seeds": len(results)}
    for weights in ("test", "last"):
        mean, half = map(float, interval([result[f"{weights}_mean"] for result in results]))
        figures[f"{weights}_mean"] = round(mean, 3)
        figures[f"{weights}_ci95"] = None if math.isnan(half) else round(half, 3)
    figures |= {"solved": len(solved), "diverged": sum(result["diverged"] for result in results)}
    for key in ("solved_steps", "solved_seconds"):
        figures[key] = round(median(result[key] for result in solved), 2) if solved else None
    figures["test_length"] = round(fmean(result["test_length"] for result in results), 1)
    return {"setting": name, **{key: spelled(value) for key, value in changes.items()}, **figures}


def write(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row))
    write_csv(path, names, ([row.get(name) for name in names] for row in rows))


def table(rows: Sequence[Mapping[str, Any]]) -> str:
    def score(row: Mapping[str, Any], weights: str) -> str:
        mean, half = row[f"{weights}_mean"], row[f"{weights}_ci95"]
        return rounded(mean) + ("" if half is None else f" +- {rounded(half, mean)}")

    lines = [["setting", "best weights", "last weights", "solved", "at step", "diverged"]]
    for r in rows:
        steps = f"{r['solved_steps']:,.0f}" if r["solved"] else "-"
        solved = f"{r['solved']}/{r['seeds']}"
        lines.append(
            [r["setting"], score(r, "test"), score(r, "last"), solved, steps, str(r["diverged"])]
        )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
