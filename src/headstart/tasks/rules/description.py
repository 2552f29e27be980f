"""What a model does to its sources: its commonest edits, and one for each structure if that explains more.

The edits are chosen on half of the rows. Their shares are those of the other half.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headstart.tasks.rules.choice import Words
from headstart.tasks.rules.edits import Edit
from headstart.tasks.rules.proposals import opened, proposals
from headstart.tasks.rules.sentences import Sentence, clutter

ALL = "all"
"""The structure that every row has."""
MOST_ROWS = 2000
_SEEDS = 12  # the rows that are aligned to propose an edit
_SAMPLE = 100
_MOST_EDITS, _MOST_REPORTED = 10, 4
_RAREST = 0.02  # the share of rows that an edit must explain
_GAIN = 0.05  # the share of rows that a division by structure must explain besides
_FEWEST, _DEPTH = 3, 3
_FEWEST_DESCRIBED, _MOST_KINDS, _MOST_TAGS = 10, 3, 20

_Rows = NDArray[np.intp]


class Described(NamedTuple):
    """An edit, and the share of a structure's `n` held-out rows whose output it gives.

    Attributes:
        example: The position of a typical one of those rows.
    """

    structure: str
    edit: str
    share: float
    n: int
    example: int


def describe(sentences: Sequence[Sentence], outputs: Sequence[Words]) -> list[Described]:
    """Describe the outputs, which come in no meaningful order. In `ALL`, a row counts for one edit only.

    If no edit describes any, the result has one with no name, for the sake of its example.
    """
    if len(sentences) < _FEWEST_DESCRIBED:
        return []
    search = _Search(sentences, outputs)
    fit, held_out = np.split(np.arange(len(sentences)), [len(sentences) // 2])
    edits, n = search.covering(fit), len(held_out)
    overall, left = [], held_out
    for edit in edits[:_MOST_REPORTED]:
        overall.append(search.described(ALL, edit, left, n))
        left = left[~search.given(edit, left)]
    overall = sorted(
        (each for each in overall if each.share >= max(_RAREST, 2 / n)), key=lambda each: -each.share
    )
    if not overall:
        return [Described(ALL, "", 0, n, search.typical(held_out.tolist()))]
    parts = [
        search.described(" and ".join(name), best, rows, len(rows))
        for name, fitted, rows in (search.divided(edits, fit, held_out) if len(edits) > 1 else ())
        if name and len(rows) and (best := search.best(fitted, edits))
    ]
    # The held-out rows must confirm the gain, by more than a coin's tosses would give.
    gain = sum(each.share * each.n for each in parts) - overall[0].share * n
    return overall + [each for each in parts if each.share >= 2 * _GAIN and gain >= max(_GAIN * n, n**0.5)]


class _Search:
    def __init__(self, sentences: Sequence[Sentence], outputs: Sequence[Words]) -> None:
        self._sentences, self._rows = sentences, list(zip(sentences, outputs, strict=True))
        self._known: dict[Edit, NDArray[np.int8]] = {}

    def given(self, edit: Edit, rows: _Rows) -> NDArray[np.bool_]:
        """Which of the rows' outputs the edit gives."""
        known = self._known.setdefault(edit, np.full(len(self._rows), -1, np.int8))
        new = rows[known[rows] < 0]
        known[new] = [edit.gives(*self._rows[at]) for at in new.tolist()]
        return known[rows].astype(bool)

    def best(self, rows: _Rows, known: Sequence[Edit] = ()) -> Edit | None:
        """The edit that gives most of the rows, and of those the shortest."""
        best = self._better(None, [*known, *self._proposed(rows[:_SEEDS])], rows)
        if best and not (given := self.given(best, rows)).all():
            # A name may fit the first rows by chance, and the rows that it gives may have a plainer one.
            own, others = rows[given][:_SEEDS], rows[~given][:_SEEDS]
            best = self._better(best, [*self._proposed(own), *self._proposed([*own, *others])], rows)
            best = best and self._better(best, [*opened(best)], rows)
        return best

    def covering(self, rows: _Rows) -> list[Edit]:
        """The commonest edit, then the commonest of the rows that are left, and so on."""
        edits: list[Edit] = []
        fewest = max(2, _RAREST * len(rows))
        while len(edits) < _MOST_EDITS and len(rows) >= fewest and (edit := self.best(rows)):
            if (given := self.given(edit, rows)).sum() < fewest:
                break
            edits, rows = [*edits, edit], rows[~given]
        return edits

    def divided(
        self, edits: Sequence[Edit], fit: _Rows, held_out: _Rows, name: tuple[str, ...] = ()
    ) -> Iterator[tuple[tuple[str, ...], _Rows, _Rows]]:
        """The leaves of a decision tree, whose branches are structures that have different edits."""
        scores = np.array([edit.weight * self.given(edit, fit) for edit in edits])
        needed = scores.sum(1).max() + max(_FEWEST, _GAIN * (len(self._rows) // 2))
        chosen = None
        for phrase, kinds, kind_of in _features(tuple(self._sentences)) if len(name) < _DEPTH else ():
            totals = np.array([np.bincount(kind_of[fit], each, len(kinds)) for each in scores])
            # Each kind may take its own edit, and so gains about a row by chance.
            if (total := totals.max(0).sum() - np.count_nonzero(totals.any(0)) / 2) >= needed:
                needed, chosen = total + 1, (phrase, kinds, kind_of, totals)
        if not chosen:
            yield name, fit, held_out
            return
        phrase, kinds, kind_of, totals = chosen
        groups = defaultdict(list)
        for kind in np.unique(kind_of[fit]):
            groups[totals[:, kind].argmax() if totals[:, kind].any() else -1].append(kind)
        largest = max(groups.values(), key=len)
        for group in groups.values():
            parts = (rows[np.isin(kind_of[rows], group)] for rows in (fit, held_out))
            many = group is largest and len(group) > _MOST_KINDS
            forms = "of any other form" if many else " or ".join(kinds[kind] for kind in group)
            yield from self.divided(edits, next(parts), next(parts), (*name, f"{phrase} is {forms}"))

    def described(self, structure: str, edit: Edit, rows: _Rows, n: int) -> Described:
        """The edit's share of `n` rows, counting only these."""
        given = rows[self.given(edit, rows)].tolist()
        wording = edit.in_words(self._rows[at] for at in given)
        return Described(structure, wording, len(given) / n, n, self.typical(given[:_SAMPLE] or [0]))

    def typical(self, rows: Sequence[int]) -> int:
        """A short row with no word twice. It is wrong if a quarter of them are, since a right one shows little."""
        wrong = [at for at in rows if self._rows[at][1] != self._sentences[at].target]
        return min(
            wrong if 4 * len(wrong) >= len(rows) else rows, key=lambda at: clutter(self._sentences[at].words)
        )

    def _proposed(self, rows: Iterable[int]) -> list[Edit]:
        return proposals([self._rows[at] for at in rows])

    def _better(self, best: Edit | None, edits: Sequence[Edit], rows: _Rows) -> Edit | None:
        # Most proposals are poor, and a sample shows it.
        sampled = {edit: self._score(edit, rows[:_SAMPLE]) for edit in [*filter(None, [best]), *edits]}
        likely = [edit for edit, score in sampled.items() if score and score >= 0.7 * max(sampled.values())]
        return max(likely, key=lambda edit: (self._score(edit, rows), -edit.length), default=None)

    def _score(self, edit: Edit, rows: _Rows) -> float:
        return edit.weight * int(self.given(edit, rows).sum())


@lru_cache(4)  # all the runs of a task have the same rows
def _features(sentences: tuple[Sentence, ...]) -> list[tuple[str, list[str], _Rows]]:
    """For each tag and each phrase: the forms that the rows have, and each row's."""
    tags = Counter(tag for each in sentences for tag in each.tags).most_common(_MOST_TAGS)
    values = [
        ("the row", [f"{'not ' * (tag not in each.tags)}tagged {tag}" for each in sentences])
        for tag, _ in tags
    ]
    values += [
        (phrase, [each.shape.structure.get(phrase, "absent") for each in sentences])
        for phrase in dict.fromkeys(phrase for each in sentences for phrase in each.shape.structure)
    ]
    found = ((phrase, *np.unique(forms, return_inverse=True)) for phrase, forms in values)
    most = min(_MOST_TAGS, len(sentences) / (2 * _FEWEST))
    return [(phrase, names.tolist(), kind_of) for phrase, names, kind_of in found if 1 < len(names) <= most]
