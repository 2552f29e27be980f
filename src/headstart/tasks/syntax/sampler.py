"""Drawing trees by the grammar's weights.

Only `Random.random` is used, and weights are only added in order: other methods of `Random`, and the
built-in `sum`, give different results in different versions of Python.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import accumulate, product
from math import prod

from headstart.infra.errors import InputError
from headstart.tasks.syntax.grounding import Expansion, GroundGrammar
from headstart.tasks.syntax.notation import Symbol
from headstart.tasks.syntax.parser import MAX_WORDS
from headstart.tasks.syntax.tree import Node

MAX_DEPTH = 100
# A phrase with at most this many trees is listed once, and then costs one draw instead of one per word.
MAX_LISTED = 1500


@dataclass(slots=True)
class _Choice:
    """A symbol's options: finished trees first, then phrases whose children are still to be drawn."""

    trees: list[Node] = field(default_factory=list)
    phrases: list[tuple[Expansion, list["_Choice"]]] = field(default_factory=list)
    chances: list[float] = field(default_factory=list)
    bounds: list[float] = field(default_factory=list)


class Sampler:
    def __init__(self, grammar: GroundGrammar, root: Symbol) -> None:
        self._grammar = grammar
        self._usable = grammar.finishing(weighted=True)
        self._choices: dict[Symbol, _Choice] = {}
        self._root = self._choice(root)

    def draw(self, random: Callable[[], float]) -> Node:
        return _draw(self._root, random, 0)

    def _choice(self, symbol: Symbol) -> _Choice:
        if symbol in self._choices:
            return self._choices[symbol]
        choice = self._choices[symbol] = _Choice()
        usable = [
            expansion
            for expansion in self._grammar.phrases[symbol]
            if expansion.production.weight and self._usable.issuperset(expansion.children)
        ]
        # The values of a production's variables share its weight equally.
        sharing = Counter(expansion.production for expansion in usable)
        trees = [(node, weight) for node, weight in self._grammar.words[symbol] if weight]
        phrases, weights = [], []
        for expansion in usable:
            weight = expansion.production.weight / sharing[expansion.production]
            children = [self._choice(child) for child in expansion.children]
            if _can_list(children):
                for picks in product(*(zip(c.trees, c.chances, strict=True) for c in children)):
                    node = _phrase(expansion, [node for node, _ in picks])
                    trees.append((node, weight * prod(chance for _, chance in picks)))
            else:
                phrases.append((expansion, children))
                weights.append(weight)
        weights = [weight for _, weight in trees] + weights
        *bounds, total = accumulate(weights)
        choice.trees, choice.phrases = [node for node, _ in trees], phrases
        choice.chances = [weight / total for weight in weights]
        choice.bounds = [bound / total for bound in bounds]
        return choice


def _can_list(children: list[_Choice]) -> bool:
    # A child with no trees yet is being built further up: the phrase is recursive.
    listed = all(child.trees and not child.phrases for child in children)
    return listed and prod(len(child.trees) for child in children) <= MAX_LISTED


def _phrase(expansion: Expansion, children: Iterable[Node]) -> Node:
    nodes = tuple(children)
    words: tuple[str, ...] = ()
    for node in nodes:
        words += node.words
    return Node(expansion.production.parent.label, expansion.features, nodes, words)


def _draw(choice: _Choice, random: Callable[[], float], depth: int) -> Node:
    index = bisect(choice.bounds, random())
    if index < len(choice.trees):
        return choice.trees[index]
    expansion, children = choice.phrases[index - len(choice.trees)]
    if depth < MAX_DEPTH:
        node = _phrase(expansion, [_draw(child, random, depth + 1) for child in children])
        if len(node.words) <= MAX_WORDS:
            return node
    raise InputError(
        f"{expansion.production.place}: recursion through {expansion.production} made a sentence of over"
        f" {MAX_WORDS} words or {MAX_DEPTH} levels. Lower the weights of the recursive alternatives."
    )
