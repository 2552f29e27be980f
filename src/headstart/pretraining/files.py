"""A corpus on disk: its sentences as text, and their token ids. Neither is ever held in memory whole."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np

from headstart.infra.locks import file_lock
from headstart.infra.storage import reading, replacing, write_json
from headstart.pretraining.sentences import CorpusText
from headstart.pretraining.settings import Corpus

_VERSION = 1  # raise it when the same settings give other sentences
_SENTENCES_AT_ONCE = 2000


def corpus_key(corpus: Corpus, text: CorpusText) -> str:
    """Return a hash of all that decides a corpus's sentences. Its name and the paths play no part."""
    settings = corpus.settings.model_dump(exclude={"files", "use"})
    digest = hashlib.sha256(json.dumps([_VERSION, settings, *corpus.file_hashes]).encode())
    drawn = () if corpus.files else chain(text.training(), text.held_out(), text.for_vocabulary())
    for line in chain(drawn, text.dose()):
        digest.update(f"{line}\n".encode())
    return digest.hexdigest()[:16]


class CorpusFolder:
    """`train.txt`, `held-out.txt` and `vocabulary.txt`, with a sentence or a disambiguating example a line."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, text: CorpusText) -> None:
        """Write the files, unless they are there. The dose is spread evenly through `train.txt`."""
        with file_lock(self.path.with_name(f".{self.path.name}.lock")):
            if self.path.exists():
                return
            with replacing(self.path) as new:
                new.mkdir()
                count = _write_lines(new / "train.txt", text.training(warn=True))
                if dose := text.dose():
                    plain = (new / "train.txt").rename(new / "plain.txt")
                    count = _write_lines(new / "train.txt", _spread(dose, _lines(plain), count))
                    plain.unlink()
                held_out = _write_lines(new / "held-out.txt", text.held_out())
                _write_lines(new / "vocabulary.txt", text.for_vocabulary())
                write_json(new / "sizes.json", {"train": count, "held-out": held_out})

    def size(self, part: str) -> int:
        """Return the number of lines in `train` or `held-out`."""
        with reading(path := self.path / "sizes.json"):
            return int(json.loads(path.read_bytes())[part])

    def lines(self, part: str) -> Iterator[str]:
        """Yield the lines of `train`, `held-out` or `vocabulary`."""
        return _lines(self.path / f"{part}.txt")


def _write_lines(path: Path, lines: Iterable[str]) -> int:
    count = 0
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for line in lines:
            file.write(f"{line}\n")
            count += 1
    return count


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8", newline="\n") as file:
        yield from (line[:-1] for line in file)


def _spread(dose: Sequence[str], lines: Iterator[str], count: int) -> Iterator[str]:
    for at, example in enumerate(dose):
        yield example
        yield from islice(lines, (at + 1) * count // len(dose) - at * count // len(dose))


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
        with replacing(self.path) as new:
            new.mkdir()
            with (new / "ids").open("wb") as ids, (new / "bounds").open("wb") as bounds:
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
