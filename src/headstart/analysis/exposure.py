"""Rows that cannot test a run: those that it met in training, and those that it cannot read or write."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from headstart.analysis.items import ScoredSplit
from headstart.runs.met import input_of
from headstart.tasks.example import Example
from headstart.tasks.scoring import Predicted, means
from headstart.tasks.task import Judgement

SEEN, UNREADABLE = "@seen", "@unreadable"
"""Columns of an item table."""


def met_in(train: Sequence[Example], examples: Sequence[Example]) -> list[int]:
    """Return the numbers of the examples whose input occurs in `train`."""
    inputs = {input_of(row.source, row.marker) for row in train}
    return [at for at, row in enumerate(examples) if input_of(row.source, row.marker) in inputs]


@dataclass(frozen=True)
class Exposure:
    """The numbers, from 0, of both kinds of row in one split."""

    seen: Collection[int] = ()
    unreadable: Collection[int] = ()

    def tagged(self, examples: Sequence[Example]) -> Iterator[Example]:
        """Add the tags `unreadable` and `seen`, and `unseen` to the other rows if any is seen."""
        seen, unreadable = set(self.seen), set(self.unreadable)
        for at, row in enumerate(examples):
            tags = [tag for tag in row.tags if at not in seen or tag != "unseen"]
            tags += ["seen" if at in seen or "seen" in tags else "unseen"] * bool(seen)
            tags += ["unreadable"] * (at in unreadable)
            yield replace(row, tags=tuple(dict.fromkeys(tags))) if seen or unreadable else row

    def marked(self, scored: ScoredSplit, judged: Sequence[tuple[Predicted, Judgement]]) -> ScoredSplit:
        """Add both columns to the item table, and the scores of those tags."""
        rows = np.arange(len(judged))
        columns = {SEEN: np.isin(rows, [*self.seen]), UNREADABLE: np.isin(rows, [*self.unreadable])}
        if self.seen or self.unreadable:
            examples = self.tagged([each.example for each, _ in judged])
            scored = replace(scored, scores=means(zip(examples, (each for _, each in judged), strict=True)))
        return replace(scored, items=scored.items.assign(**columns))
