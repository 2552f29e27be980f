"""Separate source and target vocabularies of whole words, with the marker at the end of the source."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from headstart.models.network import Row
from headstart.storage import reading, write_json
from headstart.tasks.example import Example

_RESERVED = ("<pad>", "<unk>", "<s>", "</s>")
_UNKNOWN, _START, _END = 1, 2, 3
_FILE = "vocabulary.json"


class Vocabulary:
    """Reserved ids come first. A word of the data that is spelt like one of them gets an id of its own."""

    def __init__(self, words: Iterable[str]) -> None:
        self.known = sorted(set(words))
        self.words = [*_RESERVED, *self.known]
        self._ids = {word: at for at, word in enumerate(self.known, len(_RESERVED))}

    def __len__(self) -> int:
        return len(self.words)

    def ids(self, words: Iterable[str]) -> list[int]:
        return [self._ids.get(word, _UNKNOWN) for word in words]


def source_words(example: Example, boundaries: bool) -> tuple[str, ...]:
    words = f"{example.source} {example.marker}".split()
    return ("@start@", *words, "@end@") if boundaries else tuple(words)


class WordCodec:
    stops = frozenset({_END})
    forced = 0

    def __init__(self, source: Iterable[str], target: Iterable[str], boundaries: bool) -> None:
        self.source, self.target, self.boundaries = Vocabulary(source), Vocabulary(target), boundaries

    @classmethod
    def fit(cls, examples: Sequence[Example], boundaries: bool, more_sources: Sequence[Example] = ()) -> Self:
        return cls(
            (word for example in (*examples, *more_sources) for word in source_words(example, boundaries)),
            (word for example in examples for word in example.target.split()),
            boundaries,
        )

    def encode(self, examples: Sequence[Example]) -> list[Row]:
        rows = []
        for example in examples:
            words = source_words(example, self.boundaries)
            labels = [*self.target.ids(example.target.split()), _END]
            rows.append(Row(self.source.ids(words) or [_UNKNOWN], _START, labels, words))
        return rows

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(self.target.words[at] for at in ids)

    def longest(self, examples: Sequence[Example]) -> tuple[int, int]:
        return (
            max(len(source_words(example, self.boundaries)) for example in examples),
            max(len(example.target.split()) for example in examples) + 1,
        )

    def unknown(self, examples: Sequence[Example]) -> list[str]:
        return sorted({word for row in examples for word in row.source.split()} - set(self.source.known))

    def save(self, folder: Path) -> None:
        write_json(
            folder / _FILE,
            {"source": self.source.known, "target": self.target.known, "boundaries": self.boundaries},
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        with reading(folder / _FILE):
            return cls(**json.loads((folder / _FILE).read_text(encoding="utf-8")))
