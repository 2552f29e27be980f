"""The interface between the feature cache and a frozen encoder."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import torch

Sentence = tuple[str, ...]

Encoder = Callable[[Sequence[Sentence]], list[torch.Tensor]]
"""Gives [words, layers, width] for each sentence, whatever other sentences come with it."""


class EncoderFiles(Protocol):
    """An encoder's files. Only `load` reads the weights into memory."""

    def check(self) -> None:
        """Raise `InputError` if a file is missing or unfit, without downloading weights."""

    def identity(self) -> Mapping[str, str]:
        """Return revisions or checksums that change whenever the encoder does."""

    def shape(self) -> tuple[int, int]:
        """Return the number of layers that are mixed, and their width."""

    def load(self, device: torch.device) -> Encoder:
        """Return the encoder. Random weights are drawn on the CPU, from torch's global generator."""
