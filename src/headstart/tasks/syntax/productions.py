"""Reading grammar files, whose notation follows NLTK's feature and probabilistic grammars."""

import re
from collections.abc import Iterator
from pathlib import Path

from headstart.infra.errors import InputError, suggest
from headstart.tasks.syntax.notation import (
    CATEGORY,
    WEIGHT,
    Production,
    Symbol,
    placed_lines,
    read_features,
    read_word,
)
from headstart.tasks.syntax.tree import MAX_WORDS

# Word processors curl quotation marks.
_WORD = r"""'[^']+'|"[^"]+"|‘[^’]+’|“[^”]+”"""
_BEFORE_COMMENT = re.compile(rf"(?:{_WORD}|[^#])*")
_ITEM = re.compile(rf"\s*(?:(?P<bar>\|)|(?P<word>{_WORD})|{WEIGHT}|{CATEGORY})")
_START = re.compile(rf"%\s*start\s+{CATEGORY}")

# NLTK's notations that are not supported: how each is recognised, and what to write instead.
_UNSUPPORTED = {
    r"=\s*<": "semantic values such as SEM=<walk> are not supported. Remove them.",
    r"\(\d+\)": "shared structures such as (1) are not supported. Use a variable such as ?a.",
    r"=\s*[\w?-]*\[": "nested features such as AGR=[NUM=sg, PER=3] are not supported. Write NUM=sg, PER=3.",
    r"=\s*[({]": "sets and tuples as values are not supported. Write one alternative for each value.",
    r"[\w\]]/[\w?]": "slash categories such as VP/NP are not supported. Use a feature, as in VP[gap=NP].",
}


def read_grammar(path: Path) -> tuple[Symbol, list[Production]]:
    """Return a grammar file's start symbol and its productions, in order."""
    start: tuple[Symbol, str] | None = None
    productions: list[Production] = []
    for place, line in _statements(path):
        _refuse_unsupported(line, place)
        if line.startswith("%"):
            match = _START.fullmatch(line)
            if not match or start:
                raise InputError(f"{place}: cannot read {line!r}. A grammar may have one line % start S.")
            start = _symbol(match, place), place
        elif line.startswith("|") and productions:
            productions += _alternatives(productions[-1].parent, line[1:], place)
        else:
            head, arrow, body = line.replace("→", "->").partition("->")
            match = re.fullmatch(CATEGORY, head.strip())
            if not arrow or not match:
                raise InputError(f"{place}: cannot read {line!r}. Write a rule as S -> NP VP.")
            productions += _alternatives(_symbol(match, place), body, place)
    if not productions:
        raise InputError(f"{path} has no rules. Write one per line, such as S -> NP VP.")
    if start:
        _check_start(*start, productions)
    return start[0] if start else Symbol(productions[0].parent.label), productions


def _statements(path: Path) -> Iterator[tuple[str, str]]:
    """The place and text of each line without its comment. A line that ends in a backslash goes on."""
    first_place, parts = "", []
    for place, line in placed_lines(path):
        before_comment = _BEFORE_COMMENT.match(line)
        if text := before_comment and before_comment[0].strip():
            first_place = first_place or place
            parts.append(text.removesuffix("\\"))
            if not text.endswith("\\"):
                yield first_place, " ".join(parts).strip()
                first_place, parts = "", []
    if parts:
        raise InputError(f"{first_place}: the rule ends in a backslash, but no line follows. Remove it.")


def _refuse_unsupported(line: str, place: str) -> None:
    without_words = re.sub(_WORD, "''", line)
    for pattern, message in _UNSUPPORTED.items():
        if re.search(pattern, without_words):
            raise InputError(f"{place}: {message}")


def _check_start(start: Symbol, place: str, productions: list[Production]) -> None:
    parents = [production.parent for production in productions if production.parent.label == start.label]
    if not parents:
        fix = suggest(start.label, {production.parent.label for production in productions})
        raise InputError(f"{place}: no rule defines {start.label!r}. {fix}")
    known = {name for parent in parents for name, _ in parent.features}
    for name, value in start.features:
        if name not in known or value.startswith("?"):
            raise InputError(f"{place}: no rule for {start.label} has {name}={value}. Correct or remove it.")


def _symbol(match: re.Match[str], place: str) -> Symbol:
    return Symbol(match["label"], read_features(match["features"], place))


def _alternatives(parent: Symbol, body: str, place: str) -> Iterator[Production]:
    children: list[Symbol] = []
    weight: float | None = None
    text, position = f"{body} |", 0
    while position < len(text):
        item = _ITEM.match(text, position)
        if not item or (weight is not None and not item["bar"]):
            raise InputError(
                f"{place}: cannot read {text[position:-1].strip()!r}. An alternative is categories such as"
                " NP[num=sg] and quoted words such as '.', then at most one weight such as [2]."
            )
        position = item.end()
        if item["weight"]:
            weight = float(item["weight"])
        elif item["word"]:
            children.append(Symbol(read_word(item["word"][1:-1], place), quoted=True))
        elif item["label"]:
            children.append(_symbol(item, place))
        elif not children:
            raise InputError(
                f"{place}: {parent.label} has an empty alternative, which is not supported. For an optional"
                " part, write one alternative with it and one without."
            )
        elif len(children) > MAX_WORDS:
            raise InputError(f"{place}: an alternative has over {MAX_WORDS} parts, the limit of a sentence.")
        else:
            yield Production(parent, tuple(children), 1.0 if weight is None else weight, place)
            children, weight = [], None
