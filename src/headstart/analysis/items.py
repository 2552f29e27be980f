"""What is kept of a run's predictions once they are scored: per-item scores, and some rows to show."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from headstart.analysis.statistics import Matrix
from headstart.tasks.scoring import Predicted
from headstart.tasks.task import Judgement


@dataclass(frozen=True, slots=True)
class Shown:
    split: str
    predicted: Predicted
    category: str


def item_scores(judgements: Sequence[Judgement], metrics: Iterable[str]) -> dict[str, Matrix]:
    """Metric -> (1, items), with NaN where it does not apply."""
    return {
        metric: np.array([[each.scores.get(metric, np.nan) for each in judgements]]) for metric in metrics
    }


def complete(scores: Matrix) -> Matrix:
    """Without the items to which the metric does not apply."""
    return scores[:, ~np.isnan(scores).any(0)]


def varied(split: str, judged: Iterable[tuple[Predicted, Judgement]], count: int) -> list[Shown]:
    """The first rows of each category in turn, so that rare errors appear too."""
    groups: dict[str, list[Shown]] = {}
    for predicted, judgement in judged:
        if len(group := groups.setdefault(judgement.category, [])) < count:
            group.append(Shown(split, predicted, judgement.category))
    return [each for each in chain.from_iterable(zip_longest(*groups.values())) if each][:count]
