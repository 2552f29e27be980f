"""Question formation: the correct rule and its rivals."""

from headstart.tasks.syntax.structure import structure_tags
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


def hides_main_auxiliary(sentence: Tree) -> bool:
    """Return whether the first auxiliary is spelled like the main one, and a third agrees with the subject too.

    On other sentences, the main auxiliary could be told by its number and by being unlike the first.
    """
    main, auxiliaries = sentence.child("Aux"), sentence.find_all("Aux")
    decoy = any(
        each.words != main.words and each.features["num"] == main.features["num"] for each in auxiliaries
    )
    twin = auxiliaries[0].start != main.start and auxiliaries[0].words == main.words
    return twin and decoy and "deeper" in structure_tags(sentence)


def question_tags(sentence: Tree) -> list[str]:
    """Return the structure tags, and `first-aux-alike` where `hides_main_auxiliary`."""
    tags = structure_tags(sentence)
    return tags + ["first-aux-alike"] * ("deeper" in tags and hides_main_auxiliary(sentence))


def _front(sentence: Tree, auxiliary: Tree) -> list[str]:
    return [*auxiliary.words, *sentence.without(auxiliary)[:-1], "?"]
