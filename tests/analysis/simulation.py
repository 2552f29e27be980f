"""The simulation behind docs/statistics.md. `python -m tests.analysis.simulation` prints its figures."""

from tempfile import TemporaryDirectory

import numpy as np
from scipy.special import expit, logit

from headstart.analysis.conclusions import Conclusions
from headstart.analysis.head_start import match
from headstart.analysis.statistics import compare_models, compare_outputs, estimate
from headstart.report.tables import TaskTables
from headstart.report.worth import worth
from tests.analysis.folders import Folder, plain_rows

ITEMS = 200


def outcomes(*scores):
    """A world in which each seed gets one of these scores, and all items are equally hard."""
    return lambda chance, count: logit(chance.choice(scores, count)), 0


# Each world draws the skill of some seeds on the logit scale, and has a spread of the items' difficulty.
WORLDS = {
    "All alike": (lambda chance, count: np.full(count, 1.0), 1.5),
    "Spread out": (lambda chance, count: chance.normal(1, 0.7, count), 1.5),
    "Near 100%": (lambda chance, count: chance.normal(5, 0.5, count), 1.5),
    "0.02 or 0.98": outcomes(0.02, 0.98),
    "0.53, 0.58 or 0.91": outcomes(0.53, 0.58, 0.91),
    "0.98, but one in five 0.02": outcomes(0.02, 0.98, 0.98, 0.98, 0.98),
}
# The number of rows in each cluster.
CLUSTERS = {
    "67 clusters of 100 rows": [100] * 67,
    "24 clusters of 4 rows": [4] * 24,
    "8 clusters of 10 to 200 rows": [10, 10, 20, 20, 40, 80, 120, 200],
}


def draw(chance, skills, hardness):
    return (chance.random((len(skills), len(hardness))) < expit(skills[:, None] - hardness)).astype(float)


def simulate(world, seeds, others, trials, sizes=None, quirks=0.0, resample=True):
    """Return how often the interval covers the truth, and how often two equal models differ at 0.05.

    Each model has its own `quirks`: the deviation of what an item or a cluster is worth to it alone.
    """
    (skills, spread), chance = WORLDS[world], np.random.default_rng(0)
    truth = expit(skills(chance, 10**5) - chance.normal(0, np.hypot(spread, quirks), 10**5)).mean()
    units = np.repeat(np.arange(len(sizes)), sizes) if sizes else np.arange(ITEMS)
    clusters, covered, rejected = units if sizes and resample else None, 0, 0
    for _ in range(trials):
        hardness = chance.normal(0, spread, units[-1] + 1)
        a, b = (
            draw(chance, skills(chance, count), chance.normal(hardness, quirks)[units])
            for count in (seeds, others)
        )
        _, low, high = estimate(a, clusters)
        covered += low <= truth <= high
        found = compare_models(a, b, clusters) if seeds > 1 else compare_outputs(a[0], b[0], clusters)
        rejected += found.p_value < 0.05
    return covered / trials, rejected / trials


def simulate_report(gain, trials, items=1000):
    """Return how often the findings report a `gain` on `gen` over a baseline at 0.5 as significant.

    Four models have five seeds each, whose scores have a deviation of 0.025. Only one has the gain.
    """
    means = {"better": 0.5 + gain, "base": 0.5, "same": 0.5, "also": 0.5}
    with TemporaryDirectory() as path:
        folder = Folder(path, splits=plain_rows(train=4, test=20, gen=items), baseline="base")
        for model in means:
            folder.add_seeds(model, [1] * 5)
        study = folder.results()._conclusions.study
    chance, found = np.random.default_rng(0), 0
    for _ in range(trials):
        for (_, model, _), splits in study.items.items():
            right = items * chance.normal(means[model], 0.025)
            splits["gen"]["exact_match"] = 1.0 * (chance.permutation(items) < right)
        conclusions = Conclusions(study)
        sentences = worth(conclusions, TaskTables(conclusions, "q"))
        found += any(
            "not significant" not in each for each in sentences if each.startswith("better") or not gain
        )
    return found / trials


def simulate_head_start(seeds, trials, sizes=None, quirks=0.0):
    """Return how often the interval covers the truth. Skill grows with log size, and 100 examples equal 300."""
    chance, tried, covered = np.random.default_rng(0), [100, 200, 400, 800], 0
    units = np.repeat(np.arange(len(sizes)), sizes) if sizes else np.arange(ITEMS)
    for _ in range(trials):
        hardness = chance.normal(0, 1.5, units[-1] + 1)
        ours, theirs = (chance.normal(hardness, quirks)[units] for _ in range(2))
        model, *baseline = (
            draw(chance, chance.normal(np.log(size / 250), 0.1, seeds), theirs if size in tried else ours)
            for size in (300, *tried)
        )
        ((*_, low, high),) = match([model], baseline, tried, units if sizes else None)
        covered += low <= 300 <= high
    return covered / trials


def main(trials=1000):
    def row(label, cells):
        print(f"| {label} | {' | '.join(f'{100 * a:.0f} / {100 * b:.0f}' for a, b in cells)} |", flush=True)

    print("| | 5 seeds | 10 seeds | No seed |\n|---|---|---|---|")
    for world in WORLDS:
        row(world, (simulate(world, seeds, seeds, trials) for seeds in (5, 10)))
    row("Items suit one model", (simulate("All alike", n, n, trials, quirks=2) for n in (5, 10, 1)))
    for name, sizes in CLUSTERS.items():
        row(name, (simulate("All alike", n, n, trials, sizes, quirks=0.5) for n in (5, 10, 1)))
    sizes = CLUSTERS["67 clusters of 100 rows"]
    row("67, taken as rows", (simulate("All alike", n, n, trials, sizes, 0.5, False) for n in (5, 10, 1)))
    for name, sizes in {"independent rows": None, **CLUSTERS}.items():
        print(f"The head start, {name}: covered {simulate_head_start(5, trials // 5, sizes, 0.5):.1%}")
    for gain, items in ((0.1, 1000), (0.1, 200), (0, 1000)):
        print(f"A gain of {gain} on {items} rows is found in {simulate_report(gain, trials // 2, items):.1%}")


if __name__ == "__main__":
    main()
