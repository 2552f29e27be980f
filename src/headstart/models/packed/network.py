"""The packed Transformer as a network."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from headstart.models.batch import Batch, to_device
from headstart.models.kernels import full_float32
from headstart.models.network import Decoder, Network
from headstart.models.packed.architecture import Architecture
from headstart.models.packed.decoder import PackedDecoder
from headstart.models.packed.head import Head
from headstart.models.packed.linear import LinearLayers
from headstart.models.packed.stack import Memory, Pass, causal_bias, mask
from headstart.models.packed.tokens import PackedTokens


class PackedNetwork(Network):
    """Computes with the weights of `module`, whose layers `describe` points at. The module is never altered."""

    def __init__(
        self, module: nn.Module, describe: Callable[[Any], Architecture], max_positions: int | None = None
    ) -> None:
        super().__init__()
        self.module, self._describe, self.max_positions = module, describe, max_positions

    @contextmanager
    def _computing(self) -> Iterator[None]:
        """Keep the cast weights for the length of the block."""
        self._architecture, self._linear = self._describe(self.module), LinearLayers(self.precision)
        try:
            # Only the backward pass has sums whose order could vary, and fixing it would slow decoding.
            with full_float32(), self._deterministic() if torch.is_grad_enabled() else nullcontext():
                yield
        finally:
            del self._architecture, self._linear

    def start(self, batch: Batch) -> Decoder:
        """Encode the sources."""
        return PackedDecoder(self._architecture, self._linear, self._encode(batch))

    @torch.no_grad()
    def losses(self, batch: Batch) -> Tensor:
        """Return each row's loss, without gradients."""
        head, labels = Head(self._architecture, self._linear), to_device(batch.labels.ids, self.device)
        return batch.labels.pad(head.losses(self._teacher_force(batch)[0], labels)).sum(1)

    def backward(self, batch: Batch, weights: Tensor) -> Tensor:
        """Add the gradient, without ever holding all the logits at once."""
        head, labels = Head(self._architecture, self._linear), to_device(batch.labels.ids, self.device)
        hidden, tokens = self._teacher_force(batch)
        loss, gradient = head.backward(hidden, labels, weights[tokens.rows])
        hidden.backward(gradient)
        return loss

    def _encode(self, batch: Batch) -> Memory:
        stack = self._architecture.encoder
        tokens = PackedTokens(batch.source, self.device)
        padding = mask(tokens.real)[:, None, None]
        encoder = Pass(stack, tokens, self._linear, self.training)
        hidden = encoder.run(padding + stack.bias(tokens.width) if stack.bias else padding).to(self.precision)
        layers = [block.cross_attention for block in self._architecture.decoder.blocks]
        return Memory([encoder.keys_and_values(layer, hidden) for layer in layers if layer], padding)

    def _teacher_force(self, batch: Batch) -> tuple[Tensor, PackedTokens]:
        """Return the decoder's output at each label, and its inputs."""
        stack = self._architecture.decoder
        tokens = PackedTokens(batch.inputs, self.device)
        decoder = Pass(stack, tokens, self._linear, self.training)
        return decoder.run(causal_bias(stack, tokens, tokens.width), self._encode(batch)), tokens
