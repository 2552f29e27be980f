"""How many disambiguating examples a model saw in pre-training (Mueller et al. 2022, section 6)."""

import math
from dataclasses import dataclass

from pydantic import Field

from headstart.infra.errors import InputError
from headstart.infra.settings import Settings


class Assumptions(Settings):
    """What is assumed of the pre-training. The defaults are the paper's, for mT5."""

    training_tokens: float = Field(default=1e12, gt=0)
    english_share: float = Field(default=0.0567, gt=0, le=1)
    tokens_per_sentence: float = Field(default=15, gt=0)
    confidence: float = Field(default=0.95, gt=0, lt=1)

    @property
    def sentences_seen(self) -> float:
        """The number of English sentences seen in pre-training."""
        return self.training_tokens * self.english_share / self.tokens_per_sentence


@dataclass(frozen=True)
class Interval:
    """An estimate and the ends of its confidence interval."""

    value: float
    low: float
    high: float

    def scaled(self, factor: float) -> "Interval":
        """Return the interval multiplied by a factor."""
        return Interval(self.value * factor, self.low * factor, self.high * factor)


@dataclass(frozen=True)
class Estimate:
    """The expected number of disambiguating examples, and the two rates that it rests on."""

    pair_rate: Interval
    relative_clause_rate: Interval
    examples: Interval


def rate(count: int, total: int, confidence: float) -> Interval:
    """Return a proportion with its exact interval (Clopper and Pearson 1934), which holds at a count of 0."""
    from scipy.special import betaincinv  # here, as workers never need it

    if not 0 <= count <= total or total == 0:
        raise InputError(f"{count} of {total} is not a proportion.")
    tail = (1 - confidence) / 2
    low = float(betaincinv(count, total - count + 1, tail)) if count else 0.0
    high = float(betaincinv(count + 1, total - count, 1 - tail)) if count < total else 1.0
    return Interval(count / total, low, high)


def estimate_examples(
    *, pairs: int, sentences: int, subject_relatives: int, parsed: int, assumptions: Assumptions | None = None
) -> Estimate:
    """Estimate how many disambiguating examples a model saw in pre-training.

    It is sentences seen × P(equivalent pair) × P(relative clause on the subject), taken as independent.
    """
    assumptions = assumptions or Assumptions()
    # Two independent intervals at this level hold together at the level asked for.
    each = math.sqrt(assumptions.confidence)
    pair, clause = rate(pairs, sentences, each), rate(subject_relatives, parsed, each)
    both = Interval(pair.value * clause.value, pair.low * clause.low, pair.high * clause.high)
    return Estimate(
        pair_rate=rate(pairs, sentences, assumptions.confidence),
        relative_clause_rate=rate(subject_relatives, parsed, assumptions.confidence),
        examples=both.scaled(assumptions.sentences_seen),
    )
