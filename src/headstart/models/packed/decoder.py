"""Decoding with stored keys and values, where each row may read any number of tokens in a pass."""

from collections.abc import Sequence
from itertools import islice

import torch
from torch import Tensor

from headstart.models.network import Decoder
from headstart.models.packed.head import Head
from headstart.models.packed.layout import Layout
from headstart.models.packed.products import Products
from headstart.models.packed.ragged import Ragged
from headstart.models.packed.stack import KeysAndValues, Memory, Pass, causal_bias

_GROWTH = 8  # positions added to the store at a time


class PackedDecoder(Decoder):
    """A rejected draft needs no undoing: its keys are masked until the right tokens overwrite them."""

    reads_drafts = True

    def __init__(self, layout: Layout, products: Products, memory: Memory) -> None:
        self._stack, self._products, self._memory = layout.decoder, products, memory
        self._head = Head(layout, products)
        self._stored = [(keys[:, :, :0].clone(), values[:, :, :0].clone()) for keys, values in memory.blocks]
        self._steps = 0

    def step(self, tokens: Sequence[int]) -> Tensor:
        self._steps += 1
        return self._head.logits(self._read([[token] for token in tokens], [self._steps - 1] * len(tokens)))

    def choose(self, chunks: Sequence[Sequence[int]], positions: Sequence[int]) -> list[list[int]]:
        best = iter(self._head.best(self._read(chunks, positions)).tolist())
        return [list(islice(best, len(chunk))) for chunk in chunks]

    def keep(self, rows: Sequence[int]) -> None:
        index = torch.tensor(rows, device=self._memory.bias.device)
        self._memory.bias = self._memory.bias[index]
        for blocks in (self._stored, self._memory.blocks):
            for depth, (keys, values) in enumerate(blocks):
                blocks[depth] = keys.index_select(0, index), values.index_select(0, index)

    def _read(self, chunks: Sequence[Sequence[int]], positions: Sequence[int]) -> Tensor:
        tokens = Ragged(chunks, self._memory.bias.device, positions)
        length = max(start + len(chunk) for start, chunk in zip(positions, chunks, strict=True))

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
        return Pass(self._stack, tokens, self._products, training=False).run(bias, self._memory, remember)
