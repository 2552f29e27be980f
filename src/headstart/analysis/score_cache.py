"""Item scores and curves, kept as Parquet in `DIR/cache/` so that a report need not parse them again.

A file is named for the hash of all that decides its contents, and for the hash of those contents. So one
that is out of date or damaged is never read. The folder may be deleted at any time.
"""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from headstart.analysis.items import ScoredSplit, Shown
from headstart.infra.garbage import no_garbage_collection
from headstart.infra.storage import replacing
from headstart.tasks.scoring import Predicted, Score, example_from, example_record

_LAYOUT = 12  # Raise it when `score_split` changes.
_NAME = re.compile(r"[0-9a-f]{32}-[0-9a-f]{32}\.parquet")


class ScoreCache:
    """The cache of one output folder."""

    def __init__(self, out: Path) -> None:
        self._folder = out / "cache"
        self._found = [path for path in self._folder.glob("*.parquet") if _NAME.fullmatch(path.name)]
        self._by_key = {path.name[:32]: path for path in self._found}
        self._used: set[Path] = set()

    def scores(self, key: object, most_shown: int, compute: Callable[[], ScoredSplit]) -> ScoredSplit:
        """Return the scores that are kept under a key of JSON values, or else compute and keep them."""
        return _decode(self._file(key, lambda: _encode(compute())), most_shown)

    def frame(self, key: object, compute: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """Do the same for a DataFrame."""
        return _frame(self._file(key, lambda: _parquet(compute(), {})))

    def remove_unused(self) -> None:
        """Delete the files that were there at the start and that nothing has asked for."""
        for path in set(self._found) - self._used:
            with suppress(OSError):
                path.unlink()

    def _file(self, key: object, compute: Callable[[], bytes]) -> pq.ParquetFile:
        name = _digest(json.dumps([_LAYOUT, key]).encode())
        data = None
        if path := self._by_key.get(name):
            with suppress(OSError):
                data = path.read_bytes()
        if data is None or self._path(name, data) != path:
            with no_garbage_collection():
                data = compute()
            self._by_key[name] = path = self._path(name, data)
            with suppress(OSError), replacing(path) as temporary:
                temporary.write_bytes(data)
        self._used.add(self._by_key[name])
        return pq.ParquetFile(pa.BufferReader(data))

    def _path(self, name: str, data: bytes) -> Path:
        return self._folder / f"{name}-{_digest(name.encode() + data)}.parquet"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _parquet(frame: pd.DataFrame, metadata: dict[str, str]) -> bytes:
    table, file = pa.Table.from_pandas(frame, preserve_index=False), pa.BufferOutputStream()
    with pq.ParquetWriter(file, table.schema.remove_metadata()) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(metadata)
    return bytes(file.getvalue())


def _frame(file: pq.ParquetFile) -> pd.DataFrame:
    frame: pd.DataFrame = file.read(use_threads=False).to_pandas(use_threads=False)
    return frame


def _encode(scored: ScoredSplit) -> bytes:
    shown = (
        [each.split, each.category, example_record(row.example), row.text, row.truncated, dict(row.log_probs)]
        for each in scored.shown
        for row in [each.predicted]
    )
    summary = json.dumps(
        {name: each for name, each in vars(scored).items() if name not in ("items", "shown")}
    )
    return _parquet(scored.items, {"summary": summary, "shown": "\n".join(map(json.dumps, shown))})


def _decode(file: pq.ParquetFile, most_shown: int) -> ScoredSplit:
    metadata = file.metadata.metadata
    summary = json.loads(metadata[b"summary"])
    summary["scores"] = [Score(*each) for each in summary["scores"]]
    lines = metadata[b"shown"].splitlines()[:most_shown]
    shown = [
        Shown(split, Predicted(example_from(example), *predicted), category)
        for split, category, example, *predicted in map(json.loads, lines)
    ]
    return ScoredSplit(items=_frame(file), shown=shown, **summary)
