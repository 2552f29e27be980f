"""Parse trees, as rules see them."""

from collections.abc import Mapping
from typing import NamedTuple

from headstart.infra.errors import InputError
from headstart.tasks.syntax.lexicon import Entry, inflect

# Limits on one sentence.
MAX_WORDS = 300
MAX_DEPTH = 100


class Node(NamedTuple):
    """A constituent without its position in a sentence, so that many sentences can share it."""

    label: str
    features: Mapping[str, str]
    children: tuple["Node", ...]
    words: tuple[str, ...]
    entry: Entry | None = None


class Tree:
    """A constituent at its place in a sentence. A quoted word of the grammar is its own label."""

    __slots__ = ("_node", "_start")

    def __init__(self, node: Node, start: int = 0) -> None:
        self._node = node
        self._start = start

    @property
    def label(self) -> str:
        """Its category, such as `NP`."""
        return self._node.label

    @property
    def features(self) -> Mapping[str, str]:
        """Its own features, and those that agreement gave it."""
        return self._node.features

    @property
    def words(self) -> tuple[str, ...]:
        """Its words, from left to right."""
        return self._node.words

    @property
    def start(self) -> int:
        """The position of its first word in the sentence, from 0."""
        return self._start

    @property
    def children(self) -> list["Tree"]:
        """Its immediate constituents, from left to right. A word has none."""
        children, start = [], self._start
        for node in self._node.children:
            children.append(Tree(node, start))
            start += len(node.words)
        return children

    def has(self, label: str) -> bool:
        """Return whether an immediate child has this label."""
        return label in [node.label for node in self._node.children]

    def child(self, label: str) -> "Tree":
        """Return the first immediate child with this label, or raise `InputError`."""
        start = self._start
        for node in self._node.children:
            if node.label == label:
                return Tree(node, start)
            start += len(node.words)
        raise InputError(f"{self} has no child {label!r}.")

    def find_all(self, label: str) -> list["Tree"]:
        """Return every constituent below this one with this label, from left to right, outer before inner."""
        found: list[Tree] = []
        _collect(self._node, self._start, label, found)
        return found

    def without(self, *parts: "Tree") -> list[str]:
        """Return its words without those of the given constituents."""
        words = list(self._node.words)
        for part in parts:
            start, length = part._start - self._start, len(part._node.words)
            if start < 0 or start + length > len(words):
                raise InputError(f"{part} is not inside {self}.")
            words[start : start + length] = [""] * length
        return list(filter(None, words))

    def inflect(self, **features: str) -> str:
        """Return the form of this word that has the given features and keeps its other ones."""
        node = self._node
        if node.entry is None:
            raise InputError(f"{self} is not a word of the lexicon, so it cannot be inflected.")
        return inflect(node.entry, tuple(node.features.items()), tuple(features.items()))

    def __repr__(self) -> str:
        if self._node.children:
            return f"({self.label} {' '.join(map(repr, self.children))})"
        return f"({self.label} {self.words[0]})" if self._node.entry else self.label


def outline(tree: Tree) -> str:
    """Return the tree without its words, as in `(S (NP Det N ) V "." )`."""
    return _outline(tree._node)


def _outline(node: Node) -> str:
    if node.children:
        return f"({node.label} {' '.join(map(_outline, node.children))} )"
    return node.label if node.entry else f'"{node.label}"'


def _collect(parent: Node, start: int, label: str, found: list[Tree]) -> None:
    for node in parent.children:
        if node.label == label:
            found.append(Tree(node, start))
        if node.children:
            _collect(node, start, label, found)
        start += len(node.words)
