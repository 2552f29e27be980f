"""A left-corner chart parser. It reads from the right, so left recursion needs no special care."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from headstart.infra.errors import InputError
from headstart.tasks.syntax.grounding import GroundGrammar
from headstart.tasks.syntax.notation import Symbol
from headstart.tasks.syntax.tree import Node

# The work allowed for one sentence, since a very ambiguous grammar can otherwise take minutes.
MAX_STEPS = 2_000_000

Chart = list[dict[int, dict[int, Node]]]
"""Start position -> symbol number -> end position -> the first tree found for that span."""


class _Rule(NamedTuple):
    parent: int
    label: str
    features: Mapping[str, str]
    rest: tuple[int, ...]


class Parser:
    """Parses the sentences that start from one symbol. `vocabulary` holds the words that they can use."""

    def __init__(self, grammar: GroundGrammar, root: Symbol) -> None:
        self._grammar = grammar
        self._symbols = [root]
        self._numbers = {root: 0}
        self._leaves: dict[str, dict[int, Node]] = defaultdict(dict)
        self._rules_by_corner: dict[int, list[_Rule]] = defaultdict(list)
        for number, symbol in enumerate(self._symbols):  # The list grows as symbols are reached.
            for node, _ in grammar.words[symbol]:
                self._leaves[node.words[0]].setdefault(number, node)
            for expansion in grammar.phrases[symbol]:
                corner, *rest = map(self._number, expansion.children)
                rule = _Rule(number, symbol.label, expansion.features, tuple(rest))
                self._rules_by_corner[corner].append(rule)
        self.vocabulary = frozenset(self._leaves)

    def _number(self, symbol: Symbol) -> int:
        if symbol not in self._numbers:
            self._numbers[symbol] = len(self._symbols)
            self._symbols.append(symbol)
        return self._numbers[symbol]

    def parse(self, words: tuple[str, ...]) -> Node | None:
        """Return one tree over all the words, or None if there is none."""
        return self._chart(words)[0].get(0, {}).get(len(words))

    def _chart(self, words: tuple[str, ...]) -> Chart:
        chart: Chart = [{} for _ in range(len(words) + 1)]
        steps = 0
        for start in reversed(range(len(words))):
            here = chart[start]
            agenda = [(number, start + 1, n) for number, n in self._leaves.get(words[start], {}).items()]
            for number, end, node in agenda:
                here[number] = {end: node}
            for number, end, node in agenda:  # The list grows as phrases are found.
                following, rules = chart[end], self._rules_by_corner.get(number, ())
                steps += len(rules)
                for parent, label, features, rest in rules:
                    if rest and rest[0] not in following:
                        continue
                    completions, taken = _complete(chart, rest, end, node)
                    if (steps := steps + taken) > MAX_STEPS:
                        raise _too_ambiguous(words)
                    for stop, children in completions.items():
                        spans = here.setdefault(parent, {})
                        if stop not in spans:
                            spans[stop] = Node(label, features, children, words[start:stop])
                            agenda.append((parent, stop, spans[stop]))
        return chart

    def first_fault(self, words: tuple[str, ...]) -> tuple[int, list[str]]:
        """Return the position of the first word that does not fit, and what could stand there."""
        chart = self._chart(words)
        expected = [(0, self._symbols[0])]
        seen, steps = set(expected), 0
        for start, symbol in expected:  # The list grows as symbols are predicted.
            for expansion in self._grammar.phrases[symbol]:
                positions = {start}
                for child in expansion.children:
                    fresh = {(position, child) for position in positions} - seen
                    seen |= fresh
                    expected += fresh
                    reached = [end for p in positions for end in chart[p].get(self._numbers[child], ())]
                    if (steps := steps + 1 + len(positions) + len(reached)) > MAX_STEPS:
                        raise _too_ambiguous(words)
                    if not (positions := set(reached)):
                        break
        ends = list(chart[0].get(0, ()))
        furthest = max([position for position, _ in expected] + ends)
        fitting = {str(s) for position, s in expected if position == furthest and self._grammar.words[s]}
        return furthest, sorted(fitting) + ["the end of the sentence"] * (furthest in ends)


def _complete(
    chart: Chart, rest: Sequence[int], end: int, corner: Node
) -> tuple[dict[int, tuple[Node, ...]], int]:
    """The children of a rule by where they end, given its first child, and the steps taken to find them."""
    partial: dict[int, tuple[Node, ...]] = {end: (corner,)}
    steps = 1
    for number in rest:
        longer = {}
        for position, children in partial.items():
            if spans := chart[position].get(number):
                steps += len(spans)
                for stop, node in spans.items():
                    longer[stop] = (*children, node)
        if not longer:
            return longer, steps
        partial = longer
    return partial, steps


def _too_ambiguous(words: Sequence[str]) -> InputError:
    return InputError(
        f"The sentence of {len(words)} words that begins {' '.join(words[:8])!r} has too many possible trees:"
        f" parsing it passed the limit of {MAX_STEPS:,} steps. Make the grammar less ambiguous, or its"
        " sentences shorter."
    )
