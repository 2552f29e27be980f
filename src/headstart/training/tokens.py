"""The token ids of a pre-training's text, which are never held in memory whole."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np

_SENTENCES_AT_ONCE = 2000


class TokenFile:
    """The token ids of sentences, in a folder: `ids` has them end to end, and `bounds` where each begins."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def write(
        self,
        sentences: Iterator[str],
        tokenize: Callable[[Sequence[str]], list[list[int]]],
        done: Callable[[int], None] = lambda amount: None,
    ) -> None:
        """Tokenize the sentences, a few thousand at a time. `done` is told how many."""
        self.path.mkdir(exist_ok=True)
        with (self.path / "ids").open("wb") as ids, (self.path / "bounds").open("wb") as bounds:
            ends = np.zeros(1, "<i8")
            bounds.write(ends.tobytes())
            while chunk := list(islice(sentences, _SENTENCES_AT_ONCE)):
                rows = tokenize(chunk)
                ends = ends[-1] + np.fromiter(map(len, rows), "<i8").cumsum()
                ids.write(np.fromiter(chain.from_iterable(rows), "<i4").tobytes())
                bounds.write(ends.tobytes())
                done(len(chunk))

    def __len__(self) -> int:
        return (self.path / "bounds").stat().st_size // 8 - 1

    def read(self, rows: Iterable[int], per_row: int) -> list[list[list[int]]]:
        """Return the sentences of these rows, where a row is `per_row` sentences that follow each other."""
        # The files are mapped anew each time, or every page ever read would count as the process's memory.
        ids, bounds = self._mapped("ids", "<i4"), self._mapped("bounds", "<i8")
        edges = (bounds[row * per_row : (row + 1) * per_row + 1].tolist() for row in rows)
        return [[ids[start:end].tolist() for start, end in pairwise(each)] for each in edges]

    def lengths(self, per_row: int) -> list[int]:
        """Return the number of tokens in each row. Unlike all else here, this grows with the corpus."""
        bounds = self._mapped("bounds", "<i8")
        return list(np.diff(bounds[:-1:per_row], append=bounds[-1]).tolist())

    def _mapped(self, name: str, kind: str) -> np.ndarray:
        return np.asarray(np.memmap(self.path / name, kind, "r"))
