"""What pre-training needs to know of a model's tokenizer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from headstart.models.batch import Encoded


@dataclass(frozen=True)
class TextFormat:
    """How a model reads running text.

    Attributes:
        identity: Differs between any two tokenizers that give different ids.
        tokenize: Returns each sentence's ids, without special tokens. One that follows another begins with a space.
        frame: Adds the special tokens to a source and a target. A language model's source is empty.
        mask: The id that stands for a span in denoising.
        sentinels: The ids that stand for the spans in span corruption, in order.
        earlier: The format of release 0.2, for the folders that it began.
    """

    identity: str
    tokenize: Callable[[Sequence[str]], list[list[int]]]
    frame: Callable[[list[int], list[int]], Encoded]
    mask: int
    sentinels: Sequence[int]
    earlier: "TextFormat | None" = None
