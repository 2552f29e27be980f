"""Forced choice: whether a model gives the target a higher probability than each rival rule's output."""

import dataclasses
import math
from collections.abc import Sequence

from headstart.infra.errors import HeadstartError
from headstart.infra.text import tokens
from headstart.models.model import Model, OnProgress, no_progress
from headstart.tasks.example import Example
from headstart.tasks.scoring import TARGET

LogProbs = dict[str, float]
"""The log-probability of the target, and of each rival's output by rule."""


def choices(example: Example) -> dict[str, Example]:
    """Return the example with its target and with each rival output that differs from it. Empty if none does."""
    target = tokens(example.target)
    rivals = {rule: text for rule, text in example.rivals.items() if tokens(text) != target}
    texts = {TARGET: example.target, **rivals} if rivals else {}
    return {name: dataclasses.replace(example, target=text) for name, text in texts.items()}


def score_choices(
    model: Model, examples: Sequence[Example], done: OnProgress = no_progress
) -> list[LogProbs]:
    """Return the log-probabilities of each example's choices."""
    options = list(map(choices, examples))
    scores = model.score([example for option in options for example in option.values()], done)
    if not all(map(math.isfinite, scores)):
        raise HeadstartError("The model gives an output a log-probability that is not finite.")
    in_order = iter(scores)
    return [{name: next(in_order) for name in option} for option in options]


def without_source(examples: Sequence[Example]) -> list[Example]:
    """Return the examples with nothing but their marker to read, so that only fluency can decide."""
    return [dataclasses.replace(example, source="") for example in examples]
