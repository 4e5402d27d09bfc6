"""Running means, and confidence intervals across seeds."""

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


def student_t(degrees: int) -> float:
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


def rounded(score: float, beside: float = 0) -> str:
    """A score for display. Where a win pays 1, one decimal would hide the result.

    >>> rounded(278.46), rounded(0.674), rounded(4.17, beside=278.46)
    ('278.5', '0.67', '4.2')
    """
    return f"{score:.1f}" if max(abs(score), abs(beside)) >= 10 else f"{score:.2f}"


def aligned(rows: list[list[str]]) -> str:
    """A table in columns, each as wide as its widest cell.

    >>> print(aligned([["state", "value"], ["s1", "-0.25"]]))
    state  value
    s1     -0.25
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
