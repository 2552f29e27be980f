"""Binary trees from a grammar's parses, for `tree_loss` and for the model of McCoy, Frank and Linzen (2020)."""

from collections.abc import Iterator
from functools import reduce

from headstart.infra.errors import InputError
from headstart.tasks.bracketing import count_leaves, right_branching
from headstart.tasks.example import Bracketing
from headstart.tasks.syntax.tree import Tree


def question(sentence: Tree) -> tuple[Bracketing, Bracketing]:
    """Return a declarative as `((NP (Aux VP)) .)` and its question as `(Aux ((NP VP) ?))`."""
    subject, auxiliary, predicate, stop = map(_phrase, sentence.children)
    return ((subject, (auxiliary, predicate)), stop), (auxiliary, ((subject, predicate), "?"))


def binarised(sentence: Tree) -> Bracketing:
    """Return a parse as a binary tree, such as `((NP (Aux VP)) .)`. An `NP` branches left, and all else right."""
    *clause, last = sentence.children or [sentence]
    if clause and not any(map(str.isalnum, "".join(last.words))):
        return right_branching([_phrase(each) for each in clause]), _phrase(last)
    return _phrase(sentence)


def same_shape(sentence: Tree) -> tuple[Bracketing, Bracketing]:
    """Return one tree for both source and target, for a rule that moves no word."""
    return (tree := binarised(sentence)), tree


def with_words(tree: Bracketing, text: str) -> Bracketing:
    """Return the tree with the words of `text.split()` as its leaves.

    If the final punctuation mark is missing from the text, or attached to a word, its leaf is removed.
    """
    words, leaves = text.split(), count_leaves(tree)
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
    return right_branching(parts)


def _without_last_leaf(tree: Bracketing) -> Bracketing:
    if isinstance(tree, str):
        raise InputError("An empty text has no tree. Give every row a source and a target.")
    left, right = tree
    return left if isinstance(right, str) else (left, _without_last_leaf(right))


def _replace_leaves(tree: Bracketing, words: Iterator[str]) -> Bracketing:
    if isinstance(tree, str):
        return next(words)
    return _replace_leaves(tree[0], words), _replace_leaves(tree[1], words)
