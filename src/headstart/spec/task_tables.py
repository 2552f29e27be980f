"""The `[tasks.NAME]` tables of a study file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from headstart.infra.errors import InputError
from headstart.infra.validation import Table, as_table, refuse_unknown, validate
from headstart.spec.sweeps import variants
from headstart.tasks.loading import USUAL_SPLITS, SplitFiles, TaskSource, locate
from headstart.tasks.task import DataSettings
from headstart.training.settings import TrainSettings

NAME = re.compile(r"\w([\w.-]*\w)?")
"""What may name a folder or a file."""


def training_table(value: object, place: str) -> Table:
    """Each key is checked where it is written. Whether they fit together shows once all tables are merged."""
    table = as_table(value, place)
    for _, variant in variants(table, place):
        validate(TrainSettings, {"warmup_steps": 1} | variant, place)
    return table


def task_variants_of(name: str, table: Table, base: Path) -> Iterator[tuple[str, TaskSource, Table]]:
    """Each variant's name, where its rows come from, and its own training settings."""
    place = f"tasks.{name}"
    refuse_unknown(
        table, ["use", "folder", *USUAL_SPLITS, "splits", "training", *DataSettings.model_fields], place
    )
    training_table(table.get("training", {}), f"{place}.training")
    for suffix, variant in variants(table, place):
        training = variant.pop("training", {})
        named = as_table(variant.pop("splits", {}), f"{place}.splits")
        named |= {split: variant.pop(split) for split in USUAL_SPLITS if split in variant}
        use: str | None = None
        files: SplitFiles = {}
        for key in ("use", "folder"):
            if key in variant:
                try:
                    found = locate(str(variant.pop(key)), base)
                except InputError as error:
                    raise InputError(f"{place}.{key}: {error}") from None
                use, files = found.use or use, {**files, **found.files}
        files = {
            **files,
            **{split: _split_files(each, base, f"{place}.{split}") for split, each in named.items()},
        }
        if odd := [split for split in files if not NAME.fullmatch(split)]:
            raise InputError(
                f"{place}: the split {odd[0]!r} becomes a file's name. Use letters, digits, '-' and '_'."
            )
        if not use and not files:
            raise InputError(f'{place} has no rows. Add use = "question-en", or the paths of train and dev.')
        yield name + suffix, TaskSource(use, files, validate(DataSettings, variant, place)), training


def _split_files(value: Any, base: Path, place: str) -> tuple[Path, Path | None]:
    parallel = isinstance(value, dict) and value.keys() == {"source", "target"}
    names = [value["source"], value["target"]] if parallel else [value]
    if not all(isinstance(name, str) for name in names):
        raise InputError(
            f'{place} should be a path, or {{ source = "...", target = "..." }}. '
            "A task's own training settings go under `training`."
        )
    paths = [(base / Path(name).expanduser()).resolve() for name in names]
    if missing := [path for path in paths if not path.is_file()]:
        raise InputError(f"{place}: there is no file {missing[0]}. Paths are relative to the study file.")
    return paths[0], paths[1] if parallel else None
