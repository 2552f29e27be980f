"""Writing a word by pointing at it in the source (Jia and Liang 2016)."""

import torch
from torch import Tensor, nn

from headstart.models.scratch.attention import Source
from headstart.models.scratch.words import WordCodec

_NO_TWIN = -1


class Copying(nn.Module):
    """One softmax over the target words and the source positions. A word gets the sum of its ways."""

    twins: Tensor  # for each source id, the target id of the same word

    def __init__(self, size: int, width: int, codec: WordCodec) -> None:
        super().__init__()
        self.query = nn.Linear(size, width, bias=False)
        twins = [_NO_TWIN] * len(codec.source)
        shared = sorted({*codec.source.known} & {*codec.target.known})
        for source, target in zip(codec.source.ids(shared), codec.target.ids(shared), strict=True):
            twins[source] = target
        self.register_buffer("twins", torch.tensor(twins), persistent=False)

    def forward(self, logits: Tensor, outputs: Tensor, source: Source) -> Tensor:
        """Logits (rows, steps, words) and the outputs (rows, steps, size) that gave them -> new logits."""
        twins = self.twins[source.ids][:, None]
        scores = torch.bmm(self.query.forward(outputs), source.states.transpose(1, 2)) + source.padding
        scores = scores.masked_fill(twins == _NO_TWIN, -torch.inf)
        places = twins.clamp(min=0).expand_as(scores)
        # Each word is shifted by its own largest term, so that no sum underflows to zero.
        peak = logits.detach().scatter_reduce(2, places, scores.detach(), "amax")
        return (
            peak + (logits - peak).exp().scatter_add(2, places, (scores - peak.gather(2, places)).exp()).log()
        )
