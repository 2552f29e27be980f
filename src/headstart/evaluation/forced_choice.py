"""Forced choice: whether a model gives the target a higher probability than each rival rule's output."""

import math
from collections.abc import Sequence
from dataclasses import replace

from headstart.infra.errors import HeadstartError
from headstart.infra.text import tokens
from headstart.models.model import Model
from headstart.tasks.example import Example
from headstart.tasks.scoring import TARGET, Predicted

LogProbs = dict[str, float]
"""The log-probability of the target, and of each rival's output by rule."""


def choices(example: Example) -> dict[str, Example]:
    """Return the example with its target and with each rival output that differs from it. Empty if none does."""
    target = tokens(example.target)
    rivals = {rule: text for rule, text in example.rivals.items() if tokens(text) != target}
    texts = {TARGET: example.target, **rivals} if rivals else {}
    return {name: replace(example, target=text) for name, text in texts.items()}


def score_choices(model: Model, examples: Sequence[Example]) -> list[LogProbs]:
    """Return the log-probabilities of each example's choices."""
    options = list(map(choices, examples))
    scores = (
        model.score([example for option in options for example in option.values()]) if any(options) else []
    )
    if not all(map(math.isfinite, scores)):
        raise HeadstartError("The model gives an output a log-probability that is not finite.")
    in_order = iter(scores)
    return [{name: next(in_order) for name in option} for option in options]


def with_forced_choice(predicted: list[Predicted], model: Model) -> list[Predicted]:
    """Add the model's log-probabilities of the competing outputs."""
    scores = score_choices(model, [each.example for each in predicted])
    return [
        replace(each, log_probs=own) if own else each for each, own in zip(predicted, scores, strict=True)
    ]


def with_controls(predicted: list[Predicted], untrained: Model) -> list[Predicted]:
    """Add the same under the model before training, and under that model with only the marker as its source.

    They show how much of a preference comes from fluency alone.
    """
    examples = [each.example for each in predicted]
    before = score_choices(untrained, examples)
    blind = score_choices(untrained, [replace(each, source="") for each in examples])
    return [
        replace(each, controls={"untrained": one, "no_source": two}) if one else each
        for each, one, two in zip(predicted, before, blind, strict=True)
    ]
