import numpy as np
import pytest
from scipy import stats

from headstart.analysis.statistics import (
    MIN_SEEDS,
    UNSEEN,
    compare_models,
    compare_outputs,
    compare_runs,
    estimate,
)
from tests.analysis.simulation import WORLDS, draw, simulate


@pytest.mark.parametrize(
    ("world", "unseen"),
    [*((each, 0) for each in list(WORLDS)[:4]), *((each, UNSEEN) for each in list(WORLDS)[3:])],
)
def test_with_enough_seeds_intervals_cover_the_truth_and_a_true_null_is_rarely_rejected(world, unseen):
    covered, rejected = simulate(world, MIN_SEEDS, 10, unseen, trials=400)
    assert covered >= 0.91
    assert rejected <= 0.075


def test_one_seed_fewer_would_not_do():
    assert simulate("0.02 or 0.98", MIN_SEEDS - 1, 10, UNSEEN, trials=600)[0] < 0.9


def test_a_real_difference_is_found_and_like_seeds_give_a_narrow_interval():
    chance, found = np.random.default_rng(0), 0
    for _ in range(100):
        hardness = chance.normal(0, 1.5, 140)
        a = draw(chance, np.ones(5), hardness)
        found += compare_models(a, draw(chance, np.zeros(5), hardness)).p_value < 0.05
        assert estimate(a).high - estimate(a).low < 0.25
    assert found > 80


@pytest.mark.parametrize("right", [0, 1, 100, 139, 140])
def test_one_run_agrees_with_scipy(right):
    scores = (np.arange(140) < right).astype(float)
    assert estimate(scores[None]) == pytest.approx(
        (right / 140, *stats.binomtest(right, 140).proportion_ci())
    )
    other = (np.arange(140) % 3 > 0).astype(float)
    wins, losses = int((scores > other).sum()), int((scores < other).sum())
    assert compare_outputs(scores, other).p_value == pytest.approx(
        stats.binomtest(wins, wins + losses).pvalue
    )


def test_the_interval_of_two_outputs_is_bonett_and_prices():
    """20 wins and 5 losses in 98 items: 0.21 - 0.06, give or take 1.96 * sqrt((0.27 - 0.15^2) / 100)."""
    a, b = (np.repeat(each, (20, 5, 73)).astype(float) for each in ((1, 0, 1), (0, 1, 1)))
    assert compare_outputs(a, b)[:3] == pytest.approx((15 / 98, 0.15 - 0.0975, 0.15 + 0.0975), abs=1e-4)


def test_too_few_seeds_get_the_span_of_their_runs_and_no_p_value():
    scores = (np.arange(100) < np.array([[91], [53]])).astype(float)
    low, high = stats.binomtest(53, 100).proportion_ci().low, stats.binomtest(91, 100).proportion_ci().high
    assert estimate(scores) == pytest.approx((0.72, low, high))
    found = compare_runs(scores, scores[1:])
    assert np.isnan(found.p_value)
    assert found.low < 0 < found.difference < 0.38 < found.high


def test_the_ends_of_the_scale_and_identical_systems():
    assert estimate(np.ones((5, 100))) == pytest.approx((1, 0.025 ** (1 / 100), 1))
    assert estimate(np.zeros((5, 100))) == pytest.approx((0, 0, 1 - 0.025 ** (1 / 100)))
    same = compare_models(*[np.ones((5, 9))] * 2)
    assert same.low < 0 < same.high
    assert same.p_value == compare_outputs(np.ones(9), np.ones(9)).p_value == 1


@pytest.mark.parametrize("b", [[0.5, 0.72, 0.6, 0.55], [0.6, 0.61, 0.62, 0.6, 0.61, 0.6]])
def test_where_items_do_not_matter_the_test_is_the_more_cautious_t_test(b):
    a, b = np.array([0.7, 0.8, 0.75]), np.array(b)
    expected = max(stats.ttest_ind(a, b, equal_var=equal).pvalue for equal in (True, False))
    found = compare_models(a[:, None].repeat(10**4, 1), b[:, None].repeat(10**4, 1))
    assert found.p_value == pytest.approx(expected, rel=1e-3)
