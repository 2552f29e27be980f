"""The structures of a task's rows, and whether a choice holds in each of them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headstart.tasks.rules.shapes import shape_of

CREDITED = 0.8
"""The share of rows on which a rule's choice must be made."""
_LEVEL, _SUREST = 0.05, 0.95
_FEWEST, _MOST_TAGS = 3, 30

Kind = tuple[str, tuple[str, ...], str]
"""What the rows of one kind share: their split, tags and tree. The tree may be empty."""


class Failure(NamedTuple):
    """A structure on which at most half of the rows have a choice.

    Attributes:
        where: Words that say which rows, such as "on rows tagged deeper".
        clear: Whether chance cannot explain it, even if errors were twice as common there as overall. That
            rate of errors is kept between 5% and 20%.
        whole_split: Whether the structure is a split.
    """

    where: str
    right: int
    n: int
    clear: bool
    whole_split: bool = False


class Structures:
    """Groups of rows: each split, each tag, and within a split each expansion of an upper phrase."""

    def __init__(self, kinds: Sequence[Kind]) -> None:
        declared: dict[str, list[int]] = defaultdict(list)
        parsed: dict[str, list[int]] = defaultdict(list)
        splits = {split: f"on {split}" for split, _, _ in kinds}
        for at, (split, tags, tree) in enumerate(kinds):
            for name in (splits[split], *(f"on rows tagged {tag}" for tag in tags)):
                declared[name].append(at)
            for phrase, parts in shape_of(tree, len(tree)).structure.items() if tree else ():
                parsed[f"on {split} where {phrase} is {parts}"].append(at)
        groups = declared | parsed
        self._names, self._kinds, self._splits = list(groups), len(kinds), set(splits.values())
        self._group = np.repeat(np.arange(len(groups)), [len(members) for members in groups.values()])
        self._member = np.array([at for members in groups.values() for at in members], int)
        # Many small groups give chance many tries, so each family is corrected for its size (Bonferroni).
        sizes = [len(declared), len(parsed)]
        self._levels = _LEVEL / np.repeat(sizes, sizes)
        self._few_and_declared = np.repeat([len(declared) <= _MOST_TAGS, False], sizes)

    def failure(self, kind_of: NDArray[np.intp], chosen: NDArray[np.bool_]) -> Failure | None:
        """Return the structure that fails most surely, given each row's kind and whether it has the choice."""
        from scipy.special import bdtr

        right, n = (self._count(kinds) for kinds in (kind_of[chosen], kind_of))
        chance = bdtr(right, n, np.clip(2 * chosen.mean() - 1, CREDITED, _SUREST))
        minority = (2 * right <= n) & (n >= _FEWEST)
        for failing, clear in ((chance < self._levels, True), (self._few_and_declared, False)):
            if (found := np.flatnonzero(minority & failing)).size:
                # The group that parts failures from successes best, so neither a half nor a double of it.
                at = found[np.argmax((n - 2 * right)[found])]
                name = self._names[at]
                return Failure(name, int(right[at]), int(n[at]), clear, name in self._splits)
        return None

    def _count(self, kinds: NDArray[np.intp]) -> NDArray[np.int64]:
        rows = np.bincount(kinds, minlength=self._kinds)[self._member]
        return np.bincount(self._group, rows, len(self._names)).astype(np.int64)


@lru_cache(8)
def structures_of(kinds: tuple[Kind, ...]) -> Structures:
    """Return the structures, which all the runs of a task share."""
    return Structures(kinds)
