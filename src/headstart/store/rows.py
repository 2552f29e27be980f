"""Each split is stored once under its hash, and every run and process reads that copy."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from headstart.infra.downloads import file_sha256
from headstart.infra.errors import HeadstartError
from headstart.infra.garbage import no_garbage_collection
from headstart.infra.storage import write_text
from headstart.store.records import SplitRecord
from headstart.tasks.example import Example
from headstart.tasks.scoring import example_from, example_record


def rows_path(out: Path, digest: str) -> Path:
    """Return the file of the rows that have this SHA-256."""
    return out / "data" / f"{digest[:16]}.jsonl"


def _text(examples: Sequence[Example]) -> str:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    return "".join(encode(example_record(example)) + "\n" for example in examples)


def describe_rows(examples: Sequence[Example]) -> SplitRecord:
    """Return their number and their hash."""
    return SplitRecord(rows=len(examples), sha256=hashlib.sha256(_text(examples).encode()).hexdigest())


def store_rows(out: Path, examples: Sequence[Example], digest: str) -> None:
    """Write the rows that have this SHA-256, unless they are there and whole."""
    if not are_stored(out, digest):
        write_text(rows_path(out, digest), _text(examples))


def are_stored(out: Path, digest: str) -> bool:
    """Return whether the rows that have this SHA-256 are there and whole."""
    return (path := rows_path(out, digest)).exists() and file_sha256(path) == digest


@lru_cache(maxsize=8)
def stored_rows(out: Path, digest: str) -> Sequence[Example]:
    """Return the rows that have this SHA-256."""
    data = rows_path(out, digest).read_bytes()
    if hashlib.sha256(data).hexdigest() != digest:
        raise HeadstartError(
            f"{rows_path(out, digest)} has changed since it was written. Delete it and run again."
        )
    with no_garbage_collection():
        return [example_from(from_json(line)) for line in data.splitlines()]


@dataclass(frozen=True)
class StoredRows(Sequence[Example]):
    """A stored split, which is read only if one of its rows is asked for."""

    out: Path
    record: SplitRecord

    def __len__(self) -> int:
        return self.record.rows

    def __getitem__(self, index: Any) -> Any:
        return stored_rows(self.out, self.record.sha256)[index]

    def __iter__(self) -> Iterator[Example]:
        return iter(stored_rows(self.out, self.record.sha256))
