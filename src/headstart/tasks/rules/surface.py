"""Short rules that pick a word with no regard to syntax, and tests that choose between two such rules.

A set of positions in a sentence is one integer, with a bit for each. A rule is then a few operations on
an array that holds all the sentences.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headstart.tasks.rules.choice import Words
from headstart.tasks.rules.shapes import FROM_THE_END, ORDINALS

Positions = NDArray[np.int64]
MOST_WORDS = 52  # the bits that a float holds exactly
PLAIN = 1
"""The size of a rule with no condition, such as "the second Aux". One that names no class has 0."""
_MOST_CLASSES = 16
_NTH, _TESTED_WORDS = 3, 6
_NEIGHBOURS = {1: "directly after", -1: "directly before", 2: "two words after", -2: "two words before"}


class SurfaceRule(NamedTuple):
    """A rule, the word that it picks in each sentence (0 for none), and how many things it mentions."""

    name: str
    picked: Positions
    size: int


class Surface:
    """The words of some sentences, with their classes."""

    def __init__(self, sentences: Sequence[tuple[Words, Sequence[str]]]) -> None:
        self._all = np.array([(1 << len(words)) - 1 for words, _ in sentences])
        labels = Counter(label for _, each in sentences for label in each)
        # A word is a class of its own if a third of the sentences have it.
        frequent = Counter(f'"{word}"' for words, _ in sentences for word in dict.fromkeys(words))
        names = [*labels, *(word for word, count in frequent.items() if 3 * count >= len(sentences))]
        sets = {
            name: [0] * len(sentences)
            for name in sorted(names, key=lambda name: -labels[name])[:_MOST_CLASSES]
        }
        self._unique, self._like_first = np.zeros((2, len(sentences)), np.int64)
        for row, (words, classes) in enumerate(sentences):
            counts, first, unique, like_first = Counter(words), dict[str, str](), 0, 0
            for at, (word, label) in enumerate(zip(words, classes, strict=True)):
                for name in {label, f'"{word}"'} & sets.keys():
                    sets[name][row] |= 1 << at
                unique |= (counts[word] == 1) << at
                like_first |= (first.setdefault(label, word) == word) << at
            self._unique[row], self._like_first[row] = unique, like_first
        self._classes = {name: np.array(each) for name, each in sets.items()}

    def rules(self) -> Iterator[SurfaceRule]:
        """Return every rule: the nth word of a class that meets at most one condition, or one by distance."""
        yield from _nth("word", self._all, len(ORDINALS), 0)
        conditions = dict(self._conditions())
        for name, members in self._classes.items():
            yield from _nth(name, members, _NTH + 1, 1)
            left = [members]
            while (rest := left[-1] & (left[-1] - 1)).any():
                left.append(rest)
            for other, marks in self._classes.items():
                yield from self._by_distance(name, _first(np.array(left)), other, marks)
            for condition, allowed in conditions.items():
                if (kept := members & allowed).any() and (kept != members).any():
                    yield from _nth(f"{name} that is {condition}", kept, _NTH, 2)

    def tests(self) -> dict[str, NDArray[np.bool_]]:
        """Return the tests that some sentences pass and some fail: of one word's class, or of a class's size."""
        found = {}
        for rule in _nth("word", self._all, _TESTED_WORDS, 0):
            for name, members in self._classes.items():
                found[f"{rule.name} is {name}"] = rule.picked & members != 0
        for name, members in self._classes.items():
            for count in range(1, _NTH + 1):
                found[f"the sentence has at least {count} {name}"] = np.bitwise_count(members) >= count
        return {name: passed for name, passed in found.items() if 0 < passed.sum() < len(passed)}

    def _conditions(self) -> Iterator[tuple[str, Positions]]:
        for name, marks in self._classes.items():
            for distance, words in _NEIGHBOURS.items():
                yield f"{words} {name}", shifted(marks, distance)
                yield f"not {words} {name}", ~shifted(marks, distance)
            for end, mark in (("first", _first(marks)), ("last", _last(marks))):
                yield f"before the {end} {name}", np.maximum(mark - 1, 0)
                yield f"after the {end} {name}", -(mark << 1)
        yield "spelled like no other word", self._unique
        yield "spelled like the first", self._like_first
        yield "spelled unlike the first", ~self._like_first

    def _by_distance(
        self, name: str, words: Positions, other: str, marks: Positions
    ) -> Iterator[SurfaceRule]:
        """`words` has a row for each class's first word, its second, and so on. No mark counts as far away."""
        for side, mark in (("before", _last(marks & (words - 1))), ("after", _first(marks & -(words << 1)))):
            distance = np.where(mark, abs(position(words) - position(mark)), MOST_WORDS)
            for extreme, sign in (("farthest from", 1), ("nearest to", -1)):
                best = np.where(words, sign * distance, -2 * MOST_WORDS).argmax(0)
                picked = np.take_along_axis(words, best[None], 0)[0]
                yield SurfaceRule(f"the {name} {extreme} the {other} {side} it", picked, 3)


def shifted(positions: Positions, distance: int) -> Positions:
    """Return the positions that many words later."""
    return positions << distance if distance >= 0 else positions >> -distance


def position(words: Positions) -> NDArray[np.int32]:
    """Return the number of each set's last position, from 0, or -1 for an empty set."""
    numbers: NDArray[np.int32] = np.frexp(words)[1] - 1
    return numbers


def _first(positions: Positions) -> Positions:
    return positions & -positions


def _last(positions: Positions) -> Positions:
    return np.left_shift(1, position(positions) + 1, dtype=np.int64) >> 1


def _nth(name: str, members: Positions, most: int, size: int) -> Iterator[SurfaceRule]:
    for ordinals, pick in ((ORDINALS, _first), (FROM_THE_END, _last)):
        left = members
        for ordinal in ordinals[:most]:
            if (picked := pick(left)).any():
                yield SurfaceRule(f"the {ordinal} {name}", picked, size)
            left = left ^ picked
