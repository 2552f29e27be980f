"""The swept settings of a run, as data."""

import json
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Factors:
    """The task and model tables that a run comes from, and the value of each setting that they sweep.

    A setting is named as in the run's folder: `train_size`, `learning_rate`, `features.weights`.
    """

    task: str
    model: str
    task_values: dict[str, Any]
    model_values: dict[str, Any]

    @classmethod
    def from_names(cls, task: str, model: str) -> Self:
        """Read the factors from names such as `lstm+layers=2`, for runs whose record does not hold them."""
        (task, task_values), (model, model_values) = _split(task), _split(model)
        return cls(task, model, task_values, model_values)


def _split(name: str) -> tuple[str, dict[str, Any]]:
    base, *labels = name.split("+")
    return base, {key: _value(text) for key, _, text in (label.partition("=") for label in labels)}


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
