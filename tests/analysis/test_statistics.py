import numpy as np
import pytest
from scipy import stats

from headstart.analysis.statistics import (
    MIN_SEEDS,
    compare_models,
    compare_outputs,
    compare_runs,
    estimate,
    numbered,
)
from tests.analysis.simulation import CLUSTERS, WORLDS, draw, simulate, simulate_report


@pytest.mark.parametrize("world", WORLDS)
def test_with_enough_seeds_intervals_cover_the_truth_and_a_true_null_is_rarely_rejected(world):
    covered, rejected = simulate(world, MIN_SEEDS, 10, trials=400)
    assert covered >= 0.91 or world in list(WORLDS)[4:]  # in which five seeds often miss an outcome
    assert rejected <= 0.08


def test_one_seed_fewer_would_not_do():
    assert simulate("0.02 or 0.98", MIN_SEEDS - 1, 10, trials=600)[0] < 0.9


def test_items_that_suit_one_model_by_chance_are_no_difference():
    """A test over seeds alone rejects about half of these."""
    assert simulate("All alike", 5, 5, trials=400, sizes=[1] * 280, quirks=2, resample=False)[1] <= 0.08


@pytest.mark.parametrize("seeds", [1, 5])
@pytest.mark.parametrize("design", CLUSTERS)
def test_clusters_that_suit_one_model_by_chance_are_no_difference(design, seeds):
    covered, rejected = simulate("All alike", seeds, seeds, 200, CLUSTERS[design], quirks=0.5)
    assert covered >= 0.91
    assert rejected <= 0.08


def test_taken_as_rows_those_clusters_would_be():
    assert simulate("All alike", 1, 1, 50, [100] * 67, quirks=0.5, resample=False)[1] > 0.25


def test_five_close_seeds_find_ten_points_after_the_correction():
    assert simulate_report(0.1, trials=30) >= 0.9


def test_five_identical_seeds_tell_a_little_from_nothing():
    some = np.tile(np.arange(10_000) < 1500, (5, 1)).astype(float)
    assert compare_models(some, 0 * some)[1:] == pytest.approx((0.143, 0.157, 0), abs=1e-3)


def test_clusters_of_one_size_are_tested_by_their_means():
    a, b = (np.random.default_rng(0).random((2, 12, 30)) < [[[0.6]], [[0.5]]]).astype(float)
    found = compare_outputs(a.ravel(), b.ravel(), np.arange(12).repeat(30))
    gaps = (a - b).sum(1)
    assert found.p_value == pytest.approx(
        stats.permutation_test([gaps], np.sum, permutation_type="samples").pvalue
    )
    assert found[1:3] == pytest.approx(stats.ttest_1samp(gaps / 30, 0).confidence_interval(), abs=2e-3)


def test_a_perfect_score_on_clusters_counts_the_clusters():
    assert estimate(np.ones((1, 96)), np.arange(24).repeat(4)).low == pytest.approx(0.025 ** (1 / 24))


def test_a_row_without_a_cluster_stands_alone_and_one_cluster_is_none():
    assert numbered(["a", "", "b", "a", ""]).tolist() == [0, 1, 2, 0, 3]
    assert numbered("aaa") is numbered("abc") is None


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


def test_four_clusters_that_all_agree_do_not_exclude_no_difference():
    found = compare_outputs(np.ones(200), np.zeros(200), np.arange(200) % 4)
    assert found.p_value == pytest.approx(2 / 2**4)
    assert found.low < 0
