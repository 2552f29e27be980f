"""Refusing to mix runs that share a name but not their settings, data, weights or metrics."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from headstart.infra.errors import InputError
from headstart.models.settings import KINDS
from headstart.spec.study import Cell
from headstart.store.folder import Record, RunFolder, StudyFolder
from headstart.tasks.scoring import judge
from headstart.tasks.task import Task
from headstart.training.settings import FREE, TrainSettings


def settings_record(cell: Cell) -> Record:
    return {"model": cell.written.model_dump(), "train": cell.train.model_dump()}


def _changed(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key in sorted(old.keys() | new.keys()):
        before, now = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(now, dict):
            yield from _changed(before, now, f"{prefix}{key}.")
        elif before != now and key not in FREE:
            yield f"{prefix}{key} was {before!r} and is now {now!r}"


def with_defaults(settings: Record) -> Record:
    """With the defaults of any settings that the run's version did not have."""
    model = KINDS[settings["model"]["kind"]].model_validate(settings["model"])
    return {
        "model": model.model_dump(),
        "train": TrainSettings.model_validate(settings["train"]).model_dump(),
    }


def differences(old: Record, new: Record) -> Iterator[str]:
    """Between two records of a run, in those of `settings`, `origins` and `data` that `new` has."""
    if "settings" in new:
        yield from _changed(with_defaults(old["settings"]), with_defaults(new["settings"]))
    if "origins" in new:
        yield from _changed(old["origins"], new["origins"], "the version of ")
    if "data" in new:
        before, now = ({key: each["data"][key] for key in ("name", "version")} for each in (old, new))
        yield from _changed(before, now, "the task's ")
        before, now = old["data"]["splits"], new["data"]["splits"]
        for split in sorted(before.keys() | now.keys()):
            if before.get(split) != now.get(split):
                yield f"the rows of {split} differ"


def refuse(run: RunFolder, changes: Sequence[str]) -> None:
    if changes:
        raise InputError(
            f"{run.path} holds a run that differs from this study: {'; '.join(changes)}. Undo the change, or give "
            "the changed model or task a new name, or choose another --out, or delete the folders of the runs "
            "that should train again."
        )


def refuse_changes(
    folder: StudyFolder, cells: Sequence[Cell], more: Mapping[tuple[str, str | None], Record] = {}
) -> None:
    """Compare with every run in the folder: a seed that the study has dropped is still reported with it.

    `more` adds to the record of a task and model, or of all a task's models. A run that has saved nothing
    may change freely.
    """
    settings = {(cell.task, cell.model): cell for cell in cells}
    for task, model, seed in folder.begun():
        run = folder.run(task, model, seed)
        if run.has_work():
            new = {"settings": settings_record(settings[task, model])} if (task, model) in settings else {}
            refuse(
                run,
                list(
                    differences(run.record(), new | more.get((task, None), {}) | more.get((task, model), {}))
                ),
            )


def refuse_other_metrics(folder: StudyFolder, name: str, task: Task) -> None:
    """A user's own task is reported from saved scores, so its code must still give them."""
    for run in (folder.run(*key) for key in folder.begun() if key[0] == name):
        for split in list(run.record()["data"]["splits"])[1:] if run.result() else ():
            if any(judge(task, predicted) != saved for predicted, saved in run.read_predictions(split)):
                refuse(run, [f"the task's code now scores its {split} predictions differently"])


def refuse_mixture(folder: StudyFolder, finished: Sequence[tuple[str, str, int]]) -> None:
    """Two commands that began together, with different studies, have each passed the checks above."""
    first: dict[tuple[str, str | None], RunFolder] = {}
    for task, model, seed in finished:
        run = folder.run(task, model, seed)
        for key, parts in (((task, None), ("data",)), ((task, model), ("settings", "origins"))):
            other, record = first.setdefault(key, run), run.record()
            if changes := list(differences(other.record(), {part: record[part] for part in parts})):
                raise InputError(
                    f"{other.path} and {run.path} cannot be reported together: {'; '.join(changes)}. "
                    "Move one of them out of the folder."
                )
