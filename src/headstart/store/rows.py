"""Each split is stored once under its hash, and every run and process reads that copy."""

import hashlib
import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from headstart.infra.errors import HeadstartError
from headstart.infra.storage import write_text
from headstart.store.records import SplitRecord
from headstart.tasks.example import Example
from headstart.tasks.scoring import example_from, example_record


def _path(out: Path, digest: str) -> Path:
    return out / "data" / f"{digest[:16]}.jsonl"


def store_rows(out: Path | None, examples: Sequence[Example]) -> SplitRecord:
    """Write the rows to the output folder, unless they are there or `out` is None, and describe them."""
    encode = json.JSONEncoder(ensure_ascii=False).encode
    text = "".join(encode(example_record(example)) + "\n" for example in examples)
    digest = hashlib.sha256(text.encode()).hexdigest()
    if out and not _path(out, digest).exists():
        write_text(_path(out, digest), text)
    return SplitRecord(rows=len(examples), sha256=digest)


@lru_cache(maxsize=8)
def stored_rows(out: Path, digest: str) -> Sequence[Example]:
    """Return the rows that have this SHA-256."""
    data = _path(out, digest).read_bytes()
    if hashlib.sha256(data).hexdigest() != digest:
        raise HeadstartError(
            f"{_path(out, digest)} has changed since it was written. Delete it and run again."
        )
    return [example_from(json.loads(line)) for line in data.splitlines()]
