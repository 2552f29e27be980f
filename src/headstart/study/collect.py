"""From a study's folder to its results, by scoring the saved predictions again. No model is loaded."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from headstart.analysis.results import Results, RunResult
from headstart.errors import InputError
from headstart.study.folder import Record, RunStatus, StudyFolder
from headstart.tasks.example import Example
from headstart.tasks.loading import open_task
from headstart.tasks.scoring import judge, means, parse_prediction_line, signature
from headstart.tasks.task import Judgement, Task


def status(out: str | Path) -> list[RunStatus]:
    """Where each run of the study in `out` stands."""
    return StudyFolder(Path(out)).statuses()


def rebuild_report(out: str | Path) -> Results:
    """Rebuild the result files and report.html in `out` from the saved predictions."""
    from headstart.report.page import write_page
    from headstart.report.spreadsheets import write_spreadsheets

    folder = StudyFolder(Path(out))
    runs = [_run_result(folder, each) for each in folder.statuses()]
    index = folder.index()
    results = Results(index["name"], index["baseline"], runs)
    write_spreadsheets(results, folder.path)
    write_page(results, folder.path / "report.html")
    return results


def recorded_task(data: Record) -> Task | None:
    """None for a user's own task: a run folder never causes code to run, so its saved scores stand."""
    return None if data["judge"] == "own" else open_task(None if data["judge"] == "plain" else data["judge"])


def _judged(path: Path, task: Task | None, rows: int) -> Iterator[tuple[Example, Judgement]]:
    remedy = "Restore it, or delete its run's folder to train that run again."
    if not path.is_file():
        raise InputError(f"{path} is missing. {remedy}")
    lines = path.read_bytes().splitlines()
    if len(lines) != rows:
        raise InputError(f"{path} has {len(lines)} lines, but its split has {rows} rows. {remedy}")
    for number, line in enumerate(lines, 1):
        try:
            predicted, saved = parse_prediction_line(line.decode())
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path}, line {number} is damaged: {error!r}. {remedy}") from None
        yield predicted.example, judge(task, predicted) if task else saved


def _run_result(folder: StudyFolder, status: RunStatus) -> RunResult:
    run = folder.run(status.task, status.model, status.seed)
    key = status.task, status.model, status.seed, status.state
    if status.state != "finished":
        return RunResult(*key, reason=status.reason)
    record = run.record() | run.result()
    task = recorded_task(record["data"])
    scores, errors = {}, {}
    for split, described in list(record["data"]["splits"].items())[1:]:
        judged = list(_judged(run.predictions / f"{split}.jsonl", task, described["rows"]))
        scores[split] = means(judged)
        errors[split] = Counter(judgement.category for _, judgement in judged)
    signed = signature(task) if task else record["data"]["signature"]
    return RunResult(
        *key, scores=scores, categories=errors, curve=run.curve(), record=record, signature=signed
    )
