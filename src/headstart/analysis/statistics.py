"""Intervals and paired tests over seeds and items.

Scores arrive as a matrix with a row for each seed and a column for each item, and both are treated as
samples. SciPy is imported on use, since it takes longer to load than most commands take to run.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]  # (seeds, items)
_TAIL = 0.025


class Estimate(NamedTuple):
    """A mean and its 95% interval."""

    mean: float
    low: float
    high: float


def _of_the_mean(values: Matrix) -> tuple[float, int]:
    """The variance of the mean of these values, and its degrees of freedom. One value shows none."""
    return (float(values.var(ddof=1)) / len(values), len(values) - 1) if len(values) > 1 else (0.0, 1)


def _combined(*parts: tuple[float, int]) -> tuple[float, float]:
    """A sum of variances, and its degrees of freedom (Satterthwaite 1946)."""
    total = sum(variance for variance, _ in parts)
    return total, total**2 / sum(variance**2 / freedom for variance, freedom in parts) if total else np.inf


def estimate(scores: Matrix) -> Estimate:
    """The Clopper-Pearson interval, for as many independent items as would give the observed variance.

    That is the number of items for one seed, and fewer the more the seeds differ (Korn and Graubard 1998).
    """
    from scipy.special import betaincinv, ndtri, stdtrit

    mean, size = float(scores.mean()), float(scores.shape[1])
    variance, freedom = _combined(_of_the_mean(scores.mean(1)), _of_the_mean(scores.mean(0)))
    if len(scores) > 1 and variance:
        size = min(size, mean * (1 - mean) / variance * (ndtri(_TAIL) / stdtrit(freedom, _TAIL)) ** 2)
    right, wrong = mean * size, (1 - mean) * size
    low = betaincinv(right, wrong + 1, _TAIL) if right else 0
    high = betaincinv(right + 1, wrong, 1 - _TAIL) if wrong else 1
    return Estimate(mean, float(low), float(high))


def paired_p(a: Matrix, b: Matrix) -> float:
    """The two-sided p-value of equal means on the same items. The seeds of `a` and `b` are not paired.

    With one seed each it is McNemar's exact test. With more it is Welch's t-test on the seeds' means,
    with the variance of the items' differences added.
    """
    from scipy.special import bdtr, stdtr

    gaps = a.mean(0) - b.mean(0)
    variance, freedom = _combined(_of_the_mean(a.mean(1)), _of_the_mean(b.mean(1)), _of_the_mean(gaps))
    if len(a) + len(b) > 2 and variance:
        return float(2 * stdtr(freedom, -abs(gaps.mean()) / np.sqrt(variance)))
    wins, losses = int((gaps > 0).sum()), int((gaps < 0).sum())
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5))) if wins + losses else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values corrected for being several (Holm 1979)."""
    corrected, floor = [1.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = corrected[at] = max(floor, min(1.0, (len(p_values) - rank) * p_values[at]))
    return corrected
