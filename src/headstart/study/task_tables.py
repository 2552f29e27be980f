"""The `[tasks.NAME]` tables of a study file."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from headstart.infra.decoding import check_encoding
from headstart.infra.errors import InputError, at_place
from headstart.infra.text import is_letter
from headstart.infra.validation import ConflictError, Table, as_table, refuse_unknown, validate
from headstart.study.sweeps import variants
from headstart.tasks.loading import USUAL_SPLITS, SplitFiles, TaskSource, check_columns, locate
from headstart.tasks.task import DataSettings, Task
from headstart.training.settings import TrainSettings

MAX_NAME_BYTES = 200
_ONE_FILE = {"pairs": "minimal-pairs", "suite": "suite"}  # a key that names a test file -> its task


def check_name(name: str, place: str) -> None:
    """Raise `InputError` unless `name` can name a folder or a file on any system."""
    allowed = all(is_letter(character) or character in "_.-" for character in name)
    if not name or not allowed or name != name.strip(".-"):
        raise InputError(
            f"{place}: {name!r} becomes a folder's name or a file's. Use letters, digits, '_', '-' and '.' only, "
            "with the last two not at its ends."
        )
    if (size := len(name.encode())) > MAX_NAME_BYTES:
        raise InputError(
            f"{place}: the name {name[:40]!r}... has {size} bytes, and the limit is {MAX_NAME_BYTES}. Shorten it."
        )


def training_table(value: object, place: str) -> Table:
    """Return a table of training settings with each key checked. Whether they fit together shows later."""
    table = as_table(value, place)
    for _, variant in variants(table, place):
        with suppress(ConflictError):
            validate(TrainSettings, variant, place)
    return table


def task_variants_of(name: str, table: Table, base: Path) -> Iterator[tuple[Table, TaskSource, Table]]:
    """Yield each variant's swept values, where its rows come from, and its own training settings."""
    place = f"tasks.{name}"
    rows = "use", "folder", *_ONE_FILE, *USUAL_SPLITS, "splits"
    refuse_unknown(table, [*rows, "columns", "encoding", "training", *DataSettings.model_fields], place)
    training_table(table.get("training", {}), f"{place}.training")
    for values, variant in variants(table, place):
        training = variant.pop("training", {})
        named = as_table(variant.pop("splits", {}), f"{place}.splits")
        named |= {split: variant.pop(split) for split in USUAL_SPLITS if split in variant}
        for key in sorted(variant.keys() & _ONE_FILE):
            if others := variant.keys() & {"use", "folder", *_ONE_FILE} - {key} | named.keys() & {
                "train",
                "dev",
                "test",
            }:
                raise InputError(f"{place} has both {key} and {min(others)}. {key} is all that it needs.")
            variant["use"], named["test"] = _ONE_FILE[key], variant.pop(key)
        use: str | Task | None = variant.pop("use") if isinstance(variant.get("use"), Task) else None
        files: SplitFiles = {}
        for key in ("use", "folder"):
            if key in variant:
                with at_place(f"{place}.{key}"):
                    found = locate(str(variant.pop(key)), base)
                use, files = found.use or use, {**files, **found.files}
        files = {
            **files,
            **{split: _split_files(each, base, f"{place}.{split}") for split, each in named.items()},
        }
        for split in files:
            check_name(split, f"{place}.splits")
        if not use and not files:
            raise InputError(f'{place} has no rows. Add use = "question-en", or the paths of train and dev.')
        if not files and (idle := variant.keys() & {"columns", "encoding"}):
            raise InputError(f"{place}.{min(idle)} is about files, and the task names none. Remove it.")
        with at_place(place):
            columns = check_columns(variant.pop("columns", {}))
            encoding = check_encoding(variant.pop("encoding")) if "encoding" in variant else None
        settings = validate(DataSettings, variant, place)
        yield values, TaskSource(use, files, settings, columns, encoding), training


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
