"""From a study's folder to its frames, by way of the saved predictions. No model is loaded."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd
from pandas.api.types import union_categoricals

from headstart.analysis.exposure import Exposure
from headstart.analysis.frames import StudyFrames, frame_of
from headstart.analysis.items import MOST_SHOWN, ScoredSplit, Scoring, score_split
from headstart.analysis.score_cache import ScoreCache
from headstart.infra.downloads import file_sha256
from headstart.infra.storage import reading
from headstart.runs.met import rows_met
from headstart.store.folder import StudyFolder
from headstart.store.probes import ProbeScore, read_probes
from headstart.store.provenance import caveats_of_unnamed, refuse_mixture
from headstart.store.records import Factors, ProgressRecord
from headstart.store.run_folder import RunFolder, RunStatus
from headstart.tasks.rules.shortcuts import Shortcut
from headstart.tasks.scoring import Predicted, judge, shortcut_in, signature
from headstart.tasks.task import TARGET, Judgement, RegionScore

_MOST_SHOWN = 12_000  # examples in the report, which bound its size
_CURVE = {"step": int, "split": str, "metric": str, "tag": str, "value": float, "n": int}
_CODED = dict.fromkeys(("split", "metric", "tag"), "category")  # curves by tag have millions of rows
_RUN = (
    "task model seed state reason factors record steps selected_step layer_weights rival_metrics signature shortcut "
    "seconds"
)
Published = Mapping[str, Mapping[str, Mapping[str, float]]]
Judged = list[tuple[Predicted, Judgement]]


class RunResult:
    """One run, with the scores that today's code gives its saved predictions. Only a finished run has any.

    Attributes:
        reason: Why it failed.
        scores: By split, for the selected checkpoint.
        record: The contents of run.json and result.json.
    """

    def __init__(
        self,
        status: RunStatus,
        folder: RunFolder,
        factors: Factors | None,
        cache: ScoreCache,
        most_shown: int,
        caveat: str,
    ) -> None:
        self.key = self.task, self.model, self.seed = status.task, status.model, status.seed
        self.state, self.reason, self._folder = status.state, status.reason, folder
        self.splits: dict[str, ScoredSplit] = {}
        self.record: dict[str, Any] = {}
        self.points, self.pretraining, self.probes = _NO_CURVE, [], read_probes(folder)
        self.about = vars(status) | {
            "factors": factors,
            "steps": 0,
            "selected_step": 0,
            "rival_metrics": (),
            "signature": "",
        }
        """Its row in the frame of runs."""
        if self.state == "finished" and (result := folder.result()):
            record, self._evaluations = folder.record(), folder.evaluations()
            self._data, self._task = record.data, record.data.task()
            self.record = record.model_dump(mode="json") | result.model_dump(mode="json")
            share = most_shown // len(self._evaluations)
            self.splits = {split: self._scored(split, cache, share) for split in self._evaluations}
            with reading(folder.curve_path):
                key = file_sha256(folder.curve_path), result.steps, result.curve_bytes
            self.points = cache.frame(key, lambda: _curve(folder.curve())).astype(_CODED)
            self.pretraining = folder.pretraining_curve()
            rivals = sorted({metric for each in self.splits.values() for metric in each.rival_metrics})
            self.about |= result.model_dump(include={"steps", "selected_step", "layer_weights"}) | {
                "factors": record.factors,
                "record": record.model_copy(
                    update={"caveat": ", and ".join(filter(None, (record.caveat, caveat)))}
                ),
                "seconds": (folder.progress() or ProgressRecord()).seconds,
                "rival_metrics": rivals,
                "signature": signature(self._task, self._data.version)
                if self._task
                else self._data.signature,
                "shortcut": self._shortcut(cache) if rivals else Shortcut(),
            }
        self.scores = {split: each.scores for split, each in self.splits.items()}

    def __repr__(self) -> str:
        return f"<{self.task}/{self.model}/seed-{self.seed}: {self.reason or self.state}>"

    @cached_property
    def curve(self) -> Sequence[tuple[int, str, str, str, float, int]]:
        """(step, split, metric, tag, value, n) for every evaluation."""
        return list(self.points.itertuples(index=False, name=None))

    def predictions(self, split: str) -> Judged:
        """Read a split's judged predictions. Rows that the model met, or cannot read, are tagged so."""
        judged = self._judged(split)
        tagged = self._exposure(split, judged).tagged([each.example for each, _ in judged])
        return [
            (replace(each, example=row), found) for (each, found), row in zip(judged, tagged, strict=True)
        ]

    def _judged(self, split: str) -> Judged:
        judged, task = self._folder.read_predictions(split), self._task
        if task and self._outdated(split, self._folder.predictions_hash(split)):
            return [(each, judge(task, each)) for each, _ in judged]
        return judged

    def _outdated(self, split: str, digest: str) -> bool:
        """The saved scores serve only while the file, and the code that scored it, are those of that day."""
        saved, task = self._evaluations[split], self._task
        then = saved.signature, self._data.rivals, saved.predictions
        return task is not None and then != (signature(task), [*task.rivals], digest)

    def _exposure(self, split: str, judged: Judged) -> Exposure:
        saved, rows = self._evaluations[split], [each.example for each, _ in judged]
        return Exposure(
            rows_met(self._folder, rows) if saved.seen is None else saved.seen, saved.unreadable or ()
        )

    def _scored(self, split: str, cache: ScoreCache, most_shown: int) -> ScoredSplit:
        task, rules, digest = self._task, self._task or self._data, self._folder.predictions_hash(split)
        about = self._data.headline, rules.rule or TARGET, list(rules.rivals)

        def compute() -> ScoredSplit:
            met = self._exposure(split, judged := self._judged(split))
            return met.marked(
                score_split(split, judged, Scoring(task, *about), {*met.seen, *met.unreadable}), judged
            )

        scorer, saved = task and (signature(task), self._outdated(split, digest)), self._evaluations[split]
        key = split, digest, saved.data.rows, scorer, about, self.record["met"], saved.seen, saved.unreadable
        return cache.scores(key, most_shown, compute)

    def _shortcut(self, cache: ScoreCache) -> Shortcut:
        """The search depends on the rows alone, so the runs of a task share it."""
        task, data = self._task, self._data

        def search() -> pd.DataFrame:
            judged = {split: self._judged(split) for split in self._evaluations}
            rows = {split: [each.example for each, _ in found] for split, found in judged.items()}
            return pd.DataFrame(
                [shortcut_in(rows, lambda split, at: judged[split][at][1], (task or data).rule or TARGET)]
            )

        key = sorted((split, each.data.sha256, each.signature) for split, each in self._evaluations.items())
        found = cache.frame(("shortcut", key, data.rivals, task and signature(task)), search)
        return Shortcut(*next(found.itertuples(index=False)))


def read_runs(folder: StudyFolder) -> list[RunResult]:
    """Return the runs of the latest study in a folder, and its other finished ones."""
    statuses, factors, cache = folder.statuses(), folder.study().factors, ScoreCache(folder.path)
    keys = [(each.task, each.model, each.seed) for each in statuses]
    shown = min(MOST_SHOWN, _MOST_SHOWN // len(statuses))
    refuse_mixture(folder, finished := [key for key in keys if folder.run(*key).result()])
    caveats = caveats_of_unnamed(folder, finished)
    runs = [
        RunResult(
            each, folder.run(*key), factors.get("/".join(key[:2])), cache, shown, caveats.get(key[:2], "")
        )
        for each, key in zip(statuses, keys, strict=True)
    ]
    cache.remove_unused()
    return runs


def study_frames(
    name: str, baseline: str | dict[str, str] | None, published: Published, runs: Sequence[RunResult]
) -> StudyFrames:
    """Return the runs as tidy DataFrames."""

    def by_split(columns: str, rows: Callable[[ScoredSplit], Iterable[Iterable[object]]]) -> pd.DataFrame:
        found = (
            (*run.key, split, *row)
            for run in runs
            for split, each in run.splits.items()
            for row in rows(each)
        )
        return frame_of(found, f"task model seed split {columns}")

    quoted = (
        (task, model, *score.split(" "), value)
        for task, models in published.items()
        for model, figures in models.items()
        for score, value in figures.items()
    )
    return StudyFrames(
        name=name,
        baseline=baseline,
        runs=frame_of(([*map(run.about.get, _RUN.split())] for run in runs), _RUN),
        scores=by_split("metric tag value n", lambda each: each.scores),
        curves=_all_curves(runs),
        pretraining=frame_of(
            ((*run.key, *each) for run in runs for each in run.pretraining),
            f"task model seed {' '.join(_CURVE)}",
        ),
        probes=frame_of(
            ((*run.key, *each) for run in runs for each in run.probes),
            f"task model seed {' '.join(ProbeScore._fields)}",
        ),
        errors=by_split(
            "category count n",
            lambda each: ((*pair, len(each.items)) for pair in sorted(each.categories.items())),
        ),
        samples=by_split(
            "fingerprint source outputs distinct prediction category",
            lambda each: [(each.fingerprint, *each.sample.values())],
        ),
        edits=by_split("structure edit share n source prediction target", lambda each: each.edits),
        regions=by_split(" ".join(RegionScore._fields), lambda each: each.regions),
        items={
            run.key: {split: each.items for split, each in run.splits.items()} for run in runs if run.splits
        },
        published=frame_of(quoted, "task model split metric published"),
    )


def _all_curves(runs: Sequence[RunResult]) -> pd.DataFrame:
    keys = frame_of((run.key for run in runs), "task model seed").astype(
        {"task": "category", "model": "category"}
    )
    curves = keys.loc[keys.index.repeat([len(run.points) for run in runs])].reset_index(drop=True)
    for name in _CURVE:
        parts = [run.points[name] for run in runs]
        coded = name in _CODED
        curves[name] = (
            union_categoricals(parts, sort_categories=True) if coded else pd.concat(parts, ignore_index=True)
        )
    return curves


def _curve(points: Iterable[Sequence[object]]) -> pd.DataFrame:
    return frame_of(points, " ".join(_CURVE)).astype(_CURVE)


_NO_CURVE = _curve([]).astype(_CODED)
