"""The forward pass of an encoder or decoder over packed tokens (Vaswani et al. 2017)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from headstart.models.dropout import dropout
from headstart.models.packed.architecture import Attention, FeedForward, Function, Stack
from headstart.models.packed.linear import LinearLayers
from headstart.models.packed.tokens import PackedTokens

KeysAndValues = tuple[Tensor, Tensor]  # each (rows, heads, length, size)


@dataclass
class Memory:
    """What the decoder reads of the source: each block's keys and values, and the mask of padding."""

    blocks: list[KeysAndValues]
    bias: Tensor  # (rows, 1, 1, source length)


def mask(allowed: Tensor) -> Tensor:
    """Return 0 where attention is allowed and minus infinity elsewhere."""
    return torch.where(allowed, 0.0, -torch.inf)


def causal_bias(stack: Stack, tokens: PackedTokens, length: int) -> Tensor:
    """Return a bias that lets a token see the positions up to its own: (rows or 1, heads or 1, width, length)."""
    grid = tokens.grid.clamp(max=length - 1)
    bias = mask(torch.arange(length, device=grid.device) <= grid[:, :, None])[:, None]
    return bias if stack.bias is None else bias + stack.bias(length)[:, grid].transpose(0, 1)


@dataclass
class Pass:
    """One pass of `tokens` through `stack`. Hidden states are (tokens, width), in float32."""

    stack: Stack
    tokens: PackedTokens
    linear: LinearLayers
    training: bool

    def run(
        self,
        bias: Tensor,
        memory: Memory | None = None,
        remember: Callable[[int, Tensor, Tensor], KeysAndValues] | None = None,
    ) -> Tensor:
        """Return the stack's output.

        `remember` caches a block's new keys and values, and returns them with the earlier ones.
        """
        stack = self.stack
        hidden = dropout(stack.embed(self.tokens.ids, self.tokens.positions), stack.dropout, self.training)
        for depth, block in enumerate(stack.blocks):
            store = partial(remember, depth) if remember else None
            hidden = self._add(
                hidden, block.attention.norm, partial(self._self_attend, block.attention, bias, store)
            )
            if memory and (cross := block.cross_attention):
                hidden = self._add(
                    hidden, cross.norm, partial(self._attend, cross, memory.blocks[depth], memory.bias)
                )
            hidden = self._add(
                hidden, block.feed_forward.norm, partial(self._feed_forward, block.feed_forward)
            )
        if stack.final_norm:
            hidden = stack.final_norm(hidden)
        return dropout(hidden, stack.final_dropout, self.training)

    def keys_and_values(self, layer: Attention, hidden: Tensor) -> KeysAndValues:
        """Project the hidden states to an attention layer's keys and values."""
        return (
            self.tokens.spread(self.linear(layer.key, hidden), layer.heads),
            self.tokens.spread(self.linear(layer.value, hidden), layer.heads),
        )

    def _add(self, hidden: Tensor, norm: Function, sublayer: Function) -> Tensor:
        inputs = (norm(hidden) if self.stack.norm_first else hidden).to(self.linear.dtype)
        hidden = hidden + dropout(sublayer(inputs), self.stack.dropout, self.training)
        return hidden if self.stack.norm_first else norm(hidden)

    def _self_attend(
        self,
        layer: Attention,
        bias: Tensor,
        store: Callable[[Tensor, Tensor], KeysAndValues] | None,
        hidden: Tensor,
    ) -> Tensor:
        if store:
            seen = store(self.linear(layer.key, hidden), self.linear(layer.value, hidden))
        else:
            seen = self.keys_and_values(layer, hidden)
        return self._attend(layer, seen, bias, hidden)

    def _attend(self, layer: Attention, seen: KeysAndValues, bias: Tensor, hidden: Tensor) -> Tensor:
        keys, values = seen
        queries = self.tokens.spread(self.linear(layer.query, hidden), layer.heads)
        scores = torch.add(bias, queries @ keys.transpose(2, 3), alpha=layer.scale)
        weights = dropout(scores.softmax(-1).to(values.dtype), layer.dropout, self.training)
        return self.linear(layer.output, self.tokens.gather(weights @ values))

    def _feed_forward(self, layer: FeedForward, hidden: Tensor) -> Tensor:
        inner = layer.activation(self.linear(layer.up, hidden))
        if layer.gate:
            inner = inner * self.linear(layer.gate, hidden)
        return self.linear(layer.down, dropout(inner, layer.dropout, self.training))
