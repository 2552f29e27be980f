"""Tense reinflection (McCoy, Frank and Linzen 2020): put every verb in the present."""

from headstart.tasks.syntax import Tree


def agree_subject(sentence: Tree) -> list[str]:
    """Make every verb agree with its own subject."""
    words = list(sentence.words)
    for verb in sentence.find_all("V"):
        words[verb.start] = verb.inflect(tense="present")  # The grammar gave it its subject's number.
    return words


def agree_recent(sentence: Tree) -> list[str]:
    """Make every verb agree with the nearest noun before it."""
    words, nouns = list(sentence.words), sentence.find_all("N")
    for verb in sentence.find_all("V"):
        recent = [noun for noun in nouns if noun.start < verb.start][-1]
        words[verb.start] = verb.inflect(tense="present", num=recent.features["num"])
    return words


def agree_first_noun(sentence: Tree) -> list[str]:
    """Make every verb agree with the sentence's first noun."""
    words, number = list(sentence.words), sentence.find_all("N")[0].features["num"]
    for verb in sentence.find_all("V"):
        words[verb.start] = verb.inflect(tense="present", num=number)
    return words


def main_verb_position(sentence: Tree) -> int:
    """Return the position of the main clause's verb, from 0."""
    return sentence.child("VP").child("V").start
