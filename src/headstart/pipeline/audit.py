"""The checks of a task's rows and of its models, which `run` makes before it trains."""

import dataclasses
import importlib.util
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from headstart.infra.errors import InputError, suggest
from headstart.infra.user_code import blaming
from headstart.models.checks import check_model
from headstart.spec.file import shipped_studies
from headstart.spec.study import Cell, load_study
from headstart.tasks.builtin import BUILTIN
from headstart.tasks.checks import Finding, check_data
from headstart.tasks.loading import TaskSource, load_splits, locate, open_task, read_split
from headstart.tasks.task import Splits, Task


def by_task(cells: Sequence[Cell]) -> dict[str, list[Cell]]:
    groups: dict[str, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(cell.task, []).append(cell)
    return groups


def open_for_training(name: str, source: TaskSource) -> tuple[Task, Splits]:
    try:
        task = open_task(source.use)
        splits = load_splits(task, source)
    except InputError as error:
        raise InputError(f"tasks.{name}: {error}") from None
    if "train" not in splits:
        raise InputError(f'tasks.{name} has no train split. Add train = "PATH".')
    if "dev" not in splits:
        raise InputError(
            f'tasks.{name} has no dev split, on which checkpoints are selected. Add dev = "PATH", '
            "or dev_size = N to hold out N rows of train."
        )
    return task, splits


def audit(name: str, task: Task, splits: Splits, cells: Sequence[Cell]) -> Iterator[Finding]:
    """Each finding's `check` begins with the task or model that it is about."""
    with blaming(cells[0].source.use):
        findings = check_data(task, splits)
        metrics = {metric for row in splits["dev"][:1000] for metric in task.judge(row, row.target).scores}
    for finding in findings:
        yield dataclasses.replace(finding, check=f"{name}: {finding.check}")
    for model, cell in {cell.model: cell for cell in cells}.items():
        try:
            _check_training(cell, splits, metrics)
            for check, status, message in check_model(cell.model_settings, splits):
                yield Finding(f"{name}/{model}: {check}", status, message)
        except InputError as error:
            raise InputError(f"models.{model}: {error}") from None


def _check_training(cell: Cell, splits: Splits, metrics: set[str]) -> None:
    train = cell.train
    for split in train.curve_splits or ():
        if split not in splits:
            raise InputError(
                f"curve_splits names {split!r}, which {cell.task} lacks. {suggest(split, splits)}"
            )
    if train.select_by not in metrics:
        raise InputError(
            f"select_by is {train.select_by!r}, which is no metric of dev. {suggest(train.select_by, metrics)}"
        )
    if train.tensorboard and not importlib.util.find_spec("tensorboard"):
        raise InputError("tensorboard = true needs the package: pip install tensorboard.")


def check(
    target: str | Path,
    *,
    task: str | None = None,
    overrides: Mapping[str, object] | None = None,
    columns: Mapping[str, str | int] | None = None,
    encoding: str | None = None,
) -> list[Finding]:
    """Audit a study, a task, a folder of split files or one file, without training.

    Args:
        target: A study file or shipped study; or a built-in task, `file.py:function`, a folder or a data file.
        task: For a folder or a data file, the task whose grammar and metrics apply.
        overrides: Settings of a study by dotted key.
        columns: For a folder or a data file, role -> a column's name or its number from 1.
        encoding: For a folder or a data file. It is detected if left out.
    """
    name, path = str(target), Path(target)
    if path.suffix == ".toml" or (name in shipped_studies() and not path.is_dir()):
        if task:
            raise InputError("A study names its own tasks. Leave out --task.")
        if columns or encoding:
            raise InputError("A study has its own columns and encoding. Set them in its [tasks.NAME] table.")
        groups = by_task(load_study(target, overrides).cells)
        return [
            finding
            for name, cells in groups.items()
            for finding in audit(name, *open_for_training(name, cells[0].source), cells)
        ]
    borrowed = locate(task, Path.cwd()).use if task else None
    if path.is_file() and name not in BUILTIN:
        kind = open_task(borrowed)
        rows = read_split(kind, path, columns=columns, encoding=encoding)
        return check_data(kind, {"gen" if "gen" in path.name.split(".") else "train": rows})
    source = dataclasses.replace(locate(name, Path.cwd()), columns=columns or {}, encoding=encoding)
    kind = open_task(borrowed or source.use)
    return check_data(kind, load_splits(kind, source))
