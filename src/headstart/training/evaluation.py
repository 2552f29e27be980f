"""Running a model over a split."""

import dataclasses
from collections.abc import Callable, Sequence

from headstart.models.model import Model
from headstart.tasks.example import Example
from headstart.tasks.scoring import TARGET, Predicted
from headstart.tasks.text import tokens

Listener = Callable[[int], None]


def predict(
    model: Model, examples: Sequence[Example], batch_size: int | None, done: Listener
) -> list[Predicted]:
    outputs = model.generate(examples, batch_size, done)
    return [
        Predicted(example, output.text, output.truncated)
        for example, output in zip(examples, outputs, strict=True)
    ]


def choices(example: Example) -> dict[str, Example]:
    """The example under its target and under each rival output that differs from it. Empty if none does."""
    target = tokens(example.target)
    rivals = {rule: text for rule, text in example.rivals.items() if tokens(text) != target}
    texts = {TARGET: example.target, **rivals} if rivals else {}
    return {name: dataclasses.replace(example, target=text) for name, text in texts.items()}


def with_forced_choice(model: Model, predictions: Sequence[Predicted], done: Listener) -> list[Predicted]:
    """Add the log-probabilities of the competing outputs."""
    options = [choices(each.example) for each in predictions]
    scores = iter(model.score([example for option in options for example in option.values()], done))
    return [
        dataclasses.replace(each, log_probs={name: next(scores) for name in option})
        for each, option in zip(predictions, options, strict=True)
    ]
