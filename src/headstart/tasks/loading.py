"""From what a study or a command names to a task and its rows."""

import importlib.util
import random
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from headstart.infra.errors import InputError, suggest
from headstart.tasks.builtin import BUILTIN, builtin_task
from headstart.tasks.example import Example
from headstart.tasks.files import find_splits, read_examples
from headstart.tasks.task import DataSettings, Splits, Task

SplitFiles = Mapping[str, tuple[Path, Path | None]]
"""Split -> its file, and the file of its targets if they stand apart."""

USUAL_SPLITS = ("train", "dev", "test", "gen")


@dataclass(frozen=True)
class TaskSource:
    """Where a task comes from.

    Attributes:
        use: A built-in's name, `file.py:function` with an absolute path, or None for plain pairs.
        files: The rows, if they are not the task's own.
    """

    use: str | None = None
    files: SplitFiles = field(default_factory=dict)
    settings: DataSettings = field(default_factory=DataSettings)


def locate(name: str, base: Path) -> TaskSource:
    """A built-in, a folder of split files, or `file.py:function`. Paths are relative to `base`."""
    if name in BUILTIN:
        return TaskSource(name)
    file, _, function = name.rpartition(":")
    if file.endswith(".py"):
        path = (base / Path(file).expanduser()).resolve()
        if not path.is_file():
            raise InputError(f"The task {name!r} needs the file {path}, which does not exist.")
        return TaskSource(f"{path}:{function}")
    if (folder := base / Path(name).expanduser()).is_dir():
        return TaskSource(files=find_splits(folder.resolve()))
    raise InputError(
        f"{name!r} is not a built-in task, a folder or file.py:function. {suggest(name, BUILTIN)}"
    )


def open_task(use: str | None) -> Task:
    if use is None:
        return Task()
    if use in BUILTIN:
        return builtin_task(use)
    file, _, function = use.rpartition(":")
    return _own_task(Path(file), function, Path(file).stat().st_mtime_ns)


@contextmanager
def blaming(use: str | None) -> Iterator[None]:
    """An exception that passes through the user's own file becomes a message with its line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        path = (use or "").rpartition(":")[0]
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path
        ]
        if isinstance(error, SyntaxError) and error.filename == path:
            lines.append(error.lineno)
        if not lines:
            raise
        raise InputError(
            f"{path}, line {lines[-1]}: {type(error).__name__}: {error}. Mend the file and run again."
        ) from error


@cache
def _own_task(path: Path, function: str, modified: int) -> Task:
    spec = importlib.util.spec_from_file_location(f"headstart_task_{abs(hash(path))}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with blaming(f"{path}:{function}"):
        spec.loader.exec_module(module)
        functions = [name for name, value in vars(module).items() if callable(value)]
        if function not in functions:
            raise InputError(f"{path} has no function {function!r}. {suggest(function, functions)}")
        task = getattr(module, function)()
    if not isinstance(task, Task):
        raise InputError(
            f"{function}() in {path} returned {type(task).__name__}. It must return a headstart.Task."
        )
    return task


def read_split(task: Task, path: Path, targets: Path | None = None) -> list[Example]:
    return read_examples(path, markers=task.markers, target_path=targets, annotate=task.annotate)


def load_splits(task: Task, source: TaskSource) -> Splits:
    """The rows by split, `train` and `dev` first."""
    settings = source.settings
    if task.generated and not source.files:
        with blaming(source.use):
            splits = task.splits(settings)
    else:
        if settings.identity_share is not None or settings.disambiguating:
            raise InputError(
                "identity_share and disambiguating need generated rows, and these are fixed. Remove them."
            )
        files = {name: read_split(task, *paths) for name, paths in source.files.items()}
        splits = _subsample(files or task.splits(settings), settings)
    if empty := [name for name, rows in splits.items() if not rows]:
        raise InputError(f"The {empty[0]} split has no rows. Add some, or leave the split out.")
    order = [name for name in USUAL_SPLITS if name in splits] + sorted(splits.keys() - set(USUAL_SPLITS))
    return task.tag_splits({name: splits[name] for name in order})


def _shuffled(count: int, name: str, seed: int) -> list[int]:
    # Only random() is promised to stay the same between versions of Python.
    generator = random.Random(f"{seed}/{name}")
    return sorted(range(count), key=lambda _: generator.random())


def sample(rows: Sequence[Example], size: int, name: str, seed: int) -> list[Example]:
    """A seeded sample in the rows' own order. A smaller one is part of a larger."""
    return [rows[at] for at in sorted(_shuffled(len(rows), name, seed)[:size])]


def _subsample(given: Splits, settings: DataSettings) -> Splits:
    splits = dict(given)
    if "dev" not in splits and "train" in splits and settings.dev_size:
        splits["dev"] = sample(splits["train"], settings.dev_size, "held-out", settings.seed)
        held = {(row.source, row.marker) for row in splits["dev"]}
        splits["train"] = [row for row in splits["train"] if (row.source, row.marker) not in held]
    for name in USUAL_SPLITS:
        if size := getattr(settings, f"{name}_size"):
            if size > (available := len(splits.get(name, ()))):
                raise InputError(
                    f"{name}_size is {size}, but the {name} split has {available} rows. Lower it."
                )
            splits[name] = sample(splits[name], size, name, settings.seed)
    return splits
