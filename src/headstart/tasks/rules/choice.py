"""Whether an output makes a rule's choice, however badly it carries that choice out.

Two rules' outputs differ in a few stretches of words. Each stretch is a decision, unless it is only the gap
that a moved word left behind. An output makes a rule's choice if it has that rule's side of every decision.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from rapidfuzz.distance import Editops, Indel, LCSseq

from headstart.infra.text import tokens

Words = tuple[str, ...]

# The letters that inflection leaves of an output's first two words. An article may keep only one: der, die, das.
_STEMS = (1, 3)


def words_of(text: str) -> Words:
    """Return a text's words without their initial capitals, and without the punctuation that ends it."""
    words = tokens(text)
    while len(words) > 1 and not any(map(str.isalnum, words[-1])):
        words.pop()
    return tuple(words if text.islower() else (word[:1].lower() + word[1:] for word in words))


def chosen_rules(source: str, outputs: Mapping[str, str], prediction: str) -> set[str]:
    """Return the rules whose choice a prediction makes, given every rule's output.

    Where all the rules agree there is nothing to choose, and only their whole output counts.
    """
    words = words_of(prediction)
    by_rule = {rule: words_of(text) for rule, text in outputs.items()}
    distinct = tuple(dict.fromkeys(by_rule.values()))
    if words in distinct or len(distinct) == 1:
        # Rules may differ in no more than a capital or a final mark.
        same = {rule for rule, output in by_rule.items() if output == words}
        exact = {rule for rule in same if tokens(outputs[rule]) == tokens(prediction)}
        return exact if exact or len(distinct) == 1 else same
    made = {choice.output: choice for choice in _choices(words_of(source), distinct) if choice.made_by(words)}
    if any(not choice.opposed.isdisjoint(made) for choice in made.values()):
        return set()
    return {rule for rule, output in by_rule.items() if output in made}


class _Stretch(NamedTuple):
    """Where one rule's output has `own` from position `start`, another's has `other`."""

    start: int
    own: Words
    other: Words

    def filled(self, output: Words, words: Words) -> Words:
        return (*output[: self.start], *words, *output[self.start + len(self.own) :])


class _Choice:
    """One rule's side of the decisions on a row.

    Attributes:
        opposed: The other rules' outputs from which it differs in more than a gap.
    """

    def __init__(self, source: Words, output: Words, others: set[Words]) -> None:
        self.output, self.opposed = output, set[Words]()
        self._acts: set[_Stretch] = set()  # where this rule writes or deletes something
        self._leaves: set[_Stretch] = set()  # where only another rule does
        self._twins: list[tuple[Words, Words]] = []
        gaps = set()
        for other in others:
            # "saltan no" against "no saltan" can be aligned on either word, and each direction finds one way.
            both = Indel.editops(output, other), Indel.editops(other, output).inverse()
            ways = [
                {each: _is_gap(each, source, output, other) for each in _stretches(output, other, edits)}
                for edits in both[: 1 + (both[0] != both[1])]
            ]
            for stretch, gap in next((way for way in ways if all(way.values())), ways[0] | ways[-1]).items():
                if not gap:
                    self.opposed.add(other)
                    side = self._leaves if _is_left_alone(stretch, source, output, other) else self._acts
                    side.add(stretch)
                elif stretch.other:
                    gaps.add(stretch)
        for stretch in gaps:
            self._add_move(stretch, source)

    def _add_move(self, gap: _Stretch, source: Words) -> None:
        """The moved words must land, and not come from another place where the source has the same words."""
        moved, copied = gap.other, gap.filled(self.output, gap.other)
        for at in _places(moved, copied):
            if _neighbours_kept(source, copied, at, len(moved)) == 2:
                twin = (*copied[:at], *copied[at + len(moved) :])
                self._twins.append((twin, ("", *twin, "")[at : at + 2]))
        landings = (
            at
            for at in _places(moved, self.output)
            if not _neighbours_kept(source, self.output, at, len(moved))
        )
        self._acts |= {_Stretch(at, moved, ()) for at in landings}

    def made_by(self, words: Words) -> bool:
        """A word counts as present if the output has less in common with the prediction without it."""
        shared, ended = LCSseq.similarity(words, self.output), ("", *words, "")
        return (
            (bool(self._acts) or 2 * shared > len(self.output))
            and all(self._acts_in(stretch, words, shared) for stretch in self._acts)
            and not any(self._rival_acts_in(stretch, words, shared) for stretch in self._leaves)
            and not any(
                _places(gap, ended) and LCSseq.similarity(words, twin) > shared for twin, gap in self._twins
            )
        )

    def _acts_in(self, stretch: _Stretch, words: Words, shared: int) -> bool:
        start, own, other = stretch
        if start == 0 and len(own) == 1:  # The first word needs no aligning, so nothing after it can mislead.
            return words[:1] == own
        own_found, other_found = self._found(stretch, words, shared)
        if not own:  # A deleted word is gone, but not with all that surrounds it.
            beside = min(start, len(self.output) - 1)
            return 2 * other_found <= len(other) and _needs(self.output, beside, 1, words)
        if 2 * own_found < len(own) or own_found * len(other) < other_found * len(own):
            return False
        if not _opens(stretch, words):
            return False
        if len(own) == 1:
            return True
        # A phrase is known by its first two words, in any inflection. A bare modifier's phrase began before it.
        head = range(start, start + 2) if other or start < 2 else range(start - 2, start + 1)
        initials, predicted = (tuple(word[0] for word in each) for each in (self.output, words))
        begins = all(_needs(initials, at, 1, predicted) for at in head)
        return begins and _needs(self.output, start + len(own) - 2, 2, words)

    def _rival_acts_in(self, stretch: _Stretch, words: Words, shared: int) -> bool:
        own_found, other_found = self._found(stretch, words, shared)
        if stretch.other:
            return 2 * other_found > len(stretch.other)
        gap = ("", *stretch.filled(self.output, ()), "")[stretch.start : stretch.start + 2]
        return not own_found and bool(_places(gap, ("", *words, "")))

    def _found(self, stretch: _Stretch, words: Words, shared: int) -> tuple[int, int]:
        """How many of the stretch's own words the prediction has there, and how many of the other rule's."""
        rest = LCSseq.similarity(words, stretch.filled(self.output, ()))
        return shared - rest, LCSseq.similarity(words, stretch.filled(self.output, stretch.other)) - rest


@lru_cache(1 << 15)  # every checkpoint and seed is judged on the same rows
def _choices(source: Words, outputs: tuple[Words, ...]) -> list[_Choice]:
    return [_Choice(source, output, set(outputs) - {output}) for output in outputs]


def _stretches(output: Words, other: Words, edits: Editops) -> Iterator[_Stretch]:
    done = other_done = 0
    for start, other_start, size in edits.as_matching_blocks():
        own, theirs = output[done:start], other[other_done:other_start]
        # Neighbours that each change their ending, such as two verbs, are decided one by one.
        if len(own) == len(theirs) and all(a[:2] == b[:2] for a, b in zip(own, theirs, strict=True)):
            yield from (_Stretch(done + at, (own[at],), (theirs[at],)) for at in range(len(own)))
        else:
            yield _Stretch(done, own, theirs)
        done, other_done = start + size, other_start + size


def _is_gap(stretch: _Stretch, source: Words, output: Words, other: Words) -> bool:
    """Whether one rule leaves these words where the source has them, and the other takes them elsewhere."""
    if stretch.own and stretch.other:
        return False
    words, mover = (stretch.own, other) if stretch.own else (stretch.other, output)
    in_place = _neighbours_kept(source, stretch.filled(output, words), stretch.start, len(words)) == 2
    return in_place and len(_places(words, mover)) >= len(_places(words, source))


def _is_left_alone(stretch: _Stretch, source: Words, output: Words, other: Words) -> bool:
    """Whether only the other rule does something here: it inserts words, or changes or deletes one."""
    start, own, theirs = stretch
    if not own:
        return len(theirs) > 1 or not _neighbours_kept(source, stretch.filled(output, theirs), start, 1)
    new = not theirs or (len(theirs) == 1 and other.count(theirs[0]) > source.count(theirs[0]))
    kept = len(own) == 1 and output.count(own[0]) <= source.count(own[0])
    return kept and new and _opens(stretch, source) and bool(_neighbours_kept(source, output, start, 1))


def _opens(stretch: _Stretch, words: Words) -> bool:
    """Whether these words begin with any part of the stretch that opens its output, at most one word late."""
    stems = [word[:size] for word, size in zip(stretch.own, _STEMS[stretch.start :], strict=False)]
    return any(all(map(str.startswith, some, stems)) for some in combinations(words[:3], len(stems)))


def _neighbours_kept(source: Words, output: Words, start: int, size: int) -> int:
    """Beside how many of their two neighbours in the output these words stand in the source."""
    around, ended = ("", *output, "")[start : start + size + 2], _joined(("", *source, ""))
    if _joined(around) in ended:
        return 2
    return int(_joined(around[1:]) in ended or _joined(around[:-1]) in ended)


def _joined(words: Words) -> str:
    return f" {' '.join(words)} "


def _needs(output: Words, start: int, size: int, words: Words) -> bool:
    """Whether the prediction has one of these words of the output."""
    without = output[:start] + output[start + size :]
    return LCSseq.similarity(words, without) < LCSseq.similarity(words, output)


def _places(part: Words, words: Words) -> list[int]:
    return [at for at, word in enumerate(words) if word == part[0] and words[at : at + len(part)] == part]
