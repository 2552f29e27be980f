"""Intervals and paired tests over seeds and items. docs/statistics.md gives the simulation behind them.

Scores arrive as a matrix with a row for each seed and a column for each item. SciPy is imported on use,
since it takes longer to load than most commands take to run.
"""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]  # (seeds, items)
Clusters = NDArray[np.int_] | None  # each item's, from 0; None if the items are independent
Variance = tuple[float, float]  # of a mean, with its degrees of freedom

MIN_SEEDS = 5
"""The fewest seeds from which anything is concluded about a model, rather than about its runs."""
SPLIT = 0.2
"""Seeds have split if so wide a gap parts their scores."""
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


def estimate(scores: Matrix, clusters: Clusters = None) -> Estimate:
    """Return the mean and its interval: over seeds and items, or with too few seeds over items only.

    The interval over items only spans the intervals of the single runs.
    """
    if len(scores) >= MIN_SEEDS:
        return _effective_binomial(scores, clusters)
    runs = [_effective_binomial(run[None], clusters) for run in scores]
    return Estimate(float(scores.mean()), min(run.low for run in runs), max(run.high for run in runs))


def _effective_binomial(scores: Matrix, clusters: Clusters) -> Estimate:
    """Clopper and Pearson's interval for as many independent items as would give the observed variance.

    That is fewer the more the seeds and the clusters differ (Korn and Graubard 1998).
    """
    from scipy.special import ndtri

    mean, size, units = float(scores.mean()), float(scores.shape[1]), by_cluster(scores, clusters)
    if mean in (0, 1):  # nothing shows how alike the rows of a cluster are
        size = units.shape[1]
    elif len(scores) > 1 or clusters is not None:
        items = variance_of_mean(units.mean(0))[0], item_freedom(scores, clusters)
        margin = _margin(variance_of_mean(units.mean(1)), items)
        size = min(size, mean * (1 - mean) * (ndtri(_TAIL) / margin) ** 2) if margin else size
    return binomial(mean, size)


def estimate_mean(values: Matrix) -> Estimate:
    """Return the mean of values that are no shares, and its t interval: over items, and enough seeds."""
    if values.shape[1] < 2:
        return Estimate(float(values.mean()) if values.size else np.nan, np.nan, np.nan)
    axes = (0, 1) if len(values) >= MIN_SEEDS else (0,)
    mean, margin = float(values.mean()), _margin(*(variance_of_mean(values.mean(axis)) for axis in axes))
    return Estimate(mean, mean - margin, mean + margin)


def balanced(scores: Matrix, clusters: Clusters, groups: Iterable[str]) -> tuple[Matrix, Clusters]:
    """Make groups of items count the same: each becomes a cluster of the mean size, filled with its mean."""
    names, numbers = np.unique(list(groups), return_inverse=True)
    if len(names) < 2:
        return scores, clusters
    means = np.stack([np.bincount(numbers, run) for run in scores]) / np.bincount(numbers)
    even = np.arange(len(names)).repeat(round(len(numbers) / len(names)))
    return means[:, even], even


def by_cluster(scores: Matrix, clusters: Clusters) -> Matrix:
    """Return a column for each cluster, which can then be treated as one independent item.

    The values are the jackknife's pseudo-values, centred on each seed's mean. For clusters of one size,
    they are the clusters' means.
    """
    if clusters is None:
        return scores
    sizes, means = np.bincount(clusters), scores.mean(1, keepdims=True)
    excess = np.stack([np.bincount(clusters, run) for run in scores - means])
    pseudo = (len(sizes) - 1) * excess / (len(clusters) - sizes)
    units: Matrix = means + pseudo - pseudo.mean(1, keepdims=True)
    return units


def item_freedom(scores: Matrix, clusters: Clusters) -> float:
    """Return the degrees of freedom of the items' variance. Clusters of unequal size count as fewer."""
    count = scores.shape[1] if clusters is None else len(clusters) ** 2 / np.sum(np.bincount(clusters) ** 2)
    return max(1.0, float(count) - 1)


def numbered(names: Iterable[str]) -> Clusters:
    """Number the clusters that rows name. A row with no name is a cluster of its own.

    Rows that all lie in one cluster can speak only of that cluster, within which they are independent.
    """
    numbers: dict[object, int] = {}
    clusters = np.array([numbers.setdefault(name or at, len(numbers)) for at, name in enumerate(names)])
    return clusters if 1 < len(numbers) < len(clusters) else None


def compare_outputs(a: NDArray[np.float64], b: NDArray[np.float64], clusters: Clusters = None) -> Difference:
    """Compare two fixed outputs on the same items.

    Without clusters, the interval is Wald's, after one win is added for each side (Bonett and Price 2012).
    """
    from scipy.special import ndtri

    if clusters is not None:
        found = compare_models(a[None], b[None], clusters)
        return found._replace(p_value=_sign_flip_test(np.bincount(clusters, a - b)))
    gaps = np.append(a - b, (1, -1))
    centre, margin = float(gaps.mean()), float(-ndtri(_TAIL) * np.sqrt(gaps.var() / len(gaps)))
    low, high = max(-1, centre - margin), min(1, centre + margin)
    return Difference(float(a.mean() - b.mean()), low, high, _sign_flip_test(a - b))


def _sign_flip_test(gaps: np.ndarray) -> float:
    """The exact chance of so large a total if each gap's sign were a coin's toss.

    Gaps are rounded up to whole rows. For single rows it is then McNemar's test, or the sign test.
    """
    from scipy.special import gammaln

    sizes, chances = np.ceil(abs(gaps).round(9)).astype(int), np.ones(1)
    for size, count in zip(*np.unique(sizes[sizes > 0], return_counts=True), strict=True):
        factorials, step = gammaln(np.arange(count + 1) + 1), np.zeros(size * count + 1)
        step[::size] = np.exp(factorials[-1] - factorials - factorials[::-1] - count * np.log(2))
        chances = np.convolve(chances, step)
    fewer = min(sizes[gaps > 0].sum(), sizes[gaps < 0].sum())
    return min(1.0, 2 * float(chances[: fewer + 1].sum()))


def compare_runs(a: Matrix, b: Matrix, clusters: Clusters = None) -> Difference:
    """Compare too few seeds: no p-value, and an interval that spans those of every pair of runs."""
    pairs = [compare_outputs(one, other, clusters) for one, other in product(a, b)]
    low, high = min(pair.low for pair in pairs), max(pair.high for pair in pairs)
    return Difference(float(a.mean() - b.mean()), low, high, np.nan)


def compare_models(a: Matrix, b: Matrix, clusters: Clusters = None) -> Difference:
    """Compare two models on the same items, by a t-test with the variance of both seeds and items.

    The seeds' variance is Welch's or Student's, whichever is more cautious: Welch's alone fails when the
    side with fewer seeds has missed an outcome. A side with one row is taken to have no seed.
    """
    from scipy.special import stdtr

    mean, rows, over_items = float(a.mean() - b.mean()), a.shape[1], item_freedom(a, clusters)
    a, b = by_cluster(a, clusters), by_cluster(b, clusters)
    variance, _ = variance_of_mean(a.mean(0) - b.mean(0))
    # The seeds' variance already holds the noise. One more win for each side keeps the total above 0.
    # Among few clusters, a win is as large as the mean gap.
    items = (
        max(0, variance - _noise(a) - _noise(b)) + 2 * max(1 / rows, abs(mean) / a.shape[1]) ** 2,
        over_items,
    )
    sides = [variance_of_mean(side.mean(1)) for side in (a, b) if len(side) > 1]
    choices = [(*sides, items)]
    if len(sides) == 2:
        freedom = len(a) + len(b) - 2
        pooled = sum(variance * each * (each + 1) for variance, each in sides) / freedom
        choices.append(((pooled * (1 / len(a) + 1 / len(b)), freedom), items))
    parts = max(choices, key=lambda parts: _margin(*parts))
    (variance, combined_freedom), margin = _combined(*parts), _margin(*parts)
    p_value = float(2 * stdtr(combined_freedom, -abs(mean) / np.sqrt(variance)))
    return Difference(mean, max(-1, mean - margin), min(1, mean + margin), p_value)


def _noise(scores: Matrix) -> float:
    """The variance of the mean that is due to neither a seed nor an item, but to their meeting."""
    residuals = scores - scores.mean(0) - scores.mean(1, keepdims=True) + scores.mean()
    return float(residuals.var()) / max(1, (len(scores) - 1) * (scores.shape[1] - 1))


def outcomes(scores: Matrix) -> list[tuple[int, float]]:
    """Return the size and the mean of each group of seeds, if wide gaps part them into several."""
    seeds = np.sort(scores.mean(1))
    groups = np.split(seeds, 1 + np.flatnonzero(np.diff(seeds).round(9) >= SPLIT))
    return [(len(group), float(group.mean())) for group in groups if len(groups) > 1]


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values corrected for multiple comparisons (Holm 1979)."""
    corrected, floor = [1.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = corrected[at] = max(floor, min(1.0, (len(p_values) - rank) * p_values[at]))
    return corrected


def variance_of_mean(values: NDArray[np.float64]) -> Variance:
    """Return the variance of the values' mean."""
    if (count := len(values)) < 2:
        return 0.0, 1
    return float(values.var()) / (count - 1), count - 1


def _combined(*parts: Variance) -> tuple[float, float]:
    """A sum of variances, and its degrees of freedom (Satterthwaite 1946)."""
    total = sum(variance for variance, _ in parts)
    return total, total**2 / sum(variance**2 / freedom for variance, freedom in parts) if total else np.inf


def _margin(*parts: Variance) -> float:
    """Half the width of a t interval."""
    from scipy.special import stdtrit

    variance, freedom = _combined(*parts)
    return float(-stdtrit(freedom, _TAIL) * np.sqrt(variance))
