"""Each split is stored once under its hash, and every run and process reads that copy."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from headstart.infra.errors import HeadstartError
from headstart.infra.storage import write_text
from headstart.tasks.example import Example
from headstart.tasks.scoring import example_from, example_record


def _path(out: Path, digest: str) -> Path:
    return out / "data" / f"{digest[:16]}.jsonl"


def store_rows(out: Path, examples: Iterable[Example]) -> str:
    """Returns the SHA-256 of the stored file."""
    encode = json.JSONEncoder(ensure_ascii=False).encode
    text = "".join(encode(example_record(example)) + "\n" for example in examples)
    digest = hashlib.sha256(text.encode()).hexdigest()
    if not _path(out, digest).exists():
        write_text(_path(out, digest), text)
    return digest


@lru_cache(maxsize=8)
def stored_rows(out: Path, digest: str) -> Sequence[Example]:
    data = _path(out, digest).read_bytes()
    if hashlib.sha256(data).hexdigest() != digest:
        raise HeadstartError(
            f"{_path(out, digest)} has changed since it was written. Delete it and run again."
        )
    return [example_from(json.loads(line)) for line in data.splitlines()]
