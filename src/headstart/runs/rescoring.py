"""Scoring saved predictions again, when a task has gained a metric or its rows have gained rivals, tags or clusters."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from headstart.infra.errors import HeadstartError
from headstart.infra.user_code import errors_in
from headstart.runs.data import TaskData
from headstart.store.provenance import refuse_changes
from headstart.store.rows import stored_rows
from headstart.store.run_folder import RunFolder
from headstart.tasks.example import Example
from headstart.tasks.scoring import judge

_SCORING = {"signature", "headline", "rule", "rivals", "code"}


def relabelled_splits(out: Path, folder: RunFolder, data: TaskData) -> list[str]:
    """Return the splits of a run whose rows have changed, but in nothing that a model reads or writes."""

    def texts(rows: Sequence[Example]) -> list[tuple[object, ...]]:
        return [(row.prompted, row.target, row.marker, row.language, row.item) for row in rows]

    found = []
    for split, before in folder.splits().items():
        with suppress(HeadstartError, FileNotFoundError):  # without the old rows, they count as changed
            if data.record.splits.get(split, before) != before:
                found += [split] * (texts(stored_rows(out, before.sha256)) == texts(data.splits[split]))
    return found


def scoring_again(folder: RunFolder, data: TaskData, relabelled: Sequence[str]) -> list[Callable[[], None]]:
    """Return the step that brings a run's saved scores up to date, if they are not.

    A task may add metrics. It may not change one, which the curves and the choice of checkpoint rest on.
    """
    before, now = (each.model_dump(include=_SCORING) for each in (folder.record().data, data.record))
    outdated = bool(relabelled) or before != now
    for split in folder.evaluations():
        judged = folder.read_predictions(split)
        rows = data.splits.get(split) or [each.example for each, _ in judged]
        for (each, saved), row in zip(judged, rows, strict=True):
            with errors_in(data.source.use):
                found = judge(data.task, replace(each, example=row))
            outdated |= found != saved
            # A choice is among the rivals that there are. With another signature, headstart's own scoring has changed.
            changed = (key for key, value in saved.scores.items() if found.scores.get(key) != value)
            if before["signature"] == now["signature"] and any("_choice" not in key for key in changed):
                refuse_changes(folder, {}, f"the task now scores its {split} predictions differently")
    return [partial(_score_again, folder, data)] * outdated


def _score_again(folder: RunFolder, data: TaskData) -> None:
    record = folder.record()
    for split, saved in folder.evaluations().items():
        predicted = [each for each, _ in folder.read_predictions(split)]
        rows = data.splits.get(split) or [each.example for each in predicted]
        # Forced choice is among a row's rivals, so with others only the model can give it.
        lost = any(
            each.controls and each.example.rivals != row.rivals
            for each, row in zip(predicted, rows, strict=True)
        )
        predicted = [replace(each, example=row) for each, row in zip(predicted, rows, strict=True)]
        predicted = [replace(each, log_probs={}, controls={}) for each in predicted] if lost else predicted
        digest = folder.write_predictions(split, [(each, judge(data.task, each)) for each in predicted])
        changes = {
            "data": data.record.splits.get(split, saved.data),
            "predictions": digest,
            "incomplete": lost or saved.incomplete,
        }
        folder.add_evaluation(split, saved.model_copy(update=changes | {"signature": data.record.signature}))
    splits = {split: data.record.splits[split] for split in record.data.splits}
    changes = data.record.model_dump(include=_SCORING) | {"splits": splits}
    folder.write(record.model_copy(update={"data": record.data.model_copy(update=changes)}))
