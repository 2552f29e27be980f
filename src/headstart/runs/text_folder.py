"""The sentences to pre-train on, as files in `corpora/`. They are never held in memory whole."""

import filecmp
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from headstart.evaluation.progress import Monitor
from headstart.infra.errors import InputError
from headstart.infra.executors import Stop
from headstart.infra.locks import file_lock
from headstart.infra.seals import SEAL, damaged_file, digest, sealing
from headstart.infra.storage import write_json
from headstart.runs.sentences import CorpusText
from headstart.study.pretraining import Corpus
from headstart.training.tokens import TokenFile

if TYPE_CHECKING:
    from headstart.models.text import TextFormat
    from headstart.models.words.subwords import BPETokenizer

_VERSION = 2  # raise it when the same settings give other sentences


def corpus_key(corpus: Corpus, text: CorpusText) -> str:
    """Return a hash of all that decides a corpus's sentences. Its name and the paths play no part."""
    settings = corpus.settings.model_dump(exclude={"files", "use"})
    found = hashlib.sha256(
        json.dumps([1 if text.earlier else _VERSION, settings, *corpus.file_hashes]).encode()
    )
    drawn = () if corpus.files else chain(text.training(), text.held_out(), text.for_vocabulary())
    for line in chain(drawn, text.disambiguating()):
        found.update(f"{line}\n".encode())
    return found.hexdigest()[:16]


class TextFolder:
    """`train.txt`, `held-out.txt` and `vocabulary.txt`, with a sentence or a disambiguating example a line."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, text: CorpusText) -> None:
        """Write the files, unless they are there and whole. Disambiguating examples are spread evenly."""

        def fill(new: Path) -> None:
            count = _write_lines(new / "train.txt", text.training(warn=True))
            if examples := text.disambiguating():
                plain = (new / "train.txt").rename(new / "plain.txt")
                count = _write_lines(new / "train.txt", _spread(examples, _lines(plain), count))
                plain.unlink()
            held_out = _write_lines(new / "held-out.txt", text.held_out())
            _write_lines(new / "vocabulary.txt", text.for_vocabulary())
            write_json(new / "sizes.json", {"train": count, "held-out": held_out})
            self._refuse_other_text(new)

        _made_once(self.path, fill, Stop())

    def _refuse_other_text(self, new: Path) -> None:
        """Release 0.2 listed no hashes, so its files are written again. It may have guessed another encoding."""
        old = self.path / "train.txt"
        if (self.path / SEAL).exists() or not (old.exists() and (self.path / "sizes.json").exists()):
            return
        if not filecmp.cmp(old, new / old.name, shallow=False) and _count_lines(old) == self.size("train"):
            raise InputError(
                f"Its files no longer give the text in {old}, which an earlier release wrote. Choose another --out."
            )

    def size(self, part: str) -> int:
        """Return the number of lines of `train` or `held-out`."""
        return int(json.loads((self.path / "sizes.json").read_bytes())[part])

    def vocabulary(self, size: int, monitor: Monitor) -> "BPETokenizer":
        """Return the vocabulary of this size."""
        from headstart.models.words.subwords import BPETokenizer

        folder = self.path / f"vocabulary-{size}"
        _made_once(
            folder, lambda new: BPETokenizer.learn(self.lines("vocabulary"), size).save(new), monitor.stop
        )
        return BPETokenizer.load(folder)

    def tokens(self, part: str, form: "TextFormat", per_row: int, monitor: Monitor) -> TokenFile:
        """Return the token ids of `train` or `held-out`. The first sentence of each row begins a text."""

        def fill(new: Path) -> None:
            lines = (f" {line}" if at % per_row else line for at, line in enumerate(self.lines(part)))
            with monitor.progress("tokenizing", self.size(part)) as done:
                TokenFile(new).write(lines, form.tokenize, done)

        folder = self.path / f"{part}-tokens-{digest([form.identity, per_row])}"
        _made_once(folder, fill, monitor.stop)
        return TokenFile(folder)

    def lines(self, part: str) -> Iterator[str]:
        """Yield the lines of `train`, `held-out` or `vocabulary`."""
        return _lines(self.path / f"{part}.txt")


def _made_once(folder: Path, fill: Callable[[Path], None], stop: Stop) -> None:
    """The first process that finds the folder missing or damaged makes it, and the others wait."""
    while True:
        stop.check()
        with file_lock(folder.with_name(f".{folder.name}.lock"), timeout=1) as claimed:
            if claimed:
                if damaged_file(folder):
                    with sealing(folder) as new:
                        fill(new)
                return


def _write_lines(path: Path, lines: Iterable[str]) -> int:
    count = 0
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for line in lines:
            file.write(f"{line}\n")
            count += 1
    return count


def _count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(line.endswith(b"\n") for line in file)


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8", newline="\n") as file:
        yield from (line[:-1] for line in file)


def _spread(examples: Sequence[str], lines: Iterator[str], count: int) -> Iterator[str]:
    for at, example in enumerate(examples):
        yield example
        yield from islice(lines, (at + 1) * count // len(examples) - at * count // len(examples))
