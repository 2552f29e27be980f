"""Forced choice: whether a model gives the target a higher probability than each rival rule's output."""

import dataclasses
import math
from collections.abc import Callable, Sequence

from headstart.evaluation.progress import Resumable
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
    return {name: dataclasses.replace(example, target=text) for name, text in texts.items()}


def score_choices(model: Model, examples: Sequence[Example]) -> list[LogProbs]:
    """Return the log-probabilities of each example's choices."""
    options = list(map(choices, examples))
    scores = model.score([example for option in options for example in option.values()])
    if not all(map(math.isfinite, scores)):
        raise HeadstartError("The model gives an output a log-probability that is not finite.")
    in_order = iter(scores)
    return [{name: next(in_order) for name in option} for option in options]


def with_forced_choice(
    predicted: list[Predicted], model: Resumable, untrained: Callable[[], Model]
) -> list[Predicted]:
    """Add the log-probabilities of the competing outputs: under the model, and under its two controls.

    The controls are the model before training, and that model with only the marker as its source. They show how
    much of a preference comes from fluency alone.
    """
    examples = [each.example for each in predicted]
    if not any(map(choices, examples)):
        return predicted
    control = dataclasses.replace(model, model=untrained(), step=0)
    own, before = score_choices(model, examples), score_choices(control, examples)
    blind = score_choices(control, [dataclasses.replace(each, source="") for each in examples])
    return [
        dataclasses.replace(each, log_probs=one, controls={"untrained": two, "no_source": three})
        if one
        else each
        for each, one, two, three in zip(predicted, own, before, blind, strict=True)
    ]
