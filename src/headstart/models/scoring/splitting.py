"""How a model reads a sentence: its tokens, their characters and their words."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple

from headstart.infra.errors import InputError
from headstart.models.batch import Encoded
from headstart.models.scoring.scores import Span, anchor, word_spans

Shape = Literal["causal", "masked", "infill"]


class Split(NamedTuple):
    """A sentence's tokens, without special ones.

    Attributes:
        words: For each token, the number that the tokenizer gives its word. Most count punctuation as words.
    """

    text: str
    ids: Sequence[int]
    spans: Sequence[Span]
    words: Sequence[int | None]

    def spaced_words(self) -> list[int]:
        """Return for each token the number of its word, as words are split at white space."""
        starts = [start for start, _ in word_spans(self.text)]
        return [bisect_right(starts, anchor(self.text, start)) - 1 for start, _ in self.spans]

    def word_ranges(self) -> list[range]:
        """Return the tokens of each word, as the tokenizer counts words. White space always ends one."""
        ranges = [range(0)]
        for _, tokens in groupby(zip(self.words, self.spaced_words(), strict=True)):
            ranges.append(range(ranges[-1].stop, ranges[-1].stop + len(list(tokens))))
        return ranges[1:]


@dataclass(frozen=True)
class SentenceFormat:
    """What scoring needs to know of a model's tokenizer.

    Attributes:
        split: Raises `InputError` for text that the tokenizer would lose.
        frame: Adds the special tokens to a source and a target. A causal model's source is empty, and so is a
            masked model's target.
        mask: The id that hides tokens.
        sentinels: The ids that stand for spans, if it has them.
        word_starts: The ids that begin a word, if tokens carry the space before them.
        adds_start: Whether a causal model's tokenizer puts the start before a text by itself.
    """

    shape: Shape
    split: Callable[[Sequence[str]], list[Split]]
    spell: Callable[[Sequence[int]], list[str]]
    frame: Callable[[list[int], list[int]], Encoded]
    mask: int = -1
    sentinels: Sequence[int] = ()
    word_starts: frozenset[int] = field(default_factory=frozenset)
    adds_start: bool = True

    def start(self) -> list[int]:
        """Return what a causal model reads before a sentence."""
        row = self.frame([], [])
        return [*row.source, row.start]

    def read(self, sentences: Sequence[str], positions: int | None, spaces: bool = False) -> list[Split]:
        """Split the sentences, and refuse one that has no words, loses a word, or needs more `positions`."""
        # A causal model reads the last token only to see whether its word ends.
        added = len(self.frame([], []).source) + (
            self.shape == "causal" and spaces and bool(self.word_starts)
        )
        splits = self.split(sentences)
        for split in splits:
            text = split.text
            if not text.strip():
                raise InputError("A sentence has no words, so it has no score. Remove it.")
            if lost := next(iter(_without_tokens(split)), None):
                raise unreadable(lost, text, "drops")
            if positions is not None and len(split.ids) + added > positions:
                raise InputError(
                    f"The sentence that begins {text[:60]!r} has {len(split.ids):,} tokens, and this model can "
                    f"score at most {positions - added:,}. Shorten it, or choose a model with a longer limit."
                )
        return splits


def unreadable(part: str, sentence: str, fault: str) -> InputError:
    """Return the error for a part of a sentence that the tokenizer loses."""
    return InputError(
        f"The model's tokenizer {fault} {part!r} in {sentence[:80]!r}, so the score would be that of another "
        "sentence. Respell it, or choose another model."
    )


def _without_tokens(split: Split) -> Iterable[str]:
    covered = bytearray(len(split.text))
    for start, end in split.spans:
        covered[start:end] = b"\1" * (end - start)
    return (split.text[start:end] for start, end in word_spans(split.text) if 1 not in covered[start:end])
