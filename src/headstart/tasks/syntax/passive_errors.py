"""The analysis of a predicted passive: which phrases moved, and which words were reinflected."""

from collections.abc import Sequence, Set

from headstart.tasks.syntax.grammar import Grammar
from headstart.tasks.syntax.passives import Passive, head_in_case
from headstart.tasks.syntax.rules import Diagnosis
from headstart.tasks.syntax.tree import Tree


class PassiveErrors:
    """Computes the error metrics of Mueller et al. (2022), appendix C, for one language.

    Movement is judged apart from case and language, so that "meinen Kater was verwirrten by die Esel"
    counts as having moved both noun phrases.
    """

    def __init__(self, passive: Passive, grammar: Grammar, other_language: Grammar) -> None:
        self._passive = passive
        self._own_auxiliaries = frozenset(grammar.words("PassiveAux"))
        self._auxiliaries = self._own_auxiliaries.union(other_language.words("PassiveAux"))
        self._by = frozenset(grammar.words("By") + other_language.words("By"))
        self._modifier_starts = {
            label: frozenset(grammar.words(start)) for label, start in (("PP", "P"), ("RC", "Rel"))
        }
        self._by_modifies = not self._by.isdisjoint(self._modifier_starts["PP"])
        self._foreign = frozenset(other_language.words()) - frozenset(grammar.words())

    def __call__(self, sentence: Tree, words: Sequence[str]) -> Diagnosis:
        """Return the error metrics of the predicted words, and the leading error."""
        subject, predicate = sentence.child("NP"), sentence.child("VP")
        patient, verb = predicate.child("NP"), predicate.child("V")
        participle = verb.inflect(form="participle")
        verbs = {participle, *verb.words}
        # English "by" is an ordinary preposition too, so the by-phrase is sought after the verbs begin.
        agent = _after(_after(words, self._auxiliaries | verbs) if self._by_modifies else words, self._by)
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
            for label, starts in self._modifier_starts.items():
                if phrase.has(label):
                    metric = f"{label.lower()}_dropped"
                    found[metric] = found.get(metric, False) or (moved and starts.isdisjoint(place[2:3]))
            wanted = head_in_case(phrase, case)
            wrong_case |= moved and tuple(place[:2]) != wanted
            if wanted != phrase.words[:2]:
                found[f"{name}_not_reinflected"] = tuple(place[:2]) == phrase.words[:2]
        if self._passive.verb_final:
            found["verb_final"] = not verbs.isdisjoint([word for word in words if word != "."][-1:])

        errors = {
            "pp-dropped": found.get("pp_dropped"),
            "rc-dropped": found.get("rc_dropped"),
            "wrong-case": wrong_case,
            "wrong-auxiliary": not found["aux_agrees"],
            "verb-not-reinflected": not found["verb_reinflected"],
            "verb-not-final": not found.get("verb_final", True),
        }
        scores = {name: float(value) for name, value in found.items()}
        if found["other_language"]:
            return scores, "other-language"
        return scores, next((name for name, made in errors.items() if made and first and second), None)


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
