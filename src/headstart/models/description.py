"""`model.json`, which describes a saved model. Reading it needs no torch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import dropwhile
from pathlib import Path
from typing import Any

from headstart.infra.storage import reading, write_json
from headstart.infra.validation import Table

_FILE = "model.json"


def write_description(folder: Path, description: Table) -> None:
    """Describe the model in `folder`. Call it last, so that a folder with a description is complete."""
    write_json(folder / _FILE, description)


@contextmanager
def description_of(folder: Path) -> Iterator[Table]:
    """Yield the description of the model in `folder`. A missing or bad key in the block is reported as damage."""
    with reading(folder / _FILE):
        yield json.loads((folder / _FILE).read_bytes())


def saved_settings(folder: Path) -> Table:
    """Return the settings of the model in `folder`, with their paths as they are now if its project has moved."""
    # Folders named for tasks and models are no place to look, and all of them are inside the study's output.
    places = [*dropwhile(lambda each: not (each / "study.json").exists(), folder.absolute().parents)]

    def moved(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: moved(each) for key, each in value.items()}
        if not isinstance(value, str) or not Path(value).is_absolute() or Path(value).exists():
            return value
        ends = [Path(*Path(value).parts[at:]) for at in range(1, len(Path(value).parts))]
        found = (place / end for place in (*places, Path.cwd()) for end in ends)
        return str(next(filter(Path.exists, found), value))

    with description_of(folder) as saved:
        return dict(moved(saved["settings"]))
