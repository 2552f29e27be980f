"""A model's outputs for a set of examples."""

import dataclasses
from collections.abc import Sequence

from headstart.infra.errors import InputError
from headstart.models.model import Model, OnProgress, no_progress
from headstart.tasks.example import Example
from headstart.tasks.scoring import Predicted
from headstart.tasks.task import Task


def predict(
    model: Model, examples: Sequence[Example], batch_size: int | None = None, done: OnProgress = no_progress
) -> list[Predicted]:
    """Return the model's prediction for each example."""
    outputs = model.generate(examples, batch_size, done)
    return [
        Predicted(example, output.text, output.truncated)
        for example, output in zip(examples, outputs, strict=True)
    ]


def with_trees(task: Task, examples: Sequence[Example]) -> list[Example]:
    """Return the examples with the task's trees of their source and target."""
    found = [dataclasses.replace(example, trees=task.trees(example)) for example in examples]
    if bare := next((example for example in found if not example.trees), None):
        raise InputError(
            f"This model needs parse trees, and the task {task.name!r} has none for {bare.source!r}. "
            "Use question-en or tense-en, or give your task a method `trees`."
        )
    return found
