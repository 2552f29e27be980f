"""The interface between the feature cache and a frozen encoder."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

import torch

Sentence = tuple[str, ...]

Encoder = Callable[[Sequence[Sentence]], list[torch.Tensor]]
"""Gives [words, layers, width] for each sentence, whatever other sentences come with it."""


class EncoderFiles(Protocol):
    """An encoder's files. Only `load` reads the weights into memory."""

    def check(self) -> None:
        """Raise `InputError` if a file is missing or unfit, without downloading weights."""

    def merged_words(self, words: Iterable[str]) -> list[list[str]]:
        """Return the groups of different words that the encoder reads as the same."""

    def identity(self) -> Mapping[str, str]:
        """Return revisions or checksums that change whenever the encoder does."""

    def shape(self) -> tuple[int, int]:
        """Return the number of layers that are mixed, and their width."""

    def load(self, device: torch.device, dropout: bool = False) -> Encoder:
        """Return the encoder, with its dropout on or off. Random weights come from torch's generator on the CPU."""


def merged(words: Iterable[str], ids: Callable[[str], Sequence[int]]) -> list[list[str]]:
    """Return the groups of different words that have the same ids. Those that differ only in case come last."""
    groups: dict[tuple[int, ...], list[str]] = {}
    for word in sorted(set(words)):
        groups.setdefault(tuple(ids(word)), []).append(word)
    found = [group for group in groups.values() if len(group) > 1]
    return sorted(found, key=lambda group: len(set(map(str.lower, group))) == 1)
