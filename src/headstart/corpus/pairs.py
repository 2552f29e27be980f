"""Judging two adjacent sentences: candidate, equivalent, disambiguating."""

from collections.abc import Callable
from dataclasses import dataclass

from headstart.corpus.words import Word, opens_with_auxiliary, tokens, words

Tagger = Callable[[str], set[int]]
"""The character offsets of a sentence's auxiliaries."""


@dataclass(frozen=True)
class Pair:
    """Two adjacent sentences and the verdicts on them."""

    first: str
    second: str
    jaccard: float
    candidate: bool  # meets the paper's three criteria
    equivalent: bool  # a declarative and its question, with two auxiliaries or more
    disambiguating: bool  # equivalent, and move-first does not give the question
    single_auxiliary: bool  # a declarative and its question, but every rule gives the same one


def judge(first: str, second: str, tagger: Tagger, min_jaccard: float = 0.7) -> Pair:
    """Decide whether two adjacent sentences are a declarative and its question, and of which kind."""
    one, other = set(tokens(first)), set(tokens(second))
    jaccard = len(one & other) / max(1, len(one | other))
    left, right = words(first), words(second)
    candidate = (
        jaccard >= min_jaccard  # the paper says "above", but its scripts let the threshold pass
        and opens_with_auxiliary(first) != opens_with_auxiliary(second)
        and min(_distinct_auxiliaries(left), _distinct_auxiliaries(right)) >= 2
    )
    for text, declarative, question in ((first, left, right), (second, right, left)):
        sites = _fronting_sites(declarative, question)
        if sites and not text.rstrip("\"'”’)]»! ").endswith("?"):
            # Where several sites give the same question, move-first gets the benefit of the doubt.
            site = sites[0]
            # An auxiliary follows its subject, so the first word ("Will Smith", "May") is not one.
            passed_over = _has_auxiliary(declarative[1:site], text, tagger)
            several = passed_over or any(word.listed for word in declarative[:site] + declarative[site + 1 :])
            return Pair(first, second, jaccard, candidate, several, passed_over, not several)
    return Pair(first, second, jaccard, candidate, False, False, False)


def _distinct_auxiliaries(sentence: list[Word]) -> int:
    return len({(word.readings, word.negated) for word in sentence if word.listed})


def _fronting_sites(declarative: list[Word], question: list[Word]) -> list[int]:
    """The places in the declarative from which moving an auxiliary to the front gives the question."""
    if len(declarative) != len(question) or len(question) < 2 or not question[0].may_be_auxiliary:
        return []
    width = 2 if question[0].negated else 1
    fronted, rest = question[:width], question[width:]
    arent_i = [word.form for word in question[:3]] == ["are", "n't", "i"]
    sites = []
    for site in range(1, len(declarative) - width + 1):
        moved = declarative[site : site + width]
        fits = _same(moved, fronted) or (arent_i and "am" in moved[0].readings and "not" in moved[1].readings)
        if fits and _same(declarative[:site] + declarative[site + width :], rest):
            sites.append(site)
    return sites


def _same(one: list[Word], other: list[Word]) -> bool:
    return all(a.readings & b.readings for a, b in zip(one, other, strict=True))


def _has_auxiliary(span: list[Word], sentence: str, tagger: Tagger) -> bool:
    possible = [word for word in span if word.may_be_auxiliary]
    if any(not word.ambiguous for word in possible):
        return True
    return bool(possible) and not tagger(sentence).isdisjoint(word.offset for word in possible)
