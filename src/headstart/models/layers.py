"""The layers of a Transformer trained from scratch.

Hidden states are (rows, length, width), padded on the right. `describe` hands the same weights to the packed
Transformer, which computes the same function faster.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from headstart.models.dropout import Dropout
from headstart.models.hooks import recording
from headstart.models.packed.architecture import Attention, Block, FeedForward, Function, Stack
from headstart.models.packed.linear import lookup
from headstart.models.settings import TransformerShape

_LookUp = Callable[[nn.Embedding, Tensor], Tensor]


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """Return the position encodings of Vaswani et al. (2017, section 3.5): (tokens,) -> (tokens, width)."""
    angles = positions[:, None] * 10_000 ** (-torch.arange(0, width, 2, device=positions.device) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]


def initialise(network: nn.Module, settings: TransformerShape) -> None:
    """Draw the weights again if `weight_init` asks for those of Glorot and Bengio (2010). Biases start at 0."""
    for module in network.modules() if settings.weight_init == "xavier" else ():
        if isinstance(module, nn.Linear | nn.Embedding):
            nn.init.xavier_uniform_(module.weight)
        if isinstance(module, nn.Linear):
            nn.init.zeros_(module.bias)


class _Attention(nn.Module):
    """`weights` returns (rows, heads, queries, keys), and `output` takes the heads' outputs side by side."""

    def __init__(self, settings: TransformerShape) -> None:
        super().__init__()
        width = settings.hidden_size
        self.heads, self.scale = settings.heads, (width / settings.heads) ** -0.5
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))
        self.weights, self.dropout = nn.Softmax(-1), Dropout(settings.dropout)

    def forward(self, hidden: Tensor, allowed: Tensor, memory: Tensor | None = None) -> Tensor:
        seen = hidden if memory is None else memory
        queries, keys, values = (
            each.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for each in (self.query(hidden), self.key(seen), self.value(seen))
        )
        scores = (self.scale * queries @ keys.transpose(2, 3)).masked_fill(~allowed, -torch.inf)
        heads = self.dropout(self.weights(scores)) @ values
        result: Tensor = self.output(heads.transpose(1, 2).flatten(2))
        return result

    def describe(self) -> Attention:
        projections = self.query, self.key, self.value, self.output
        return Attention(self.norm, *projections, self.heads, self.scale, self.dropout.rate)


class _Block(nn.Module):
    def __init__(self, settings: TransformerShape, cross_attention: bool) -> None:
        super().__init__()
        width, inner = settings.hidden_size, settings.feedforward_size or 4 * settings.hidden_size
        self.attention = _Attention(settings)
        self.cross_attention = _Attention(settings) if cross_attention else None
        self.norm, self.up, self.down = nn.LayerNorm(width), nn.Linear(width, inner), nn.Linear(inner, width)
        self.dropout, self.norm_first = Dropout(settings.dropout), settings.norm == "pre"

    def forward(self, hidden: Tensor, allowed: Tensor, memory: Tensor | None, real: Tensor | None) -> Tensor:
        hidden = self._add(hidden, self.attention.norm, lambda each: self.attention(each, allowed))
        if cross := self.cross_attention:
            hidden = self._add(hidden, cross.norm, lambda each: cross(each, real, memory))
        return self._add(hidden, self.norm, lambda each: self.down(self.dropout(self.up(each).relu())))

    def _add(self, hidden: Tensor, norm: Function, sublayer: Function) -> Tensor:
        hidden = hidden + self.dropout(sublayer(norm(hidden) if self.norm_first else hidden))
        return hidden if self.norm_first else norm(hidden)

    def describe(self) -> Block:
        return Block(
            self.attention.describe(),
            self.cross_attention.describe() if self.cross_attention else None,
            FeedForward(self.norm, self.up, self.down, torch.relu, self.dropout.rate),
        )


class Layers(nn.Module):
    """An encoder or a decoder. Positions beyond `positions` share the last learned embedding."""

    def __init__(self, settings: TransformerShape, words: int, positions: int, cross_attention: bool) -> None:
        super().__init__()
        width = settings.hidden_size
        self.words = nn.Embedding(words, width)
        self.positions = nn.Embedding(positions, width) if settings.positions == "learned" else None
        self.sinusoidal = settings.positions == "sinusoidal"
        self.dropout = Dropout(settings.dropout)
        self.blocks = nn.ModuleList(_Block(settings, cross_attention) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(width) if settings.norm == "pre" else None
        self.word_scale = width**0.5 if settings.weight_init == "xavier" else 1.0

    def forward(
        self, ids: Tensor, real: Tensor | None = None, memory: Tensor | None = None, *, causal: bool = False
    ) -> Tensor:
        """Return the last hidden states. `real` marks the source's tokens, in `ids` or in `memory`: (rows, length)."""
        positions = torch.arange(ids.shape[1], device=ids.device)
        real = None if real is None else real[:, None, None]
        allowed = positions <= positions[:, None] if causal else real
        hidden = self.dropout(self._embed(nn.Embedding.__call__, ids, positions))
        for block in self.blocks:
            hidden = block(hidden, allowed, memory, real)
        result: Tensor = self.norm(hidden) if self.norm else hidden
        return result

    def states(self, run: Callable[[], object]) -> list[Tensor]:
        """Return the embeddings and each block's output during `run`. As in transformers, the last is normalised."""
        with recording([self.dropout, *list(self.blocks)[:-1], self]) as states:
            run()
        return states

    def softmaxes(self, name: str = "attention") -> list[nn.Module]:
        """Return for each block the module that gives the weights of its `attention` or `cross_attention`."""
        return [block.get_submodule(f"{name}.weights") for block in self.blocks]

    def describe(self) -> Stack:
        """Return the description that the packed forward pass computes with."""
        blocks = [block.describe() for block in self.blocks if isinstance(block, _Block)]
        embed = partial(self._embed, lookup)
        return Stack(embed, blocks, self.dropout.rate, norm_first=bool(self.norm), final_norm=self.norm)

    def _embed(self, look_up: _LookUp, ids: Tensor, positions: Tensor) -> Tensor:
        return torch.add(self.places(positions, look_up), look_up(self.words, ids), alpha=self.word_scale)

    def places(self, positions: Tensor, look_up: _LookUp = nn.Embedding.__call__) -> Tensor:
        """Return what is added to the words at these positions: (tokens,) -> (tokens, width)."""
        if self.positions:
            return look_up(self.positions, positions.clamp(max=self.positions.num_embeddings - 1))
        if self.sinusoidal:
            return sinusoids(positions, self.words.embedding_dim)
        return self.words.weight.new_zeros(len(positions), self.words.embedding_dim)
