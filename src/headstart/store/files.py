"""Reading and writing one record as a JSON file."""

import json
from pathlib import Path
from typing import TypeVar

from headstart.infra.errors import InputError
from headstart.infra.storage import reading, write_json
from headstart.store.records import FORMAT, Record

R = TypeVar("R", bound=Record)


def read_record(path: Path, kind: type[R]) -> R:
    """Return the record in a file, or raise `InputError` if it is missing, damaged or of a later format."""
    with reading(path):
        saved = dict(json.loads(path.read_bytes()))
        if saved.get("format", FORMAT) > FORMAT:
            raise InputError(
                f"{path} has format {saved['format']}, and this headstart reads {FORMAT}. Upgrade headstart."
            )
        return kind.model_validate(saved)


def write_record(path: Path, record: Record) -> None:
    """Write a record atomically."""
    write_json(path, record.model_dump(mode="json"))
