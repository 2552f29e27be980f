"""From what a study or a command names to a task and its rows."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from headstart.files import find_splits, sheets
from headstart.files.clusters import cluster_names
from headstart.files.columns import ROLES, Chosen
from headstart.files.examples import Examples
from headstart.files.faults import excerpt
from headstart.infra import user_code
from headstart.infra.errors import InputError, suggest
from headstart.infra.garbage import no_garbage_collection
from headstart.infra.reads import remembered
from headstart.infra.user_code import errors_in
from headstart.infra.validation import as_table, refuse_unknown
from headstart.tasks.builtin import BUILTIN, builtin_task
from headstart.tasks.example import Example
from headstart.tasks.sampling import hold_out
from headstart.tasks.sampling import sample as sample
from headstart.tasks.task import DataSettings, Splits, Task

SplitFiles = Mapping[str, tuple[Path, Path | None]]
"""Split -> its file, and the file of its targets if they stand apart."""

USUAL_SPLITS = ("train", "dev", "test", "gen", "challenge")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskSource:
    """Where a task comes from.

    Attributes:
        use: A built-in's name, `file.py:function` with an absolute path, a task itself, or None for plain pairs.
        files: The rows, if they are not the task's own.
        columns: For those files, role -> a column's name or its number from 1.
        encoding: Of those files. None detects it.
    """

    use: str | Task | None = None
    files: SplitFiles = field(default_factory=dict)
    settings: DataSettings = field(default_factory=DataSettings)
    columns: Chosen = field(default_factory=dict)
    encoding: str | None = None


def locate(name: str, base: Path) -> TaskSource:
    """Find a built-in, a folder of split files, or `file.py:function`. Paths are relative to `base`."""
    if name in BUILTIN:
        return TaskSource(name)
    if user_code.is_reference(name):
        return TaskSource(user_code.resolve(name, base))
    if (folder := base / Path(name).expanduser()).is_dir():
        return TaskSource(files=find_splits(folder.resolve()))
    raise InputError(
        f"{name!r} is not a built-in task, a folder or file.py:function. {suggest(name, BUILTIN)}"
    )


def open_task(use: str | Task | None) -> Task:
    """Return the task that `use` names. For `file.py:function`, this runs the user's file."""
    if not isinstance(use, str):
        return use or Task()
    if use in BUILTIN:
        return builtin_task(use)
    return task_and_files(use)[0]


def task_and_files(reference: str) -> tuple[Task, set[Path]]:
    """Return the task of `file.py:function`, and the files that the function opened."""
    function = user_code.load(reference)
    return remembered(function, lambda: _own_task(function, reference))


def _own_task(function: Callable[[], object], reference: str) -> Task:
    with errors_in(reference):
        task = function()
    if not isinstance(task, Task):
        raise InputError(f"{reference} returned {type(task).__name__}. It must return a headstart.Task.")
    return task


def read_split(
    task: Task,
    path: Path,
    targets: Path | None = None,
    *,
    columns: Chosen | None = None,
    encoding: str | None = None,
    keep_rows: bool = False,
) -> Examples:
    """Read one file of a task's rows, and log its columns and first example."""
    chosen = dict(check_columns(columns or {}))
    cluster = chosen.pop("cluster", None)
    rows = task.read(
        path, chosen, target_path=targets, encoding=encoding, keep_rows=keep_rows or bool(cluster)
    )
    if cluster:
        names = cluster_names(path, rows, cluster)
        rows[:] = [replace(row, cluster=name) for row, name in zip(rows, names, strict=True)]
    _log.info("%s: %s", path, rows.summary or _describe(rows, targets))
    for warning in task.warnings(rows):
        _log.warning("%s: %s", path, warning)
    return rows


def _describe(rows: Examples, targets: Path | None) -> str:
    found, first = rows.columns, rows[0]
    roles = [f"{role}: {found.label(at)}" for role in ROLES if (at := getattr(found, role)) is not None]
    roles += [f"rival {rule}: {found.label(at)}" for at, rule in found.rivals]
    if found.tags:
        roles.append(f"tags: {', '.join(dict.fromkeys(found.label(at) for at, _ in found.tags))}")
    if targets:
        roles = ["source: each line", f"target: each line of {targets}"]
    marker = f" with the marker {first.marker!r}" if first.marker else ""
    return f"{len(rows):,} rows; {'; '.join(roles)}. First: {excerpt(first.source)}{marker} -> {excerpt(first.target)}"


def check_columns(columns: object) -> Chosen:
    """Return the `columns` setting, or raise `InputError` if it is not a table of roles and columns."""
    table = as_table(dict(columns) if isinstance(columns, Mapping) else columns, "columns")
    refuse_unknown(table, [*{**ROLES, **sheets.ROLES}, "regions", "cluster"], "columns")
    for role, column in table.items():
        if not (column.strip() if isinstance(column, str) else type(column) is int and column > 0):
            raise InputError(
                f"columns.{role} is {column!r}, but should be a column's name, or its number from 1."
            )
    if table.get("source", 0) == table.get("target"):
        raise InputError(f"columns gives {table['source']!r} as both the source and the target. Change one.")
    return table


def require_clusters(columns: Chosen, evaluated: Iterable[Sequence[Example]]) -> None:
    """Raise `InputError` if a cluster column is named and no row that is evaluated has it."""
    if "cluster" in columns and not any(row.cluster for rows in evaluated for row in rows):
        raise InputError(
            f"columns gives {columns['cluster']!r} as the cluster, but no row that is evaluated has a value in "
            "such a column. Correct its name, or remove it."
        )


@no_garbage_collection()
def load_splits(task: Task, source: TaskSource) -> Splits:
    """Return the rows by split, `train` and `dev` first.

    Files that include `train` are all the rows. Otherwise they are added to the splits of `source.use`.
    """
    settings = source.settings
    with_own = not source.files or (source.use is not None and "train" not in source.files)
    generated = with_own and task.generated
    if not generated and (settings.identity_share is not None or settings.disambiguating):
        raise InputError(
            "identity_share and disambiguating need generated rows, and these are fixed. Remove them."
        )
    fixed: dict[str, Sequence[Example]] = {
        name: read_split(task, *paths, columns=source.columns, encoding=source.encoding)
        for name, paths in source.files.items()
    }
    with errors_in(source.use):
        splits = {**(task.splits(settings) if with_own else {}), **fixed}
    held_out = settings.dev_size or (task.held_out if with_own else 0)
    if held_out and "dev" not in splits and "train" in splits:
        splits["train"], splits["dev"] = hold_out(splits["train"], held_out, settings.seed)
    for name in USUAL_SPLITS:
        if (size := getattr(settings, f"{name}_size")) and (name in fixed or not generated):
            if size > (available := len(splits.get(name, ()))):
                raise InputError(
                    f"{name}_size is {size}, but the {name} split has {available} rows. Lower it."
                )
            splits[name] = sample(splits[name], size, name, settings.seed, by_tag=task.sample_by_tag)
    if settings.dev_in_train:
        if not {"train", "dev"} <= splits.keys():
            raise InputError("dev_in_train needs both a train and a dev split. Add them, or remove it.")
        splits["train"] = [*splits["train"], *splits.pop("dev")]
    if empty := [name for name, rows in splits.items() if not rows]:
        raise InputError(f"The {empty[0]} split has no rows. Add some, or leave the split out.")
    require_clusters(source.columns, (rows for name, rows in splits.items() if name != "train"))
    order = [name for name in USUAL_SPLITS if name in splits] + sorted(splits.keys() - set(USUAL_SPLITS))
    return task.tag_splits({name: splits[name] for name in order})


def with_trees(task: Task, examples: Sequence[Example]) -> list[Example]:
    """Return the examples with the task's trees of their source and target."""
    found = [replace(example, trees=task.trees(example)) for example in examples]
    if bare := next((example for example in found if not example.trees), None):
        raise InputError(
            f"This model needs parse trees, and the task {task.name!r} has none for {bare.source!r}. "
            "Use question-en, question-do-en or tense-en, or give your task a method `trees`."
        )
    return found
