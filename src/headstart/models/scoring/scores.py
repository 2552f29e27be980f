"""A scored sentence, and its scores by token, word and region."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from headstart.infra.errors import InputError
from headstart.models.settings import ModelSettings

METHODS = {
    "causal": "Each token is scored after the tokens before it.",
    "masked-within-word": "Each token is masked in turn, with the later tokens of its word (Kauf and Ivanova 2023).",
    "masked-token": "Each token is masked in turn, alone (Salazar et al. 2020).",
    "infill-within-word": "Each word is hidden from the encoder in turn, and the decoder's tokens for it are scored.",
    "infill-token": "Each token is hidden from the encoder in turn, and scored by the decoder.",
    "function": "The scores come from the user's function.",
}
"""The ways to score a sentence. Only the first gives probabilities, and the sums of two are not comparable."""

Span = tuple[int, int]
_WORD = re.compile(r"\S+")


def method_name(shape: str, settings: ModelSettings) -> str:
    """Return the key in `METHODS` for a `causal`, `masked` or `infill` model with these settings."""
    return shape if shape == "causal" else f"{shape}-{getattr(settings, 'masking', None) or 'within-word'}"


def word_spans(text: str) -> list[Span]:
    """Return where each word is. Words are split at white space alone."""
    return [word.span() for word in _WORD.finditer(text)]


def anchor(text: str, start: int) -> int:
    """Return the character that decides a token's word: the first at or after its start that is no space."""
    word = _WORD.search(text, start)
    return word.start() if word else len(text.rstrip()) - 1


class Token(NamedTuple):
    """A token, its characters in the sentence, and its log-probability in nats.

    Attributes:
        word_end: The log-probability that a new word begins after it, where one does and that was computed.
    """

    text: str
    start: int
    end: int
    log_prob: float
    word_end: float = 0.0


class Piece(NamedTuple):
    """A token, word or region, its characters in the sentence, and its log-probability in nats."""

    text: str
    start: int
    end: int
    log_prob: float

    @property
    def surprisal(self) -> float:
        """In bits."""
        return 0.0 - self.log_prob / math.log(2)


class ScoredSentence(NamedTuple):
    """A sentence's tokens, and the key in `METHODS` of the way in which they were scored."""

    text: str
    method: str
    tokens: Sequence[Token]

    @property
    def log_prob(self) -> float:
        """The sum over its tokens."""
        return math.fsum(token.log_prob for token in self.tokens)

    def by_token(self) -> list[Piece]:
        """Return each token's score."""
        return [Piece(*token[:4]) for token in self.tokens]

    def by_word(self) -> list[Piece]:
        """Return each word's score."""
        return self.by_region(word_spans(self.text))

    def by_region(self, spans: Iterable[Span]) -> list[Piece]:
        """Return the score of each span of characters. An empty one has a log-probability of 0.

        Where a token carries the space before it, the space is part of the previous word's probability (Oh and
        Schuler 2024; Pimentel and Meister 2024). So a span gains its own `word_end`, and gives up the one before it.
        """
        text, tokens, pieces = self.text, self.tokens, []
        anchors = [anchor(text, token.start) for token in tokens]
        for start, end in spans:
            first, after = bisect_left(anchors, start), bisect_left(anchors, end)
            if not text[start:end].strip():
                pieces.append(Piece(text[start:end], start, end, 0.0))
                continue
            for edge, count in ((start, first), (end, after)):
                if count and text[edge : (token := tokens[count - 1]).end].strip():
                    fix = "Use larger regions."
                    if self.method == "function" and len(tokens) == 1:
                        fix = "Make the function return a list of (token, log-probability) for each sentence."
                    raise InputError(
                        f"{text[start:end]!r} has no score of its own in {text[:60]!r}, because the model scores "
                        f"{text[token.start : token.end].strip()!r} as one token. {fix}"
                    )
            ends = [tokens[count - 1].word_end if count else 0.0 for count in (first, after)]
            total = math.fsum(token.log_prob for token in tokens[first:after]) + ends[1] - ends[0]
            pieces.append(Piece(text[start:end], start, end, total))
        return pieces
