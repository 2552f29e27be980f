"""The sentences to pre-train on, as files in `corpora/`. They are never held in memory whole."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from headstart.infra.locks import file_lock
from headstart.infra.storage import reading, replacing, write_json
from headstart.runs.sentences import CorpusText
from headstart.study.pretraining import Corpus

_VERSION = 1  # raise it when the same settings give other sentences


def corpus_key(corpus: Corpus, text: CorpusText) -> str:
    """Return a hash of all that decides a corpus's sentences. Its name and the paths play no part."""
    settings = corpus.settings.model_dump(exclude={"files", "use"})
    digest = hashlib.sha256(json.dumps([_VERSION, settings, *corpus.file_hashes]).encode())
    drawn = () if corpus.files else chain(text.training(), text.held_out(), text.for_vocabulary())
    for line in chain(drawn, text.disambiguating()):
        digest.update(f"{line}\n".encode())
    return digest.hexdigest()[:16]


class TextFolder:
    """`train.txt`, `held-out.txt` and `vocabulary.txt`, with a sentence or a disambiguating example a line."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, text: CorpusText) -> None:
        """Write the files, unless they are there. Disambiguating examples are spread evenly."""
        with file_lock(self.path.with_name(f".{self.path.name}.lock")):
            if self.path.exists():
                return
            with replacing(self.path) as new:
                new.mkdir()
                count = _write_lines(new / "train.txt", text.training(warn=True))
                if examples := text.disambiguating():
                    plain = (new / "train.txt").rename(new / "plain.txt")
                    count = _write_lines(new / "train.txt", _spread(examples, _lines(plain), count))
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


def _spread(examples: Sequence[str], lines: Iterator[str], count: int) -> Iterator[str]:
    for at, example in enumerate(examples):
        yield example
        yield from islice(lines, (at + 1) * count // len(examples) - at * count // len(examples))
