"""Question formation: the correct rule and its rivals."""

from headstart.tasks.syntax.tree import Tree


def move_main(sentence: Tree) -> list[str]:
    """Move the main clause's auxiliary to the front."""
    return _front(sentence, sentence.child("Aux"))


def move_first(sentence: Tree) -> list[str]:
    """Move the leftmost auxiliary to the front."""
    return _front(sentence, sentence.find_all("Aux")[0])


def move_last(sentence: Tree) -> list[str]:
    """Move the rightmost auxiliary to the front."""
    return _front(sentence, sentence.find_all("Aux")[-1])


def has_competing_auxiliary_in_object(sentence: Tree) -> bool:
    """Return whether the object holds an auxiliary that differs from the main one, but not in number."""
    predicate = sentence.child("VP")
    if predicate.features["obj"] != "rc":
        return False
    main, (other,) = sentence.child("Aux"), predicate.find_all("Aux")
    return other.words != main.words and other.features["num"] == main.features["num"]


def _front(sentence: Tree, auxiliary: Tree) -> list[str]:
    return [*auxiliary.words, *sentence.without(auxiliary)[:-1], "?"]
