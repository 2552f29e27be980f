"""How a recurrent decoder weighs the source positions."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Source:
    """An encoded batch of sources."""

    ids: Tensor  # (rows, length)
    states: Tensor  # (rows, length, width)
    keys: Tensor  # (rows, length, any): the part of the scores that needs no query
    padding: Tensor  # (rows, 1, length): 0 at words and minus infinity elsewhere

    def select(self, rows: Tensor) -> Self:
        """Return these rows, in this order."""
        return type(self)(*(each.index_select(0, rows) for each in vars(self).values()))


class Attention(nn.Module):
    """The base of the attention mechanisms.

    Queries are decoder states, (rows, steps, size). `tokens` are the embeddings read at those steps.
    """

    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Softmax(-1)

    def keys(self, states: Tensor) -> Tensor:
        """Return the part of the scores that needs no query."""
        return states[:, :, :0]

    def scores(self, queries: Tensor, tokens: Tensor, source: Source) -> Tensor:
        """Return the score of each source position: (rows, steps, length)."""
        raise NotImplementedError

    def tuned_scores(self, queries: Tensor, tokens: Tensor, source: Source) -> Tensor:
        """Return the scores but for a constant, in any way that is quicker."""
        return self.scores(queries, tokens, source)

    def forward(self, queries: Tensor, tokens: Tensor, source: Source, tuned: bool = False) -> Tensor:
        """Return the context: (rows, steps, width)."""
        scores = (self.tuned_scores if tuned else self.scores)(queries, tokens, source)
        return torch.bmm(self.weights(scores + source.padding), source.states)


class ContentAttention(Attention):
    """Additive attention, v . tanh(W query + U state) (Bahdanau, Cho and Bengio 2015)."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.query, self.key = nn.Linear(size, size), nn.Linear(width, size, bias=False)
        self.energy = nn.Linear(size, 1, bias=False)

    def keys(self, states: Tensor) -> Tensor:
        """Project the source states."""
        keys: Tensor = self.key(states)
        return keys

    def scores(self, queries: Tensor, tokens: Tensor, source: Source) -> Tensor:
        """Score each source position against each query."""
        scores: Tensor = self.energy((self.query(queries)[:, :, None] + source.keys[:, None]).tanh_())
        return scores.squeeze(-1)

    def tuned_scores(self, queries: Tensor, tokens: Tensor, source: Source) -> Tensor:
        """Use tanh(x) = 2 sigmoid(2x) - 1. On a CPU, torch's sigmoid can be three times as fast as its tanh."""
        scores: Tensor = _Additive.apply(2 * self.query(queries), source.keys, 2 * self.energy.weight[0])
        return scores


class _Additive(torch.autograd.Function):
    """energy . sigmoid(query + 2 key), with one tensor of (rows, steps, length, size) where autograd has three."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, energy: Tensor) -> Tensor:
        activations = torch.add(queries[:, :, None], keys[:, None], alpha=2).sigmoid_()
        ctx.save_for_backward(activations, energy)
        return activations @ energy

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        activations, energy = ctx.saved_tensors
        at_energy = gradient.flatten() @ activations.flatten(0, 2)
        inner = torch.ops.aten.sigmoid_backward(gradient[..., None], activations, grad_input=activations)
        return inner.sum(2).mul_(energy), inner.sum(1).mul_(2 * energy), at_energy


class BilinearAttention(Attention):
    """Multiplicative attention, query . W state (Luong, Pham and Manning 2015)."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.key = nn.Linear(width, size, bias=False)
        nn.init.xavier_uniform_(self.key.weight)

    def keys(self, states: Tensor) -> Tensor:
        """Project the source states."""
        keys: Tensor = self.key(states)
        return keys

    def scores(self, queries: Tensor, tokens: Tensor, source: Source) -> Tensor:
        """Score each source position against each query."""
        return torch.bmm(queries, source.keys.transpose(1, 2))


class LocationAttention(Attention):
    """A score for each position from the decoder alone (McCoy, Frank and Linzen 2020)."""

    def __init__(self, size: int, embedding_size: int, positions: int) -> None:
        super().__init__()
        self.positions = nn.Linear(size + embedding_size, positions)

    def scores(self, queries: Tensor, tokens: Tensor, source: Source) -> Tensor:
        """Score each source position. Those beyond the table share its last score."""
        scores: Tensor = self.positions(torch.cat([queries, tokens], -1))
        length = source.states.shape[1]
        if length > scores.shape[2]:
            scores = functional.pad(scores, (0, length - scores.shape[2]), mode="replicate")
        return scores[:, :, :length]
