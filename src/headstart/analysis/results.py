"""A study's results: every run's scores and curve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from headstart.analysis.items import Shown
from headstart.analysis.statistics import Matrix
from headstart.infra.errors import InputError, suggest
from headstart.tasks.scoring import Score


@dataclass(frozen=True, eq=False)
class RunResult:
    """One run. Only a finished one has scores.

    Attributes:
        reason: Why it failed.
        scores: By split, for the selected checkpoint.
        items: By split, the per-item scores of the headline and rival metrics.
        rival_metrics: Those that count how often a rival rule was followed.
        shown: A sample of the predictions.
        categories: By split, how many predictions have each leading error.
        curve: (step, split, metric, tag, value, n) for every evaluation.
        record: The contents of run.json and result.json.
    """

    task: str
    model: str
    seed: int
    state: str
    reason: str = ""
    scores: Mapping[str, Sequence[Score]] = field(default_factory=dict)
    items: Mapping[str, Mapping[str, Matrix]] = field(default_factory=dict)
    rival_metrics: Sequence[str] = ()
    shown: Sequence[Shown] = ()
    categories: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    curve: Sequence[tuple[int, str, str, str, float, int]] = ()
    record: Mapping[str, Any] = field(default_factory=dict)
    signature: str = ""

    def value(self, split: str, metric: str) -> float | None:
        return next(
            (each.value for each in self.scores.get(split, ()) if (each.metric, each.tag) == (metric, "")),
            None,
        )


@dataclass(frozen=True, repr=False)
class Results:
    """What `run` and `report` return. Printing it shows the results table."""

    name: str
    baseline: str | None
    runs: Sequence[RunResult]
    published: Mapping[str, Mapping[str, Mapping[str, float]]] = field(default_factory=dict)
    """Task -> model -> `split metric` -> the figure of a publication."""

    @property
    def failed(self) -> list[RunResult]:
        return [run for run in self.runs if run.state == "failed"]

    def mean(self, task: str, model: str, split: str, metric: str = "exact_match") -> float:
        """The mean over the finished seeds."""
        values: dict[str, list[float]] = {}
        for run in self.runs:
            for name, scores in run.scores.items():
                for score in scores:
                    if not score.tag:
                        values.setdefault(f"{run.task} {run.model} {name} {score.metric}", []).append(
                            score.value
                        )
        if (key := f"{task} {model} {split} {metric}") not in values:
            raise InputError(f"No finished run has a score for {key!r}. {suggest(key, values)}")
        return fmean(values[key])

    def __repr__(self) -> str:
        from headstart.report.tables import results_text

        return results_text(self)
