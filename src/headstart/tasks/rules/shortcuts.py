"""The search for a shortcut: a surface rule that would pass the test that the correct rule passes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Postfix, Prefix

from headstart.tasks.rules.choice import Words
from headstart.tasks.rules.sentences import Row, Sentence, sentences_of
from headstart.tasks.rules.structures import CREDITED, Structures
from headstart.tasks.rules.surface import MOST_WORDS, PLAIN, Surface, SurfaceRule, position, shifted

MOST_ROWS = 800
"""How many rows of a split are searched."""
_FAMILIAR = 0.9  # the share that a shortcut must get of the rows on which the rules agree
_FEWEST = 16  # contested rows
_MOST_TRIED = 40
_PER_PART = 0.001  # what each part of a rule costs, so that the shorter of two equal rules wins
_OFFSETS = {0: "", 1: "the word after ", -1: "the word before "}

_Right = NDArray[np.bool_]


class Shortcut(NamedTuple):
    """A surface rule in words, which is right on that `share` of `n` held-out rows where the rules differ.

    The rule is empty if none was found, and `n` is 0 if the rows could not be searched.
    """

    rule: str = ""
    share: float = 0.0
    n: int = 0


def find_shortcut(splits: Mapping[str, Sequence[Row]]) -> Shortcut:
    """Choose surface rules on half of the rows, and return the first that passes on the other half.

    Each split's rows should be a `spread` of at most `MOST_ROWS`.
    """
    names = tuple(name for name, split in splits.items() for _ in split)
    return _search(names, tuple(row for split in splits.values() for row in split))


@lru_cache(maxsize=16)  # a study's checks and then its report ask about the same rows
def _search(names: tuple[str, ...], rows: tuple[Row, ...]) -> Shortcut:
    short = [each for each in zip(names, sentences_of(rows), strict=True) if len(each[1].words) < MOST_WORDS]
    sentences = [sentence for _, sentence in short]
    contested = np.array([each.contested for each in sentences], bool)
    if contested.sum() < _FEWEST or not (decisions := _decisions(sentences)):
        return Shortcut()
    fit = np.arange(len(sentences)) % 2 == 0
    kinds = [(name, each.tags, each.shape.tree * each.shape.parsed) for name, each in short]
    structures, kind_of = Structures(kinds), np.arange(len(kinds))
    # Every split and set of tags counts alike, so that a rule cannot win by giving up a rare one.
    _, group, sizes = np.unique([repr(kind[:2]) for kind in kinds], return_inverse=True, return_counts=True)
    weights = fit / np.maximum(sizes[group], 20)

    def passes(right: _Right) -> bool:
        for rows, bar in ((contested, CREDITED), (~contested, _FAMILIAR)):
            if any(right[rows & half].sum() < bar * (rows & half).sum() for half in (fit, ~fit)):
                return False
        return not structures.failure(kind_of[contested], right[contested])

    parts, right, held_out = [], np.ones(len(sentences), bool), contested & ~fit
    for decision in decisions:
        tried = islice(_candidates(decision, fit, weights), _MOST_TRIED)
        name, right = next(((name, both) for name, own in tried if passes(both := right & own)), ("", right))
        if not name:
            return Shortcut(n=int(held_out.sum()))
        parts.append(f"{decision.verb} {name}")
    return Shortcut(", and ".join(parts), float(right[held_out].mean()), int(held_out.sum()))


@dataclass(frozen=True)
class _Decision:
    """Something that the correct rule decides by picking a word, once or several times in a row.

    Attributes:
        rows: The row of each case.
        seen: The words and classes among which each case picks.
        judge: Given the cases that may be learned from, the ways to use a rule, and where each is right.
    """

    verb: str
    rows: NDArray[np.intp]
    seen: Sequence[tuple[Words, Sequence[str]]]
    judge: Callable[[SurfaceRule, _Right], Iterator[tuple[str, _Right]]]


def _candidates(
    decision: _Decision, fit: _Right, weights: NDArray[np.float64]
) -> Iterator[tuple[str, _Right]]:
    """Single rules, and pairs with a test between them, the best first. Each comes with its right rows."""
    surface, weights = Surface(decision.seen), weights[decision.rows]
    distinct: dict[bytes, tuple[str, int, _Right]] = {}
    for rule in sorted(surface.rules(), key=lambda rule: rule.size):
        for name, right in decision.judge(rule, fit[decision.rows]):
            if np.count_nonzero(right) > len(right) * (0.05 if rule.size <= PLAIN else 0.5):
                distinct.setdefault(right.tobytes(), (name, rule.size, right))
    if not distinct:
        return
    names, sizes, rights = zip(*distinct.values(), strict=True)
    scores = np.array(rights) * (weights / weights.sum())
    alone = scores.sum(1) - _PER_PART * np.array(sizes)
    found = [(alone[at], names[at], rights[at]) for at in np.argsort(-alone, kind="stable")[:_MOST_TRIED]]
    # A test is a condition, and a short rule has only one. So the rules on both sides of a test are plain.
    plain = sum(size <= PLAIN for size in sizes)
    for test, passed in surface.tests().items() if plain else ():
        inside = scores[:plain] @ passed
        one, two = (inside - _PER_PART * np.array(sizes[:plain])).argmax(), (alone[:plain] - inside).argmax()
        score = inside[one] + alone[two] - inside[two] - _PER_PART * (1 + sizes[one])
        name = f"{names[one]} if {test}, else {names[two]}"
        found += [(score, name, np.where(passed, rights[one], rights[two]))] * int(one != two)
    for _, name, right in sorted(found, key=lambda each: -round(float(each[0]), 4)):
        yield name, np.bincount(decision.rows, ~right, len(fit)) == 0


def _decisions(sentences: Sequence[Sentence]) -> list[_Decision]:
    """Where the first and the last change is made, if the rules differ in that; or else which forms are written."""
    contested = [each for each in sentences if each.contested]
    if _changes_forms_only(contested):
        return [_agreement(sentences)]
    if (
        np.median([(Counter(each.words) - Counter(each.target)).total() for each in contested]) > 1
        and np.median([_first_change(each.words, each.target) for each in contested]) == 0
    ):
        return []  # Phrases that move and also change their case cannot be traced to their places.
    found = []
    for place in (_first_change, _last_change):
        differ = (
            len({place(each.words, output) for output in each.outputs.values()}) > 1 for each in contested
        )
        if sum(differ) >= CREDITED * len(contested):
            found.append(np.array([place(each.words, each.target) for each in sentences]))
    if len(found) == 2:
        _, rows_by_distance = np.unique(found[1] - found[0], return_counts=True)
        if rows_by_distance.max() >= _FAMILIAR * len(sentences):
            found.pop()  # the one follows from the other
    verbs = ["act on"] if len(found) == 1 else ["start at", "stop at"]
    return [_place(verb, sentences, places) for verb, places in zip(verbs, found, strict=False)]


def _first_change(words: Words, output: Words) -> int:
    """The length of the longest beginning of the source that stands anywhere in the output."""
    return max(
        (Prefix.similarity(words, output[at:]) for at in range(len(output)) if output[at] == words[0]),
        default=0,
    )


def _last_change(words: Words, output: Words) -> int:
    return max(0, len(words) - 1 - Postfix.similarity(words, output))


def _place(verb: str, sentences: Sequence[Sentence], places: NDArray[np.int64]) -> _Decision:
    def judge(rule: SurfaceRule, _: _Right) -> Iterator[tuple[str, _Right]]:
        for offset, words in _OFFSETS.items() if rule.size else [(0, "")]:
            yield words + rule.name, shifted(rule.picked, offset) == 1 << places

    return _Decision(
        verb, np.arange(len(sentences)), [(each.words, each.shape.labels) for each in sentences], judge
    )


def _changed(sentence: Sentence, output: Words) -> list[int]:
    return [at for at, (old, new) in enumerate(zip(sentence.words, output, strict=True)) if old != new]


def _changes_forms_only(contested: Sequence[Sentence]) -> bool:
    """Whether the rules replace the same words, and differ only in what they write there."""
    alike = (
        all(len(output) == len(each.words) for output in each.outputs.values())
        and len({tuple(_changed(each, output)) for output in each.outputs.values()}) == 1
        for each in contested
    )
    return 2 * sum(alike) > len(contested)


def _agreement(sentences: Sequence[Sentence]) -> _Decision:
    """Each replaced word picks an earlier one. That is right if the picked word predicts which form is written."""
    forms, cases = defaultdict(set), []
    for row, each in enumerate(sentences):
        outputs = [output for output in each.outputs.values() if len(output) == len(each.words)]
        for at in _changed(each, each.target) if each.target in outputs else ():
            forms[each.words[at]].update(written := {output[at] for output in outputs})
            cases += [(row, at)] * (len(written) > 1 or not each.contested)
    # Paradigms are lined up by length, as "sleep, sleeps" with "read, reads".
    ranks = {word: sorted(each, key=lambda form: (len(form), form)) for word, each in forms.items()}
    wanted = np.array([ranks[sentences[row].words[at]].index(sentences[row].target[at]) for row, at in cases])
    numbers: dict[str, int] = {}
    words = np.zeros((len(cases), MOST_WORDS + 1), int)  # the last column is for "no word"
    for case, (row, at) in enumerate(cases):
        words[case, :at] = [numbers.setdefault(word, len(numbers) + 1) for word in sentences[row].words[:at]]
    count = wanted.max() + 1

    def judge(rule: SurfaceRule, fit: _Right) -> Iterator[tuple[str, _Right]]:
        picked = words[np.arange(len(cases)), position(rule.picked)]
        votes = np.bincount((picked * count + wanted)[fit], minlength=(len(numbers) + 1) * count)
        yield rule.name, (votes.reshape(-1, count).argmax(1)[picked] == wanted) & (picked > 0)

    seen = [(sentences[row].words[:at], sentences[row].shape.labels[:at]) for row, at in cases]
    return _Decision("of the words before it, agree with", np.array([row for row, _ in cases]), seen, judge)
