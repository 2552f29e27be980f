"""Passivisation: its two rules, and the analysis of a predicted passive."""

from collections.abc import Sequence, Set
from itertools import product

from headstart.tasks.syntax.grammar import Grammar
from headstart.tasks.syntax.structure import modifiers
from headstart.tasks.syntax.task import Diagnosis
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
    """The determiner and noun with which every noun phrase starts."""
    if "case" not in phrase.features:
        return phrase.words[:2]
    noun = phrase.child("N")
    kept = case == "nom" and _is_weak_singular(noun)
    return phrase.child("Det").inflect(case=case), noun.words[0] if kept else noun.inflect(case=case)


def _is_weak_singular(noun: Tree) -> bool:
    """The published passives leave the ending on these: "der Löwen wurde" for "der Löwe wurde"."""
    return noun.features.get("declension") == "weak" and noun.features["num"] == "sg"


def passive_tags(sentence: Tree) -> list[str]:
    weak = _is_weak_singular(sentence.child("VP").child("NP").child("N"))
    return modifiers(sentence) + ["weak-noun-object"] * weak


class PassiveErrors:
    """The measures of Mueller et al. (2022), appendix C, for one language.

    Movement is judged apart from case and language, so that "meinen Kater was verwirrten by die Esel"
    counts as having moved both noun phrases.
    """

    def __init__(self, passive: Passive, grammar: Grammar, other_language: Grammar) -> None:
        self._passive = passive
        self._own_auxiliaries = frozenset(grammar.words("PassiveAux"))
        self._auxiliaries = self._own_auxiliaries.union(other_language.words("PassiveAux"))
        self._by = frozenset(grammar.words("By") + other_language.words("By"))
        self._prepositions = frozenset(grammar.words("P"))
        self._foreign = frozenset(other_language.words()) - frozenset(grammar.words())

    def __call__(self, sentence: Tree, words: Sequence[str]) -> Diagnosis:
        subject, predicate = sentence.child("NP"), sentence.child("VP")
        patient, verb = predicate.child("NP"), predicate.child("V")
        participle = verb.inflect(form="participle")
        verbs = {participle, *verb.words}
        # English "by" is an ordinary preposition too, so the by-phrase is sought after the verbs begin.
        agent = _after(_after(words, self._auxiliaries | verbs), self._by)
        auxiliary = next((word for word in words if word in self._own_auxiliaries), None)
        first, second = _starts_with_head(words, patient), _starts_with_head(agent, subject)

        found = {
            "object_moved": first and _has_modifier(words, patient),
            "subject_moved": second and _has_modifier(agent, subject),
            "subject_head_moved": second,
            "verb_reinflected": participle in words,
            "aux_inserted": auxiliary is not None,
            "aux_agrees": auxiliary == self._passive.auxiliary[patient.features["num"]],
            "other_language": not self._foreign.isdisjoint(words),
        }
        wrong_case = False
        for name, phrase, case, place, moved in (
            ("first_np", patient, "nom", words, first),
            ("second_np", subject, "dat", agent, second),
        ):
            if phrase.has("PP"):
                bare = moved and self._prepositions.isdisjoint(place[2:3])
                found["pp_dropped"] = found.get("pp_dropped", False) or bare
            wanted = head_in_case(phrase, case)
            wrong_case |= moved and tuple(place[:2]) != wanted
            if wanted != phrase.words[:2]:
                found[f"{name}_not_reinflected"] = tuple(place[:2]) == phrase.words[:2]
        if self._passive.verb_final:
            found["verb_final"] = not verbs.isdisjoint([word for word in words if word != "."][-1:])

        errors = {
            "other-language": found["other_language"],
            "move-second": not first and _starts_with_head(words, sentence.find_all("NP")[1]),
            "object-not-moved": not first,
            "subject-not-moved": not second,
            "pp-dropped": found.get("pp_dropped"),
            "wrong-case": wrong_case,
            "wrong-auxiliary": not found["aux_agrees"],
            "verb-not-reinflected": not found["verb_reinflected"],
            "verb-not-final": not found.get("verb_final", True),
        }
        scores = {name: float(value) for name, value in found.items()}
        return scores, next((name for name, made in errors.items() if made), None)


def _after(words: Sequence[str], wanted: Set[str]) -> Sequence[str]:
    """The words after the first wanted one."""
    return next((words[index + 1 :] for index, word in enumerate(words) if word in wanted), ())


def _starts_with_head(words: Sequence[str], phrase: Tree) -> bool:
    """Whether the phrase's determiner and noun come first, in their own number but in any case."""
    if len(words) < 2:
        return False
    if "case" not in phrase.features or tuple(words[:2]) == phrase.words[:2]:
        return tuple(words[:2]) == phrase.words[:2]
    return all(
        any(word == leaf.inflect(case=case) for case in ("nom", "acc", "dat"))
        for word, leaf in zip(words, phrase.children[:2], strict=False)
    )


def _has_modifier(words: Sequence[str], phrase: Tree) -> bool:
    """Whether the rest of the phrase follows the two words of the head, unchanged."""
    return tuple(words[2 : len(phrase.words)]) == phrase.words[2:]
