"""From a study's folder to its results, by way of the saved predictions. No model is loaded."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from headstart.infra.downloads import file_sha256
from headstart.infra.storage import reading, remove_partial_files
from headstart.store.folder import StudyFolder
from headstart.store.provenance import refuse_mixture
from headstart.store.records import DataRecord, EvalRecord
from headstart.store.rows import stored_rows
from headstart.store.run_folder import RunFolder, RunStatus
from headstart.tasks.loading import open_task
from headstart.tasks.rules.shortcuts import Shortcut
from headstart.tasks.scoring import Predicted, judge, shortcut_in, signature
from headstart.tasks.task import TARGET, Judgement, Task

if TYPE_CHECKING:
    from headstart.analysis.exposure import Exposure
    from headstart.analysis.items import ScoredSplit
    from headstart.runs.results import Results, RunResult
    from headstart.runs.score_cache import ScoreCache

_MOST_SHOWN = 12_000  # examples in the report, which bound its size


def status(out: str | Path) -> list[RunStatus]:
    """Return where each run of the study in `out` stands."""
    return StudyFolder(Path(out)).statuses()


def rebuild_report(out: str | Path) -> "Results":
    """Rebuild the result files and report.html in `out` from the saved predictions."""
    from headstart.report.files import write_report

    results = collect(out)
    remove_partial_files(Path(out))
    shown = [((run.task, run.model, run.seed), each) for run in results.runs for each in run.shown]
    write_report(results._conclusions, shown, Path(out))
    return results


def collect(out: str | Path) -> "Results":
    """Read the results of the study in `out`."""
    # `status` and `predict` need this module but not pandas, which is slow to load.
    from headstart.analysis.items import MOST_SHOWN
    from headstart.runs.results import Results
    from headstart.runs.score_cache import ScoreCache

    folder = StudyFolder(Path(out))
    statuses = folder.statuses()
    refuse_mixture(
        folder, [(each.task, each.model, each.seed) for each in statuses if each.state == "finished"]
    )
    cache, shown = ScoreCache(folder.path), min(MOST_SHOWN, _MOST_SHOWN // len(statuses))
    runs = [_run_result(folder, each, cache, shown) for each in statuses]
    cache.remove_unused()
    study = folder.study()
    return Results(study.name, study.baseline, runs, study.published, study.factors)


def recorded_task(data: DataRecord) -> Task | None:
    """Return the task that scores a run's rows, or None for a user's own: a folder never runs code."""
    return None if data.judge == "own" else open_task(None if data.judge == "plain" else data.judge)


@dataclass(frozen=True)
class _SavedRun:
    """A finished run's predictions, with the scores that today's code gives them."""

    folder: RunFolder
    data: DataRecord
    evaluations: dict[str, EvalRecord]
    out: Path

    def read(self, split: str) -> list[tuple[Predicted, Judgement]]:
        judged = self._judged(split)
        tagged = self._exposure(split, judged).tagged([each.example for each, _ in judged])
        return [
            (replace(each, example=row), found) for (each, found), row in zip(judged, tagged, strict=True)
        ]

    def _exposure(self, split: str, judged: list[tuple[Predicted, Judgement]]) -> "Exposure":
        from headstart.analysis.exposure import Exposure, met_in

        saved, train = self.evaluations[split], self.data.splits.get("train")
        if (seen := saved.seen) is None and train:  # an older folder does not say, but has the rows
            with suppress(FileNotFoundError):
                seen = met_in(stored_rows(self.out, train.sha256), [each.example for each, _ in judged])
        return Exposure(seen or (), saved.unreadable or ())

    def _judged(self, split: str) -> list[tuple[Predicted, Judgement]]:
        judged, task = self.folder.read_predictions(split), recorded_task(self.data)
        if task and self._outdated(task, split, self.folder.predictions_hash(split)):
            return [(each, judge(task, each)) for each, _ in judged]
        return judged

    def scored(self, split: str, cache: "ScoreCache", most_shown: int) -> "ScoredSplit":
        from headstart.analysis.items import Scoring, score_split

        task = recorded_task(self.data)
        rules = task or self.data
        about = self.data.headline, rules.rule or "target", list(rules.rivals)
        digest = self.folder.predictions_hash(split)
        scorer = task and (signature(task), self._outdated(task, split, digest))
        saved, train = self.evaluations[split], self.data.splits.get("train")
        exposure = train and train.sha256, saved.seen, saved.unreadable

        def compute() -> "ScoredSplit":
            judged = self._judged(split)
            met = self._exposure(split, judged)
            scored = score_split(split, judged, Scoring(task, *about), {*met.seen, *met.unreadable})
            return met.marked(scored, judged)

        return cache.scores((split, digest, saved.data.rows, scorer, about, exposure), most_shown, compute)

    def shortcut(self, cache: "ScoreCache") -> Shortcut:
        """The search depends on the rows alone, so the runs of a task share it."""
        import pandas as pd

        task = recorded_task(self.data)

        def search() -> pd.DataFrame:
            judged = {split: self._judged(split) for split in self.evaluations}
            rows = {split: [each.example for each, _ in found] for split, found in judged.items()}
            rule = (task or self.data).rule or TARGET
            return pd.DataFrame([shortcut_in(rows, lambda split, at: judged[split][at][1], rule)])

        key = sorted((split, each.data.sha256, each.signature) for split, each in self.evaluations.items())
        found = cache.frame(("shortcut", key, self.data.rivals, task and signature(task)), search)
        return Shortcut(*next(found.itertuples(index=False)))

    def _outdated(self, task: Task, split: str, digest: str) -> bool:
        """The saved scores serve only while the file, and the code that scored it, are those of that day."""
        saved = self.evaluations[split]
        same_code = saved.signature == signature(task) and self.data.rivals == [*task.rivals]
        return not same_code or saved.predictions != digest


def _run_result(folder: StudyFolder, status: RunStatus, cache: "ScoreCache", most_shown: int) -> "RunResult":
    from headstart.runs.results import Finished, RunResult, curve_frame

    key = status.task, status.model, status.seed
    run = folder.run(*key)
    if status.state != "finished" or not (result := run.result()):
        return RunResult(*key, status.state, status.reason)
    record, evaluations = run.record(), run.evaluations()
    saved, task = _SavedRun(run, record.data, evaluations, folder.path), recorded_task(record.data)
    splits = {split: saved.scored(split, cache, most_shown // len(evaluations)) for split in evaluations}
    with reading(run.curve_path):
        curve_key = file_sha256(run.curve_path), result.steps, result.curve_bytes
    curve = cache.frame(curve_key, lambda: curve_frame(run.curve()))
    hardest_first = [shown for each in reversed(splits.values()) for shown in each.shown]
    return RunResult(
        *key,
        status.state,
        scores={split: each.scores for split, each in splits.items()},
        items={
            split: {
                metric: each.items[metric].to_numpy(copy=True)[None]
                for metric in (*record.data.headline, *each.rival_metrics)
            }
            for split, each in splits.items()
        },
        rival_metrics=sorted({metric for each in splits.values() for metric in each.rival_metrics}),
        shown=hardest_first,
        categories={split: Counter(each.categories) for split, each in splits.items()},
        record=record.model_dump(mode="json") | result.model_dump(mode="json"),
        signature=signature(task, record.data.version) if task else record.data.signature,
        _finished=Finished(
            record,
            splits,
            curve,
            saved.read,
            run.pretraining_curve(),
            saved.shortcut(cache) if any(each.rival_metrics for each in splits.values()) else Shortcut(),
        ),
    )
