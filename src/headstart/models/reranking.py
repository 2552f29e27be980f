"""Several trained models that choose among their outputs together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from headstart.models.model import Generation, Model, OnProgress, no_progress
from headstart.models.neural import NeuralModel
from headstart.tasks.example import Example


@dataclass(frozen=True)
class Reranker(Model):
    """Each member proposes its output, and the one with the highest summed log-probability wins.

    The members score whole texts, so they need share no vocabulary. A tie goes to the earlier member.
    """

    members: Sequence[NeuralModel]

    def generate(
        self, examples: Sequence[Example], batch_size: int | None = None, done: OnProgress = no_progress
    ) -> list[Generation]:
        """Return the winning proposal for each source."""
        proposals = list(zip(*(each.generate(examples, batch_size) for each in self.members), strict=True))
        totals = {
            (row, output.text): 0.0
            for row, outputs in enumerate(proposals)
            if len({each.text for each in outputs}) > 1
            for output in outputs
        }
        candidates = [replace(examples[row], target=text) for row, text in totals]
        for member in self.members:
            for key, score in zip(totals, _scores(member, candidates, batch_size), strict=True):
                totals[key] += score
        done(len(examples))
        return [
            max(outputs, key=lambda each: totals.get((row, each.text), 0.0))
            for row, outputs in enumerate(proposals)
        ]

    def with_room_for(self, examples: Sequence[Example]) -> Self:
        """Give every member room."""
        return replace(self, members=[each.with_room_for(examples) for each in self.members])

    def unknown_words(self, examples: Sequence[Example]) -> list[str]:
        """Return the source words that any member cannot read."""
        return list(dict.fromkeys(word for each in self.members for word in each.unknown_words(examples)))

    def unreadable(self, examples: Sequence[Example]) -> list[int]:
        """Return the numbers of the examples that no member can both read and write."""
        return sorted(set.intersection(*(set(each.unreadable(examples)) for each in self.members)))


def _scores(member: NeuralModel, candidates: Sequence[Example], batch_size: int | None) -> list[float]:
    """Another member's output may be too long for this one's positions. Its probability is then 0."""
    fits = member.fits(candidates)
    scores = iter(
        member.score([each for each, fit in zip(candidates, fits, strict=True) if fit], batch_size=batch_size)
    )
    return [next(scores) if fit else -math.inf for fit in fits]
