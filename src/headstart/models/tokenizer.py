"""What a neural model needs from its tokenizer."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from headstart.models.batch import Encoded
from headstart.tasks.example import Example

if TYPE_CHECKING:
    from headstart.models.scoring.splitting import SentenceFormat

BannedTokens = Callable[[int, Sequence[int]], list[int]]
"""Given a row's index in its batch and the ids written so far, returns the ids that may not come next."""


class Tokenizer(Protocol):
    """Turns examples into token ids and ids into text. It decides where the marker goes."""

    end_ids: frozenset[int]
    """The ids that end an output."""
    forced: int
    """How many leading labels are given to the decoder rather than predicted, such as BART's `<s>`."""

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        """Return each example's ids."""

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text of an output. Special tokens stay in it, where they count as errors."""

    def spell(self, ids: Sequence[int], *, target: bool = False) -> list[str]:
        """Return each token as the vocabulary spells it. `target` says that the decoder reads them."""

    def word_spans(self, example: Example) -> list[slice]:
        """Return where each word of the source is among the ids that the model reads."""

    def banned_tokens(self, examples: Sequence[Example]) -> BannedTokens | None:
        """Return the constraints on these examples' outputs, if there are any. The targets play no part."""

    def longest(self, examples: Sequence[Example]) -> tuple[int, int]:
        """Return the most source ids and the most labels that any of the examples has."""

    def unknown_words(self, examples: Sequence[Example]) -> list[str]:
        """Return the source words that have no id of their own."""

    def unwritable_words(self, examples: Sequence[Example]) -> list[str]:
        """Return the target words that it has no ids for."""

    def save(self, folder: Path) -> None:
        """Write the tokenizer's files."""


class SentenceTokenizer(Tokenizer, Protocol):
    """The tokenizer of a language model, which can score a sentence on its own."""

    def sentence_format(self) -> "SentenceFormat":
        """Return what scoring needs."""


class CheckpointTokenizer(Tokenizer, Protocol):
    """The tokenizer of a Hugging Face checkpoint, whose vocabulary was made from other text."""

    def foreign_share(self, examples: Sequence[Example]) -> float:
        """Return the share of the source words that this vocabulary cannot spell."""
