"""The objectives: each turns a row of text into what the model reads and what it must write.

A row is a list of sentences, each a list of token ids. To add an objective, write a function here, and
add its name to `OBJECTIVES` and to `PretrainSettings`. `ModelKind.check_pretraining` says which models take it.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise

from numpy.random import RandomState

from headstart.models.text import TextFormat
from headstart.training.settings import PretrainSettings

Ids = list[int]
Noise = Callable[[Sequence[Ids], TextFormat, PretrainSettings, RandomState], tuple[Ids, Ids]]

_T5_RATE, _BART_RATE = 0.15, 0.3


def span_corruption(
    row: Sequence[Ids], text: TextFormat, settings: PretrainSettings, random: RandomState
) -> tuple[Ids, Ids]:
    """T5's objective (Raffel et al. 2020, sections 3.1.4 and 3.3.4).

    Spans with 15% of the tokens, 3 long on average, are each replaced by a sentinel of their own. The target
    is each sentinel with its span, and then one more sentinel. A row has at least one span.
    """
    tokens = list(chain.from_iterable(row))
    hidden = max(_rounded((settings.noise_rate or _T5_RATE) * len(tokens), random), 1)
    most = min(len(text.sentinels) - 1, len(tokens) - hidden + 1)
    count = min(max(_rounded(hidden / settings.span_length, random), 1), most)
    cuts = sorted((random.permutation(hidden - 1)[: count - 1] + 1).tolist())
    lengths = [end - start for start, end in pairwise([0, *cuts, hidden])]
    source: Ids = []
    target: Ids = []
    for sentinel, (kept, span) in zip(text.sentinels, _cut_out(tokens, lengths, random), strict=False):
        source += [*kept, sentinel]
        target += [sentinel, *span]
    return source[:-1], target


def denoising(
    row: Sequence[Ids], text: TextFormat, settings: PretrainSettings, random: RandomState
) -> tuple[Ids, Ids]:
    """BART's objective (Lewis et al. 2020, sections 2.2 and 5.1): sentence permutation and text infilling.

    Spans with 30% of the tokens are each replaced by one mask. Their lengths are Poisson with a mean of 3,
    and one of length 0 inserts a mask. The target is the whole row in its first order.
    """
    tokens = [token for at in random.permutation(len(row)) for token in row[at]]
    left = _rounded((settings.noise_rate or _BART_RATE) * len(tokens), random)
    places, lengths = len(tokens) - left + 1, list[int]()
    while left:
        length = left if len(lengths) == places - 1 else min(int(random.poisson(settings.span_length)), left)
        lengths.append(length)
        left -= length
    lengths = [lengths[at] for at in random.permutation(len(lengths))]  # the last one drawn was cut short
    source = [token for kept, _ in _cut_out(tokens, lengths, random) for token in (*kept, text.mask)]
    return source[:-1], list(chain.from_iterable(row))


def causal(
    row: Sequence[Ids], text: TextFormat, settings: PretrainSettings, random: RandomState
) -> tuple[Ids, Ids]:
    """Language modelling (Radford et al. 2018): there is no source, and every token is predicted."""
    return [], list(chain.from_iterable(row))


OBJECTIVES: dict[str, Noise] = {"span": span_corruption, "denoise": denoising, "causal": causal}


def _rounded(value: float, random: RandomState) -> int:
    """Round up or down at random, so that a rate holds on average in short rows too."""
    return int(value + random.random_sample())


def _cut_out(tokens: Ids, lengths: Sequence[int], random: RandomState) -> Iterator[tuple[Ids, Ids]]:
    """Place spans of these lengths at random, no two touching.

    Yield the tokens that are kept before each span, with that span. Last come those after all of them.
    """
    places = sorted(random.permutation(len(tokens) - sum(lengths) + 1)[: len(lengths)].tolist())
    end = removed = 0
    for place, length in zip(places, lengths, strict=True):
        start = place + removed
        yield tokens[end:start], tokens[start : start + length]
        end, removed = start + length, removed + length
    yield tokens[end:], []
