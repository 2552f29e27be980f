"""The head start: how many training examples the baseline or a control needs to match a model."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from headstart.analysis.comparisons import BASELINE
from headstart.analysis.frames import StudyFrames, frame_of, groups_of, rows_of
from headstart.analysis.statistics import (
    MIN_SEEDS,
    Clusters,
    Matrix,
    by_cluster,
    item_freedom,
    variance_of_mean,
)
from headstart.analysis.summaries import too_few, unlearned_models
from headstart.analysis.sweeps import SIZE

FLOOR, CEILING = 0.05, 0.95
_RESAMPLES = 1000


def examples_needed(sizes: Sequence[int], curve: np.ndarray, score: float) -> float:
    """Return where the curve first reaches `score`, on straight lines against the logarithm of the size.

    Infinity stands for more than the largest size, and 0 for at most the smallest.
    """
    if not (reached := curve >= score).any():
        return np.inf
    if (at := int(reached.argmax())) == 0:
        return 0.0
    share = (score - curve[at - 1]) / (curve[at] - curve[at - 1])
    return float(sizes[at - 1] * (sizes[at] / sizes[at - 1]) ** share)


class Match(NamedTuple):
    """A model's mean `score`, and the examples with which the baseline reaches the `goal`, with their interval.

    The goal is the score. If both models reach `CEILING` it is that, since a few rows decide who scores more.
    """

    score: float
    goal: float
    needed: float
    low: float
    high: float

    def limit(self, size: int) -> str:
        """Return `floor` or `ceiling` if the scores with `size` examples leave nothing to measure."""
        if self.score <= FLOOR:
            return "floor"
        return "ceiling" if self.goal == CEILING and self.needed <= size else ""


def match(
    scores: Sequence[Matrix], baseline: Sequence[Matrix], sizes: Sequence[int], clusters: Clusters = None
) -> Iterator[Match]:
    """Yield a match for each of a model's `scores`. `baseline` has those at the `sizes`, on the same items."""
    generator, count = np.random.default_rng(0), by_cluster(baseline[0], clusters).shape[1]
    weights = (generator.multinomial(count, np.full(count, 1 / count), _RESAMPLES) - 1) / count
    # Resampling a few clusters varies too little. This gives it the tails of Student's t.
    over_items = item_freedom(baseline[0], clusters)
    weights *= np.sqrt((over_items + 1) / generator.chisquare(over_items, (_RESAMPLES, 1)))

    def resampled(each: Matrix) -> np.ndarray:
        """The observed mean, then means with resampled items and seeds. All runs share the items' draws."""
        seeds = each.mean(1)
        if len(each) < MIN_SEEDS:
            shifts = generator.choice(seeds - seeds.mean(), _RESAMPLES)
        else:
            variance, freedom = variance_of_mean(seeds)
            shifts = generator.standard_t(freedom, _RESAMPLES) * np.sqrt(variance)
        shifts += weights @ by_cluster(each, clusters).mean(0)
        return np.append(each.mean(), each.mean() + shifts).clip(0, 1).round(12)

    curves = np.stack([resampled(each) for each in baseline], 1)
    for means in map(resampled, scores):
        goals = means.clip(max=CEILING) if min(means[0], curves[0].max()) >= CEILING else means
        needed, *draws = (examples_needed(sizes, *each) for each in zip(curves, goals, strict=True))
        low, high = np.quantile(draws, [0.025, 0.975], method="inverted_cdf")
        yield Match(float(means[0]), float(goals[0]), needed, float(low), float(high))


def head_starts(
    study: StudyFrames,
    lines: pd.DataFrame,
    pairs: pd.DataFrame,
    columns: pd.DataFrame,
    learning: pd.DataFrame,
) -> pd.DataFrame:
    """Return the head start of each of the `pairs` at each swept `train_size`.

    Returns:
        sweep, task, model, against, role, split, metric, main, size, the fields and the limit of
        `Match`, the `smallest` and `largest` size of the other model, the flags few_seeds and
        steps_vary, the two models' `caveats`, whether the model is `unlearned` at this size, and `void` if
        neither learned the task at any. `model` and `against` are the names of lines.
    """
    sized = lines[(lines["factor"] == SIZE) & (lines["sweep"] != lines["task"])]
    curves = {
        key: sorted(rows_of(group), key=lambda point: point.level)
        for key, group in groups_of(sized, "sweep", "line").items()
    }
    line_of = {(each.task, each.model): (each.sweep, each.line) for each in rows_of(sized)}
    matched = {
        (line_of[each.task, each.model], line_of[each.task, each.against]): each
        for each in rows_of(pairs)
        if {(each.task, each.model), (each.task, each.against)} <= line_of.keys()
        # A function sees no training rows.
        and all(study.record(each.task, model).seeded for model in (each.model, each.against))
    }
    failed = {(each.task, each.model) for each in rows_of(learning) if not each.learned}
    hopeless = unlearned_models(learning)
    firsts = columns[columns["split"].isin(("test", "gen")) | columns["main"]].drop_duplicates(
        ["task", "split"]
    )
    rows = []
    for (line, other), pair in matched.items():
        own, theirs = curves[line], curves[other]
        for column in rows_of(firsts[firsts["task"] == own[0].task]):
            points = [(each.task, each.model) for each in (*own, *theirs)]
            if len(theirs) < 2 or not (scored := study.scored(points, column.split, column.metric)):
                continue
            scores, sizes = scored.sides, [each.level for each in theirs]
            found = match(scores[: len(own)], scores[len(own) :], sizes, scored.clusters)
            few = any(
                too_few(study.record(each.task, each.model).seeded, len(seeds))
                for each, seeds in zip((*own, *theirs), scores, strict=True)
            )
            caveats = [
                f"{each.line} {text}."
                for each in (own[0], theirs[0])
                if (text := study.record(each.task, each.model).caveat)
            ]
            caveats += [
                f"{curve[0].line} did not learn the task with {', '.join(unlearned)} examples, in one or more seeds."
                for curve in (own, theirs)
                if (unlearned := [str(each.level) for each in curve if (each.task, each.model) in failed])
            ]
            untuned = f"The two were not tuned alike, and {other[1]} may need fewer at another learning rate."
            caveats += [untuned] * (not pair.fair and pair.role != BASELINE)
            about = line[1], other[1], pair.role, column.split, column.metric, column.main
            bounds = sizes[0], sizes[-1], few, _steps_vary(study, own) or _steps_vary(study, theirs), caveats
            void = hopeless.issuperset(points)
            rows += [
                (
                    line[0],
                    each.task,
                    *about,
                    each.level,
                    *numbers,
                    numbers.limit(each.level),
                    *bounds,
                    (each.task, each.model) in failed,
                    void,
                )
                for each, numbers in zip(own, found, strict=True)
            ]
    return frame_of(
        rows,
        "sweep task model against role split metric main size score goal needed low high limit smallest largest "
        "few_seeds steps_vary caveats unlearned void",
    )


def _steps_vary(study: StudyFrames, points: Sequence[Any]) -> bool:
    return len({fmean(run.steps for run in study.finished[each.task][each.model]) for each in points}) > 1
