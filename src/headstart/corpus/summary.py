"""The totals of a search, and the estimates that follow from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

from headstart.corpus.estimate import Assumptions, Estimate, Interval, estimate_examples, rate
from headstart.corpus.parts import FileResult
from headstart.corpus.scan import Counts
from headstart.version import __version__

FEW_RELATIVES = 10


@dataclass(kw_only=True)
class Summary(Counts):
    """The content of summary.json. An estimate is None where there are no sentences to base it on."""

    estimate: Estimate | None
    estimate_from_candidates: Estimate | None  # with the similarity filter, as in the paper
    direct_estimate: Interval | None  # from the disambiguating pairs, assuming no independence
    assumptions: dict[str, float]
    method: dict[str, object]
    cut_files: list[str]  # always empty, since a cut file fails the search
    warnings: list[str]
    files: list[dict[str, Any]]


def summarise(results: Sequence[FileResult], assumptions: Assumptions) -> Summary:
    """Add up the files' counts, and estimate the examples seen in pre-training."""
    totals = {field.name: sum(getattr(r.counts, field.name) for r in results) for field in fields(Counts)}
    counts = Counts(**totals)

    def estimate(pairs: int) -> Estimate | None:
        if not counts.sampled_sentences:
            return None
        return estimate_examples(
            pairs=pairs,
            sentences=counts.sentences,
            subject_relatives=counts.subject_relatives,
            parsed=counts.sampled_sentences,
            assumptions=assumptions,
        )

    direct = None
    if counts.sentences:
        found = rate(counts.disambiguating_pairs, counts.sentences, assumptions.confidence)
        direct = found.scaled(assumptions.sentences_seen)
    return Summary(
        **totals,
        estimate=estimate(counts.equivalent_pairs),
        estimate_from_candidates=estimate(counts.equivalent_candidates),
        direct_estimate=direct,
        assumptions=assumptions.model_dump() | {"sentences_seen": assumptions.sentences_seen},
        method={"headstart": __version__} | results[0].method.flat(),
        cut_files=[],
        warnings=list(_warnings(results, counts)),
        files=[result.model_dump(exclude={"method", "modified_ns"}) for result in results],
    )


def _warnings(results: Sequence[FileResult], counts: Counts) -> Iterator[str]:
    first_with: dict[str, str] = {}
    for result in results:
        if broken := result.counts.broken_lines:
            yield f"{result.path}: skipped {broken:,} broken line(s), first line {result.first_broken_line}."
        if not result.counts.sentences:
            yield f"{result.path} holds no sentences."
        elif (twin := first_with.setdefault(result.sha256, result.path)) != result.path:
            yield f"{result.path} is a copy of {twin}. Both are counted, so the intervals are too narrow."
    if counts.subject_relatives < FEW_RELATIVES and counts.sampled_sentences < counts.sentences:
        yield (
            f"Only {counts.subject_relatives} of the {counts.sampled_sentences:,} sampled sentences have a "
            "relative clause on the subject, too few for a useful estimate. Raise the sample rate."
        )
