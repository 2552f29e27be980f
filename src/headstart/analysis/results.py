"""A study's results: every run's scores and curve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from headstart.errors import InputError, suggest
from headstart.tasks.scoring import Score

LEARNED = 0.9
"""The dev exact match below which a run has not learned its task, and its generalisation says little."""


@dataclass(frozen=True)
class RunResult:
    """One run. Only a finished one has scores.

    Attributes:
        reason: Why it failed.
        scores: By split, for the selected checkpoint.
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
        from headstart.analysis.tables import results_text

        return results_text(self)
