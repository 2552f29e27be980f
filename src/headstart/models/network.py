"""The two halves of a model: a codec between text and ids, and a network over ids."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor, nn

from headstart.tasks.example import Example


@dataclass(frozen=True, slots=True)
class Row:
    """An example as ids.

    Attributes:
        source: What the encoder reads, or a decoder-only model's prompt.
        start: The decoder's first input.
        labels: What it should write, with the end token.
        words: The source as words, for frozen features.
    """

    source: list[int]
    start: int
    labels: list[int]
    words: tuple[str, ...] = ()

    @property
    def inputs(self) -> list[int]:
        """The decoder's inputs under teacher forcing."""
        return [self.start, *self.labels[:-1]]


Bans = Callable[[int, Sequence[int]], list[int]]
"""A row's place in its batch and the ids written so far -> the ids that may not come next."""


class Codec(Protocol):
    """Owns the tokenizer and the place of the marker."""

    stops: frozenset[int]
    """The ids that end an output."""
    forced: int
    """How many leading labels are given to the decoder rather than predicted, such as BART's `<s>`."""

    def encode(self, examples: Sequence[Example]) -> list[Row]: ...

    def decode(self, ids: Sequence[int]) -> str:
        """The text of an output. Special tokens stay in it, where they count as errors."""

    def bans(self, rows: Sequence[Row]) -> Bans | None:
        """The constraints on these rows' outputs, if there are any. The labels play no part."""

    def longest(self, examples: Sequence[Example]) -> tuple[int, int]:
        """The most source ids and the most labels that any of the examples has."""

    def unknown(self, examples: Sequence[Example]) -> list[str]:
        """The source words that have no id of their own."""

    def save(self, folder: Path) -> None: ...


class Decoder(ABC):
    """The state of a batch of outputs being written."""

    reads_drafts = False
    """Whether `choose` takes several tokens of a row at once."""

    @abstractmethod
    def step(self, tokens: Sequence[int]) -> Tensor:
        """Read one more token a row, and return the logits of the next: (rows, vocabulary)."""

    @abstractmethod
    def keep(self, rows: Sequence[int]) -> None:
        """Go on with these rows only, in this order. A row may be named twice."""

    def choose(self, chunks: Sequence[Sequence[int]], positions: Sequence[int]) -> list[list[int]]:
        """The likeliest token after each one of `chunks`, which stand from `positions` onwards."""
        return self.step([chunk[0] for chunk in chunks]).argmax(-1, keepdim=True).tolist()


class Network(nn.Module, ABC):
    """What every architecture provides. Training, search and scoring are written once, on top of it."""

    precision = torch.float32
    """The type of matrix products. Weights always stay in float32."""
    lowers_precision = True
    """Whether `precision` applies."""
    capacity: int | None = None
    """The most positions on either side, if there is a limit."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def prepare(self, rows: Sequence[Row]) -> None:
        """Do once, for all these rows, what would be slow batch by batch."""

    def room(self, source: int) -> int | None:
        """How many labels fit beside a source of this length, if there is a limit."""
        return self.capacity if self.capacity is None or source <= self.capacity else 0

    @abstractmethod
    def losses(self, rows: Sequence[Row]) -> Tensor:
        """Each row's negative log-likelihood, summed over its labels: (rows,)."""

    @abstractmethod
    def start(self, rows: Sequence[Row]) -> Decoder:
        """Read the sources. The labels play no part."""

    def backward(self, rows: Sequence[Row], weights: Tensor) -> Tensor:
        """Add the gradient of the weighted sum of the rows' losses, and return that sum."""
        loss = (self.losses(rows) * weights).sum()
        with torch.autocast(self.device.type, enabled=False):
            loss.backward()
        return loss.detach()

    @contextmanager
    def computing(self) -> Iterator[None]:
        """A stretch of work during which the weights stay the same, so that they are cast once."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16):
            yield

    def tensors(self) -> dict[str, Tensor]:
        """The weights by name. A tied matrix appears once."""
        distinct = {name for name, _ in (*self.named_parameters(), *self.named_buffers())}
        return {name: tensor for name, tensor in self.state_dict().items() if name in distinct}
