"""Refusing to mix runs that share a name but not their settings or data."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from headstart.errors import InputError
from headstart.models.settings import KINDS
from headstart.study.folder import Record, RunFolder, StudyFolder
from headstart.study.grid import Cell
from headstart.training.settings import FREE, TrainSettings


def settings_record(cell: Cell) -> Record:
    return {"model": cell.written.model_dump(), "train": cell.train.model_dump()}


def _differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key in sorted(old.keys() | new.keys()):
        before, now = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(now, dict):
            yield from _differences(before, now, f"{prefix}{key}.")
        elif before != now and key not in FREE:
            yield f"{prefix}{key} was {before!r} and is now {now!r}"


def changed_settings(record: Record, cell: Cell) -> list[str]:
    # Validating fills in the defaults of settings that the run's version did not have.
    saved = record["settings"]
    model = KINDS[saved["model"]["kind"]].model_validate(saved["model"])
    old = {"model": model.model_dump(), "train": TrainSettings.model_validate(saved["train"]).model_dump()}
    return list(_differences(old, settings_record(cell)))


def changed_data(record: Record, data: Record) -> list[str]:
    old, new = record["data"], data
    splits = sorted(old["splits"].keys() | new["splits"].keys())
    changes = [
        f"the rows of {name} differ" for name in splits if old["splits"].get(name) != new["splits"].get(name)
    ]
    before, now = ({key: each[key] for key in ("name", "version")} for each in (old, new))
    return [*_differences(before, now, "the task's "), *changes]


def refuse(run: RunFolder, changes: Sequence[str]) -> None:
    if changes:
        raise InputError(
            f"{run.path} holds a run that differs from this study: {'; '.join(changes)}. Undo the change, or give "
            "the changed model or task a new name, or choose another --out, or delete the folders of the runs "
            "that should train again."
        )


def refuse_changes(folder: StudyFolder, cells: Sequence[Cell], data: Mapping[str, Record]) -> None:
    """Compare with every run in the folder: a seed that the study has dropped is still reported with it.

    Only the tasks in `data` have their rows compared. A run that has saved nothing may change freely.
    """
    by_name = {(cell.task, cell.model): cell for cell in cells}
    for task, model, seed in folder.index().get("runs", []):
        run = folder.run(task, model, seed)
        if run.has_work() and (record := run.record()):
            changes = changed_settings(record, by_name[task, model]) if (task, model) in by_name else []
            refuse(run, changes + (changed_data(record, data[task]) if task in data else []))
