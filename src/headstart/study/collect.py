"""From a study's folder to its results, by scoring the saved predictions again. No model is loaded."""

from collections import Counter
from pathlib import Path

from headstart.analysis.results import Results, RunResult
from headstart.study.changes import refuse_mixture
from headstart.study.folder import Record, RunStatus, StudyFolder
from headstart.tasks.loading import open_task
from headstart.tasks.scoring import judge, means, signature
from headstart.tasks.task import Task


def status(out: str | Path) -> list[RunStatus]:
    """Where each run of the study in `out` stands."""
    return StudyFolder(Path(out)).statuses()


def rebuild_report(out: str | Path) -> Results:
    """Rebuild the result files and report.html in `out` from the saved predictions."""
    from headstart.report.page import write_page
    from headstart.report.spreadsheets import write_spreadsheets

    folder = StudyFolder(Path(out))
    statuses = folder.statuses()
    refuse_mixture(
        folder, [(each.task, each.model, each.seed) for each in statuses if each.state == "finished"]
    )
    runs = [_run_result(folder, each) for each in statuses]
    index = folder.index()
    results = Results(index["name"], index["baseline"], runs)
    write_spreadsheets(results, folder.path)
    write_page(results, folder.path / "report.html")
    return results


def recorded_task(data: Record) -> Task | None:
    """None for a user's own task: a run folder never causes code to run, so its saved scores stand."""
    return None if data["judge"] == "own" else open_task(None if data["judge"] == "plain" else data["judge"])


def _run_result(folder: StudyFolder, status: RunStatus) -> RunResult:
    run = folder.run(status.task, status.model, status.seed)
    key = status.task, status.model, status.seed, status.state
    if status.state != "finished":
        return RunResult(*key, reason=status.reason)
    record = run.record() | run.result()
    task = recorded_task(record["data"])
    scores, errors = {}, {}
    for split in list(record["data"]["splits"])[1:]:
        judged = [
            (each.example, judge(task, each) if task else saved)
            for each, saved in run.read_predictions(split)
        ]
        scores[split] = means(judged)
        errors[split] = Counter(judgement.category for _, judgement in judged)
    signed = signature(task) if task else record["data"]["signature"]
    return RunResult(
        *key, scores=scores, categories=errors, curve=run.curve(), record=record, signature=signed
    )
