"""The layers of a Transformer trained from scratch, with layer normalisation before each sublayer."""

import torch
from torch import Tensor, nn

from headstart.models.packed.architecture import Attention, Block, FeedForward, Stack
from headstart.models.packed.linear import lookup
from headstart.models.settings import TransformerShape


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """Return the position encodings of Vaswani et al. (2017, section 3.5): (tokens,) -> (tokens, width)."""
    angles = positions[:, None] * 10_000 ** (-torch.arange(0, width, 2, device=positions.device) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]


class _Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def describe(self, settings: TransformerShape) -> Attention:
        scale = (settings.hidden_size / settings.heads) ** -0.5
        return Attention(
            self.norm, self.query, self.key, self.value, self.output, settings.heads, scale, settings.dropout
        )


class _Block(nn.Module):
    def __init__(self, width: int, inner: int, cross_attention: bool) -> None:
        super().__init__()
        self.attention = _Attention(width)
        self.cross_attention = _Attention(width) if cross_attention else None
        self.norm, self.up, self.down = nn.LayerNorm(width), nn.Linear(width, inner), nn.Linear(inner, width)

    def describe(self, settings: TransformerShape) -> Block:
        return Block(
            self.attention.describe(settings),
            self.cross_attention.describe(settings) if self.cross_attention else None,
            FeedForward(self.norm, self.up, self.down, torch.relu, settings.dropout),
        )


class Layers(nn.Module):
    """The weights of an encoder or a decoder. Positions beyond `positions` share the last learned embedding."""

    def __init__(self, settings: TransformerShape, words: int, positions: int, cross_attention: bool) -> None:
        super().__init__()
        self._settings, width = settings, settings.hidden_size
        self.words = nn.Embedding(words, width)
        self.positions = nn.Embedding(positions, width) if settings.positions == "learned" else None
        inner = settings.feedforward_size or 4 * width
        self.blocks = nn.ModuleList(_Block(width, inner, cross_attention) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(width)

    def embed(self, ids: Tensor, positions: Tensor) -> Tensor:
        """Return the sum of the words' and the positions' embeddings: (tokens, width)."""
        places = (
            lookup(self.positions, positions.clamp(max=self.positions.num_embeddings - 1))
            if self.positions
            else sinusoids(positions, self.words.embedding_dim)
        )
        return lookup(self.words, ids) + places

    def describe(self) -> Stack:
        """Return the description that the packed forward pass computes with."""
        settings = self._settings
        blocks = [block.describe(settings) for block in self.blocks if isinstance(block, _Block)]
        return Stack(self.embed, blocks, settings.dropout, norm_first=True, final_norm=self.norm)
