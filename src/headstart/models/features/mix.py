"""The learned weighted sum of a frozen encoder's layers."""

import torch
from torch import Tensor, nn


class ScalarMix(nn.Module):
    """A learned weighted sum of layers (Peters et al. 2018).

    It is `gamma * sum_j softmax(w)_j * layer_j`, and starts from w = 0 and gamma = 1.
    """

    def __init__(self, layers: int, layer_norm: bool = False) -> None:
        super().__init__()
        self.layer_norm = layer_norm
        self.logits = nn.Parameter(torch.zeros(layers))
        self.gamma = nn.Parameter(torch.ones(()))

    def forward(self, features: Tensor) -> Tensor:
        """Mix the layers: [words, layers, width] -> [words, width]."""
        if self.layer_norm:
            features = nn.functional.layer_norm(features, features.shape[-1:])
        weights = self.gamma * self.logits.softmax(0)
        # A batched product reads the features once in each direction. `einsum` and `matmul` copy them first.
        return torch.bmm(weights.expand(len(features), 1, -1), features).squeeze(1)

    def layer_weights(self) -> list[float]:
        """Return each layer's share, lowest layer first. They sum to 1."""
        return self.logits.detach().softmax(0).tolist()
