"""Aligning a tokenizer's subword pieces with the words of a sentence."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from headstart.infra.errors import InputError
from headstart.models.features.encoder import Sentence


@dataclass(frozen=True, slots=True)
class Pieces:
    """A sentence's piece ids, special tokens included, and each word's positions among them."""

    ids: list[int]
    positions: list[list[int]]


def split_words(tokenizer: Any, sentence: Sentence) -> Pieces:
    """Tokenize a sentence, and find each word's pieces. A word that is dropped is read as the unknown token."""
    pieces = _align(tokenizer, sentence)
    if not all(pieces.positions) and tokenizer.unk_token:
        kept = zip(sentence, pieces.positions, strict=True)
        pieces = _align(tokenizer, tuple(word if found else tokenizer.unk_token for word, found in kept))
    if not all(pieces.positions):
        word = sentence[pieces.positions.index([])]
        raise InputError(f"The tokenizer has no piece for {word!a} in {' '.join(sentence)!r}. Remove it.")
    return pieces


def _align(tokenizer: Any, sentence: Sentence) -> Pieces:
    # Given a list of words, a byte-level tokenizer would see each without its leading space.
    text = " ".join(sentence)
    encoded = tokenizer(text, return_offsets_mapping=True, return_special_tokens_mask=True, verbose=False)
    # A word owns the space before it, which may be a piece of its own.
    ends = [after_space - 1 for after_space in accumulate(len(word) + 1 for word in sentence)]
    positions: list[list[int]] = [[] for _ in sentence]
    for position, (start, end) in enumerate(encoded["offset_mapping"]):
        if not encoded["special_tokens_mask"][position]:
            last_character = start + max(len(text[start:end].rstrip(" ")) - 1, 0)
            positions[min(bisect_right(ends, last_character), len(sentence) - 1)].append(position)
    return Pieces(encoded["input_ids"], positions)
