"""Each split is stored once under its hash, and every run and process reads that copy."""

import hashlib
import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from headstart.infra.downloads import file_sha256
from headstart.infra.errors import HeadstartError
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
    if not (path := rows_path(out, digest)).exists() or file_sha256(path) != digest:
        write_text(path, _text(examples))


@lru_cache(maxsize=8)
def stored_rows(out: Path, digest: str) -> Sequence[Example]:
    """Return the rows that have this SHA-256."""
    data = rows_path(out, digest).read_bytes()
    if hashlib.sha256(data).hexdigest() != digest:
        raise HeadstartError(
            f"{rows_path(out, digest)} has changed since it was written. Delete it and run again."
        )
    return [example_from(json.loads(line)) for line in data.splitlines()]
