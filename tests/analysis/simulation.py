"""The simulation behind docs/statistics.md. `python -m tests.analysis.simulation` prints its tables."""

import numpy as np
from scipy.special import expit, logit

from headstart.analysis.head_start import match
from headstart.analysis.statistics import UNSEEN, compare_models, estimate_over_seeds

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
    "0.95, but one in five 0.5": outcomes(0.5, 0.95, 0.95, 0.95, 0.95),
    "0.98, but one in five 0.02": outcomes(0.02, 0.98, 0.98, 0.98, 0.98),
}


def draw(chance, skills, hardness):
    return (chance.random((len(skills), len(hardness))) < expit(skills[:, None] - hardness)).astype(float)


def simulate(world, seeds, others, unseen, trials, items=ITEMS):
    """Return how often the interval covers the truth, and how often two samples of the world differ at 0.05."""
    (skills, spread), chance = WORLDS[world], np.random.default_rng(0)
    truth = expit(skills(chance, 10**5) - chance.normal(0, spread, 10**5)).mean()
    covered = rejected = 0
    for _ in range(trials):
        hardness = chance.normal(0, spread, items)
        a, b = (draw(chance, skills(chance, count), hardness) for count in (seeds, others))
        _, low, high = estimate_over_seeds(a, unseen)
        covered += low <= truth <= high
        rejected += compare_models(a, b, unseen).p_value < 0.05
    return covered / trials, rejected / trials


def simulate_head_start(seeds, trials):
    """Return how often the interval covers the truth. Skill grows with log size, and 100 examples equal 300."""
    chance, sizes, covered = np.random.default_rng(0), [100, 200, 400, 800], 0
    for _ in range(trials):
        hardness = chance.normal(0, 1.5, ITEMS)
        model, *baseline = (
            draw(chance, chance.normal(np.log(size / 250), 0.3, seeds), hardness) for size in (300, *sizes)
        )
        ((_, _, low, high, _),) = match([model], baseline, sizes)
        covered += low <= 300 <= high
    return covered / trials


def simulate_difference(world, seeds, unseen, trials):
    """Return how often the interval covers the difference between this world and one whose seeds all score 0.5."""
    (skills, spread), chance, covered = WORLDS[world], np.random.default_rng(0), 0
    truth = expit(skills(chance, 10**5) - chance.normal(0, spread, 10**5)).mean() - 0.5
    for _ in range(trials):
        hardness = chance.normal(0, spread, ITEMS)
        a, b = draw(chance, skills(chance, seeds), hardness), draw(chance, np.zeros(seeds), hardness)
        _, low, high, _ = compare_models(a, b, unseen)
        covered += low <= truth <= high
    return covered / trials


def main(trials=1000):
    designs = [*((n, n) for n in range(1, 11)), (1, 10), (3, 10), (5, 10), (8, 10)]
    for unseen in (0, UNSEEN):
        print(f"\nunseen = {unseen}\n\n| Seeds | {' | '.join(WORLDS)} |\n|{'---|' * (len(WORLDS) + 1)}")
        for seeds, others in designs:
            cells = (simulate(world, seeds, others, unseen, trials) for world in WORLDS)
            label = seeds if seeds == others else f"{seeds} and {others}"
            print(
                f"| {label} | {' | '.join(f'{100 * a:.0f} / {100 * b:.0f}' for a, b in cells)} |", flush=True
            )
        for seeds in (5, 10):
            cells = (f"{100 * simulate_difference(world, seeds, unseen, trials):.0f}" for world in WORLDS)
            print(f"| {seeds}, a difference | {' | '.join(cells)} |", flush=True)
    for seeds in (5, 10):
        print(
            f"The head start's interval with {seeds} seeds covers {simulate_head_start(seeds, trials // 5):.1%}."
        )


if __name__ == "__main__":
    main()
