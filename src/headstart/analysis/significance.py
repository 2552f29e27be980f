"""Paired tests on the same items."""

from collections.abc import Sequence


def sign_test(differences: Sequence[float]) -> float:
    """The exact two-sided p-value. On scores of 0 and 1 this is McNemar's test. No difference gives 1."""
    from scipy.stats import binomtest  # slow to import, and one system alone needs no test

    wins, losses = sum(each > 0 for each in differences), sum(each < 0 for each in differences)
    return float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values corrected for being several (Holm 1979)."""
    corrected, floor = [1.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = corrected[at] = max(floor, min(1.0, (len(p_values) - rank) * p_values[at]))
    return corrected
