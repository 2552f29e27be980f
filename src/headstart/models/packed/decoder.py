"""Decoding with cached keys and values, where each row may read any number of tokens in a pass."""

from collections.abc import Sequence
from itertools import islice

import torch
from torch import Tensor

from headstart.models.batch import Sequences
from headstart.models.network import Decoder
from headstart.models.packed.architecture import Architecture
from headstart.models.packed.head import Head
from headstart.models.packed.linear import LinearLayers
from headstart.models.packed.stack import KeysAndValues, Memory, Pass, causal_bias
from headstart.models.packed.tokens import PackedTokens

_GROWTH = 8  # positions added to the cache at a time


class PackedDecoder(Decoder):
    """A decoder with a cache of keys and values.

    A rejected draft needs no undoing: its keys are masked until the right tokens overwrite them.
    """

    reads_drafts = True

    def __init__(self, architecture: Architecture, linear: LinearLayers, memory: Memory) -> None:
        self._stack, self._linear, self._memory = architecture.decoder, linear, memory
        self._head = Head(architecture, linear)
        self._stored = [(keys[:, :, :0].clone(), values[:, :, :0].clone()) for keys, values in memory.blocks]
        self._steps = 0

    def step(self, tokens: Tensor) -> Tensor:
        """Read one token of each row, and return the next token's logits."""
        rows = len(tokens)
        packed = PackedTokens(Sequences.of([[0]] * rows), tokens.device, [self._steps] * rows)
        packed.ids, self._steps = tokens, self._steps + 1
        return self._head.logits(self._read(packed, self._steps))

    def choose(
        self, chunks: Sequence[Sequence[int]], positions: Sequence[int], device: torch.device
    ) -> list[list[int]]:
        """Return the likeliest token after each token of `chunks`, in one pass."""
        length = max(start + len(chunk) for start, chunk in zip(positions, chunks, strict=True))
        hidden = self._read(PackedTokens(Sequences.of(chunks), device, positions), length)
        best = iter(self._head.best(hidden).tolist())
        return [list(islice(best, len(chunk))) for chunk in chunks]

    def keep(self, rows: Tensor) -> None:
        """Go on with these rows of the cache."""
        self._memory.bias = self._memory.bias[rows]
        for blocks in (self._stored, self._memory.blocks):
            for depth, (keys, values) in enumerate(blocks):
                blocks[depth] = keys.index_select(0, rows), values.index_select(0, rows)

    def _read(self, tokens: PackedTokens, length: int) -> Tensor:
        def write(store: Tensor, new: Tensor) -> Tensor:
            rows, heads, room, size = store.shape
            if room < length:
                store = torch.cat([store, store.new_zeros(rows, heads, max(length - room, _GROWTH), size)], 2)
            store[tokens.rows, :, tokens.positions] = new.view(-1, heads, size)
            return store

        def remember(depth: int, keys: Tensor, values: Tensor) -> KeysAndValues:
            old_keys, old_values = self._stored[depth]
            keys, values = self._stored[depth] = write(old_keys, keys), write(old_values, values)
            return keys[:, :, :length], values[:, :, :length]

        bias = causal_bias(self._stack, tokens, length)
        return Pass(self._stack, tokens, self._linear, training=False).run(bias, self._memory, remember)
