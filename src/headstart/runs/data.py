"""A task's rows for a study."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Self

from headstart.infra.errors import at_place
from headstart.infra.fingerprints import fingerprint
from headstart.infra.progress import say
from headstart.infra.reads import files_opened, watching
from headstart.infra.user_code import errors_in, is_reference
from headstart.store.older import earlier_rows
from headstart.store.records import DataRecord
from headstart.store.rows import StoredRows, are_stored, describe_rows, store_rows
from headstart.tasks.builtin import BUILTIN
from headstart.tasks.loading import USUAL_SPLITS, TaskSource, load_splits, open_task
from headstart.tasks.scoring import signature
from headstart.tasks.style import style_of
from headstart.tasks.task import DataSettings, Splits, Task
from headstart.version import __version__

_ROWS_FOR_METRICS, _FEW = 200, 40
_OF_THE_ROWS = {"splits", "markers", "copy_markers", "languages", "style", "target_style"}


@dataclass(frozen=True)
class TaskData:
    """A task with its rows.

    Attributes:
        name: The study's name for it.
        whole: False if the rows only stand in for the real ones, in a dry run.
        earlier: The record of the release that chose the rows, if this one did not.
        read: The files that were opened while a user's own task made the rows.
        stored: The record of the rows, if they are an output folder's own.
    """

    name: str
    source: TaskSource
    task: Task
    splits: Splits
    whole: bool = True
    earlier: DataRecord | None = None
    read: frozenset[Path] = frozenset()
    stored: DataRecord | None = None

    def metrics(self, split: str) -> set[str]:
        """Return the metrics that the task gives on a split."""
        rows = self.splits[split]
        with errors_in(self.source.use):
            spread = rows[:: max(1, len(rows) // _ROWS_FOR_METRICS)]
            return {metric for row in spread for metric in self.task.judge(row, row.target).scores}

    @cached_property
    def record(self) -> DataRecord:
        """What a run records of it."""
        if self.stored:
            return self.stored
        use, rows = self.source.use, [row for split in self.splits.values() for row in split]
        train = self.splits.get("train", rows)
        transforming = {row.marker for row in train if row.source != row.target}
        return DataRecord(
            name=self.task.name,
            version=self.earlier.version if self.earlier else self.task.version,
            judge="plain" if use is None else str(use) if use in BUILTIN else "own",
            trains=self.task.trains,
            markers=sorted({row.marker for row in rows} - {""}),
            copy_markers=sorted({row.marker for row in train} - transforming - {""}),
            languages=sorted({row.language for row in rows} - {""}),
            style=style_of([row.source for row in train]),
            target_style=style_of([row.target for row in train]),
            signature=signature(self.task),
            headline=list(self.task.headline),
            rule=self.task.rule,
            rivals=list(self.task.rivals),
            settings=self.source.settings.model_dump(),
            chosen_by=self.earlier.chosen_by if self.earlier else __version__,
            splits={name: describe_rows(examples) for name, examples in self.splits.items()},
            from_files=list(self.source.files),
            code=fingerprint(use, registered=True) if is_reference(use) else None,
        )

    def store(self, out: Path) -> None:
        """Write the rows to an output folder."""
        for split, rows in self.splits.items():
            store_rows(out, rows, self.record.splits[split].sha256)

    def as_chosen_for(self, out: Path, earlier: DataRecord) -> Self:
        """Return the task with the rows of a folder's `earlier` runs, if another release chose others than these."""
        if not (kept := earlier_rows(self.task, self.source, self.record, earlier, out)):
            return self if kept is None else replace(self, earlier=earlier)
        say(f"{self.name}: going on with the rows that headstart {earlier.chosen_by} chose for this folder.")
        added = {
            name: rows for name, rows in self.splits.items() if name in self.source.files and name not in kept
        }
        return replace(self, splits={**kept, **added}, earlier=earlier)

    def without_generated_challenge(self) -> Self | None:
        """Return the task without its split `challenge`, or None if it has none or the study asks for it."""
        if (
            "challenge" not in self.splits
            or "challenge" in self.source.files
            or self.source.settings.challenge_size
        ):
            return None
        splits = {name: rows for name, rows in self.splits.items() if name != "challenge"}
        return replace(self, splits=splits, stored=None)


def stored_task(name: str, source: TaskSource, out: Path, earlier: DataRecord) -> TaskData | None:
    """Return a built-in task with a folder's rows, if this release generated them from the same settings."""
    if source.use not in BUILTIN or source.files:
        return None
    few = load_task(name, source, whole=False)
    same = few.record.model_dump(exclude=_OF_THE_ROWS) == earlier.model_dump(exclude=_OF_THE_ROWS)
    whole = (are_stored(out, each.sha256) for each in earlier.splits.values())
    if not (same and [*few.splits] == [*earlier.splits] and all(whole)):
        return None
    splits = {split: StoredRows(out, each) for split, each in earlier.splits.items()}
    return replace(few, splits=splits, whole=True, stored=earlier)


def load_task(name: str, source: TaskSource, *, whole: bool = True) -> TaskData:
    """Generate or read a task's rows. Without `whole`, a built-in task gives a few, or none if they are a download."""
    with at_place(f"tasks.{name}"):
        task = open_task(source.use)
        if source.use and source.use not in BUILTIN:
            with watching():
                return TaskData(name, source, task, load_splits(task, source), read=frozenset(files_opened()))
        if whole or source.files:
            return TaskData(name, source, task, load_splits(task, source))
        sizes = {
            f"{split}_size": min(_FEW, getattr(source.settings, f"{split}_size") or _FEW)
            for split in USUAL_SPLITS[:4]
        }
        few = source.settings.model_copy(update=sizes | {"disambiguating": 0, "challenge_size": None})
        return TaskData(name, source, task, _generated(task, few) if task.generated else {}, whole=False)


@cache
def _generated(task: Task, settings: DataSettings) -> Splits:
    return load_splits(task, TaskSource(task, settings=settings))
