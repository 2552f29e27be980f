"""The search of a pre-training corpus for disambiguating examples (Mueller et al. 2022, section 6)."""

from headstart.corpus.estimate import Assumptions, Estimate, Interval, estimate_examples
from headstart.corpus.scan import SearchSettings
from headstart.corpus.search import search_corpus
from headstart.corpus.summary import Summary
from headstart.infra.executors import SlurmSettings

__all__ = [
    "Assumptions",
    "Estimate",
    "Interval",
    "SearchSettings",
    "SlurmSettings",
    "Summary",
    "estimate_examples",
    "search_corpus",
]
