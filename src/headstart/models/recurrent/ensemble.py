"""Several networks that learn side by side from different first weights, and answer as one."""

import math
from collections.abc import Sequence
from statistics import fmean

import torch
from torch import Tensor, nn

from headstart.models.batch import Batch
from headstart.models.network import Decoder, Network


class Ensemble(Network):
    """Trains each member on its own loss, and gives a token the mean of the members' probabilities."""

    supports_bf16 = False

    def __init__(self, members: Sequence[Network]) -> None:
        super().__init__()
        self.members = members
        self.add_module("member", nn.ModuleList(members))

    def prepare(self, batch: Batch) -> None:
        """Compute the frozen features, which the members share."""
        self.members[0].prepare(batch)

    def start(self, batch: Batch) -> Decoder:
        """Start every member's decoder."""
        return _MeanDecoder([member.start(batch) for member in self.members])

    def label_logits(self, batch: Batch) -> Tensor:
        """Return the logarithms of the mean probabilities."""
        return _mean([member.label_logits(batch) for member in self.members])

    def read_states(self, batch: Batch) -> list[Tensor]:
        """Return the members' states side by side."""
        states = [member.read_states(batch) for member in self.members]
        return [torch.cat(layer, -1) for layer in zip(*states, strict=True)]

    def read_attention(self, batch: Batch) -> dict[str, list[Tensor]]:
        """Return each member's attention as one head."""
        return {"cross": [torch.cat([each.read_attention(batch)["cross"][0] for each in self.members], 1)]}

    def backward(self, batch: Batch, weights: Tensor) -> Tensor:
        """Add the gradient of the mean of the members' own losses."""
        share = weights / len(self.members)
        return torch.stack([member.backward(batch, share) for member in self.members]).sum()

    def feature_identity(self) -> object:
        """Return the identity of the shared frozen features."""
        return self.members[0].feature_identity()

    def layer_weights(self) -> list[float] | None:
        """Return the mean of the members' layer weights."""
        shares = [member.layer_weights() or [] for member in self.members]
        return [fmean(layer) for layer in zip(*shares, strict=True)] or None


def _mean(logits: Sequence[Tensor]) -> Tensor:
    return torch.stack([each.log_softmax(-1) for each in logits]).logsumexp(0) - math.log(len(logits))


class _MeanDecoder(Decoder):
    def __init__(self, decoders: Sequence[Decoder]) -> None:
        self._decoders = decoders

    def step(self, tokens: Tensor) -> Tensor:
        return _mean([decoder.step(tokens) for decoder in self._decoders])

    def keep(self, rows: Tensor) -> None:
        for decoder in self._decoders:
            decoder.keep(rows)
