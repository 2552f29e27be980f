"""The packed Transformer as a network."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from headstart.models.network import Decoder, Network, Row
from headstart.models.packed.decoder import PackedDecoder
from headstart.models.packed.head import Head
from headstart.models.packed.layout import Layout
from headstart.models.packed.products import Products
from headstart.models.packed.ragged import Ragged
from headstart.models.packed.stack import Memory, Pass, causal_bias, mask
from headstart.models.padding import sum_by_row


class PackedNetwork(Network):
    """Runs the weights of `module`, as `describe` lays them out. The module itself is never altered."""

    def __init__(self, module: nn.Module, describe: Callable[[Any], Layout], capacity: int | None) -> None:
        super().__init__()
        self.module, self._describe, self.capacity = module, describe, capacity

    @contextmanager
    def computing(self) -> Iterator[None]:
        self._layout, self._products = self._describe(self.module), Products(self.precision)
        try:
            yield
        finally:
            del self._layout, self._products

    def start(self, rows: Sequence[Row]) -> Decoder:
        return PackedDecoder(self._layout, self._products, self._encode(rows))

    @torch.no_grad()
    def losses(self, rows: Sequence[Row]) -> Tensor:
        hidden, labels = self._force(rows)
        return sum_by_row(Head(self._layout, self._products).losses(hidden, labels.ids), labels.real)

    def backward(self, rows: Sequence[Row], weights: Tensor) -> Tensor:
        hidden, labels = self._force(rows)
        loss, gradient = Head(self._layout, self._products).backward(hidden, labels.ids, weights[labels.rows])
        hidden.backward(gradient)
        return loss

    def _encode(self, rows: Sequence[Row]) -> Memory:
        stack = self._layout.encoder
        tokens = Ragged([row.source for row in rows], self.device)
        padding = mask(tokens.real)[:, None, None]
        encoder = Pass(stack, tokens, self._products, self.training)
        hidden = encoder.run(padding + stack.bias(tokens.width) if stack.bias else padding).to(self.precision)
        layers = [block.cross_attention for block in self._layout.decoder.blocks]
        return Memory([encoder.keys_and_values(layer, hidden) for layer in layers if layer], padding)

    def _force(self, rows: Sequence[Row]) -> tuple[Tensor, Ragged]:
        """The decoder's output under teacher forcing, and the labels."""
        stack = self._layout.decoder
        tokens = Ragged([row.inputs for row in rows], self.device)
        decoder = Pass(stack, tokens, self._products, self.training)
        hidden = decoder.run(causal_bias(stack, tokens, tokens.width), self._encode(rows))
        return hidden, Ragged([row.labels for row in rows], self.device)
