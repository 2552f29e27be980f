"""Each objective against its paper's definition."""

from collections import Counter
from itertools import chain, pairwise
from math import exp, factorial
from statistics import fmean

import pytest
from numpy.random import RandomState

from headstart.models.text import TextFormat
from headstart.training.noise import OBJECTIVES
from headstart.training.settings import PretrainSettings
from headstart.training.text_objective import permuted

MASK, SENTINELS = -1000, [-1 - number for number in range(100)]  # text is 0, 1, 2, ...


def noised(objective, row, times, **settings):
    text, random = TextFormat("", None, None, MASK, SENTINELS), RandomState(0)
    settings = PretrainSettings(corpus="c", objective=objective, **settings)
    return [OBJECTIVES[objective](row, text, settings, random) for _ in range(times)]


def spans_of(target):
    starts = [at for at, token in enumerate(target) if token < 0]
    return {target[start]: target[start + 1 : end] for start, end in pairwise([*starts, len(target)])}


def infilled(source, length):
    """The length of the span behind each mask, which the gap between its neighbours shows."""
    padded = [-1, *source, length]
    return [padded[at + 1] - padded[at - 1] - 1 for at, token in enumerate(padded) if token == MASK]


@pytest.mark.parametrize("rate", [None, 0.9])
@pytest.mark.parametrize("length", [1, 2, 3, 11, 128, 3000])
def test_span_corruption_has_the_form_of_t5s_figure_2(length, rate):
    for source, target in noised("span", [list(range(length))], 20, noise_rate=rate):
        spans = spans_of(target)
        *used, last = spans
        assert [*used, last] == SENTINELS[: len(spans)] and target[0] == SENTINELS[0]
        assert [token for token in source if token < 0] == used != []
        assert all(spans[each] for each in used) and spans[last] == []
        assert not any(a < 0 and b < 0 for a, b in pairwise(source))
        assert list(chain.from_iterable(spans.get(token, [token]) for token in source)) == list(range(length))


@pytest.mark.parametrize(
    ("settings", "rate", "mean"), [({}, 0.15, 3), ({"noise_rate": 0.5, "span_length": 10.0}, 0.5, 10)]
)
def test_span_corruption_has_t5s_rate_and_span_length(settings, rate, mean):
    rows = noised("span", [list(range(128))], 500, **settings)
    lengths = [len(span) for _, target in rows for span in spans_of(target).values() if span]
    assert sum(lengths) / (500 * 128) == pytest.approx(rate, abs=0.002)
    assert fmean(lengths) == pytest.approx(mean, rel=0.02)


@pytest.mark.parametrize(("objective", "rate"), [("span", 0.15), ("denoise", 0.3)])
def test_one_short_sentence_has_the_same_rate_and_no_favoured_end(objective, rate):
    kept = Counter(token for source, _ in noised(objective, [list(range(9))], 3000) for token in source)
    hidden = [1 - kept[token] / 3000 for token in range(9)]
    assert fmean(hidden) == pytest.approx(rate, abs=0.005)
    assert min(hidden) > rate / 3 and hidden == pytest.approx(hidden[::-1], abs=0.04)


def test_text_infilling_has_barts_rate_and_poisson_lengths():
    rows = noised("denoise", [list(range(1000))], 100)
    assert all(target == list(range(1000)) for _, target in rows)
    lengths = [length for source, _ in rows for length in infilled(source, 1000)]
    assert sum(lengths) == 100 * 300 == sum(1000 - len(set(source) - {MASK}) for source, _ in rows)
    shares = [lengths.count(k) / len(lengths) for k in range(9)]
    assert shares == pytest.approx([exp(-3) * 3**k / factorial(k) for k in range(9)], abs=0.012)


@pytest.mark.parametrize("length", [1, 2, 3, 5])
def test_text_infilling_copes_with_rows_that_have_few_places_for_spans(length):
    for source, _ in noised("denoise", [list(range(length))], 100, noise_rate=0.8, span_length=1.0):
        assert source and sum(infilled(source, length)) + len(set(source) - {MASK}) == length


def test_denoising_permutes_whole_sentences_and_restores_their_order():
    rows = noised("denoise", [[0, 1], [2], [3, 4]], 600, noise_rate=1e-9)
    assert all(target == [0, 1, 2, 3, 4] for _, target in rows)
    orders = Counter("".join(map(str, source)) for source, _ in rows)
    assert orders.keys() == {"01234", "01342", "20134", "23401", "34012", "34201"}
    assert min(orders.values()) > 70


def test_causal_language_modelling_predicts_every_token():
    assert noised("causal", [[5, 6], [7]], 1) == [([], [5, 6, 7])]


@pytest.mark.parametrize("size", [1, 2, 3, 64, 1000])
def test_the_order_of_rows_is_a_permutation(size):
    assert sorted(permuted(range(size), size, RandomState(size))) == list(range(size))


def test_a_batch_comes_from_all_over_a_large_corpus():
    tenths = Counter(row * 10 // 10**8 for row in permuted(range(2000), 10**8, RandomState(0)))
    assert len(tenths) == 10 and 150 < min(tenths.values()) <= max(tenths.values()) < 250
