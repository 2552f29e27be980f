"""Separate source and target vocabularies of whole words, with the marker at the end of the source."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from headstart.models.network import Bans, Row
from headstart.models.scratch.constraints import Constraints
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

    def __init__(
        self, source: Iterable[str], target: Iterable[str], boundaries: bool, constraints: Constraints | None
    ) -> None:
        self.source, self.target = Vocabulary(source), Vocabulary(target)
        self.boundaries, self.constraints = boundaries, constraints

    @classmethod
    def fit(
        cls,
        examples: Sequence[Example],
        more_sources: Sequence[Example] = (),
        *,
        boundaries: bool = False,
        constrained: bool = False,
    ) -> Self:
        return cls(
            (word for example in (*examples, *more_sources) for word in source_words(example, boundaries)),
            (word for example in examples for word in example.target.split()),
            boundaries,
            Constraints.fit(examples) if constrained else None,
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

    def bans(self, rows: Sequence[Row]) -> Bans | None:
        if not (constraints := self.constraints):
            return None

        def banned(row: int, ids: Sequence[int]) -> list[int]:
            source, output = rows[row].words, [self.target.words[at] for at in ids]
            barred = self.target.ids(constraints.barred(source, output))
            return barred if constraints.may_end(source, output) else [*barred, _END]

        return banned

    def longest(self, examples: Sequence[Example]) -> tuple[int, int]:
        return (
            max(len(source_words(example, self.boundaries)) for example in examples),
            max(len(example.target.split()) for example in examples) + 1,
        )

    def unknown(self, examples: Sequence[Example]) -> list[str]:
        return sorted({word for row in examples for word in row.source.split()} - set(self.source.known))

    def save(self, folder: Path) -> None:
        saved = {"source": self.source.known, "target": self.target.known, "boundaries": self.boundaries}
        write_json(
            folder / _FILE, saved | ({"constraints": vars(self.constraints)} if self.constraints else {})
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        with reading(folder / _FILE):
            saved = json.loads((folder / _FILE).read_text(encoding="utf-8"))
            constraints = Constraints(**saved["constraints"]) if "constraints" in saved else None
            return cls(saved["source"], saved["target"], saved["boundaries"], constraints)
