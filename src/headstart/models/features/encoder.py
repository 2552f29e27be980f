"""What the feature cache needs from a kind of frozen encoder."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import torch

Sentence = tuple[str, ...]

Encoder = Callable[[Sequence[Sentence]], list[torch.Tensor]]
"""Gives [words, layers, width] for each sentence, whatever other sentences come with it."""


class Checkpoint(Protocol):
    """An encoder's files. Only `load` reads the weights into memory."""

    def check(self) -> None:
        """Raise `InputError` if a file is missing or unfit, without downloading weights."""

    def identity(self) -> Mapping[str, str]:
        """Revisions or checksums that change whenever the encoder does."""

    def shape(self) -> tuple[int, int]:
        """The number of layers that are mixed, and their width."""

    def load(self, device: torch.device) -> Encoder:
        """Random weights are drawn on the CPU, from torch's global generator."""
