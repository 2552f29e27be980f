"""Writing a word by pointing at it in the source (Jia and Liang 2016)."""

import torch
from torch import Tensor, nn

from headstart.models.recurrent.attention import Source
from headstart.models.words.tokenizer import WordTokenizer

_NOT_A_TARGET = -1


class Copying(nn.Module):
    """One softmax over the target words and the source positions. A word's probabilities are summed."""

    target_ids: Tensor  # for each source id, the target id of the same word

    def __init__(self, size: int, width: int, tokenizer: WordTokenizer) -> None:
        super().__init__()
        self.query = nn.Linear(size, width, bias=False)
        target_ids = [_NOT_A_TARGET] * len(tokenizer.source)
        shared = sorted({*tokenizer.source.known} & {*tokenizer.target.known})
        for source, target in zip(tokenizer.source.ids(shared), tokenizer.target.ids(shared), strict=True):
            target_ids[source] = target
        self.register_buffer("target_ids", torch.tensor(target_ids), persistent=False)

    def forward(self, logits: Tensor, outputs: Tensor, source: Source) -> Tensor:
        """Add the copy scores to the logits, (rows, steps, words), given the outputs, (rows, steps, size)."""
        target_ids = self.target_ids[source.ids][:, None]
        scores = torch.bmm(self.query(outputs), source.states.transpose(1, 2)) + source.padding
        scores = scores.masked_fill(target_ids == _NOT_A_TARGET, -torch.inf)
        places = target_ids.clamp(min=0).expand_as(scores)
        # Each word is shifted by its own largest term, so that no sum underflows to zero.
        peak = logits.detach().scatter_reduce(2, places, scores.detach(), "amax")
        return (
            peak + (logits - peak).exp().scatter_add(2, places, (scores - peak.gather(2, places)).exp()).log()
        )
