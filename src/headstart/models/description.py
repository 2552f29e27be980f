"""`model.json`, which describes a saved model. Reading it needs no torch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
