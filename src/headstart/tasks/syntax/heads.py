"""Dependency trees from a grammar's parses. As in Universal Dependencies, content words are the heads."""

from headstart.tasks.dependencies import Dependencies
from headstart.tasks.syntax.tree import Tree

_HEADS = ("VP", "V", "N", "NP")
"""A phrase's head is its first child with the earliest of these labels, or else its first child that is no mark."""


def dependencies(sentence: Tree, length: int) -> Dependencies:
    """Return the tree of the first `length` words. A text may lack the final mark, or have it on its last word."""
    heads = [-1] * len(sentence.words)
    marks = frozenset(at for at, word in enumerate(sentence.words) if not any(map(str.isalnum, word)))

    def head_of(phrase: Tree) -> int:
        parts = [(child.label, head_of(child)) for child in phrase.children]
        parts = parts or [("", phrase.start + at) for at in range(len(phrase.words))]
        ranked = [at for label in _HEADS for own, at in parts if own == label]
        head = next(iter(ranked or [at for _, at in parts if at not in marks]), parts[0][1])
        for _, at in parts:
            heads[at] = -1 if at == head else head
        return head

    head_of(sentence)
    return Dependencies(heads[:length], marks)
