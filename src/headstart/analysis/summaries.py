"""Runs grouped by task and model, the scores worth showing, and means over seeds and checkpoints."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np

from headstart.analysis.items import complete
from headstart.analysis.results import RunResult
from headstart.analysis.statistics import Estimate, Matrix, estimate

Models = Mapping[str, Sequence[RunResult]]
Column = tuple[str, str]  # split, metric


def grouped(runs: Sequence[RunResult]) -> dict[str, dict[str, list[RunResult]]]:
    """Task -> model -> its seeds, in the study's order."""
    groups: dict[str, dict[str, list[RunResult]]] = {}
    for run in runs:
        groups.setdefault(run.task, {}).setdefault(run.model, []).append(run)
    return groups


def finished(models: Models) -> Models:
    return {model: done for model, runs in models.items() if (done := [run for run in runs if run.scores])}


def any_finished(models: Models) -> RunResult | None:
    """A task's runs share their data, so one of them describes it."""
    return next((run for runs in models.values() for run in runs if run.scores), None)


def columns(models: Models) -> list[Column]:
    """The headline and rival metrics. Where there is a `gen`, the first alone is enough in distribution."""
    if not (run := any_finished(models)):
        return []
    splits = [split for split in run.scores if split != "dev" or "test" not in run.scores]
    return [
        (split, metric)
        for split in splits
        for metric in list(run.items[split])[: 1 if split in ("dev", "test") and "gen" in splits else None]
        if run.value(split, metric) is not None
    ]


def deciding_columns(models: Models) -> list[Column]:
    """Those on which models are compared: all but the rivals' metrics."""
    run = any_finished(models)
    return [(split, metric) for split, metric in columns(models) if run and metric not in run.rival_metrics]


def matrix(runs: Sequence[RunResult], split: str, metric: str) -> Matrix:
    return np.vstack([run.items[split][metric] for run in runs])


def summarise(runs: Sequence[RunResult], split: str, metric: str) -> Estimate | None:
    done = [run for run in runs if run.scores]
    return estimate(scores) if done and (scores := complete(matrix(done, split, metric))).size else None


def checkpoint_values(run: RunResult) -> dict[Column, list[float]]:
    values = defaultdict(list)
    for _, split, metric, tag, value, _ in run.curve:
        if not tag and split != "train":
            values[split, metric].append(value)
    return dict(values)


def over_checkpoints(run: RunResult) -> Iterator[tuple[str, str, float, float, int]]:
    """Split, metric, mean, maximum and count of evaluations: the summaries of Mueller et al. 2022."""
    for (split, metric), each in checkpoint_values(run).items():
        yield split, metric, fmean(each), max(each), len(each)


def category_shares(runs: Sequence[RunResult], split: str) -> dict[str, float]:
    """Pooled over seeds. The shares add up to 1."""
    counts: Counter[str] = Counter()
    for run in runs:
        counts.update(run.categories.get(split, {}))
    return {category: count / counts.total() for category, count in counts.most_common()}


def tag_means(runs: Sequence[RunResult], split: str) -> dict[str, tuple[float, int]]:
    """Tag -> exact match over seeds, and the number of rows."""
    found = defaultdict(list)
    for score in (score for run in runs for score in run.scores[split]):
        if score.tag and score.metric == "exact_match":
            found[score.tag].append(score)
    return {tag: (fmean(each.value for each in scores), scores[0].n) for tag, scores in found.items()}
