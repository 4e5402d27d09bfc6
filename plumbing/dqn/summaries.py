"""Boil the runs of a sweep down to one row per variant."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

from plumbing.averages import aligned, differ, interval, rounded
from plumbing.dqn.storage import Result
from plumbing.environments import name_of
from plumbing.files import write_csv


def spelled(name: str, value: Any) -> Any:
    if name in ("agent", "env"):
        return name_of(value).rpartition(":")[2]
    return "x".join(map(str, value)) if isinstance(value, tuple | list) else value


def label(changes: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={spelled(name, v)}" for name, v in changes.items()) or "default"


def row(changes: Mapping[str, Any], results: Sequence[Result], first: Sequence[Result]) -> Result:
    """Times to solve are medians over the seeds that solved, so read them with `solved`."""
    solved = [result for result in results if result["solved_steps"] is not None]
    figures: dict[str, Any] = {"seeds": len(results)}
    for weights in ("test", "last"):
        mean, half = map(float, interval([result[f"{weights}_mean"] for result in results]))
        figures |= {f"{weights}_mean": mean, f"{weights}_ci95": None if math.isnan(half) else half}
    figures |= {"solved": len(solved), "diverged": sum(result["diverged"] for result in results)}
    for key in ("solved_steps", "solved_seconds"):
        figures[key] = median(result[key] for result in solved) if solved else None
    figures["test_length"] = fmean(result["test_length"] for result in results)
    these, those = ([result["test_mean"] for result in group] for group in (results, first))
    verdict = "better" if fmean(these) > fmean(those) else "worse"
    verdict = verdict if differ(these, those) else "cannot tell"
    figures["against_first"] = None if results is first else verdict
    return {"setting": label(changes)} | {n: spelled(n, v) for n, v in changes.items()} | figures


def write(path: Path, rows: Sequence[Result]) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row))
    write_csv(path, names, ([row.get(name) for name in names] for row in rows))


def table(rows: Sequence[Result]) -> str:
    def score(row: Result, weights: str) -> str:
        mean, half = row[f"{weights}_mean"], row[f"{weights}_ci95"]
        return rounded(mean) + ("" if half is None else f" +- {rounded(half, mean)}")

    lines = [
        ["setting", "best weights", "last weights", "solved", "at step", "diverged", "vs first"]
    ]
    for r in rows:
        solved, at = f"{r['solved']}/{r['seeds']}", f"{r['solved_steps'] or 0:,.0f}"
        ends = [at if r["solved"] else "-", str(r["diverged"]), r["against_first"] or "-"]
        lines.append([r["setting"], score(r, "test"), score(r, "last"), solved, *ends])
    return aligned(lines)
