"""What `run` and `report` return."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from headstart.analysis.conclusions import Conclusions
from headstart.analysis.frames import StudyFrames, frame_of, with_factors
from headstart.analysis.items import ScoredSplit, Shown
from headstart.analysis.statistics import Matrix
from headstart.infra.errors import InputError, suggest
from headstart.report.spreadsheets import SHEETS
from headstart.report.summary import summary_html, summary_text
from headstart.store.records import Factors, RunRecord
from headstart.tasks.rules.shortcuts import Shortcut
from headstart.tasks.scoring import Predicted, Score
from headstart.tasks.task import Judgement

_FRAMES = ("results", "curves", "predictions", "comparisons", "verdicts", "edits", "pretraining")


@dataclass(frozen=True)
class Finished:
    """What the analysis needs of a finished run. `read` loads the judged predictions of a split."""

    record: RunRecord
    splits: Mapping[str, ScoredSplit]
    curve: pd.DataFrame
    read: Callable[[str], Sequence[tuple[Predicted, Judgement]]]
    pretraining: Sequence[Sequence[object]]
    shortcut: Shortcut


@dataclass(frozen=True, eq=False)
class RunResult:
    """One run. Only a finished one has scores.

    Attributes:
        reason: Why it failed.
        scores: By split, for the selected checkpoint.
        items: By split, the per-item scores of the headline and rival metrics, each of shape (1, items).
        rival_metrics: Those that count how often a rival rule was followed.
        shown: A sample of the predictions.
        categories: By split, how many predictions have each leading error.
        record: The contents of run.json and result.json.
        signature: Of the code that scored the predictions.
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
    record: Mapping[str, Any] = field(default_factory=dict)
    signature: str = ""
    _finished: Finished | None = field(default=None, repr=False)

    @cached_property
    def curve(self) -> Sequence[tuple[int, str, str, str, float, int]]:
        """(step, split, metric, tag, value, n) for every evaluation."""
        return list(self._finished.curve.itertuples(index=False, name=None)) if self._finished else ()

    def value(self, split: str, metric: str) -> float | None:
        """Return the run's score on a whole split, or None if it has none."""
        return next(
            (each.value for each in self.scores.get(split, ()) if (each.metric, each.tag) == (metric, "")),
            None,
        )


@dataclass(frozen=True, repr=False)
class Results:
    """A study's results. Printed, or in a notebook, it shows the results tables and the findings.

    Attributes:
        baseline: The model with which the others are compared, or task -> that model.
        published: Task -> model -> `split metric` -> the figure of a publication.
    """

    name: str
    baseline: str | dict[str, str] | None
    runs: Sequence[RunResult]
    published: Mapping[str, Mapping[str, Mapping[str, float]]] = field(default_factory=dict)
    factors: Mapping[str, Factors] = field(default_factory=dict)

    @property
    def failed(self) -> list[RunResult]:
        """The runs that failed."""
        return [run for run in self.runs if run.state == "failed"]

    def mean(self, task: str, model: str, split: str, metric: str = "exact_match") -> float:
        """Return a score's mean over the finished seeds."""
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

    def frame(self, name: str = "results") -> pd.DataFrame:
        """Return a tidy DataFrame, with a column for each swept setting.

        Args:
            name: `results`, `curves`, `comparisons`, `verdicts` or `edits`, which have the columns of the CSV
                file of that name; `predictions`, which has a row for each run and item, and a column for each
                metric; or `pretraining`, which has the losses of each run's pre-training, as `curves` would.
        """
        if name not in _FRAMES:
            raise InputError(f"There is no frame {name!r}. {suggest(name, _FRAMES)}")
        if name == "predictions":
            frame = pd.DataFrame(self._predictions(), columns=None if self._finished() else _PREDICTION)
        elif name == "pretraining":
            frame = self._conclusions.study.pretraining.drop(columns="tag")
        else:
            frame = SHEETS[f"{name}.csv"](self._conclusions)
        return with_factors(frame, self._conclusions.study.runs)

    def __repr__(self) -> str:
        return summary_text(self._conclusions)

    def _repr_html_(self) -> str:
        return summary_html(self._conclusions)

    def _finished(self) -> list[tuple[RunResult, Finished]]:
        return [(run, run._finished) for run in self.runs if run._finished]

    def _predictions(self) -> Iterator[dict[str, object]]:
        for run, finished in self._finished():
            for split in finished.splits:
                for item, (predicted, judgement) in enumerate(finished.read(split)):
                    row = predicted.example
                    texts = row.source, row.target, predicted.text, row.marker, row.language, row.tags
                    values = run.task, run.model, run.seed, split, item, *texts, judgement.category
                    yield dict(zip(_PREDICTION, values, strict=True)) | {
                        f"metric.{metric}" if metric in _PREDICTION else metric: value
                        for metric, value in judgement.scores.items()
                    }

    @cached_property
    def _conclusions(self) -> Conclusions:
        splits = [
            ((run.task, run.model, run.seed, split), scored)
            for run, finished in self._finished()
            for split, scored in finished.splits.items()
        ]
        scores = ((*key, *score) for key, scored in splits for score in scored.scores)
        errors = (
            (*key, category, count, len(scored.items))
            for key, scored in splits
            for category, count in sorted(scored.categories.items())
        )
        published = (
            (task, model, *score.split(" "), value)
            for task, models in self.published.items()
            for model, figures in models.items()
            for score, value in figures.items()
        )
        samples = ((*key, scored.fingerprint, *scored.sample.values()) for key, scored in splits)
        pretraining = (
            (run.task, run.model, run.seed, *point)
            for run, finished in self._finished()
            for point in finished.pretraining
        )
        study = StudyFrames(
            name=self.name,
            baseline=self.baseline,
            runs=frame_of((_run_row(run, self.factors) for run in self.runs), _RUN),
            scores=frame_of(scores, "task model seed split metric tag value n"),
            curves=_curves(self._finished()),
            pretraining=frame_of(pretraining, "task model seed step split metric tag value n"),
            errors=frame_of(errors, "task model seed split category count n"),
            samples=frame_of(
                samples, "task model seed split fingerprint source outputs distinct prediction category"
            ),
            edits=frame_of(
                ((*key, *edit) for key, scored in splits for edit in scored.edits),
                "task model seed split structure edit share n source prediction target",
            ),
            items={
                (run.task, run.model, run.seed): {
                    split: each.items for split, each in finished.splits.items()
                }
                for run, finished in self._finished()
            },
            published=frame_of(published, "task model split metric published"),
        )
        return Conclusions(study)


_PREDICTION = "task model seed split item source target prediction marker language tags category".split()  # noqa: SIM905
_RUN = "task model seed state reason factors record steps selected_step layer_weights rival_metrics signature shortcut"


def _run_row(run: RunResult, listed: Mapping[str, Factors]) -> tuple[object, ...]:
    record = run._finished.record if run._finished else None
    factors = record.factors if record else listed[f"{run.task}/{run.model}"]
    ending = run.record.get("steps", 0), run.record.get("selected_step", 0), run.record.get("layer_weights")
    key = run.task, run.model, run.seed
    return (
        *key,
        run.state,
        run.reason,
        factors,
        record,
        *ending,
        run.rival_metrics,
        run.signature,
        run._finished and run._finished.shortcut,
    )


def curve_frame(points: Iterable[Sequence[object]]) -> pd.DataFrame:
    """Return one run's curve as a DataFrame."""
    types = {"step": int, "split": str, "metric": str, "tag": str, "value": float, "n": int}
    return frame_of(points, " ".join(types)).astype(types)


def _curves(runs: Sequence[tuple[RunResult, Finished]]) -> pd.DataFrame:
    curves = [finished.curve for _, finished in runs]
    keys = frame_of(((run.task, run.model, run.seed) for run, _ in runs), "task model seed")
    keys = keys.take(np.repeat(np.arange(len(runs)), [*map(len, curves)] or 0)).reset_index(drop=True)
    return pd.concat([keys, pd.concat(curves or [curve_frame([])], ignore_index=True)], axis=1)
