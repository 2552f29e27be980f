"""Reading logical forms, as lambda calculus (ATIS, GEO) or as Prolog goals (JOBS).

Both readers keep their own stack, and a tree is a number in a table, so no depth of nesting is too much.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from headstart.infra.text import DIRECTION_MARKS

NEGATION = "\\+"
PUNCTUATION = frozenset({"(", ")", ",", ";", NEGATION})

# `and`, `_and`, `AND`, and typed as in `and:<t*,t>`.
UNORDERED = re.compile(r"_?(and|or|&&?|\|\|?|∧|\u2228)(:<.*>)?", re.IGNORECASE)
_MARK = re.compile(r"([(),;]|\\\+)")
_TYPE = re.compile(r":<[\w\s<>,*+#]*>")
# The text is spaced by now, so a quoted name begins and ends at a space.
_SYMBOL = re.compile(r"""'(?:[^'\\]|\\.|'')*+'(?!\S)|"(?:[^"\\]|\\.|"")*+"(?!\S)|\S+""")
_TYPE_COMMA = "\0"


def symbols(text: str) -> list[str]:
    """Return the symbols of a form, the same however `$0`, `loc:t`, brackets and commas were spaced.

    A quoted name such as `'north haven'` is one symbol, and so is a typed one such as `loc:<lo,<lo,t>>`.
    """
    text = " ".join(unicodedata.normalize("NFC", DIRECTION_MARKS.sub("", text)).replace("$", " $ ").split())
    text = text.replace("$ ", "$").replace(" :", ":").replace(": ", ":")
    text = _TYPE.sub(lambda match: match[0].replace(" ", "").replace(",", _TYPE_COMMA), text)
    spaced = " ".join(_MARK.sub(r" \1 ", text).split())
    return _SYMBOL.findall(spaced.replace(_TYPE_COMMA, ","))


class Trees:
    """Numbers trees so that two have the same number exactly when they are equal."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, tuple[int, ...]], int] = {}
        self.has_conjunction = False

    def unordered(self, children: Sequence[int]) -> list[int]:
        """Return conjuncts in one fixed order, and note that there was a conjunction."""
        self.has_conjunction |= len(children) > 1
        return sorted(children)

    def node(self, label: str, children: Iterable[int] = ()) -> int:
        """Return the number of the tree with this label and these children."""
        return self._numbers.setdefault((label, tuple(children)), len(self._numbers))


Reader = Callable[[Sequence[str], Trees], int | None]
"""Gives the number of a form's tree, or None unless the symbols are exactly one well-formed form."""


def _is_name(symbol: str) -> bool:
    return symbol not in PUNCTUATION and not symbol.startswith(":") and not symbol.endswith(("$", ":"))


def read_lambda(form: Sequence[str], trees: Trees) -> int | None:
    """Read a name, or a non-empty bracketed list of forms. The arguments of `and` and `or` have no order."""
    unordered = {trees.node(name) for name in set(form) if UNORDERED.fullmatch(name)}
    stack: list[list[int]] = [[]]
    for symbol in form:
        if symbol == "(":
            stack.append([])
        elif symbol == ")" and len(stack) > 1 and stack[-1]:
            head, *arguments = stack.pop()
            if head in unordered:
                arguments = trees.unordered(arguments)
            stack[-1].append(trees.node("(", [head, *arguments]))
        elif _is_name(symbol):
            stack[-1].append(trees.node(symbol))
        else:
            return None
    return stack[0][0] if len(stack) == 1 and len(stack[0]) == 1 else None


@dataclass(slots=True)
class _Bracket:
    """What has been read inside one Prolog bracket: a predicate's arguments, or else goals."""

    predicate: str | None = None
    alternatives: list[list[int]] = field(default_factory=lambda: [[]])
    negations: int = 0  # How many `\+` wait for the next term.

    def add(self, term: int, trees: Trees) -> None:
        for _ in range(self.negations):
            term = trees.node(NEGATION, [term])
        self.negations = 0
        self.alternatives[-1].append(term)

    def close(self, trees: Trees) -> int:
        if self.predicate is not None:
            arguments = self.alternatives[0]
            is_conjunction = UNORDERED.fullmatch(self.predicate)
            return trees.node(self.predicate, trees.unordered(arguments) if is_conjunction else arguments)
        return trees.node(";", [trees.node(",", trees.unordered(goals)) for goals in self.alternatives])


def read_prolog(form: Sequence[str], trees: Trees) -> int | None:
    """Read goals joined by `,`, which have no order, and by the looser `;`.

    Arguments keep their order, except those of `and` and `or`. A final stop is left out.
    """
    if form and form[-1].endswith("."):
        form = [*form[:-1], *form[-1].removesuffix(".").split(maxsplit=0)]
    stack = [_Bracket()]
    wants_term = True
    for position, symbol in enumerate(form):
        inside = stack[-1]
        if not wants_term:
            if symbol == ")" and len(stack) > 1:
                stack.pop()
                stack[-1].add(inside.close(trees), trees)
            elif symbol == ",":
                wants_term = True
            elif symbol == ";" and inside.predicate is None:
                inside.alternatives.append([])
                wants_term = True
            else:
                return None
        elif symbol == NEGATION:
            inside.negations += 1
        elif symbol == "(":
            named = position > 0 and _is_name(form[position - 1])
            stack.append(_Bracket(form[position - 1] if named else None))
        elif not _is_name(symbol):
            return None
        elif position + 1 == len(form) or form[position + 1] != "(":
            inside.add(trees.node(symbol), trees)
            wants_term = False
    return stack[0].close(trees) if len(stack) == 1 and not wants_term else None
