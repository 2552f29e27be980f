"""Unlabelled binary trees over the words of a sentence."""

from collections.abc import Sequence
from functools import reduce

from headstart.tasks.example import Bracketing

Split = tuple[int, int, int]
"""A constituent's first word, the last word of its left part, and its last word, each counted from 0."""


def right_branching(parts: Sequence[Bracketing]) -> Bracketing:
    """Return `(a (b (c d)))`."""
    return reduce(lambda right, left: (left, right), reversed(parts))


def count_leaves(tree: Bracketing) -> int:
    """Return the number of its words."""
    return 1 if isinstance(tree, str) else count_leaves(tree[0]) + count_leaves(tree[1])


def splits_of(tree: Bracketing, first: int = 0) -> list[Split]:
    """Return the constituents of three words or more. One of two words can be split in only one way."""
    if isinstance(tree, str):
        return []
    left, right = map(count_leaves, tree)
    own = [(first, first + left - 1, first + left + right - 1)] if left + right > 2 else []
    return [*own, *splits_of(tree[0], first), *splits_of(tree[1], first + left)]
