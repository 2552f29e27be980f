"""The trees that some models are given with their examples."""

import dataclasses
from collections.abc import Sequence

from headstart.infra.errors import InputError
from headstart.tasks.example import Example
from headstart.tasks.task import Task


def with_trees(task: Task, examples: Sequence[Example]) -> list[Example]:
    """Return the examples with the task's trees of their source and target."""
    found = [dataclasses.replace(example, trees=task.trees(example)) for example in examples]
    if bare := next((example for example in found if not example.trees), None):
        raise InputError(
            f"This model needs parse trees, and the task {task.name!r} has none for {bare.source!r}. "
            "Use question-en or tense-en, or give your task a method `trees`."
        )
    return found
