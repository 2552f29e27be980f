"""The measures, intervals and tests that a report contains, as a paper states them."""

from collections.abc import Iterator

from headstart.analysis.conclusions import Conclusions
from headstart.analysis.frames import rows_of
from headstart.analysis.statistics import MIN_SEEDS
from headstart.infra.text import code_span, listed
from headstart.tasks.rules.structures import CREDITED


def statistics_in_words(found: Conclusions) -> Iterator[str]:
    """Yield a sentence for each method that some figure of the report rests on."""
    mains: dict[str, list[str]] = {}
    for each in rows_of(found.columns[found.columns["main"]]):
        score = f"{code_span(each.metric)} on {code_span(each.split)}"
        mains.setdefault(score, []).append(code_span(found.study.family(each.task)))
    if scores := [score + f" for {listed(tasks)}" * (len(mains) > 1) for score, tasks in mains.items()]:
        yield f"The main score is {listed(scores, most=len(scores))}."
    if found.exposure["seen"].any():
        yield "Evaluated rows that a model had met in training were left out of its scores and comparisons."
    if any(each.splits for each in rows_of(found.verdicts)):
        yield (
            f"A run is called hierarchical or linear only if it makes that rule's choice in at least {CREDITED:.0%} "
            "of the rows on which the rules differ."
        )
    yield from _intervals(found)
    yield from _tests(found)
    if len(found.probed):
        yield (
            "A structural probe [@hewitt2019] was fitted to each layer on training sentences. Its UUAS is that of "
            "the layer that was best on held-out ones."
        )
    if len(found.lines) and len(found.head_starts):
        yield (
            "A head start is the number of training rows at which the other model reaches the same score, "
            "interpolated on the logarithm of the size, with an interval from resampling."
        )


def _intervals(found: Conclusions) -> Iterator[str]:
    seeds = found.summary["seeds"]
    if len(seeds):
        yield "Scores have 95% Clopper–Pearson intervals over the evaluated rows [@clopper1934]."
    if (seeds >= MIN_SEEDS).any():
        yield f"With {MIN_SEEDS} or more seeds, these are widened for the variance between seeds [@korn1998]."
    if seeds.between(2, MIN_SEEDS - 1).any():
        yield f"With fewer than {MIN_SEEDS} seeds, an interval spans those of the single runs."
    if found.summary["clusters"].any():
        yield "Rows that come in clusters were not taken as independent: the variance is over clusters [@korn1998]."


def _tests(found: Conclusions) -> Iterator[str]:
    clustered = {(each.task, each.split) for each in rows_of(found.summary) if each.clusters}
    used = set()
    for each in rows_of(found.comparisons):
        seeded = any(found.study.record(each.task, model).seeded for model in (each.model, each.against))
        way = "few" if each.few_seeds else "seeds" if seeded else "fixed"
        used.add(way if way == "seeds" or (each.task, each.split) not in clustered else f"{way} in clusters")
    yield from (text for way, text in _TESTS.items() if way in used)
    if found.comparisons["p_corrected"].notna().any():
        yield "The p-values of each task's main score were corrected by Holm's method [@holm1979]."


_FEW = f"Where a model has fewer than {MIN_SEEDS} seeds, a difference has no test, and its interval spans"
_TESTS = {
    "seeds": "Models were compared on the same rows by a t-test with the variance of both the seeds and the rows' "
    "paired differences.",
    "fixed": "Systems without a seed were compared by McNemar's exact test [@mcnemar1947], with an adjusted Wald "
    "interval [@bonett2012].",
    "fixed in clusters": "On clustered rows, systems without a seed were compared by an exact sign-flip test.",
    "few": f"{_FEW} the paired intervals [@bonett2012] of all pairs of runs.",
    "few in clusters": f"{_FEW}, on clustered rows, the paired t intervals of all pairs of runs.",
}
