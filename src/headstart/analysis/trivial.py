"""What a system with no knowledge scores when it chooses among given texts."""

from collections.abc import Mapping, Sequence

import numpy as np

from headstart.tasks.scoring import TARGET, Predicted
from headstart.tasks.task import Task

CHANCE, SHORTER = "@chance ", "@shorter "
"""With a metric's name, columns of an item table: the score of choosing at random, and of choosing the shortest."""


def trivial_scores(task: Task, predicted: Sequence[Predicted]) -> dict[str, np.ndarray]:
    """Return both columns for each metric that is a choice, with NaN for a row that offers none."""
    rows = [_choices(task, each) for each in predicted]
    columns: dict[str, np.ndarray] = {}
    for metric in dict.fromkeys(metric for row in rows for metric in row):
        scores = np.array([_scores(row.get(metric, ())) for row in rows])
        columns |= {CHANCE + metric: scores[:, 0], SHORTER + metric: scores[:, 1]}
    return columns


def _choices(task: Task, predicted: Predicted) -> Mapping[str, Sequence[str]]:
    row = predicted.example
    if TARGET not in predicted.log_probs:
        return task.choices(row)
    rivals = {text for rule, text in row.rivals.items() if rule in predicted.log_probs}
    return {**task.choices(row), "forced_choice": [row.target, *rivals]}


def _scores(options: Sequence[str]) -> tuple[float, float]:
    if not options:
        return np.nan, np.nan
    lengths = [(len(text.split()), len(text)) for text in options]
    return 1 / len(options), (lengths[0] == min(lengths)) / lengths.count(min(lengths))
