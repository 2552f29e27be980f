"""SyntaxGym's formulas over the surprisals of regions, such as `[(6;%match%) < (6;%mismatch%)] & [...]`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from headstart.files.faults import MAX_NESTING, excerpt
from headstart.infra.errors import InputError

Surprisal = Callable[[str, str], float]
"""Gives the bits of a region in a condition."""

_TOKEN = re.compile(r"\(\s*([^;()%\[\]]+?)\s*;\s*%\s*([^%]+?)\s*%\s*\)|(\d+\.?\d*|\.\d+)|\S")
_LEVELS = (("&", "|"), ("<", ">", "="), ("+", "-"))  # the loosest first
_CLOSING = {"[": "]", "(": ")"}
_EQUAL = 1e-3, 1e-5  # SyntaxGym's absolute and relative tolerance
_EXAMPLE = "(3;%match%) < (3;%mismatch%)"


@dataclass(frozen=True, slots=True)
class Formula:
    """A number, a region, or parts with an operator between each two.

    Attributes:
        region: Its name or number, or `*` for the whole sentence, and its condition.
    """

    text: str
    parts: tuple["Formula", ...] = ()
    operators: tuple[str, ...] = ()
    region: tuple[str, str] | None = None

    @property
    def is_claim(self) -> bool:
        """Whether it is true or false, rather than a number of bits."""
        return bool(self.operators) and self.operators[0] not in _LEVELS[-1]

    def regions(self) -> Iterator[tuple[str, str]]:
        """Yield each region that it names, with its condition."""
        yield from [self.region] if self.region else (each for part in self.parts for each in part.regions())

    def value(self, surprisal: Surprisal) -> float:
        """Return its bits, or for a claim whether it holds."""
        if not self.parts:
            return surprisal(*self.region) if self.region else float(self.text)
        result, *others = (part.value(surprisal) for part in self.parts)
        for operator, other in zip(self.operators, others, strict=True):
            # Numbers that count as equal are not also in an order, which rounding would decide.
            equal = abs(result - other) <= _EQUAL[0] + _EQUAL[1] * abs(other)
            result = {
                "+": result + other,
                "-": result - other,
                "=": equal,
                "<": result < other and not equal,
                ">": result > other and not equal,
                "&": result and other,
                "|": result or other,
            }[operator]
        return result

    def failing(self, surprisal: Surprisal) -> list[str]:
        """Return those of the claims that `&` joins which do not hold."""
        if set(self.operators) == {"&"}:
            return [text for part in self.parts for text in part.failing(surprisal)]
        return [] if self.value(surprisal) else [self.text]


@lru_cache(maxsize=1024)
def parse(text: str) -> Formula:
    """Return the claim that a text makes, or raise `InputError`."""
    tokens = list(_TOKEN.finditer(text))[::-1]

    def refuse(cause: str) -> InputError:
        return InputError(f"the formula {text[:300]!r} {cause}. Write it like {_EXAMPLE}.")

    def take(wanted: str, fits: Callable[[re.Match[str]], object]) -> re.Match[str]:
        if not tokens or not fits(tokens[-1]):
            found = f"has {excerpt(text[tokens[-1].start() :])}" if tokens else "ends"
            raise refuse(f"{found} where it needs {wanted}")
        return tokens.pop()

    def chain(level: int, depth: int) -> Formula:
        if level == len(_LEVELS):
            return operand(depth)
        start = tokens[-1].start() if tokens else 0
        parts, operators = [chain(level + 1, depth)], []
        while tokens and tokens[-1][0] in _LEVELS[level]:
            operators.append(tokens.pop()[0])
            parts.append(chain(level + 1, depth))
        if not operators:
            return parts[0]
        if any(part.is_claim != (level == 0) for part in parts) or (level == 1 and len(parts) > 2):
            needs = "a comparison on each side" if level == 0 else "a surprisal or a number on each side"
            raise refuse(f"has {operators[-1]} without {needs}")
        written = text[start : tokens[-1].start() if tokens else None]
        return Formula(" ".join(written.split()), tuple(parts), tuple(operators))

    def operand(depth: int) -> Formula:
        if depth > MAX_NESTING:
            raise refuse(f"has more than {MAX_NESTING} brackets inside each other")
        token = take("a region or a number", lambda each: each.lastindex or each[0] in "[(-")
        if token[0] == "-":
            return Formula("-" + take("a number", lambda each: each[3])[0])
        if token.lastindex:
            return Formula(token[0], region=(token[1], token[2]) if token[1] else None)
        inner, closing = chain(0, depth + 1), _CLOSING[token[0]]
        take(f"an operator or {closing}", lambda each: each[0] == closing)
        return inner

    formula = chain(0, 0)
    if tokens:
        take("an operator", lambda each: False)
    if not formula.is_claim or not any(formula.regions()):
        raise refuse("compares no surprisals")
    return formula
