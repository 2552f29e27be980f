"""From a few outputs, aligned with their sources, to the edits that might explain many."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from rapidfuzz.distance import Indel

from headstart.tasks.rules.choice import Words
from headstart.tasks.rules.edits import ANY, VAGUE, Edit, Piece, Step, edit_of
from headstart.tasks.rules.sentences import Sentence

_BY_POSITION = re.compile(r"the \S+ word")
_PATTERNS = 2  # how many of the commonest sequences of actions are tried


class _Options(NamedTuple):
    """A step on one row, with every name that fits there, the plainest first."""

    action: str
    where: Sequence[str]
    piece: Sequence[Piece]
    word_class: str = ""


def proposals(rows: Sequence[tuple[Sentence, Words]]) -> list[Edit]:
    """Return edits that give some of these outputs."""
    found: list[Edit] = []
    for align, most in ((_in_place, 4), (_rewritten, 9)):  # a longer edit would tell a reader nothing
        by_actions = defaultdict(list)
        for sentence, output in rows:
            steps = align(sentence, output)
            if len(steps) <= most and all(step.where for step in steps):
                by_actions[tuple(step.action for step in steps)].append(steps)
        found += map(_commonest, sorted(by_actions.values(), key=len, reverse=True)[:_PATTERNS])
    rules = dict.fromkeys(rule for sentence, _ in rows for rule in sentence.outputs)
    found += [edit_of(Step("follow", "", Piece("rule", rule))) for rule in rules]
    return found


def opened(edit: Edit) -> Iterator[Edit]:
    """Yield the edit with each of its new words left open in turn."""
    for at, step in enumerate(edit.steps):
        if step.piece.kind == "word":
            yield edit_of(*edit.steps[:at], step._replace(piece=ANY), *edit.steps[at + 1 :])


def _commonest(scripts: list[list[_Options]]) -> Edit:
    """Settle one name at a time: the one that most rows allow, of those that allowed the names so far."""

    def settle(at: int, field: int, preferred: Sequence[Any] = ()) -> Any:
        nonlocal scripts
        counts: Counter[Any] = Counter(chain.from_iterable(steps[at][field] for steps in scripts))
        # If "the sixth word" is always an Aux, the grammar's name for that Aux says more.
        for name in [name for name in counts if _BY_POSITION.fullmatch(getattr(name, "name", name))]:
            classes = {steps[at].word_class for steps in scripts if name in steps[at][field]}
            counts[name] *= len(classes) > 1 or classes == {""}
        best = max(counts, key=lambda name: (counts[name] * (VAGUE if name == ANY else 1), name in preferred))
        scripts = [steps for steps in scripts if best in steps[at][field]]
        return best

    pieces = [settle(at, 2) for at in range(len(scripts[0]))]
    copied = [piece.name for piece in pieces]  # a word that is copied and deleted has one name
    actions = [step.action for step in scripts[0]]
    return edit_of(*(Step(each, settle(at, 1, copied), pieces[at]) for at, each in enumerate(actions)))


def _in_place(sentence: Sentence, output: Words) -> list[_Options]:
    words, names, steps = sentence.words, sentence.shape.span_names, []
    for start, end, new in _changes(words, output):
        if len(new) == end - start and not any(word in words for word in new):
            for at, word in enumerate(new, start):
                rules = [rule for rule, each in sentence.outputs.items() if each[at : at + 1] == (word,)]
                pieces = [Piece("word", word), *(Piece("rule", rule) for rule in rules), ANY]
                steps.append(_Options("change", names.get((at, at + 1), ()), pieces))
            continue
        steps += [_Options("put", _place_names(sentence, start), *each) for each in _pieces(sentence, new)]
        while start < end:
            stop = next((stop for stop in range(end, start, -1) if (start, stop) in names), end)
            steps.append(
                _Options("delete", names.get((start, stop), ()), [Piece("")], _class(sentence, words[start]))
            )
            start = stop
    return steps


def _rewritten(sentence: Sentence, output: Words) -> list[_Options]:
    return [_Options("write", [""], *each) for each in _pieces(sentence, output)]


def _changes(words: Words, output: Words) -> Iterator[tuple[int, int, Words]]:
    """Each span of the source that the output lacks, which may be empty, and what stands there instead."""
    done = output_done = 0
    for start, output_start, size in Indel.editops(words, output).as_matching_blocks():
        if start > done or output_start > output_done:
            yield done, start, output[output_done:output_start]
        done, output_done = start + size, output_start + size


def _place_names(sentence: Sentence, at: int) -> list[str]:
    """A place that no rule uses is first of all a position, which claims less about what the model knows."""
    names = [name for name, place in sentence.shape.places.items() if place == at]
    if any(
        start == at for output in sentence.outputs.values() for start, *_ in _changes(sentence.words, output)
    ):
        return names
    return sorted(names, key=lambda name: not name.startswith(("at ", "as ")))


def _pieces(sentence: Sentence, words: Words) -> Iterator[tuple[list[Piece], str]]:
    """Cut the words into the longest named spans of the source, and new words."""
    spans, start = _spans_by_words(sentence), 0
    while start < len(words):
        end = next((end for end in range(len(words), start, -1) if words[start:end] in spans), start + 1)
        copies = [Piece("span", name) for name in spans.get(words[start:end], ())]
        if end > start + 1:
            yield copies, ""
        elif any(
            each.count(words[start]) > sentence.words.count(words[start])
            for each in sentence.outputs.values()
        ):
            yield [Piece("word", words[start]), *copies, ANY], ""  # a rule inserts it, so it is no copy
        else:
            yield (
                [*copies, Piece("word", words[start]), *[ANY] * (not copies)],
                _class(sentence, words[start]),
            )
        start = end


def _class(sentence: Sentence, word: str) -> str:
    """The word's category in the grammar, or nothing if there is none."""
    known = sentence.shape.parsed and word in sentence.words
    return sentence.shape.labels[sentence.words.index(word)] if known else ""


@lru_cache(1 << 11)
def _spans_by_words(sentence: Sentence) -> dict[Words, list[str]]:
    found = defaultdict(list)
    for name, (start, end) in sentence.shape.spans.items():
        found[sentence.words[start:end]].append(name)
    return dict(found)
