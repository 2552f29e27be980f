"""Which rows a run's model has met at any stage, so that a score from memory is never taken for a learned one."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path

from headstart.infra.text import tokens
from headstart.runs.sentences import sentence_key
from headstart.store.run_folder import RunFolder
from headstart.tasks.example import Example

_MOST_SOURCES = 3
_log = logging.getLogger(__name__)


def files_met(run: RunFolder) -> list[Path]:
    """Return the files of rows and of sentences that a run's model has learned from."""
    return [Path(os.path.normpath(run.path.resolve() / name)) for name in run.record().met]


def rows_met(run: RunFolder, rows: Sequence[Example]) -> list[int]:
    """Return the numbers of the rows that are in one of those files."""
    met: set[int] = set()
    for path in files_met(run):
        if not path.is_file():
            _warn_of_loss(path)
        elif path.suffix == ".jsonl":
            known = _inputs(path)
            met.update(at for at, row in enumerate(rows) if input_of(row.source, row.marker) in known)
        else:
            with path.open(encoding="utf-8", newline="\n") as lines:
                met.update(rows_among(rows, lines))
    return sorted(met)


@cache
def _warn_of_loss(path: Path) -> None:
    _log.warning("%s is gone, so it is not known which rows a model met there.", path)


def input_of(source: str, marker: str) -> tuple[str, str]:
    """Return what a model is given. The same sentence under another marker is another input."""
    return " ".join(tokens(source)), marker


@lru_cache(maxsize=4)
def _inputs(path: Path) -> set[tuple[str, str]]:
    rows = map(json.loads, path.read_bytes().splitlines())
    return {input_of(row["source"], row["marker"]) for row in rows}


def rows_among(rows: Sequence[Example], sentences: Iterable[str]) -> set[int]:
    """Return the numbers of the rows whose source, target or both together are one of the sentences.

    A target that many sources share, such as `yes`, gives none of them away.
    """
    holders: dict[str, list[int]] = defaultdict(list)
    for at, row in enumerate(rows):
        for text in (*row.sentences, f"{row.source} {row.target}"):
            holders[sentence_key(text)].append(at)
    telling = {
        key for key, held in holders.items() if key and len({rows[at].source for at in held}) <= _MOST_SOURCES
    }
    return {at for key in telling.intersection(map(sentence_key, sentences)) for at in holders[key]}
