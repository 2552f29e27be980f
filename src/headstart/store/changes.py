"""Refusing to mix runs that share a name but not their settings, data, weights or code."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from headstart.infra.errors import InputError
from headstart.store.folder import RunKey, StudyFolder
from headstart.store.records import DataRecord, RunRecord, SettingsRecord, SplitRecord
from headstart.store.run_folder import RunFolder
from headstart.training.settings import EXECUTION_SETTINGS

_LENGTH = {"max_steps", "epochs"}


def _changed(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str) -> Iterator[str]:
    for key in sorted(old.keys() | new.keys()):
        before, now = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(now, dict):
            yield from _changed(before, now, f"{prefix}{key}.")
        elif before != now:
            yield f"{prefix}{key} was {before!r} and is now {now!r}"


def changed_settings(old: SettingsRecord, new: SettingsRecord, ignored: Iterable[str] = ()) -> list[str]:
    """Describe each setting that differs, apart from the `ignored` ones of `[train]` and those that may change."""
    before, now = (each.train.model_dump(exclude={*EXECUTION_SETTINGS, *ignored}) for each in (old, new))
    return [*_changed(old.model, new.model, "model."), *_changed(before, now, "train.")]


def changed_origins(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Describe each of the `new` commits and hashes that differs."""
    return list(_changed({key: old.get(key) for key in new}, new, "the version of "))


def changed_data(run: RunFolder, new: DataRecord, *, all_splits: bool = True) -> list[str]:
    """Describe how the task and its rows differ from a run's. A new split is no change.

    With `all_splits`, it is one if a split that the run began with is gone.
    """
    old = run.record().data
    before, now = (each.model_dump(include={"name", "version"}) for each in (old, new))
    changes = list(_changed(before, now, "the task's "))
    for split, rows in splits_of(run).items():
        if split in new.splits and new.splits[split] != rows:
            changes.append(f"the rows of {split} differ")
        elif split not in new.splits and split in old.splits and all_splits:
            changes.append(f"the split {split} is gone")
    return changes


def splits_of(run: RunFolder) -> dict[str, SplitRecord]:
    """Return the splits that a run began with, and those that it was evaluated on later."""
    return run.record().data.splits | {split: each.data for split, each in run.evaluations().items()}


def changes_length_only(record: RunRecord, new: SettingsRecord) -> bool:
    """Return whether the settings differ from a run's in its number of steps, and in nothing else."""
    if "train" not in record.data.splits or changed_settings(record.settings, new, _LENGTH):
        return False
    rows = record.data.splits["train"].rows
    return new.train.total_steps(rows) != record.settings.train.total_steps(rows)


def refuse(run: RunFolder, changes: Sequence[str]) -> None:
    """Raise `InputError` if there are changes."""
    if changes:
        raise InputError(
            f"{run.path} holds a run that differs from this study: {'; '.join(changes)}. Undo the change, or give "
            "the changed model or task a new name, or choose another --out, or delete the folders of the runs "
            "that should train again."
        )


def refuse_mixture(folder: StudyFolder, finished: Sequence[RunKey]) -> None:
    """Refuse finished runs that share a name and differ. Two studies that began together can leave such."""
    tasks: dict[str, tuple[RunFolder, DataRecord]] = {}
    models: dict[tuple[str, str], tuple[RunFolder, RunRecord]] = {}
    for task, model, seed in finished:
        run = folder.run(task, model, seed)
        record = run.record()
        other, data = tasks.get(task, (run, record.data))
        _refuse_pair(other, run, changed_data(run, data, all_splits=False))
        tasks[task] = other, data.model_copy(update={"splits": data.splits | splits_of(run)})
        other, first = models.setdefault((task, model), (run, record))
        changes = changed_settings(first.settings, record.settings)
        _refuse_pair(other, run, changes + changed_origins(first.origins, record.origins))
        for name, digest in record.members.items():
            if (result := (member := folder.run(task, name, seed)).result()) and result.digest() != digest:
                _refuse_pair(run, member, [f"the ensemble was made of an earlier run of {name}"])


def _refuse_pair(one: RunFolder, other: RunFolder, changes: Sequence[str]) -> None:
    if changes:
        raise InputError(
            f"{one.path} and {other.path} cannot be reported together: {'; '.join(changes)}. "
            "Move one of them out of the folder."
        )
