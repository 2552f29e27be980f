"""An edit turns a sentence into an output by steps that name its parts, so that one edit fits many rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from headstart.tasks.rules.choice import Words
from headstart.tasks.rules.sentences import Sentence
from headstart.tasks.rules.shapes import END, FRONT, Shape

VAGUE = 0.8
"""What a row counts for if the edit leaves one of its words open, against 1 for an exact one."""
_MOST_LISTED = 3


class Piece(NamedTuple):
    """What a step writes: a named `span`, a `word`, `any` word, or what a `rule` writes."""

    kind: str
    name: str = ""


class Step(NamedTuple):
    """`put` a piece at a place, `delete` a span, or `change` a word to a piece.

    An edit with `write` steps gives their pieces and nothing else. With `follow`, it gives a rule's output.
    """

    action: str
    where: str = ""
    piece: Piece = Piece("")


ANY = Piece("any")
_Part = int | str | tuple[str, int] | None
"""A word of the source, a new word, a word of a rule's output, or any word."""


class Edit:
    """A sequence of steps. Make one with `edit_of`."""

    def __init__(self, steps: tuple[Step, ...]) -> None:
        self.steps = steps
        self.weight = VAGUE if any(step.piece == ANY for step in steps) else 1.0
        self.rule = next((step.piece.name for step in steps if step.action == "follow"), None)
        # Of two edits that give the same outputs, the one that is shorter to say is named.
        rewrites = bool(steps) and steps[0].action == "write"
        self.length = 5.5 if self.rule else 3 + len(steps) / 10 if rewrites else len(steps)
        self._parts: dict[Shape, list[_Part] | None] = {}

    def gives(self, sentence: Sentence, output: Words) -> bool:
        """Return whether the edit turns the sentence into exactly this output."""
        if self.rule is not None:
            return sentence.outputs.get(self.rule) == output
        parts, words = self._parts_for(sentence.shape), sentence.words
        if parts is None or len(parts) != len(output):
            return False
        for part, word in zip(parts, output, strict=True):
            if isinstance(part, int):
                if words[part] != word:
                    return False
            elif isinstance(part, tuple):
                if sentence.outputs.get(part[0], ())[part[1] : part[1] + 1] != (word,):
                    return False
            elif part is not None and part != word:
                return False
        return True

    def in_words(self, rows: Iterable[tuple[Sentence, Words]]) -> str:
        """Say what the edit does. `rows` are some that it gives, which show the words that it leaves open."""
        if self.rule is not None:
            return f"follows {self.rule}"
        seen: dict[int, set[str]] = defaultdict(set)
        for sentence, output in rows if self.weight < 1 else ():
            parts = self._parts_for(sentence.shape) or []
            for at, word in enumerate(w for part, w in zip(parts, output, strict=True) if part is None):
                seen[at].add(word)
        return _wording(self.steps, iter(seen.values()))

    def _parts_for(self, shape: Shape) -> list[_Part] | None:
        if shape not in self._parts:
            try:
                self._parts[shape] = _output_parts(self.steps, shape)
            except KeyError:  # it names something that this shape lacks
                self._parts[shape] = None
        return self._parts[shape]


@lru_cache(1 << 10)
def edit_of(*steps: Step) -> Edit:
    """Return the one `Edit` with these steps, which remembers what it does to each shape."""
    return Edit(steps)


def _output_parts(steps: Sequence[Step], shape: Shape) -> list[_Part] | None:
    def parts(piece: Piece, at: int = 0) -> list[_Part]:
        if piece.kind == "span":
            return list(range(*shape.spans[piece.name]))
        return [None if piece == ANY else piece.name if piece.kind == "word" else (piece.name, at)]

    if steps and steps[0].action == "write":
        return [part for step in steps for part in parts(step.piece)]
    deleted = {step.where for step in steps if step.action == "delete"}
    for action, where, piece in steps:
        if action == "put" and piece.name in deleted and shape.places[where] in shape.spans[piece.name]:
            return None  # to say that it moves there would be false, since it stays
    kept: list[list[_Part]] = [[at] for at in range(len(shape.labels))]
    kept.append([])  # so that a word can be put at the end
    before: list[list[_Part]] = [[] for _ in kept]
    for action, where, piece in steps:
        if action == "put":
            before[shape.places[where]] += parts(piece)
        else:
            for at in range(*shape.spans[where]):
                kept[at] = parts(piece, at) if action == "change" else []
    return [part for put, own in zip(before, kept, strict=True) for part in (*put, *own)]


def _wording(steps: Sequence[Step], open_words: Iterator[set[str]]) -> str:
    def named(piece: Piece) -> str:
        if piece.kind == "span":
            return piece.name
        words = sorted(next(open_words, ())) if piece == ANY else [piece.name]
        return " or ".join(f'"{word}"' for word in words) if 0 < len(words) <= _MOST_LISTED else "some word"

    if not steps:
        return "returns the input"
    if steps[0].action == "write":
        return "writes " + " + ".join(named(step.piece) for step in steps)
    deleted = [step.where for step in steps if step.action == "delete"]
    copied = [step.piece.name for step in steps if step.action == "put" and step.piece.kind == "span"]
    clauses = []
    for at, (action, where, piece) in enumerate(steps):
        if action == "put" and at and steps[at - 1][:2] == (action, where):
            where = "after that"
        if action == "change":
            new = f"as {piece.name} does" if piece.kind == "rule" else f"to {named(piece)}"
            clauses.append(f"changes {where} {new}")
        elif action == "put" and piece.kind == "span":
            place = {FRONT: "to the front", END: "to the end"}.get(where, where)
            clauses.append(f"{'moves' if piece.name in deleted else 'copies'} {piece.name} {place}")
        elif action == "put":
            clauses.append(f"inserts {named(piece)} {where}")
        elif where not in copied:
            clauses.append(f"deletes {where}")
    return ", ".join(
        clauses + ["deletes nothing"] * bool(copied and all(step.action == "put" for step in steps))
    )
