"""Source and target vocabularies of whole words, with the marker at the end of the source."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise, starmap
from pathlib import Path
from typing import Self

from headstart.infra.storage import reading, write_json
from headstart.models.batch import Encoded
from headstart.models.tokenizer import BannedTokens
from headstart.models.words.constraints import Constraints
from headstart.models.words.phrases import Pair, learn_merges, merged
from headstart.models.words.splitting import joined, split, split_reversibly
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


def source_words(example: Example, boundaries: bool, split_at: str = "") -> tuple[str, ...]:
    """Return the source's words and its marker, between `@start@` and `@end@` if `boundaries`."""
    words = split(f"{example.source} {example.marker}", split_at)
    return ("@start@", *words, "@end@") if boundaries else tuple(words or ["<unk>"])


@dataclass
class WordTokenizer:
    """Splits at spaces.

    Attributes:
        source_split_at: Characters at which the source's words are split too.
        target_split_at: The same for the target, whose pieces are joined again in outputs.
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
    source_split_at: str = ""
    target_split_at: str = ""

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
        source_split_at: str = "",
        target_split_at: str = "",
    ) -> Self:
        """Build the vocabularies from the training rows, and from the sources of `more_sources`."""
        pairs = learn_merges(train, merges)
        sources = (source_words(row, boundaries, source_split_at) for row in (*train, *more_sources))
        targets = (split_reversibly(row.target, target_split_at) for row in train)
        return cls(
            Vocabulary(chain.from_iterable(sources)),
            Vocabulary([*chain.from_iterable(targets), *map(" ".join, pairs)]),
            boundaries,
            pairs,
            Constraints.fit(train) if constrained else None,
            source_split_at=source_split_at,
            target_split_at=target_split_at,
        )

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        """Return each example's ids."""
        return [
            self.frame(
                self.source.ids(self.source_tokens(example)),
                self.target.ids(merged(self._target_tokens(example.target), self.merges)),
                marked=bool(example.marker),
            )
            for example in examples
        ]

    def source_tokens(self, example: Example) -> tuple[str, ...]:
        """Return the words of a source as the network reads them, with its marker and boundaries."""
        return source_words(example, self.boundaries, self.source_split_at)

    def _target_tokens(self, text: str) -> list[str]:
        return split_reversibly(text, self.target_split_at)

    def frame(self, source: list[int], target: list[int], marked: bool = False) -> Encoded:
        """Add the start and end tokens to a row. `marked` says whether the source ends with a marker."""
        if self.decoder_only and source:
            *prompt, start = [_START, *source] if marked else [_START, *source, _START]
            return Encoded(prompt, start, [*target, END])
        return Encoded(source, _START, [*target, END])

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text of an output."""
        tokens = (self.target.words[at] for at in ids)
        return joined(tokens) if self.target_split_at else " ".join(tokens)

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
        return [len(split(word, self.source_split_at)) for word in words]

    def banned_tokens(self, examples: Sequence[Example]) -> BannedTokens | None:
        """Return the constraints on these examples' outputs, if there are any."""
        if not self.constraints:
            return None
        sources = list(map(self.source_tokens, examples))
        return self.constraints.banned_tokens(dict(enumerate(self.target.words)), END, sources)

    def longest(self, examples: Sequence[Example]) -> tuple[int, int]:
        """Return the most source words, and the most target words with the end token."""
        return (
            max(len(self.source_tokens(example)) for example in examples),
            max(len(self._target_tokens(example.target)) for example in examples) + 1,
        )

    def unknown_words(self, examples: Sequence[Example]) -> list[str]:
        """Return the source words outside the vocabulary."""
        words = {word for row in examples for word in row.source.split()}
        return sorted(
            word for word in words if _UNKNOWN in self.source.ids(split(word, self.source_split_at))
        )

    def unwritable_words(self, examples: Sequence[Example]) -> list[str]:
        """Return the target words outside the vocabulary."""
        words = {word for row in examples for word in row.target.split()}
        return sorted(word for word in words if _UNKNOWN in self.target.ids(self._target_tokens(word)))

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
