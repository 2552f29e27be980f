"""Means over seeds and over checkpoints."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from headstart.analysis.results import LEARNED, RunResult

Groups = dict[str, dict[str, list[RunResult]]]


def grouped(runs: Sequence[RunResult]) -> Groups:
    """Task -> model -> its seeds, in the study's order."""
    groups: Groups = {}
    for run in runs:
        groups.setdefault(run.task, {}).setdefault(run.model, []).append(run)
    return groups


def over_checkpoints(run: RunResult) -> Iterator[tuple[str, str, float, float, int]]:
    """Split, metric, mean, maximum and count of evaluations: the summaries of Mueller et al. 2022."""
    values = defaultdict(list)
    for _, split, metric, tag, value, _ in run.curve:
        if not tag and split != "train":
            values[split, metric].append(value)
    for (split, metric), each in values.items():
        yield split, metric, fmean(each), max(each), len(each)


def category_shares(runs: Sequence[RunResult], split: str) -> dict[str, float]:
    """Pooled over seeds. The shares add up to 1."""
    counts: Counter[str] = Counter()
    for run in runs:
        counts.update(run.categories.get(split, {}))
    return {category: count / counts.total() for category, count in counts.most_common()}


def unlearned(runs: Sequence[RunResult]) -> list[RunResult]:
    """The runs whose generalisation score says little, because they never learned the task itself."""
    return [run for run in runs if "gen" in run.scores and (run.value("dev", "exact_match") or 0) < LEARNED]
