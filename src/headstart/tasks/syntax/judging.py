"""Scoring one prediction of a syntax task, and naming its leading error."""

from collections.abc import Mapping

from headstart.infra.text import tokens
from headstart.tasks.example import Example
from headstart.tasks.syntax.grammar import uncapitalised
from headstart.tasks.syntax.rules import Rules
from headstart.tasks.syntax.tree import Tree, outline
from headstart.tasks.task import Judgement, judge_choice, metric_name


def judge(
    rules: Rules, example: Example, tree: Tree, rivals: Mapping[str, str], prediction: str
) -> Judgement:
    """Score a prediction. `rivals` holds each rival's output, and is empty if the row is a copy."""
    predicted, target = tokens(prediction), tokens(example.target)
    position = rules.position(tree)
    word = predicted[position : position + 1]

    def has_word(output: list[str]) -> bool:
        return bool(word) and word == output[position : position + 1]

    scores = {"exact_match": float(predicted == target), rules.word_metric: float(has_word(target))}
    plain = _without_capital(predicted, tree)

    category = None
    if predicted == target:
        category = "correct"
    elif not predicted:
        category = "empty"
    elif plain == _without_capital(target, tree):
        category = "capitalisation"
    if not rivals:
        return Judgement(scores, category or "not-copied")

    by_rival, followed = {}, []
    for rule, text in rivals.items():
        name, output = metric_name(rule), tokens(text)
        accepted = [output, *rules.other_outputs(rule, tree)]
        by_rival[name] = float(any(map(has_word, accepted)))
        by_rival[f"{name}_exact"] = float(predicted in accepted)
        if output != target and (predicted in accepted or plain == _without_capital(output, tree)):
            followed.append(rule)
    choice = judge_choice(rules.correct, example, rivals, prediction, followed)
    further, error = rules.diagnose(tree, plain) if rules.diagnose else ({}, None)
    leading = next(filter(None, [category, *followed, error]), choice.category)
    others = {rule: text for rule, text in rivals.items() if rule not in example.rivals}
    return Judgement({**scores, **choice.scores, **by_rival, **further}, leading, outline(tree), others)


def _without_capital(words: list[str], tree: Tree) -> list[str]:
    """The words without a sentence-initial capital, unless the source spells that word with one."""
    return words if not words or words[0] in tree.words else [uncapitalised(words[0]), *words[1:]]
