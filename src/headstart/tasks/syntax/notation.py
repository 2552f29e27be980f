"""The notation that grammar and lexicon files share: categories, features, weights and words."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from headstart.files import read_lines
from headstart.infra.errors import InputError
from headstart.infra.text import tokens

Features = tuple[tuple[str, str], ...]
"""Feature names and values, sorted by name. In a grammar, a value that starts with `?` is a variable."""

# Brackets hold features, and not a weight, if they have `=`, start as `+WH` does, or are empty.
CATEGORY = r"(?P<label>\w[\w^-]*)(?:\[(?=[^\[\]]*=|\s*[+-][^\W\d]|\s*\])(?P<features>[^\[\]]*)\])?"
WEIGHT = r"\[\s*(?P<weight>\d{1,9}(?:\.\d{0,30})?|\.\d{1,30})\s*\]"

_VALUED = re.compile(r"""(?P<name>\w+)\s*=\s*(?:(?P<plain>\??[\w+-]+)|(['"])(?P<quoted>[\w+-]+)\3)""")
_BOOLEAN = re.compile(r"(?P<sign>[+-])(?P<name>\w+)")


class Symbol(NamedTuple):
    """A category with features, or a quoted word."""

    label: str
    features: Features = ()
    quoted: bool = False

    def __str__(self) -> str:
        if self.quoted:
            return repr(self.label)
        features = ", ".join(f"{name}={value}" for name, value in self.features)
        return f"{self.label}[{features}]" if features else self.label


@dataclass(frozen=True, eq=False)
class Production:
    """One alternative of a grammar's rule. `place` is its file and line, for messages."""

    parent: Symbol
    children: tuple[Symbol, ...]
    weight: float
    place: str

    def features(self) -> list[tuple[str, str]]:
        """Return the name and value of every feature in the production, from left to right."""
        return [feature for symbol in (self.parent, *self.children) for feature in symbol.features]

    def __str__(self) -> str:
        return f"{self.parent} -> {' '.join(map(str, self.children))}"


def compatible(features: Features, wanted: Mapping[str, str]) -> bool:
    """Return whether no feature has two different values. A feature that is left out fits any value."""
    return all(wanted.get(name, value) == value for name, value in features)


def placed_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the place of each line of a file, such as `my.grammar, line 3`, and its text."""
    for number, line in enumerate(read_lines(path), 1):
        yield f"{path}, line {number}", line


def read_features(text: str | None, place: str) -> Features:
    """Read the text between a category's brackets. As in NLTK, `+WH` is `WH=True` and `-WH` is `WH=False`."""
    features: dict[str, str] = {}
    for item in filter(None, map(str.strip, (text or "").split(","))):
        if match := _VALUED.fullmatch(item):
            value = match["plain"] or match["quoted"]
        elif match := _BOOLEAN.fullmatch(item):
            value = str(match["sign"] == "+")
        else:
            raise InputError(f"{place}: cannot read the feature {item!r}. Write [num=sg, case=nom, +wh].")
        if match["name"] in features:
            raise InputError(f"{place}: the feature {match['name']!r} is given twice. Keep one.")
        features[match["name"]] = value
    return tuple(sorted(features.items()))


def read_word(text: str, place: str) -> str:
    """Return a word in the form that scoring gives it, so that generated sentences parse again."""
    pieces = tokens(text)
    if len(pieces) != 1:
        raise InputError(
            f"{place}: {text!r} is not one word. Separate words with spaces, and quote each"
            " punctuation mark on its own in the grammar."
        )
    return pieces[0]
