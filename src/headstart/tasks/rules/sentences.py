"""The rows that ask for a transformation, as words with a shape. Rows with no grammar get classes of words."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from headstart.tasks.rules.choice import Words, words_of
from headstart.tasks.rules.shapes import Shape, shape_of

_CLASSED = 200  # the commonest words, which alone are put into classes
_ALIKE = 0.25  # the cosine distance within which words have the same neighbours
_RARE = "rare-word"


class Row(NamedTuple):
    """A row's source, its tree if it has one, its tags, and each rule's output, the correct rule's first."""

    source: str
    tree: str
    tags: tuple[str, ...]
    outputs: tuple[tuple[str, str], ...]


@dataclass(frozen=True, eq=False, slots=True)
class Sentence:
    """A row in words, as `words_of` gives them."""

    words: Words
    shape: Shape
    tags: tuple[str, ...]
    outputs: Mapping[str, Words]

    @property
    def target(self) -> Words:
        """The correct rule's output."""
        return next(iter(self.outputs.values()))

    @property
    def contested(self) -> bool:
        """Whether the rules differ on it."""
        return len(set(self.outputs.values())) > 1


@lru_cache(4)  # all the runs of a task have the same rows
def sentences_of(rows: tuple[Row, ...]) -> list[Sentence]:
    """Return the rows as sentences."""
    sources = [words_of(row.source) for row in rows]
    classes = {} if all(row.tree for row in rows) else _word_classes(sources)
    return [
        Sentence(
            words,
            shape_of(row.tree or " ".join(classes.get(word, _RARE) for word in words), len(words)),
            row.tags,
            {rule: words_of(text) for rule, text in row.outputs},
        )
        for row, words in zip(rows, sources, strict=True)
    ]


def clutter(words: Sequence[str]) -> int:
    """Return how hard a sentence is to follow as an example: its length, and much more for each repeated word."""
    return len(words) + 5 * (len(words) - len(set(words)))


def spread(size: int, most: int) -> list[int]:
    """Return at most `most` of the numbers under `size`, in a fixed order that is unrelated to their own."""
    order: list[int] = np.argsort(np.arange(size) * 0.6180339887 % 1)[:most].tolist()
    return order


def _word_classes(sentences: Iterable[Sequence[str]]) -> dict[str, str]:
    """Group the words that have the same neighbours. A class is named for its first words, as in `that/who`."""
    from scipy.cluster.hierarchy import fclusterdata

    pairs = Counter(pair for words in sentences for pair in pairwise(("", *words, "")))
    counts: Counter[str] = Counter()
    for (word, _), count in pairs.items():
        counts[word] += count
    index = {word: at for at, (word, _) in enumerate(counts.most_common(_CLASSED))}
    words = sorted(index.keys() - {""})
    if len(words) < 2:
        return {}
    after = np.zeros((_CLASSED + 1, _CLASSED + 1))
    for (word, following), count in pairs.items():
        after[index.get(word, _CLASSED), index.get(following, _CLASSED)] += count
    neighbours = np.sqrt(np.hstack([after, after.T])[[index[word] for word in words]])
    groups = fclusterdata(neighbours, _ALIKE, "distance", "cosine", method="average")
    names = {}
    for group in set(groups):
        members = [word for word, each in zip(words, groups, strict=True) if each == group]
        names[group] = '"' + "/".join(members[:4] + ["…"] * (len(members) > 4)) + '"'
    return {word: names[group] for word, group in zip(words, groups, strict=True)}
