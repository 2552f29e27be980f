"""A sentence's dependency tree, as the structural probe needs it."""

from collections.abc import Sequence
from dataclasses import dataclass

Edges = set[tuple[int, int]]
"""Pairs of positions, the lower first."""
FIT, HELD_OUT = "train", "held-out"
"""The sentences that a probe is fitted on, and those that say when fitting stops and which layer is best."""


@dataclass(frozen=True)
class Dependencies:
    """For each word, the position of its head, or -1 for the root. `punctuation` has the positions of marks."""

    heads: Sequence[int]
    punctuation: frozenset[int]

    @property
    def words(self) -> list[int]:
        """The positions that are scored."""
        return [at for at in range(len(self.heads)) if at not in self.punctuation]

    @property
    def edges(self) -> Edges:
        """The edges between those."""
        pairs = ((at, self.heads[at]) for at in self.words)
        return {(min(pair), max(pair)) for pair in pairs if pair[1] >= 0 and pair[1] not in self.punctuation}
