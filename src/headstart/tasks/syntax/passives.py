"""Passivisation: the correct rule and its rivals."""

from itertools import product

from headstart.tasks.syntax.grammar import Grammar
from headstart.tasks.syntax.structure import structure_tags
from headstart.tasks.syntax.tree import Tree


class Passive:
    """The rules for one language. With `verb_final`, the participle follows the by-phrase."""

    def __init__(self, grammar: Grammar, *, verb_final: bool) -> None:
        self.verb_final = verb_final
        self.auxiliary = {number: grammar.words("PassiveAux", num=number)[0] for number in ("sg", "pl")}
        self._by = grammar.words("By")[0]

    def move_object(self, sentence: Tree) -> list[str]:
        """Make the object the subject."""
        return self._promote(sentence, sentence.child("VP").child("NP"))

    def move_second(self, sentence: Tree) -> list[str]:
        """Make the second noun phrase from the left the subject."""
        return self._promote(sentence, sentence.find_all("NP")[1])

    def swap_at_verb(self, sentence: Tree) -> list[str]:
        """Swap the words before the first verb with the words after it."""
        words, verb = sentence.words, sentence.find_all("V")[0]
        following = next(phrase for phrase in sentence.find_all("NP") if phrase.start > verb.start)
        before = [*head_in_case(sentence.child("NP"), "dat"), *words[2 : verb.start]]
        after = [*words[verb.start + 1 : following.start], *head_in_case(following, "nom")]
        return self._clause([*after, *words[following.start + 2 : -1]], following, verb, before)

    def move_object_in_standard_german(self, sentence: Tree) -> list[list[str]]:
        """Return move-object's output with a weak noun in the nominative, as a user's file may have it."""
        determiner, _, *rest = self.move_object(sentence)
        return [[determiner, sentence.child("VP").child("NP").child("N").inflect(case="nom"), *rest]]

    def move_second_keeping_case(self, sentence: Tree) -> list[list[str]]:
        """Return move-second's outputs with the moved determiner, noun or both left in the dative.

        Training never shows a dative that becomes a subject, so these follow the rule just as well.
        """
        second = sentence.find_all("NP")[1]
        if second.features["case"] != "dat":
            return []
        determiner, noun, *rest = self.move_second(sentence)
        return [[*head, *rest] for head in product((determiner, second.words[0]), (noun, second.words[1]))]

    def _promote(self, sentence: Tree, promoted: Tree) -> list[str]:
        subject, predicate = sentence.child("NP"), sentence.child("VP")
        agent = list(head_in_case(subject, "dat"))
        if promoted.start > predicate.start:  # Otherwise it was taken out of the subject's own modifier.
            agent += subject.words[2:]
        new_subject = [*head_in_case(promoted, "nom"), *promoted.words[2:]]
        return self._clause(new_subject, promoted, predicate.child("V"), agent)

    def _clause(self, subject: list[str], agreeing: Tree, verb: Tree, agent: list[str]) -> list[str]:
        participle = verb.inflect(form="participle")
        rest = [self._by, *agent, participle] if self.verb_final else [participle, self._by, *agent]
        return [*subject, self.auxiliary[agreeing.features["num"]], *rest, "."]


def head_in_case(phrase: Tree, case: str) -> tuple[str, ...]:
    """Return a noun phrase's determiner and noun in the given case. English has no cases."""
    if "case" not in phrase.features:
        return phrase.words[:2]
    noun = phrase.child("N")
    kept = case == "nom" and _is_weak_singular(noun)
    return phrase.child("Det").inflect(case=case), noun.words[0] if kept else noun.inflect(case=case)


def _is_weak_singular(noun: Tree) -> bool:
    """The published passives leave the ending on these: "der Löwen wurde" for "der Löwe wurde"."""
    return noun.features.get("declension") == "weak" and noun.features["num"] == "sg"


def has_pp_on_object(sentence: Tree) -> bool:
    """Return whether the object has a prepositional phrase."""
    return sentence.child("VP").child("NP").has("PP")


def passive_tags(sentence: Tree) -> list[str]:
    """Return the structure tags, and `weak-noun-object` if the object is singular "Löwe" or "Rabe"."""
    weak = _is_weak_singular(sentence.child("VP").child("NP").child("N"))
    return structure_tags(sentence) + ["weak-noun-object"] * weak
