"""Several networks that learn side by side from different first weights, and answer as one."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from headstart.models.network import Decoder, Network, Row
from headstart.models.padding import pad, row_losses


class Ensemble(Network):
    """Each member is trained on its own loss. A token's probability is the mean of the members'."""

    lowers_precision = False

    def __init__(self, members: Sequence[Network]) -> None:
        super().__init__()
        self.members = members
        self.add_module("member", nn.ModuleList(members))
        self.capacity = members[0].capacity

    def prepare(self, rows: Sequence[Row]) -> None:
        self.members[0].prepare(rows)

    def start(self, rows: Sequence[Row]) -> Decoder:
        return _Vote([member.start(rows) for member in self.members])

    def losses(self, rows: Sequence[Row]) -> Tensor:
        decoder = self.start(rows)
        ids, real = pad([row.inputs for row in rows], self.device)
        return row_losses(torch.stack([decoder.step(tokens) for tokens in ids.T.tolist()], 1)[real], rows)

    def backward(self, rows: Sequence[Row], weights: Tensor) -> Tensor:
        share = weights / len(self.members)
        return torch.stack([member.backward(rows, share) for member in self.members]).sum()


class _Vote(Decoder):
    def __init__(self, decoders: Sequence[Decoder]) -> None:
        self._decoders = decoders

    def step(self, tokens: Sequence[int]) -> Tensor:
        votes = torch.stack([decoder.step(tokens).log_softmax(-1) for decoder in self._decoders])
        return votes.logsumexp(0) - math.log(len(votes))

    def keep(self, rows: Sequence[int]) -> None:
        for decoder in self._decoders:
            decoder.keep(rows)
