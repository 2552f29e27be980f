"""Examples as tensors. A split is tokenized once, and each step selects its rows.

These tensors stay on the CPU, so that shapes and indices are known without waiting for a GPU.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from headstart.tasks.example import Example

_LOGITS_AT_ONCE = 2**23


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a tensor from the CPU without waiting for the device's queued work."""
    return tensor.to(device, non_blocking=device.type == "cuda")


@dataclass(frozen=True)
class Sequences:
    """Rows of token ids, of different lengths, laid end to end.

    Attributes:
        ids: (tokens,).
        lengths: (rows,).
    """

    ids: Tensor
    lengths: Tensor

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> Self:
        """Make the tensors from lists of ids."""
        ids, lengths = np.fromiter(chain.from_iterable(rows), np.int64), np.fromiter(map(len, rows), np.int64)
        return cls(torch.from_numpy(ids), torch.from_numpy(lengths))

    @cached_property
    def width(self) -> int:
        """The length of the longest row."""
        return int(self.lengths.numpy().max())

    @cached_property
    def starts(self) -> Tensor:
        """The index in `ids` of each row's first token: (rows,)."""
        return self.lengths.cumsum(0) - self.lengths

    def select(self, rows: Sequence[int]) -> Self:
        """Return these rows, in this order."""
        index = np.asarray(rows, np.int64)
        lengths = self.lengths.numpy()[index]
        shifts = self.starts.numpy()[index] - (lengths.cumsum() - lengths)
        ids = self.ids.numpy()[np.repeat(shifts, lengths) + np.arange(lengths.sum())]
        return type(self)(torch.from_numpy(ids), torch.from_numpy(lengths))

    def followed_by(self, other: Self) -> Self:
        """Return each row with the same row of `other` after it."""
        places = np.repeat(self.lengths.numpy().cumsum(), other.lengths.numpy())
        ids = np.insert(self.ids.numpy(), places, other.ids.numpy())
        return type(self)(torch.from_numpy(ids), self.lengths + other.lengths)

    def tolist(self) -> list[list[int]]:
        """Return the rows as lists."""
        ids = self.ids.tolist()
        return [ids[at : at + n] for at, n in zip(self.starts.tolist(), self.lengths.tolist(), strict=True)]

    def mask(self, *, left: bool = False) -> Tensor:
        """Return which cells hold a token once the rows are padded on the right or left: (rows, width)."""
        columns, lengths = np.arange(self.width), self.lengths.numpy()[:, None]
        return torch.from_numpy(columns >= self.width - lengths if left else columns < lengths)

    def padded(self, device: torch.device, *, left: bool = False) -> tuple[Tensor, Tensor]:
        """Return the ids, padded with 0, and their mask: both (rows, width)."""
        mask = self.mask(left=left)
        ids = torch.zeros(mask.shape, dtype=torch.int64).masked_scatter_(mask, self.ids)
        return to_device(ids, device), to_device(mask, device)

    def cells(self, device: torch.device, *, left: bool = False) -> Tensor:
        """Return each token's index among the padded cells: (tokens,)."""
        return to_device(torch.from_numpy(np.flatnonzero(self.mask(left=left).numpy())), device)

    def unpad(self, values: Tensor, *, left: bool = False) -> Tensor:
        """Drop the padding: (rows, width, ...) -> (tokens, ...)."""
        return values.flatten(0, 1).index_select(0, self.cells(values.device, left=left))

    def pad(self, values: Tensor) -> Tensor:
        """Pad on the right with zeros: (tokens, ...) -> (rows, width, ...)."""
        cells = values.new_zeros(len(self.lengths) * self.width, *values.shape[1:])
        return cells.index_copy(0, self.cells(values.device), values).view(-1, self.width, *values.shape[1:])


class Encoded(NamedTuple):
    """One example as token ids.

    Attributes:
        source: What the encoder reads, or a decoder-only model's prompt.
        start: The decoder's first input.
        labels: What the decoder should write, with the end token.
    """

    source: list[int]
    start: int
    labels: list[int]


@dataclass(frozen=True)
class Batch(Sequence[Example]):
    """Examples with their token ids. `inputs` are the decoder's inputs under teacher forcing."""

    examples: Sequence[Example]
    source: Sequences
    inputs: Sequences
    labels: Sequences

    @classmethod
    def of(cls, examples: Sequence[Example], encoded: Sequence[Encoded]) -> Self:
        """Make the tensors from a tokenizer's output."""
        labels = Sequences.of([row.labels for row in encoded])
        inputs = labels.ids.roll(1)
        inputs[labels.starts] = torch.tensor([row.start for row in encoded], dtype=torch.int64)
        source = Sequences.of([row.source for row in encoded])
        return cls(examples, source, Sequences(inputs, labels.lengths), labels)

    def select(self, rows: Sequence[int]) -> Self:
        """Return these rows, in this order."""
        parts = (each.select(rows) for each in (self.source, self.inputs, self.labels))
        return type(self)([self.examples[at] for at in rows], *parts)

    def with_labelled_prompts(self) -> Self:
        """Return a decoder-only model's rows with a label at every token, and no prompt left."""
        rows = zip(self.source.followed_by(self.inputs).tolist(), self.labels.tolist(), strict=True)
        return self.of(self.examples, [Encoded([], ids[0], [*ids[1:], labels[-1]]) for ids, labels in rows])

    def log_probs(self, logits: Tensor) -> Tensor:
        """Return each label's log-probability, given its logits: (tokens, vocabulary) -> (tokens,)."""
        labels = to_device(self.labels.ids, logits.device)
        # In slices, since the softmax and the cast each copy their input. A gradient would keep all the copies.
        size = len(labels) if logits.requires_grad else _LOGITS_AT_ONCE // logits.shape[1]
        slices = zip(torch.split(logits, size), torch.split(labels, size), strict=True)
        losses = [functional.cross_entropy(part.float(), right, reduction="none") for part, right in slices]
        return -torch.cat(losses)

    def losses(self, log_probs: Tensor) -> Tensor:
        """Return each row's negative log-likelihood, given each label's log-probability: (tokens,) -> (rows,)."""
        return self.labels.pad(-log_probs).sum(1)

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: Any) -> Any:
        return self.examples[index]
