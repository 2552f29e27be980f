"""The analysis of a predicted question: which auxiliary it fronts, and which it deletes."""

from collections.abc import Sequence
from itertools import pairwise

from headstart.tasks.syntax.grammar import Grammar
from headstart.tasks.syntax.rules import Diagnosis
from headstart.tasks.syntax.tree import Tree

ROLES = ("main", "first", "other", "none")
_METRICS = {(a, b): f"front_{a}_delete_{b}" for a in ROLES for b in ROLES}


class QuestionErrors:
    """Computes the error metrics of Mueller et al. (2022), appendix C, for one language."""

    def __init__(self, grammar: Grammar, other_language: Grammar) -> None:
        self._auxiliaries = frozenset(grammar.words("Aux") + other_language.words("Aux"))
        self._own_auxiliaries = frozenset(grammar.words("Aux"))
        self._negated = frozenset(grammar.words("Aux", polarity="neg"))
        self._relatives = frozenset(grammar.words("Rel"))
        self._foreign = frozenset(other_language.words()) - frozenset(grammar.words())

    def __call__(self, sentence: Tree, words: Sequence[str]) -> Diagnosis:
        """Return the error metrics of the predicted words, and the leading error."""
        main, auxiliaries = sentence.child("Aux"), sentence.find_all("Aux")
        clauses = sentence.find_all("RC")
        dropped = self._dropped(sentence, words) if clauses else []
        fronted = self._fronted(main, auxiliaries[0], words)
        deleted = self._deleted(sentence, auxiliaries, dropped, words[fronted != "none" :])

        scores = dict.fromkeys(_METRICS.values(), 0.0)
        scores[_METRICS[fronted, deleted]] = 1.0
        scores["other_language"] = float(not self._foreign.isdisjoint(words))
        if clauses:
            scores["rc_dropped"] = float(bool(dropped))
        if "polarity" in main.features:
            scores["wrong_polarity"] = float(
                fronted != "none"
                and words[0] in self._own_auxiliaries
                and (words[0] in self._negated) != (main.words[0] in self._negated)
            )
        return scores, "other-language" if scores["other_language"] else None

    def _fronted(self, main: Tree, first: Tree, words: Sequence[str]) -> str:
        if not words or words[0] not in self._auxiliaries:
            return "none"
        return "main" if words[0] in main.words else "first" if words[0] in first.words else "other"

    def _deleted(
        self, sentence: Tree, auxiliaries: list[Tree], dropped: list[Tree], rest: Sequence[str]
    ) -> str:
        """Which auxiliary is missing from the words after the fronted one."""
        main = sentence.child("Aux")
        gone = {clause.child("Aux").start for clause in dropped}
        kept = [auxiliary for auxiliary in auxiliaries if auxiliary.start not in gone]
        left = [word for word in rest if word in self._auxiliaries]
        if len(left) >= len(kept):
            return "none"
        candidates = [a for a in kept if left == [b.words[0] for b in kept if b is not a]]
        if not candidates:
            return "other"
        # Two auxiliaries may be the same word. The one that stayed still has its old neighbours.
        pairs = set(pairwise(rest))

        def neighbours(auxiliary: Tree) -> int:
            return len(
                pairs.intersection(pairwise(sentence.words[auxiliary.start - 1 : auxiliary.start + 2]))
            )

        missing = min(candidates, key=lambda a: (neighbours(a), a.start != main.start))
        return "main" if missing.start == main.start else "first" if missing is auxiliaries[0] else "other"

    def _dropped(self, sentence: Tree, words: Sequence[str]) -> list[Tree]:
        """The relative clauses that lost their pronoun and their verb, while their noun stayed."""
        lost = sum(w in self._relatives for w in sentence.words) - sum(w in self._relatives for w in words)
        if lost <= 0:
            return []
        dropped = []
        for phrase in sentence.find_all("NP"):
            if phrase.has("RC") and phrase.child("N").words[0] in words:
                verb = phrase.child("RC").child("V").words[0]
                if words.count(verb) < sentence.words.count(verb):
                    dropped.append(phrase.child("RC"))
        return dropped[:lost]
