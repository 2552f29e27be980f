import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from headstart.analysis.efficiency import examples_needed
from headstart.analysis.statistics import estimate, paired_p

TRIALS, SEEDS, ITEMS = 2000, 5, 140
# Each draws the skill of some seeds, on the logit scale.
WORLDS = {
    "seeds alike": lambda chance, count: np.full(count, 1.0),
    "seeds apart": lambda chance, count: chance.normal(1, 0.7, count),
    "near the ceiling": lambda chance, count: chance.normal(5, 0.5, count),
    "two modes": lambda chance, count: chance.choice([-4.0, 4.0], count),
}


def draw(chance, world, hardness):
    return (chance.random((SEEDS, ITEMS)) < expit(world(chance, SEEDS)[:, None] - hardness)).astype(float)


@pytest.mark.parametrize("name", WORLDS)
def test_intervals_cover_the_truth_and_a_true_null_is_rarely_rejected(name):
    chance, world = np.random.default_rng(0), WORLDS[name]
    truth = expit(world(chance, 10**6) - chance.normal(0, 1.5, 10**6)).mean()
    covered = rejected = 0
    for _ in range(TRIALS):
        hardness = chance.normal(0, 1.5, ITEMS)
        a, b = draw(chance, world, hardness), draw(chance, world, hardness)
        _, low, high = estimate(a)
        covered += low <= truth <= high
        rejected += paired_p(a, b) < 0.05
    print(f"{name}: covered {covered / TRIALS:.3f}, rejected {rejected / TRIALS:.3f}")
    assert covered / TRIALS >= 0.92
    assert rejected / TRIALS <= 0.07


def test_a_real_difference_is_found_and_like_seeds_give_a_narrow_interval():
    chance, world = np.random.default_rng(0), WORLDS["seeds alike"]
    found = 0
    for _ in range(100):
        hardness = chance.normal(0, 1.5, ITEMS)
        a = draw(chance, world, hardness)
        found += paired_p(a, draw(chance, world, hardness + 1)) < 0.05
        assert estimate(a).high - estimate(a).low < 0.25
    assert found > 80


@pytest.mark.parametrize("right", [0, 1, 100, 139, 140])
def test_one_run_agrees_with_scipy(right):
    scores = (np.arange(140) < right).astype(float)[None]
    assert estimate(scores) == pytest.approx((right / 140, *stats.binomtest(right, 140).proportion_ci()))
    other = (np.arange(140) % 3 > 0).astype(float)[None]
    wins, losses = int((scores > other).sum()), int((scores < other).sum())
    assert paired_p(scores, other) == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)


def test_the_ends_of_the_scale_and_identical_systems():
    assert estimate(np.ones((5, 100))) == pytest.approx((1, 0.025 ** (1 / 100), 1))
    assert estimate(np.zeros((5, 100))) == pytest.approx((0, 0, 1 - 0.025 ** (1 / 100)))
    scores = draw(np.random.default_rng(0), WORLDS["seeds apart"], 0)
    assert (
        paired_p(scores, scores) == paired_p(scores[:1], scores[:1]) == paired_p(*[np.ones((5, 9))] * 2) == 1
    )


def test_where_items_do_not_matter_the_test_is_welchs():
    a, b = np.array([0.7, 0.8, 0.75]), np.array([0.5, 0.72, 0.6, 0.55])
    expected = stats.ttest_ind(a, b, equal_var=False).pvalue
    assert paired_p(a[:, None].repeat(9, 1), b[:, None].repeat(9, 1)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("accuracy", "needed"), [(0.1, 0), (0.4, 200), (0.6, 400), (0.65, 1600 * 4**0.5), (0.9, np.inf)]
)
def test_examples_needed_by_hand(accuracy, needed):
    assert examples_needed([100, 400, 1600, 6400], np.array([0.2, 0.6, 0.5, 0.8]), accuracy) == pytest.approx(
        needed
    )
