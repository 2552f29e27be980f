"""A run's learning curves: `curve.csv`, to which each evaluation appends its rows."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from headstart.infra.storage import reading, write_text
from headstart.infra.text import from_spreadsheet_text, spreadsheet_text


class CurvePoint(NamedTuple):
    """A metric's mean over `n` rows, those with `tag` or all if that is empty, after `step` updates."""

    step: int
    split: str
    metric: str
    tag: str
    value: float
    n: int


def _text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(
        [spreadsheet_text(each) if isinstance(each, str) else each for each in row] for row in rows
    )
    return text.getvalue()


class CurveFile:
    """The file of one run's curves. A checkpoint holds only its size, and what follows that is discarded."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def write(self, points: Iterable[Sequence[object]]) -> int:
        """Replace the file, and return its size."""
        write_text(self._path, _text([CurvePoint._fields, *points]))
        return self._path.stat().st_size

    def append(self, points: Sequence[CurvePoint]) -> int:
        """Add points, and return the file's size once they are on disk."""
        with self._path.open("ab") as file:
            file.write(_text(points).encode())
            file.flush()
            os.fsync(file.fileno())
            return file.tell()

    def truncate(self, size: int) -> None:
        """Drop the points that were added after a checkpoint."""
        with reading(self._path):
            self._require(size)
        os.truncate(self._path, size)

    def read(self, steps: int = 0, size: int | None = None) -> list[CurvePoint]:
        """Return the points, or raise `InputError` if the file ends before `steps` or is smaller than `size`."""
        with reading(self._path), self._path.open(encoding="utf-8", newline="") as file:
            self._require(size or 1)
            _, *rows = csv.reader(file)
            plain = cache(from_spreadsheet_text)
            points = [
                CurvePoint(int(step), plain(split), plain(metric), plain(tag), float(value), int(n))
                for step, split, metric, tag, value, n in rows
            ]
            # The training loss is the last row of each evaluation.
            if steps and [point[:3] for point in points[-1:]] != [(steps, "train", "loss")]:
                raise ValueError(f"it ends before the run's last step, {steps}")
        return points

    def _require(self, size: int) -> None:
        if (found := self._path.stat().st_size) < size:
            raise ValueError(f"it has been cut to {found:,} bytes")
