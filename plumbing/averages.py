"""Running means, and confidence intervals across seeds."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def running_mean(values: ArrayLike, window: int = 100) -> NDArray[Any]:
    """The mean of the last `window` values, or of all so far.

    >>> running_mean([1, 3, 5], window=2)
    array([1., 2., 4.])
    """
    sums = np.cumsum(values, dtype=float)
    sums[window:] = sums[window:] - sums[:-window]
    return np.asarray(sums / np.minimum(np.arange(len(sums)) + 1, window))


def first_to_reach(returns: ArrayLike, threshold: float | None) -> int | None:
    """The first episode, counting from 1, at which the mean of the last 100 reaches the threshold.

    >>> first_to_reach([0] * 100 + [10] * 100, 2), first_to_reach([10] * 99, 2)
    (120, None)
    """
    goal = np.inf if threshold is None else threshold
    hits = np.flatnonzero(running_mean(returns)[99:] >= goal)
    return int(hits[0]) + 100 if len(hits) else None


@cache
def student_t(degrees: float) -> float:
    """The 97.5th percentile of Student's t, by integrating its density in t = sqrt(n) tan(angle).

    >>> [round(student_t(n), 3) for n in (1, 4, 9, 1000)]
    [12.706, 2.776, 2.262, 1.962]
    """
    edges = np.linspace(0, np.pi / 2, 10_001)
    area = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (degrees - 1))
    return float(np.sqrt(degrees) * np.tan(np.interp(0.95, area / area[-1], edges[1:])))


def interval(samples: ArrayLike) -> tuple[Any, Any]:
    """The mean along the first axis, and half the width of its 95% interval: NaN for one sample."""
    array = np.asarray(samples, float)
    size, mean = len(array), array.mean(axis=0)
    if size == 1:
        return mean, mean * np.nan
    return mean, student_t(size - 1) * array.std(axis=0, ddof=1) / np.sqrt(size)


def clears(samples: ArrayLike, bar: float) -> bool:
    """Whether the mean reaches the bar with its whole 95% interval, and so not by luck."""
    mean, half = interval(samples)
    return bool(mean - half >= bar)


def differ(first: ArrayLike, second: ArrayLike) -> bool:
    """Whether two means are further apart than seeds would put them 19 times in 20 (Welch's test).

    >>> differ([1, 2, 3], [7, 8, 9]), differ([1, 5, 9], [4, 8, 12]), differ([1], [100])
    (True, False, False)
    """
    a, b = np.asarray(first, float), np.asarray(second, float)
    if min(len(a), len(b)) < 2:
        return False
    u, v = a.var(ddof=1) / len(a), b.var(ddof=1) / len(b)
    degrees = (u + v) ** 2 / (u**2 / (len(a) - 1) + v**2 / (len(b) - 1)) if u + v else 1
    return bool(abs(a.mean() - b.mean()) > student_t(max(degrees, 1)) * np.sqrt(u + v))


def rounded(score: float, beside: float = 0) -> str:
    """A score for display, to suit its size: one decimal would hide a win that pays 1.

    >>> rounded(278.46), rounded(0.674), rounded(4.17, beside=278.46), rounded(-0.00004)
    ('278.5', '0.67', '4.2', '-4e-05')
    """
    size = max(abs(score), abs(beside))
    if 0 < size < 0.1:
        return f"{score:.2g}"
    return f"{score:.1f}" if size >= 10 else f"{score:.2f}"


def with_interval(mean: float, half: float | None) -> str:
    return rounded(mean) + ("" if half is None or np.isnan(half) else f" +- {rounded(half, mean)}")


def aligned(rows: list[list[str]]) -> str:
    """A table in columns, each as wide as its widest cell.

    >>> print(aligned([["state", "value"], ["s1", "-0.25"]]))
    state  value
    s1     -0.25
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
