"""Drawing trees by the grammar's weights.

Only `Random.random` is used, and weights are only added in order: other methods of `Random`, and the
built-in `sum`, give different results in different versions of Python.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, product
from math import prod

from headstart.infra.errors import InputError
from headstart.tasks.syntax.grounding import Expansion, GroundGrammar
from headstart.tasks.syntax.notation import Symbol
from headstart.tasks.syntax.tree import MAX_DEPTH, MAX_WORDS, Node

# A phrase with at most this many trees is listed once, and then costs one draw instead of one per word.
MAX_LISTED = 1500
# No more phrases are listed once the whole grammar has this many trees, which bounds time and memory.
MAX_LISTED_IN_ALL = 500_000


@dataclass(slots=True)
class _Options:
    """What a symbol can become: listed trees first, then phrases whose children are still to be drawn.

    Attributes:
        chances: The probability of each tree and phrase.
        bounds: The running totals of `chances`, without the last.
        depth: The most levels in a listed tree.
        length: The most words in a listed tree.
    """

    trees: list[Node] = field(default_factory=list)
    phrases: list[tuple[Expansion, list["_Options"]]] = field(default_factory=list)
    chances: list[float] = field(default_factory=list)
    bounds: list[float] = field(default_factory=list)
    depth: int = 0
    length: int = 1


class Sampler:
    """Draws trees that start from one symbol."""

    def __init__(self, grammar: GroundGrammar, root: Symbol) -> None:
        self._grammar = grammar
        self._usable = grammar.productive(weighted=True)
        self._options: dict[Symbol, _Options] = {}
        self._listed = 0
        # A depth-first walk with its own stack, since a grammar may be deeper than Python's.
        stack = [self._prepare(root)]
        while stack:
            if needed := next(stack[-1], None):
                stack.append(self._prepare(needed))
            else:
                stack.pop()
        self._root = self._options[root]

    def draw(self, random: Callable[[], float]) -> Node:
        """Draw one tree, with `random` as the source of numbers from 0 to 1."""
        return _draw(self._root, random, 0)

    def _prepare(self, symbol: Symbol) -> Iterator[Symbol]:
        """Work out a symbol's options. Yields each child that must be prepared before going on."""
        options = self._options[symbol] = _Options()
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
            yield from (child for child in expansion.children if child not in self._options)
            children = [self._options[child] for child in expansion.children]
            depth, length = 1 + max(c.depth for c in children), sum(c.length for c in children)
            if depth <= MAX_DEPTH and length <= MAX_WORDS and self._can_list(children):
                options.depth, options.length = max(options.depth, depth), max(options.length, length)
                for picks in product(*(zip(c.trees, c.chances, strict=True) for c in children)):
                    node = _phrase(expansion, [node for node, _ in picks])
                    trees.append((node, weight * prod(chance for _, chance in picks)))
                    self._listed += 1
            else:
                phrases.append((expansion, children))
                weights.append(weight)
        weights = [weight for _, weight in trees] + weights
        *bounds, total = accumulate(weights)
        options.trees, options.phrases = [node for node, _ in trees], phrases
        options.chances = [weight / total for weight in weights]
        options.bounds = [bound / total for bound in bounds]

    def _can_list(self, children: list[_Options]) -> bool:
        # A child with no trees yet is being prepared further up: the phrase is recursive.
        listed = self._listed < MAX_LISTED_IN_ALL and all(c.trees and not c.phrases for c in children)
        return listed and prod(len(child.trees) for child in children) <= MAX_LISTED


def _phrase(expansion: Expansion, children: Iterable[Node]) -> Node:
    nodes = tuple(children)
    words: tuple[str, ...] = ()
    for node in nodes:
        words += node.words
    return Node(expansion.production.parent.label, expansion.features, nodes, words)


def _draw(options: _Options, random: Callable[[], float], depth: int) -> Node:
    index = bisect(options.bounds, random())
    if index < len(options.trees):
        return options.trees[index]
    expansion, children = options.phrases[index - len(options.trees)]
    if depth < MAX_DEPTH:
        node = _phrase(expansion, [_draw(child, random, depth + 1) for child in children])
        if len(node.words) <= MAX_WORDS:
            return node
    raise InputError(
        f"{expansion.production.place}: a sentence passed the limit of {MAX_WORDS} words or {MAX_DEPTH}"
        f" levels at {expansion.production}. Lower the weights of recursive alternatives, or shorten rules."
    )
