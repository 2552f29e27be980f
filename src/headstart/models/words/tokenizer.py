"""Source and target vocabularies of whole words, with the marker at the end of the source."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap
from pathlib import Path
from typing import Self

from headstart.infra.storage import reading, write_json
from headstart.models.batch import Encoded
from headstart.models.tokenizer import BannedTokens
from headstart.models.words.constraints import Constraints
from headstart.models.words.phrases import Pair, learn_merges, merged
from headstart.tasks.example import Example

_RESERVED = ("<pad>", "<unk>", "<s>", "</s>")
_UNKNOWN, _START, END = 1, 2, 3
_FILE = "vocabulary.json"


class Vocabulary:
    """Words and their ids. Reserved ids come first; a word of the data spelt like one gets its own id."""

    def __init__(self, words: Iterable[str]) -> None:
        self.known = sorted(set(words))
        self.words = [*_RESERVED, *self.known]
        self._ids = {word: at for at, word in enumerate(self.known, len(_RESERVED))}

    def __len__(self) -> int:
        return len(self.words)

    def ids(self, words: Iterable[str]) -> list[int]:
        """Return the words' ids, and that of `<unk>` for a word outside the vocabulary."""
        return [self._ids.get(word, _UNKNOWN) for word in words]


def source_words(example: Example, boundaries: bool) -> tuple[str, ...]:
    """Return the source's words and its marker, between `@start@` and `@end@` if `boundaries`."""
    words = f"{example.source} {example.marker}".split()
    return ("@start@", *words, "@end@") if boundaries else tuple(words or ["<unk>"])


@dataclass
class WordTokenizer:
    """Splits at spaces.

    Attributes:
        merges: Join target words into phrases.
        constraints: Restrict the search.
        decoder_only: Whether a row is one sequence, `<s> source marker target </s>`. In a row without a
            marker, a second `<s>` takes its place.
    """

    source: Vocabulary
    target: Vocabulary
    boundaries: bool = False
    merges: Sequence[Pair] = ()
    constraints: Constraints | None = None
    decoder_only: bool = False

    end_ids = frozenset({END})
    forced = 0

    @classmethod
    def fit(
        cls,
        train: Sequence[Example],
        *,
        more_sources: Sequence[Example] = (),
        boundaries: bool = False,
        merges: int = 0,
        constrained: bool = False,
    ) -> Self:
        """Build the vocabularies from the training rows, and from the sources of `more_sources`."""
        pairs = learn_merges(train, merges)
        return cls(
            Vocabulary(word for row in (*train, *more_sources) for word in source_words(row, boundaries)),
            Vocabulary([*(word for row in train for word in row.target.split()), *map(" ".join, pairs)]),
            boundaries,
            pairs,
            Constraints.fit(train) if constrained else None,
        )

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        """Return each example's ids."""
        return [
            self.frame(
                self.source.ids(source_words(example, self.boundaries)),
                self.target.ids(merged(example.target.split(), self.merges)),
                marked=bool(example.marker),
            )
            for example in examples
        ]

    def frame(self, source: list[int], target: list[int], marked: bool = False) -> Encoded:
        """Add the start and end tokens to a row. `marked` says whether the source ends with a marker."""
        if self.decoder_only and source:
            *prompt, start = [_START, *source] if marked else [_START, *source, _START]
            return Encoded(prompt, start, [*target, END])
        return Encoded(source, _START, [*target, END])

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text of an output."""
        return " ".join(self.target.words[at] for at in ids)

    def spell(self, ids: Sequence[int], *, target: bool = False) -> list[str]:
        """Return each token as the vocabulary spells it."""
        words = (self.target if target else self.source).words
        return [words[at] for at in ids]

    def word_spans(self, example: Example) -> list[slice]:
        """Return where each word of the source is among the ids that the model reads."""
        first = self.boundaries + self.decoder_only
        return list(
            starmap(slice, pairwise(accumulate(self._token_counts(example.source.split()), initial=first)))
        )

    def _token_counts(self, words: Sequence[str]) -> list[int]:
        return [1] * len(words)

    def banned_tokens(self, examples: Sequence[Example]) -> BannedTokens | None:
        """Return the constraints on these examples' outputs, if there are any."""
        if not self.constraints:
            return None
        sources = [source_words(example, self.boundaries) for example in examples]
        return self.constraints.banned_tokens(dict(enumerate(self.target.words)), END, sources)

    def longest(self, examples: Sequence[Example]) -> tuple[int, int]:
        """Return the most source words, and the most target words with the end token."""
        return (
            max(len(source_words(example, self.boundaries)) for example in examples),
            max(len(example.target.split()) for example in examples) + 1,
        )

    def unknown_words(self, examples: Sequence[Example]) -> list[str]:
        """Return the source words outside the vocabulary."""
        return sorted({word for row in examples for word in row.source.split()} - set(self.source.known))

    def unwritable_words(self, examples: Sequence[Example]) -> list[str]:
        """Return the target words outside the vocabulary."""
        return sorted({word for row in examples for word in row.target.split()} - set(self.target.known))

    def save(self, folder: Path) -> None:
        """Write `vocabulary.json`."""
        vocabularies = {"source": self.source.known, "target": self.target.known}
        constraints = vars(self.constraints) if self.constraints else None
        write_json(folder / _FILE, vars(self) | vocabularies | {"constraints": constraints})

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read `vocabulary.json`."""
        with reading(folder / _FILE):
            saved = json.loads((folder / _FILE).read_text(encoding="utf-8"))
            vocabularies = {side: Vocabulary(saved[side]) for side in ("source", "target")}
            constraints = saved.get("constraints") and Constraints(**saved["constraints"])
            return cls(**saved | vocabularies | {"constraints": constraints})
