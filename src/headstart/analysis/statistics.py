"""Intervals and paired tests over seeds and items. docs/statistics.md gives the simulation behind them.

Scores arrive as a matrix with a row for each seed and a column for each item. SciPy is imported on use,
since it takes longer to load than most commands take to run.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]  # (seeds, items)
Variance = tuple[float, int]  # of a mean, with its degrees of freedom

MIN_SEEDS = 5
"""The fewest seeds from which anything is concluded about a model, rather than about its runs."""
UNSEEN = 0.25
"""Where seeds can split between outcomes, their variance includes one unseen seed this far from the mean."""
_RARE = 0.2
_TAIL = 0.025


class Estimate(NamedTuple):
    """A mean and its 95% interval."""

    mean: float
    low: float
    high: float


class Difference(NamedTuple):
    """A difference of two means, its 95% interval, and its two-sided p-value or NaN."""

    difference: float
    low: float
    high: float
    p_value: float


def binomial(share: float, size: float) -> Estimate:
    """Return the Clopper-Pearson interval of a share of `size` independent items."""
    from scipy.special import betaincinv

    right, wrong = share * size, (1 - share) * size
    low = betaincinv(right, wrong + 1, _TAIL) if right > 0 else 0
    high = betaincinv(right + 1, wrong, 1 - _TAIL) if wrong > 0 else 1
    return Estimate(share, float(low), float(high))


def estimate(scores: Matrix, unseen: float = 0) -> Estimate:
    """Return the mean and its interval: over seeds and items, or with too few seeds over items only.

    The interval over items only spans the intervals of the single runs.
    """
    if len(scores) >= MIN_SEEDS:
        return estimate_over_seeds(scores, unseen)
    runs = [binomial(float(mean), scores.shape[1]) for mean in scores.mean(1)]
    return Estimate(float(scores.mean()), min(run.low for run in runs), max(run.high for run in runs))


def estimate_over_seeds(scores: Matrix, unseen: float = 0) -> Estimate:
    """Return the Clopper-Pearson interval for as many independent items as would give the observed variance.

    That is fewer the more the seeds differ (Korn and Graubard 1998). With `unseen`, it is widened to
    allow for an outcome that no seed showed.
    """
    from scipy.special import ndtri

    mean, size = float(scores.mean()), float(scores.shape[1])
    seeds, items = scores.mean(1), variance_of_mean(scores.mean(0))
    if margin := _margin(variance_of_mean(seeds), items):
        size = min(size, mean * (1 - mean) * (ndtri(_TAIL) / margin) ** 2)
    _, low, high = binomial(mean, size)
    if unseen:
        margin = _margin(variance_of_mean(seeds, unseen), items)
        # All the seeds may also have missed a rare outcome at the other end of the scale.
        rare, run = min(_RARE, 1 - 0.05 ** (1 / len(scores))), binomial(mean, scores.shape[1])
        low = max(0, min(low, mean - margin, run.low * (1 - rare)))
        high = min(1, max(high, mean + margin, run.high + (1 - run.high) * rare))
    return Estimate(mean, low, high)


def compare_outputs(a: NDArray[np.float64], b: NDArray[np.float64]) -> Difference:
    """Compare two fixed outputs on the same items.

    The test is McNemar's exact test, or the sign test for scores between 0 and 1. The interval is Wald's,
    after one win is added for each side (Bonett and Price 2012).
    """
    from scipy.special import bdtr, ndtri

    wins, losses = int((a > b).sum()), int((a < b).sum())
    p_value = min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5))) if wins + losses else 1.0
    gaps = np.append(a - b, (1, -1))
    centre, margin = float(gaps.mean()), float(-ndtri(_TAIL) * np.sqrt(gaps.var() / len(gaps)))
    return Difference(float(a.mean() - b.mean()), max(-1, centre - margin), min(1, centre + margin), p_value)


def compare_runs(a: Matrix, b: Matrix) -> Difference:
    """Compare too few seeds: no p-value, and an interval that spans those of every pair of runs."""
    pairs = [compare_outputs(one, other) for one, other in product(a, b)]
    low, high = min(pair.low for pair in pairs), max(pair.high for pair in pairs)
    return Difference(float(a.mean() - b.mean()), low, high, np.nan)


def compare_models(a: Matrix, b: Matrix, unseen: float = 0) -> Difference:
    """Compare two models on the same items, by a t-test with the variance of both seeds and items.

    The seeds' variance is Welch's or Student's, whichever is more cautious: Welch's alone fails when the
    side with fewer seeds has missed an outcome. A side with one row is taken to have no seed.
    """
    from scipy.special import stdtr

    gaps = a.mean(0) - b.mean(0)
    mean, items = float(a.mean() - b.mean()), variance_of_mean(np.append(gaps, (1, -1)))
    sides = [variance_of_mean(side.mean(1), unseen) for side in (a, b) if len(side) > 1]
    choices = [(*sides, items)]
    if len(sides) == 2:
        freedom = len(a) + len(b) - 2
        pooled = sum(variance * each * (each + 1) for variance, each in sides) / freedom
        choices.append(((pooled * (1 / len(a) + 1 / len(b)), freedom), items))
    parts = max(choices, key=lambda parts: _margin(*parts))
    (variance, combined_freedom), margin = _combined(*parts), _margin(*parts)
    p_value = float(2 * stdtr(combined_freedom, -abs(mean) / np.sqrt(variance)))
    return Difference(mean, max(-1, mean - margin), min(1, mean + margin), p_value)


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values corrected for multiple comparisons (Holm 1979)."""
    corrected, floor = [1.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = corrected[at] = max(floor, min(1.0, (len(p_values) - rank) * p_values[at]))
    return corrected


def variance_of_mean(values: NDArray[np.float64], unseen: float = 0) -> Variance:
    """Return the variance of the values' mean. `unseen` adds one deviation to their sum of squares."""
    if (count := len(values)) < 2:
        return 0.0, 1
    return (float(values.var()) * count + unseen**2) / (count * (count - 1)), count - 1


def _combined(*parts: Variance) -> tuple[float, float]:
    """A sum of variances, and its degrees of freedom (Satterthwaite 1946)."""
    total = sum(variance for variance, _ in parts)
    return total, total**2 / sum(variance**2 / freedom for variance, freedom in parts) if total else np.inf


def _margin(*parts: Variance) -> float:
    """Half the width of a t interval."""
    from scipy.special import stdtrit

    variance, freedom = _combined(*parts)
    return float(-stdtrit(freedom, _TAIL) * np.sqrt(variance))
