"""Several networks that learn side by side from different first weights, and answer as one."""

import math
from collections.abc import Sequence
from statistics import fmean

import torch
from torch import Tensor, nn

from headstart.models.batch import Batch
from headstart.models.network import Decoder, Network
from headstart.models.seq2seq import teacher_forced_losses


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

    def losses(self, batch: Batch) -> Tensor:
        """Return each row's loss under the mean probabilities."""
        return teacher_forced_losses(self, batch)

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


class _MeanDecoder(Decoder):
    def __init__(self, decoders: Sequence[Decoder]) -> None:
        self._decoders = decoders

    def step(self, tokens: Tensor) -> Tensor:
        votes = torch.stack([decoder.step(tokens).log_softmax(-1) for decoder in self._decoders])
        return votes.logsumexp(0) - math.log(len(votes))

    def keep(self, rows: Tensor) -> None:
        for decoder in self._decoders:
            decoder.keep(rows)
