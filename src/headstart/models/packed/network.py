"""The packed Transformer as a network."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from headstart.models.batch import Batch, to_device
from headstart.models.hooks import is_hooked
from headstart.models.kernels import full_float32
from headstart.models.network import Decoder, Network
from headstart.models.packed.architecture import Architecture
from headstart.models.packed.decoder import PackedDecoder
from headstart.models.packed.head import Head
from headstart.models.packed.linear import LinearLayers
from headstart.models.packed.stack import Memory, Pass, causal_bias, mask
from headstart.models.packed.tokens import PackedTokens

_FEWEST_TOKENS = 200


class PackedNetwork(Network):
    """Computes with the weights of `module`, whose layers `describe` points at. The module is never altered.

    `plain` is a network that calls the same module. It serves `forward`, and all else while there is a hook.
    """

    fewest_rows = 0
    """On a CPU, a smaller batch of short rows trains through the modules, which are as quick there."""
    _tuned = False

    def __init__(self, module: nn.Module, plain: Network, describe: Callable[[Any], Architecture]) -> None:
        super().__init__()
        self.module, self._describe, self.max_positions = module, describe, plain.max_positions
        self._plain: Network
        vars(self)["_plain"] = plain  # as a submodule, it would give every weight a second name

    def label_logits(self, batch: Batch) -> Tensor:
        """Return the logits at each label, through the modules."""
        with super()._computing():
            return self._plain.label_logits(batch)

    def read_states(self, batch: Batch) -> list[Tensor]:
        """Return the states of the plain network."""
        with super()._computing():
            return self._plain.read_states(batch)

    def read_attention(self, batch: Batch) -> dict[str, list[Tensor]]:
        """Return the attention of the plain network."""
        with super()._computing():
            return self._plain.read_attention(batch)

    def own_module(self) -> nn.Module:
        """Return the module that has the weights."""
        return self.module

    @contextmanager
    def _computing(self) -> Iterator[None]:
        """Keep the cast weights for the length of the block."""
        self._tuned = not is_hooked(self)
        if not self._tuned:
            with super()._computing():
                yield
            return
        self._architecture, self._linear = self._describe(self.module), LinearLayers(self.precision)
        try:
            # Only the backward pass has sums whose order could vary, and fixing it would slow decoding.
            with full_float32(), self._deterministic() if torch.is_grad_enabled() else nullcontext():
                yield
        finally:
            del self._architecture, self._linear

    def start(self, batch: Batch) -> Decoder:
        """Encode the sources."""
        return self._decoder(batch) if self._tuned else self._plain.start(batch)

    def losses(self, batch: Batch) -> Tensor:
        """Return each row's loss."""
        if not self._tuned or torch.is_grad_enabled():
            return super().losses(batch)
        head, labels = Head(self._architecture, self._linear), to_device(batch.labels.ids, self.device)
        return batch.labels.pad(head.losses(self._teacher_force(batch)[0], labels)).sum(1)

    def backward(self, batch: Batch, weights: Tensor) -> Tensor:
        """Add the gradient, without ever holding all the logits at once."""
        few = len(batch) < self.fewest_rows and len(batch.source.ids) + len(batch.labels.ids) < _FEWEST_TOKENS
        if not self._tuned or (few and weights.is_cpu):
            return super().backward(batch, weights)
        head, labels = Head(self._architecture, self._linear), to_device(batch.labels.ids, self.device)
        hidden, tokens = self._teacher_force(batch)
        loss, gradient = head.backward(hidden, labels, weights[tokens.rows])
        hidden.backward(gradient)
        return loss

    def _decoder(self, batch: Batch) -> Decoder:
        return PackedDecoder(self._architecture, self._linear, self._encode(batch))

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
