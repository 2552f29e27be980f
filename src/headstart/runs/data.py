"""A task's rows for a study: loading them, describing them, and checking the settings that name them."""

import dataclasses
import importlib.util
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from headstart.infra.errors import InputError, suggest
from headstart.infra.progress import say
from headstart.infra.user_code import errors_in
from headstart.store.folder import StudyFolder
from headstart.store.records import DataRecord
from headstart.store.rows import store_rows, stored_rows
from headstart.study.runs import RunSpec
from headstart.tasks.builtin import BUILTIN
from headstart.tasks.loading import TaskSource, load_splits, open_task
from headstart.tasks.scoring import MODEL_METRICS, signature
from headstart.tasks.style import style_of
from headstart.tasks.task import DataSettings, Splits, Task
from headstart.version import __version__

_ROWS_FOR_METRICS = 200


@dataclass(frozen=True)
class TaskData:
    """A task with its rows. `name` is the study's name for it."""

    name: str
    source: TaskSource
    task: Task
    splits: Splits

    def metrics(self, split: str) -> set[str]:
        """Return the metrics that the task gives on a split."""
        rows = self.splits[split]
        with errors_in(self.source.use):
            spread = rows[:: max(1, len(rows) // _ROWS_FOR_METRICS)]
            return {metric for row in spread for metric in self.task.judge(row, row.target).scores}

    def describe(self, out: Path | None = None) -> DataRecord:
        """Return the task's record, and store its rows in the output folder `out` if that is given."""
        use, rows = self.source.use, [row for split in self.splits.values() for row in split]
        train = self.splits.get("train", rows)
        transforming = {row.marker for row in train if row.source != row.target}
        return DataRecord(
            name=self.task.name,
            version=self.task.version,
            judge="plain" if use is None else str(use) if is_builtin(self.source) else "own",
            markers=sorted({row.marker for row in rows} - {""}),
            copy_markers=sorted({row.marker for row in train} - transforming - {""}),
            languages=sorted({row.language for row in rows} - {""}),
            style=style_of(train),
            signature=signature(self.task),
            headline=list(self.task.headline),
            rule=self.task.rule,
            rivals=list(self.task.rivals),
            settings=self.source.settings.model_dump(),
            chosen_by=__version__,
            splits={name: store_rows(out, examples) for name, examples in self.splits.items()},
        )


def is_builtin(source: TaskSource) -> bool:
    """Return whether a built-in task judges the rows."""
    return isinstance(source.use, str) and source.use in BUILTIN


def load_task(name: str, source: TaskSource) -> TaskData:
    """Generate or read a task's rows."""
    try:
        task = open_task(source.use)
        return TaskData(name, source, task, load_splits(task, source))
    except InputError as error:
        raise InputError(f"tasks.{name}: {error}") from None


def rows_for_folder(data: TaskData, folder: StudyFolder, *, store: bool) -> tuple[TaskData, DataRecord]:
    """Return the rows that runs in this folder should have, and their record.

    Where an earlier headstart generated or sampled other rows from the same settings, its rows stand.
    """
    record = data.describe(folder.path if store else None)
    earlier = next((run.record().data for run in folder.with_work(data.name).values()), record)
    differing = [split for split, rows in earlier.splits.items() if record.splits.get(split, rows) != rows]
    same_request = earlier.name == record.name and DataSettings(**earlier.settings) == data.source.settings
    if earlier.chosen_by == __version__ or not same_request:
        return data, record
    if not differing:
        kept_version = {"version": earlier.version, "chosen_by": earlier.chosen_by}
        return data, record.model_copy(update=kept_version if is_builtin(data.source) else {})
    kept = {split: stored_rows(folder.path, rows.sha256) for split, rows in earlier.splits.items()}
    if not _could_be_chosen_from(data, {split: kept[split] for split in differing}):
        return data, record
    say(f"{data.name}: going on with the rows that headstart {earlier.chosen_by} chose for this folder.")
    added = {
        name: rows for name, rows in data.splits.items() if name in data.source.files and name not in kept
    }
    splits = earlier.splits | {name: record.splits[name] for name in added}
    changes = {"version": earlier.version, "chosen_by": earlier.chosen_by, "splits": splits}
    return dataclasses.replace(data, splits=kept | added), record.model_copy(update=changes)


def _could_be_chosen_from(data: TaskData, earlier: Splits) -> bool:
    """Return whether only headstart's way of choosing rows can explain the difference, and no edit by the user."""
    source = data.source
    if is_builtin(source) and not source.files.keys() & earlier.keys():
        return True
    held_out = {"train", "dev"} if source.settings.dev_size and "dev" not in source.files else set()
    sampled = {split for split in earlier if getattr(source.settings, f"{split}_size", None)} | held_out
    if not source.files or not earlier.keys() <= sampled:
        return False
    whole = load_task(data.name, dataclasses.replace(source, settings=DataSettings())).splits
    return all(
        {(row.source, row.marker, row.target) for row in rows}
        <= {(row.source, row.marker, row.target) for row in whole["train" if split in held_out else split]}
        for split, rows in earlier.items()
    )


def check_settings(
    data: TaskData, runs: Sequence[RunSpec], published: Mapping[str, Mapping[str, float]]
) -> None:
    """Raise `InputError` if the study names a split or a metric that the task lacks."""
    for run in {run.model: run for run in runs}.values():
        if run.model_spec.open().needs_training_rows and not data.source.minimal_pairs:
            _require_training_rows(data, run)
        try:
            _check_training(data, run)
        except InputError as error:
            raise InputError(f"models.{run.model}: {error}") from None
    if data.splits.keys() <= {"train"}:
        raise InputError(f'tasks.{data.name} has no split to evaluate. Add test = "PATH".')
    for model, figures in published.items():
        for split, metric in map(str.split, figures):
            place = f"published.{data.name}.{model}"
            if split not in data.splits:
                raise InputError(f"{place} names the split {split!r}. {suggest(split, data.splits)}")
            if metric not in (known := {*data.task.headline, *MODEL_METRICS, *data.metrics(split)}):
                raise InputError(
                    f"{place} names {metric!r}, which is no metric of {split}. {suggest(metric, known)}"
                )


def _require_training_rows(data: TaskData, run: RunSpec) -> None:
    if "train" not in data.splits:
        raise InputError(f'tasks.{data.name} has no train split. Add train = "PATH".')
    if "dev" not in data.splits and run.train.select_by != "last":
        fix = (
            "Remove dev_in_train"
            if data.source.settings.dev_in_train
            else 'Add dev = "PATH", or dev_size = N to hold out N rows of train'
        )
        raise InputError(
            f"tasks.{data.name} has no dev split, on which models.{run.model} selects its checkpoint. {fix}. "
            'Or keep the last checkpoint, with select_by = "last".'
        )


def _check_training(data: TaskData, run: RunSpec) -> None:
    train = run.train
    for split in train.curve_splits or ():
        if split not in data.splits:
            raise InputError(
                f"curve_splits names {split!r}, which {data.name} lacks. {suggest(split, data.splits)}"
            )
    selects = train.max_steps != 0 and train.select_by != "last"
    if selects and train.select_by not in (known := {"last", "loss", *data.metrics("dev")}):
        raise InputError(
            f"select_by is {train.select_by!r}, which is no metric of dev. {suggest(train.select_by, known)}"
        )
    if train.loss_on == "all" and train.max_steps != 0 and not run.model_spec.open().decoder_only:
        raise InputError(
            'loss_on = "all" is for decoder-only models, and this one never predicts its source. '
            "Set it in the `train` table of those models alone."
        )
    if train.tensorboard and not importlib.util.find_spec("tensorboard"):
        raise InputError("tensorboard = true needs the package: pip install tensorboard.")
