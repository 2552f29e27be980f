"""Scoring one prediction of a syntax task, and naming its leading error."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from headstart.infra.text import tokens
from headstart.tasks.example import Example
from headstart.tasks.syntax.grammar import uncapitalised
from headstart.tasks.syntax.rules import Rules
from headstart.tasks.syntax.tree import Tree, outline
from headstart.tasks.task import Judgement, judge_choice, metric_name

Diagnosis = tuple[Mapping[str, float], str | None]
"""Further scores by name, and the name of the leading error or None."""


@dataclass(frozen=True)
class Judge:
    """Compares a prediction with the target and with each rival's output.

    Attributes:
        rules: The task's rules.
        word_metric: The name of the metric that reads one word.
        diagnose: The task's own analysis of a transformed row's prediction.
    """

    rules: Rules
    word_metric: str
    diagnose: Callable[[Tree, Sequence[str]], Diagnosis] | None

    def __call__(self, example: Example, tree: Tree, rivals: Mapping[str, str], prediction: str) -> Judgement:
        """Score a prediction. `rivals` holds each rival's output, and is empty if the row is a copy."""
        predicted, target = tokens(prediction), tokens(example.target)
        position = self.rules.position(tree)
        word = predicted[position : position + 1]

        def has_word(output: list[str]) -> bool:
            return bool(word) and word == output[position : position + 1]

        scores = {"exact_match": float(predicted == target), self.word_metric: float(has_word(target))}
        plain = _without_capital(predicted, tree)

        # The first category that applies is the leading one.
        categories: list[str | None] = []
        if predicted == target:
            categories.append("correct")
        elif not predicted:
            categories.append("empty")
        elif plain == _without_capital(target, tree):
            categories.append("capitalisation")
        if not rivals:
            return Judgement(scores, next(filter(None, categories), "not-copied"))

        choice = judge_choice(self.rules.correct, example, rivals, prediction)
        scores |= choice.scores
        for rule, text in rivals.items():
            name, output = metric_name(rule), tokens(text)
            accepted = [output, *self.rules.other_outputs(rule, tree)]
            scores[name] = float(any(map(has_word, accepted)))
            scores[f"{name}_exact"] = float(predicted in accepted)
            if output != target and (predicted in accepted or plain == _without_capital(output, tree)):
                scores[f"{name}_choice"] = 1.0
                categories.append(rule)
        if self.diagnose:
            further, category = self.diagnose(tree, plain)
            scores.update(further)
            categories.append(category)
        others = {rule: text for rule, text in rivals.items() if rule not in example.rivals}
        return Judgement(scores, next(filter(None, categories), choice.category), outline(tree), others)


def _without_capital(words: list[str], tree: Tree) -> list[str]:
    """The words without a sentence-initial capital, unless the source spells that word with one."""
    return words if not words or words[0] in tree.words else [uncapitalised(words[0]), *words[1:]]
