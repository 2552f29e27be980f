"""Constraints on the search, learned from train: balanced brackets, no invented name, no dropped name."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

from headstart.models.tokenizer import BannedTokens
from headstart.tasks.example import Example


def _is_rule(kept: int, rows: int) -> bool:
    """Corpora have faulty rows, so one in 200 may break a rule, and one more if there are 30."""
    return rows >= 2 and rows - kept <= rows // 200 + (rows >= 30)


def _implying(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """The words that are nearly always in the second text of a pair when they are in the first."""
    rows: Counter[str] = Counter()
    shared: Counter[str] = Counter()
    for first, second in pairs:
        rows.update(words := set(first.split()))
        shared.update(words.intersection(second.split()))
    return sorted(word for word, kept in shared.items() if _is_rule(kept, rows[word]))


@dataclass(frozen=True)
class Constraints:
    """What an output must obey.

    `grounded` words are written only if the source has them, and `required` ones whenever it has.
    """

    grounded: Sequence[str]
    required: Sequence[str]
    balanced: bool

    @classmethod
    def fit(cls, examples: Sequence[Example]) -> Self:
        """Find the constraints that nearly all the examples obey."""
        nestings = [_depths(example.target.split()) for example in examples]
        return cls(
            _implying((example.target, example.source) for example in examples),
            _implying((example.source, example.target) for example in examples),
            _is_rule(sum(min(depths) == depths[-1] == 0 for depths in nestings), len(examples)),
        )

    def banned_tokens(
        self, tokens: Mapping[int, str], end: int, sources: Sequence[Collection[str]]
    ) -> BannedTokens:
        """Return the constraints for a batch of sources. `tokens` has the text of ids: a word, or several."""
        words, grounded = {at: text.split() for at, text in tokens.items()}, set(self.grounded)
        dips = {at: dip for at, each in words.items() if self.balanced and (dip := min(_depths(each)))}
        names = {at: found for at, each in words.items() if (found := grounded.intersection(each))}
        absent = [[at for at, found in names.items() if not found.issubset(source)] for source in sources]
        needed = [set(self.required).intersection(source) for source in sources]

        def banned(row: int, ids: Sequence[int]) -> list[int]:
            output = [word for at in ids for word in words.get(at, ())]
            depth = output.count("(") - output.count(")")
            unfinished = (self.balanced and depth > 0) or not needed[row].issubset(output)
            return absent[row] + [at for at, dip in dips.items() if depth + dip < 0] + [end] * unfinished

        return banned


def _depths(words: Iterable[str]) -> list[int]:
    return list(accumulate(((word == "(") - (word == ")") for word in words), initial=0))
