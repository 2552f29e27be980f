"""Separate source and target vocabularies of whole words, with the marker at the end of the source."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from headstart.infra.storage import reading, write_json
from headstart.models.network import Bans, Row
from headstart.models.scratch.constraints import Constraints
from headstart.models.scratch.phrases import Pair, learn_merges, merged
from headstart.models.settings import RecurrentSettings, TransformerSettings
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


def _source_vocabulary(examples: Iterable[Example], boundaries: bool) -> Vocabulary:
    return Vocabulary(word for example in examples for word in source_words(example, boundaries))


@dataclass
class WordCodec:
    source: Vocabulary
    target: Vocabulary
    boundaries: bool = False
    merges: Sequence[Pair] = ()
    constraints: Constraints | None = None

    stops = frozenset({_END})
    forced = 0

    @classmethod
    def fit(
        cls, settings: RecurrentSettings | TransformerSettings, splits: Mapping[str, Sequence[Example]]
    ) -> Self:
        train = splits["train"]
        targets = [word for example in train for word in example.target.split()]
        if isinstance(settings, TransformerSettings):
            return cls(_source_vocabulary(train, boundaries=False), Vocabulary(targets))
        # A word outside train is worth an entry only if it comes with a vector.
        sources = [*train, *splits["dev"]] if settings.glove else train
        merges = learn_merges(train, settings.target_merges)
        return cls(
            _source_vocabulary(sources, settings.source_boundaries),
            Vocabulary([*targets, *map(" ".join, merges)]),
            settings.source_boundaries,
            merges,
            Constraints.fit(train) if settings.constrained else None,
        )

    def encode(self, examples: Sequence[Example]) -> list[Row]:
        rows = []
        for example in examples:
            words = source_words(example, self.boundaries)
            labels = [*self.target.ids(merged(example.target.split(), self.merges)), _END]
            rows.append(Row(self.source.ids(words) or [_UNKNOWN], _START, labels, words))
        return rows

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(self.target.words[at] for at in ids)

    def bans(self, rows: Sequence[Row]) -> Bans | None:
        sources = [row.words for row in rows]
        return self.constraints.bans(self.target.words, _END, sources) if self.constraints else None

    def longest(self, examples: Sequence[Example]) -> tuple[int, int]:
        return (
            max(len(source_words(example, self.boundaries)) for example in examples),
            max(len(example.target.split()) for example in examples) + 1,
        )

    def unknown(self, examples: Sequence[Example]) -> list[str]:
        return sorted({word for row in examples for word in row.source.split()} - set(self.source.known))

    def save(self, folder: Path) -> None:
        vocabularies = {"source": self.source.known, "target": self.target.known}
        constraints = vars(self.constraints) if self.constraints else None
        write_json(folder / _FILE, vars(self) | vocabularies | {"constraints": constraints})

    @classmethod
    def load(cls, folder: Path) -> Self:
        with reading(folder / _FILE):
            saved = json.loads((folder / _FILE).read_text(encoding="utf-8"))
            vocabularies = {side: Vocabulary(saved[side]) for side in ("source", "target")}
            constraints = saved.get("constraints") and Constraints(**saved["constraints"])
            return cls(**saved | vocabularies | {"constraints": constraints})
