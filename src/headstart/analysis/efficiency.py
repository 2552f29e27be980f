"""The head start: how many examples the baseline needs to match another model."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from headstart.analysis.comparisons import baseline_of
from headstart.analysis.items import complete
from headstart.analysis.results import RunResult
from headstart.analysis.statistics import Matrix
from headstart.analysis.summaries import matrix

Curves = dict[str, dict[int, list[RunResult]]]  # model -> training rows -> its finished seeds
_SIZE = re.compile(r"\+train_size=\d+")
_RESAMPLES = 1000


@dataclass(frozen=True)
class HeadStart:
    """The baseline's examples that match `model` at `size`, with a 95% interval.

    Plus infinity stands for more than the `largest` size tried, and 0 for at most the `smallest`.
    """

    model: str
    size: int
    accuracy: float
    needed: float
    low: float
    high: float
    smallest: int
    largest: int


def size_sweeps(runs: Sequence[RunResult]) -> dict[str, Curves]:
    """The tasks that were swept over `train_size`, by their name without it."""
    sweeps: dict[str, Curves] = {}
    for run in runs:
        if run.scores and _SIZE.search(run.task):
            curve = sweeps.setdefault(_SIZE.sub("", run.task), {}).setdefault(run.model, {})
            curve.setdefault(run.record["data"]["splits"]["train"]["rows"], []).append(run)
    return {
        task: {model: dict(sorted(curve.items())) for model, curve in curves.items()}
        for task, curves in sweeps.items()
    }


def examples_needed(sizes: Sequence[int], curve: Matrix, accuracy: float) -> float:
    """Where the curve first reaches `accuracy`, on a straight line against the logarithm of the size."""
    if not (reached := curve >= accuracy).any():
        return np.inf
    if (at := int(reached.argmax())) == 0:
        return 0.0
    share = (accuracy - curve[at - 1]) / (curve[at] - curve[at - 1])
    return float(sizes[at - 1] * (sizes[at] / sizes[at - 1]) ** share)


def _means(curves: Curves, split: str) -> dict[str, Matrix]:
    """Model -> (1 + resamples, sizes): the observed means, then those of resampled items and seeds."""
    generator = np.random.default_rng(0)
    scores = {
        model: [complete(matrix(runs, split, "exact_match")) for runs in curve.values()]
        for model, curve in curves.items()
    }

    def weights(count: int) -> Matrix:
        drawn = generator.multinomial(count, [1 / count] * count, _RESAMPLES)
        return np.vstack([np.full(count, 1 / count), drawn / count])

    # All models and sizes are scored on the same items, so they share each resample of them.
    items = weights(next(iter(scores.values()))[0].shape[1])
    return {
        model: np.stack([((items @ each.T) * weights(len(each))).sum(1) for each in sizes], 1).round(12)
        for model, sizes in scores.items()
    }


def head_starts(curves: Curves, baseline: str | None, split: str) -> Iterator[HeadStart]:
    means = _means(curves, split)
    for model, curve in curves.items():
        if other := baseline_of(model, baseline, dict.fromkeys(curves, ())):
            sizes = list(curves[other])
            for size, accuracies in zip(curve, means[model].T, strict=True):
                needed, *resampled = map(examples_needed, [sizes] * len(accuracies), means[other], accuracies)
                low, high = np.quantile(resampled, [0.025, 0.975], method="inverted_cdf")
                yield HeadStart(model, size, float(accuracies[0]), needed, low, high, sizes[0], sizes[-1])
