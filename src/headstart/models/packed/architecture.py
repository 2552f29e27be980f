"""A description of a Transformer that points at another module's layers, and owns none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor, nn

Function = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Attention:
    """A multi-head attention sublayer."""

    norm: Function
    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    output: nn.Linear
    heads: int
    scale: float
    dropout: float
    """On the attention weights."""


@dataclass(frozen=True)
class FeedForward:
    """A feed-forward sublayer."""

    norm: Function
    up: nn.Linear
    down: nn.Linear
    activation: Function
    dropout: float
    """On the activations."""
    gate: nn.Linear | None = None
    """Multiplies the activations, as in T5 1.1."""


@dataclass(frozen=True)
class Block:
    """One layer of an encoder or a decoder."""

    attention: Attention
    cross_attention: Attention | None
    feed_forward: FeedForward


@dataclass(frozen=True)
class Stack:
    """An encoder or a decoder.

    Attributes:
        embed: (ids, positions) -> (tokens, width), before dropout.
        dropout: On the embeddings, and on what each sublayer adds.
        norm_first: Whether a sublayer's input is normalised, or else its sum with that input.
        final_norm: After the last block.
        final_dropout: After that.
        bias: Length -> what is added to self-attention scores: (heads, length, length).
    """

    embed: Callable[[Tensor, Tensor], Tensor]
    blocks: Sequence[Block]
    dropout: float
    norm_first: bool
    final_norm: Function | None = None
    final_dropout: float = 0.0
    bias: Callable[[int], Tensor] | None = None


@dataclass(frozen=True)
class Architecture:
    """An encoder, a decoder and the output layer."""

    encoder: Stack
    decoder: Stack
    head: nn.Linear
    head_scale: float = 1.0
    """Multiplies the decoder's output before the head."""
    logit_bias: Tensor | None = None
    """A fixed term in the logits: (vocabulary,)."""
