"""What `run` and `report` return."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean

import pandas as pd

from headstart.analysis.conclusions import Conclusions
from headstart.analysis.frames import rows_of, untagged, with_factors
from headstart.analysis.predictions import predictions, region_surprisals
from headstart.analysis.results import Published, RunResult, read_runs, study_frames
from headstart.infra.errors import InputError, suggest
from headstart.infra.storage import remove_partial_files
from headstart.report.spreadsheets import SHEETS
from headstart.report.summary import summary_html, summary_text
from headstart.store.folder import StudyFolder

_FRAMES = (
    "results",
    "curves",
    "predictions",
    "comparisons",
    "verdicts",
    "edits",
    "tuning",
    "probes",
    "pretraining",
    "surprisal",
)


@dataclass(frozen=True, repr=False)
class Results:
    """A study's results. Printed, or in a notebook, it shows the results tables and the findings.

    Attributes:
        runs: Each run's `task`, `model`, `seed`, `state`, `reason`, `scores`, `curve` and `record`.
        baseline: The model with which the others are compared, or task -> that model.
        published: Task -> model -> `split metric` -> the figure of a publication.
    """

    name: str
    baseline: str | dict[str, str] | None
    runs: Sequence[RunResult]
    published: Published = field(default_factory=dict)

    @property
    def failed(self) -> list[RunResult]:
        """The runs that failed."""
        return [run for run in self.runs if run.state == "failed"]

    def mean(self, task: str, model: str, split: str, metric: str = "exact_match") -> float:
        """Return a score's mean over the finished seeds."""
        values: dict[str, list[float]] = {}
        for each in rows_of(untagged(self._conclusions.study.scores)):
            values.setdefault(f"{each.task} {each.model} {each.split} {each.metric}", []).append(each.value)
        if (key := f"{task} {model} {split} {metric}") not in values:
            raise InputError(f"No finished run has a score for {key!r}. {suggest(key, values)}")
        return fmean(values[key])

    def frame(self, name: str = "results") -> pd.DataFrame:
        """Return a tidy DataFrame, with a column for each swept setting.

        Args:
            name: `results`, `curves`, `comparisons`, `verdicts`, `edits`, `tuning` or `probes`, which have the
                columns of the CSV file of that name; `predictions`, which has a row for each run and item, and a
                column for each metric, log-probability and factor; `surprisal`, which has a row for each region of a
                suite's sentences; or `pretraining`, which has the losses of each run's pre-training.
        """
        if name not in _FRAMES:
            raise InputError(f"There is no frame {name!r}. {suggest(name, _FRAMES)}")
        if name == "predictions":
            frame = predictions(self.runs)
        elif name == "surprisal":
            frame = region_surprisals(self._conclusions.study)
        elif name == "pretraining":
            frame = self._conclusions.study.pretraining.drop(columns="tag")
        else:
            frame = SHEETS[f"{name}.csv"](self._conclusions)
        return with_factors(frame, self._conclusions.study.runs)

    def __repr__(self) -> str:
        return summary_text(self._conclusions)

    def _repr_html_(self) -> str:
        return summary_html(self._conclusions)

    @cached_property
    def _conclusions(self) -> Conclusions:
        return Conclusions(study_frames(self.name, self.baseline, self.published, self.runs))


def read_results(out: str | Path) -> Results:
    """Return the results of the study in `out`."""
    study = (folder := StudyFolder(Path(out))).study()
    return Results(study.name, study.baseline, read_runs(folder), study.published)


def rebuild_report(out: str | Path) -> Results:
    """Rebuild the result files and report.html in `out` from the saved predictions."""
    from headstart.report.files import write_report

    results = read_results(out)
    remove_partial_files(Path(out))
    # The hardest split comes first.
    shown = [
        (run.key, each)
        for run in results.runs
        for split in reversed(run.splits.values())
        for each in split.shown
    ]
    write_report(results._conclusions, shown, Path(out))
    return results
