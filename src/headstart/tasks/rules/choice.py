"""Whether an output makes a rule's choice, however badly it carries that choice out.

Two rules' outputs differ in a few stretches of words. Each stretch is a decision, unless it is only the gap
that a moved word left behind. An output makes a rule's choice if it has that rule's side of every decision.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz.distance import Indel, LCSseq

from headstart.infra.text import tokens

Words = tuple[str, ...]


def words_of(text: str) -> Words:
    """Return a text's words in lower case, without the punctuation that ends it."""
    words = tokens(text.lower())
    while len(words) > 1 and not any(map(str.isalnum, words[-1])):
        words.pop()
    return tuple(words)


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
    made = [choice for choice in _choices(words_of(source), distinct) if choice.made_by(words)]
    if any(one.excludes(other) for one in made for other in made):
        return set()
    return {rule for rule, output in by_rule.items() if any(output == each.output for each in made)}


class _Stretch(NamedTuple):
    """Where one rule's output has `own` from position `start`, another's has `other`."""

    start: int
    own: Words
    other: Words

    def filled(self, output: Words, words: Words) -> Words:
        return (*output[: self.start], *words, *output[self.start + len(self.own) :])


@dataclass(frozen=True)
class _Choice:
    """One rule's side of the decisions on a row.

    Attributes:
        decisions: By another rule's output, the stretches that decide against it.
        twins: The outputs that move another word of the same spelling instead, each with the two words
            that meet in the gap that this leaves.
    """

    output: Words
    decisions: Mapping[Words, list[_Stretch]]
    twins: list[tuple[Words, Words]]

    def made_by(self, words: Words) -> bool:
        shared = LCSseq.similarity(words, self.output)
        stretches = {each for stretches in self.decisions.values() for each in stretches}
        if not all(self._has(stretch, words, shared) for stretch in stretches):
            return False
        ended = ("", *words, "")
        return not any(
            _places(gap, ended) and LCSseq.similarity(words, twin) > shared for twin, gap in self.twins
        )

    def _has(self, stretch: _Stretch, words: Words, shared: int) -> bool:
        """A word counts as present if the output has less in common with the prediction without it."""
        start, own, other = stretch
        rest = LCSseq.similarity(words, stretch.filled(self.output, ()))
        found, rival = shared - rest, LCSseq.similarity(words, stretch.filled(self.output, other)) - rest
        if not own:
            return not _most_of(rival, other)
        if not _most_of(found, own) or found * len(other) < rival * len(own):
            return False
        # A phrase that lacks two words at its edge is another phrase: "my newts" for "the yak near my newts".
        edges = {max(0, start - 1), start, start + len(own) - 2} if len(own) > 1 else ()
        return all(
            LCSseq.similarity(words, self.output[:at] + self.output[at + 2 :]) < shared for at in edges
        )

    def excludes(self, other: "_Choice") -> bool:
        return bool(self.decisions.get(other.output))


def _most_of(found: int, words: Words) -> bool:
    """Of two words one is enough, so that a noun with the wrong determiner or case is still that noun."""
    return 2 * found > len(words) or (found, len(words)) == (1, 2)


@lru_cache(1 << 15)  # every checkpoint and seed is judged on the same rows
def _choices(source: Words, outputs: tuple[Words, ...]) -> list[_Choice]:
    choices = []
    for output in outputs:
        decisions: dict[Words, list[_Stretch]] = {other: [] for other in outputs if other != output}
        twins: list[tuple[Words, Words]] = []
        for other, deciding in decisions.items():
            for stretch in set(_stretches(output, other)):
                if not _is_gap(stretch, source, output, other):
                    deciding.append(stretch)
                elif stretch.other:
                    twins += _twins(stretch.filled(output, stretch.other), stretch.other, source)
        choices.append(_Choice(output, decisions, twins))
    return choices


def _stretches(output: Words, other: Words) -> Iterator[_Stretch]:
    # "saltan no" against "no saltan" can be aligned on either word, and each direction finds one way.
    for edits in (Indel.editops(output, other), Indel.editops(other, output).inverse()):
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
    in_place = _stands_as_in(source, stretch.filled(output, words), stretch.start, len(words))
    return in_place and len(_places(words, mover)) >= len(_places(words, source))


def _twins(copied: Words, moved: Words, source: Words) -> Iterator[tuple[Words, Words]]:
    """Given an output with its moved words put back as well, delete each of their other occurrences."""
    for at in _places(moved, copied):
        if _stands_as_in(source, copied, at, len(moved)):
            twin = (*copied[:at], *copied[at + len(moved) :])
            yield twin, ("", *twin, "")[at : at + 2]


def _stands_as_in(source: Words, output: Words, start: int, size: int) -> bool:
    """Whether the source has these words of the output between the same neighbours."""
    return bool(_places(("", *output, "")[start : start + size + 2], ("", *source, "")))


def _places(part: Words, words: Words) -> list[int]:
    return [at for at, word in enumerate(words) if word == part[0] and words[at : at + len(part)] == part]
