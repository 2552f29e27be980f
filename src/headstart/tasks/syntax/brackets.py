"""Binary trees of English sentences, for the tree-to-tree model of McCoy, Frank and Linzen (2020)."""

from collections.abc import Iterator, Sequence
from functools import reduce

from headstart.infra.errors import InputError
from headstart.tasks.example import Bracketing
from headstart.tasks.syntax.tree import Tree


def question(sentence: Tree) -> tuple[Bracketing, Bracketing]:
    """Return a declarative as `((NP (Aux VP)) .)` and its question as `(Aux ((NP VP) ?))`."""
    subject, auxiliary, predicate, stop = map(_phrase, sentence.children)
    return ((subject, (auxiliary, predicate)), stop), (auxiliary, ((subject, predicate), "?"))


def same_shape(sentence: Tree) -> tuple[Bracketing, Bracketing]:
    """Return `((NP VP) .)` for both source and target, for a rule that moves no word."""
    *clause, stop = map(_phrase, sentence.children)
    tree = (_right_branching(clause), stop)
    return tree, tree


def with_words(tree: Bracketing, text: str) -> Bracketing:
    """Return the tree with the words of `text.split()` as its leaves.

    If the final punctuation mark is missing from the text, or attached to a word, its leaf is removed.
    """
    words, leaves = text.split(), _count_leaves(tree)
    if len(words) == leaves - 1:
        tree = _without_last_leaf(tree)
    elif len(words) != leaves:
        raise InputError(
            f"{text!r} has {len(words)} words, but its tree has {leaves}. Check that it is the task's"
            " own output, with a space on each side of every punctuation mark."
        )
    return _replace_leaves(tree, iter(words))


def _phrase(tree: Tree) -> Bracketing:
    parts = [_phrase(child) for child in tree.children] or list(tree.words)
    if tree.label == "NP":  # A modifier attaches to the whole of `(Det N)`.
        return reduce(lambda left, right: (left, right), parts)
    return _right_branching(parts)


def _right_branching(parts: Sequence[Bracketing]) -> Bracketing:
    return reduce(lambda right, left: (left, right), reversed(parts))


def _count_leaves(tree: Bracketing) -> int:
    return 1 if isinstance(tree, str) else _count_leaves(tree[0]) + _count_leaves(tree[1])


def _without_last_leaf(tree: Bracketing) -> Bracketing:
    if isinstance(tree, str):
        raise InputError("An empty text has no tree. Give every row a source and a target.")
    left, right = tree
    return left if isinstance(right, str) else (left, _without_last_leaf(right))


def _replace_leaves(tree: Bracketing, words: Iterator[str]) -> Bracketing:
    if isinstance(tree, str):
        return next(words)
    return _replace_leaves(tree[0], words), _replace_leaves(tree[1], words)
