"""From a study's folder to its results, by way of the saved predictions. No model is loaded."""

from collections import Counter
from pathlib import Path

from headstart.analysis.items import Shown, item_scores, varied
from headstart.analysis.results import Results, RunResult
from headstart.infra.storage import remove_partial_files
from headstart.store.changes import refuse_mixture, with_defaults
from headstart.store.folder import Record, RunStatus, StudyFolder
from headstart.tasks.loading import open_task
from headstart.tasks.scoring import judge, means, signature
from headstart.tasks.task import Task

_MOST_SHOWN, _MOST_SHOWN_A_RUN = 12_000, 300  # examples in the report, which bound its size


def status(out: str | Path) -> list[RunStatus]:
    """Where each run of the study in `out` stands."""
    return StudyFolder(Path(out)).statuses()


def rebuild_report(out: str | Path) -> Results:
    """Rebuild the result files and report.html in `out` from the saved predictions."""
    from headstart.report.page import write_page
    from headstart.report.spreadsheets import write_spreadsheets

    folder = StudyFolder(Path(out))
    statuses = folder.statuses()
    remove_partial_files(folder.path)
    refuse_mixture(
        folder, [(each.task, each.model, each.seed) for each in statuses if each.state == "finished"]
    )
    shown = min(_MOST_SHOWN_A_RUN, _MOST_SHOWN // len(statuses))
    runs = [_run_result(folder, each, shown) for each in statuses]
    index = folder.index()
    results = Results(index["name"], index["baseline"], runs, index.get("published", {}))
    write_spreadsheets(results, folder.path)
    write_page(results, folder.path)
    return results


def recorded_task(data: Record) -> Task | None:
    """None for a user's own task: a run folder never causes code to run, so its saved scores stand."""
    return None if data["judge"] == "own" else open_task(None if data["judge"] == "plain" else data["judge"])


def _run_result(folder: StudyFolder, status: RunStatus, most_shown: int) -> RunResult:
    run = folder.run(status.task, status.model, status.seed)
    key = status.task, status.model, status.seed, status.state
    if status.state != "finished":
        return RunResult(*key, reason=status.reason)
    record = run.record() | run.result()
    record["settings"] = with_defaults(record["settings"])
    data, task = record["data"], recorded_task(record["data"])
    signed = signature(task) if task else data["signature"]
    splits = list(data["splits"])[1:]
    scores, items, categories, rivals = {}, {}, {}, set()
    shown: list[Shown] = []
    for split in splits:
        judged = run.read_predictions(split)
        # The saved scores serve only while the file, and the code that scored it, are those of that day.
        if task and (
            signed != data["signature"]
            or record.get("predictions", {}).get(split) != run.predictions_hash(split)
        ):
            judged = [(each, judge(task, each)) for each, _ in judged]
        own = sorted({rule.replace("-", "_") for each, _ in judged for rule in each.example.rivals})
        rivals.update(own)
        scores[split] = means((each.example, judgement) for each, judgement in judged)
        items[split] = item_scores(
            [judgement for _, judgement in judged], dict.fromkeys([*data["headline"], *own])
        )
        categories[split] = Counter(judgement.category for _, judgement in judged)
        shown[:0] = varied(split, judged, most_shown // len(splits))  # the hardest split first
    return RunResult(*key, "", scores, items, sorted(rivals), shown, categories, run.curve(), record, signed)
