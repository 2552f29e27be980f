import pytest
from scipy.stats import binomtest

from headstart.corpus import Assumptions, estimate_examples

PAPER = {"pairs": 13, "sentences": 118_300_000, "subject_relatives": 526_944, "parsed": 118_300_000}


def test_the_papers_counts_give_about_two():
    estimate = estimate_examples(**PAPER)
    assert Assumptions().sentences_seen == pytest.approx(3.78e9)
    assert estimate.pair_rate.value == pytest.approx(1.1e-7, rel=0.01)
    assert estimate.relative_clause_rate.value == pytest.approx(4.5e-3, rel=0.02)
    assert estimate.examples.value == pytest.approx(3.78e9 * 4.95e-10, rel=0.02)
    assert 0.8 < estimate.examples.low < 1 < 3 < estimate.examples.high < 3.5


def test_assumptions_scale_the_estimate():
    other = Assumptions(training_tokens=2e12, english_share=0.567, tokens_per_sentence=30)
    scaled = estimate_examples(**PAPER, assumptions=other).examples.value
    assert scaled == pytest.approx(10 * estimate_examples(**PAPER).examples.value)


@pytest.mark.parametrize("pairs", [0, 7, 500])
def test_intervals_are_scipys_exact_ones(pairs):
    estimate = estimate_examples(pairs=pairs, sentences=500, subject_relatives=3, parsed=90)
    assert (estimate.pair_rate.low, estimate.pair_rate.high) == pytest.approx(
        binomtest(pairs, 500).proportion_ci()
    )
    highs = [binomtest(k, n).proportion_ci(0.95**0.5).high for k, n in ((pairs, 500), (3, 90))]
    assert estimate.examples.high == pytest.approx(3.78e9 * highs[0] * highs[1])
