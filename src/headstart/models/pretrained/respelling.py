"""Shorter targets, in which each word is one token of the checkpoint.

T5 needs several tokens for a word such as `next_to:t` or `ci0`. Each such word is swapped with a stand-in that is one
token: a part of the word if one is free, such as `next`, and otherwise a name that the training rows do not use.
The weights and the vocabulary stay as they are.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Self

from headstart.infra.errors import InputError
from headstart.infra.storage import reading, write_json
from headstart.models.pretrained.escaping import Escaper
from headstart.models.tokenizer import BannedTokens
from headstart.models.words.constraints import Constraints
from headstart.tasks.example import Example

_FILE = "respelling.json"
_LETTERS = re.compile(r"[A-Za-z]+")
_SPARE = re.compile(r"[A-Za-z][a-z]{3,}")  # shorter words are mostly function words and fragments


@dataclass(frozen=True)
class Respelling:
    """Swaps between words and their stand-ins. A swap goes both ways, so any text reads back exactly.

    Attributes:
        in_targets: What each word of a target becomes.
        in_sources: The swaps of words that the training sources have too, so that they can still be copied.
        words: The word that each token stands for, as pairs of an id and a word.
        constraints: Restrict the search.
    """

    in_targets: Mapping[str, str]
    in_sources: Mapping[str, str]
    words: Sequence[tuple[int, str]]
    constraints: Constraints | None

    @classmethod
    def fit(cls, train: Sequence[Example], escaper: Escaper, constrained: bool) -> Self:
        """Give every word of the training targets one token. Commoner words choose first."""
        counts = Counter(word for row in train for word in row.target.split())
        sources = {word for row in train for word in row.source.split()}
        taken, spare = set(counts), _spare_words(escaper, sources)
        in_targets: dict[str, str] = {}
        in_sources: dict[str, str] = {}
        words = []
        for word in sorted(counts, key=lambda word: (-counts[word], word)):
            # In a source, the stand-in must not be mistaken for another word.
            avoided = sources if word in sources else set()
            others = (
                each for each in chain(_parts(word), spare) if each not in taken and each not in avoided
            )
            stand_in, token = _first_single_token(chain([word], others), escaper, len(counts))
            taken.add(stand_in)
            words.append((token, word))
            if stand_in != word:
                in_targets |= (swap := {word: stand_in, stand_in: word})
                in_sources |= swap if word in sources else {}
        return cls(in_targets, in_sources, words, Constraints.fit(train) if constrained else None)

    def write(self, row: Example) -> Example:
        """Return the row as the model sees it. A space comes first, so that BART's first word is like the others."""
        target = row.target and " " + _swapped(row.target, self.in_targets)
        return replace(row, source=_swapped(row.source, self.in_sources), target=target)

    def read(self, output: str) -> str:
        """Return an output in the task's own words."""
        return _swapped(output, self.in_targets)

    def banned_tokens(self, examples: Sequence[Example], end: int) -> BannedTokens | None:
        """Return the constraints on these examples' outputs, if there are any."""
        if not self.constraints:
            return None
        return self.constraints.banned_tokens(dict(self.words), end, [row.source.split() for row in examples])

    def save(self, folder: Path) -> None:
        """Write `respelling.json`."""
        write_json(folder / _FILE, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read `respelling.json`."""
        with reading(folder / _FILE):
            saved = json.loads((folder / _FILE).read_bytes())
            return cls(
                **saved | {"constraints": saved["constraints"] and Constraints(**saved["constraints"])}
            )


def _swapped(text: str, swaps: Mapping[str, str]) -> str:
    return " ".join(swaps.get(word, word) for word in text.split())


def _parts(word: str) -> list[str]:
    """Return the word's runs of letters, then their beginnings, each from the longest down."""
    runs = sorted(_LETTERS.findall(word), key=len, reverse=True)
    beginnings = (run[:end] for run in runs for end in range(len(run) - 1, 2, -1))
    return [*(run for run in runs if len(run) > 2), *beginnings]


def _spare_words(escaper: Escaper, used: set[str]) -> Iterator[str]:
    """Yield the vocabulary's unused words. Names come first, since a model has learned to copy them."""
    pieces = escaper.tokenizer.batch_decode([[token] for token in range(len(escaper.tokenizer))])
    words = dict.fromkeys(word for piece in pieces if _SPARE.fullmatch(word := piece.strip()))
    yield from sorted((word for word in words if word not in used), key=lambda word: word.lower() in words)


def _first_single_token(candidates: Iterable[str], escaper: Escaper, needed: int) -> tuple[str, int]:
    for word in candidates:
        (ids,) = escaper.encode([f" {word}"], target=True)
        if len(ids) == 1:
            return word, ids[0]
    raise InputError(
        f"The training targets have {needed:,} different words, and the checkpoint has too few whole words to "
        "stand for them. Remove respell."
    )
