"""Reading grammar files, whose notation follows NLTK's feature and probabilistic grammars."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from headstart.infra.errors import InputError
from headstart.tasks.text import tokens

Features = tuple[tuple[str, str], ...]
"""Feature names and values, sorted by name. In a grammar, a value that starts with `?` is a variable."""

CATEGORY = r"(?P<label>\w[\w-]*)(?:\[(?P<features>[^\[\]]*=[^\[\]]*)\])?"
WEIGHT = r"\[\s*(?P<weight>\d{1,9}\.?\d*|\.\d+)\s*\]"

_FEATURE = re.compile(r"\s*(\w+)\s*=\s*(\??[\w+-]+)\s*")
_ITEM = re.compile(rf"""\s*(?:(?P<bar>\|)|(?P<word>'[^']+'|"[^"]+")|{WEIGHT}|{CATEGORY})""")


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
    """One alternative of a grammar's rule. `place` is its file and line."""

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
    """Whether no feature has two different values. A feature that is left out fits any value."""
    return all(wanted.get(name, value) == value for name, value in features)


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """The place and text of each line that holds more than a comment."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    for number, line in enumerate(text.splitlines(), 1):
        if content := line.partition("#")[0].strip():
            yield f"{path}, line {number}", content


def read_features(text: str | None, place: str) -> Features:
    features: dict[str, str] = {}
    for item in text.split(",") if text else ():
        match = _FEATURE.fullmatch(item)
        if not match:
            raise InputError(f"{place}: cannot read the feature {item.strip()!r}. Write [num=sg, case=nom].")
        if match[1] in features:
            raise InputError(f"{place}: the feature {match[1]!r} is given twice. Keep one.")
        features[match[1]] = match[2]
    return tuple(sorted(features.items()))


def read_word(text: str, place: str) -> str:
    """A word in the form that scoring gives it, so that generated sentences parse again."""
    pieces = tokens(text)
    if len(pieces) != 1:
        raise InputError(
            f"{place}: {text!r} is not one word. Separate words with spaces, and quote each"
            " punctuation mark on its own in the grammar."
        )
    return pieces[0]


def read_productions(path: Path) -> list[Production]:
    productions: list[Production] = []
    for place, line in read_lines(path):
        if line.startswith("|") and productions:
            parent, body = productions[-1].parent, line[1:]
        else:
            head, arrow, body = line.replace("→", "->").partition("->")
            match = re.fullmatch(CATEGORY, head.strip())
            if not arrow or not match:
                raise InputError(f"{place}: cannot read {line!r}. Write a rule as S -> NP VP.")
            parent = Symbol(match["label"], read_features(match["features"], place))
        productions += _alternatives(parent, body, place)
    if not productions:
        raise InputError(f"{path} has no rules. Write one per line, such as S -> NP VP.")
    return productions


def _alternatives(parent: Symbol, body: str, place: str) -> Iterator[Production]:
    children: list[Symbol] = []
    weight: float | None = None
    rest = f"{body} |"
    while rest:
        item = _ITEM.match(rest)
        if not item or (weight is not None and not item["bar"]):
            raise InputError(
                f"{place}: cannot read {rest[:-1].strip()!r}. An alternative is categories such as"
                " NP[num=sg] and quoted words such as '.', then at most one weight such as [2]."
            )
        rest = rest[item.end() :]
        if item["weight"]:
            weight = float(item["weight"])
        elif item["word"]:
            children.append(Symbol(read_word(item["word"][1:-1], place), quoted=True))
        elif item["label"]:
            children.append(Symbol(item["label"], read_features(item["features"], place)))
        elif children:
            yield Production(parent, tuple(children), 1.0 if weight is None else weight, place)
            children, weight = [], None
        else:
            raise InputError(
                f"{place}: {parent.label} has an empty alternative. For an optional part, write one"
                " alternative with it and one without."
            )
