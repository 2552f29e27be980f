"""Shorter targets, in which common runs of words are one token.

This is byte-pair encoding (Sennrich, Haddow and Birch 2016) over words. A phrase keeps its spaces, so joining
the tokens gives the text back.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from headstart.tasks.example import Example

Pair = tuple[str, str]


def learn_merges(examples: Sequence[Example], count: int) -> list[Pair]:
    """Return up to `count` merges, each of the commonest pair of neighbours in the targets."""
    if not count:
        return []
    alone = _copied_words(examples)
    targets = [example.target.split() for example in examples]
    merges: list[Pair] = []
    while len(merges) < count:
        pairs = Counter(pair for target in targets for pair in pairwise(target) if alone.isdisjoint(pair))
        if not pairs:
            break
        merges.append(max(sorted(pairs), key=pairs.__getitem__))
        targets = [merged(target, merges[-1:]) for target in targets]
    return merges


def merged(words: list[str], merges: Iterable[Pair]) -> list[str]:
    """Apply the merges in order."""
    for first, second in merges:
        if first in words:
            tokens: list[str] = []
            for word in words:
                if word == second and tokens[-1:] == [first]:
                    tokens[-1] = f"{first} {second}"
                else:
                    tokens.append(word)
            words = tokens
    return words


def _copied_words(examples: Sequence[Example]) -> set[str]:
    """The target words that are in their source more often than not. They stay apart, to be copied."""
    lead: Counter[str] = Counter()
    for example in examples:
        source = set(example.source.split())
        lead.update({word: 1 if word in source else -1 for word in example.target.split()})
    return set(+lead)
