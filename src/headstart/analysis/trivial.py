"""What a system with no knowledge scores when it chooses among given texts."""

from collections.abc import Sequence

import numpy as np

from headstart.tasks.scoring import TARGET, Predicted
from headstart.tasks.task import Judgement

CHANCE, SHORTER = "@chance", "@shorter"
"""Columns of an item table: the expected score of choosing at random, and of choosing the shortest text."""
CHOICE_METRICS = ("pair_accuracy", "forced_choice")


def trivial_scores(judged: Sequence[tuple[Predicted, Judgement]]) -> dict[str, np.ndarray]:
    """Return both columns, with NaN for a row that offers no choice. If no row does, return neither."""
    scores = np.array([_scores(_options(*each)) for each in judged])
    return {} if np.isnan(scores).all() else {CHANCE: scores[:, 0], SHORTER: scores[:, 1]}


def _options(predicted: Predicted, judgement: Judgement) -> list[str]:
    """The texts on offer, the right one first."""
    row = predicted.example
    if "pair_accuracy" in judgement.scores:
        return [row.target, row.source]
    if TARGET not in predicted.log_probs:
        return []
    return [row.target, *{text for rule, text in row.rivals.items() if rule in predicted.log_probs}]


def _scores(options: Sequence[str]) -> tuple[float, float]:
    if not options:
        return np.nan, np.nan
    lengths = [(len(text.split()), len(text)) for text in options]
    return 1 / len(options), (lengths[0] == min(lengths)) / lengths.count(min(lengths))
