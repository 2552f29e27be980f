"""Greedy and beam search over any network's decoder."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from headstart.models.batch import to_device
from headstart.models.drafts import Draft
from headstart.models.network import Decoder
from headstart.models.tokenizer import BannedTokens

_STEPS_BETWEEN_CHECKS = 8  # on a GPU, where asking whether a search has ended means waiting for the device


@dataclass(slots=True)
class Output:
    """The ids written so far, without the end token, and whether that token has come."""

    ids: list[int] = field(default_factory=list)
    finished: bool = False


def _read_prefixes(decoder: Decoder, prefixes: Tensor) -> Tensor:
    """Feed the given tokens, (rows, length), and return the last of each row, which is still to be read."""
    for tokens in prefixes.T[:-1]:
        decoder.step(tokens)
    return prefixes[:, -1]


def greedy(
    decoder: Decoder, prefixes: Tensor, drafts: Sequence[Draft], end_ids: frozenset[int], limit: int
) -> list[Output]:
    """Write the likeliest token at each step, for at most `limit` steps.

    Where the decoder can, it reads a guess at the next tokens in the same pass (speculative decoding). Only
    the model's own choices are kept, up to its first disagreement, so a draft changes nothing but the time.
    """
    outputs = [Output() for _ in drafts]
    last = _read_prefixes(decoder, prefixes).tolist()
    offset = prefixes.shape[1] - 1
    active = list(range(len(outputs)))
    while active:
        guesses = [
            drafts[row].guess(outputs[row].ids, len(active))[: limit - len(outputs[row].ids) - 1]
            if decoder.reads_drafts
            else []
            for row in active
        ]
        chosen = decoder.choose(
            [[last[row], *guess] for row, guess in zip(active, guesses, strict=True)],
            [offset + len(outputs[row].ids) for row in active],
            prefixes.device,
        )
        for row, guess, choices in zip(active, guesses, chosen, strict=True):
            for token, guessed in zip(choices, [*guess, None], strict=True):
                if token in end_ids:
                    outputs[row].finished = True
                    break
                outputs[row].ids.append(token)
                last[row] = token
                if token != guessed:
                    break
        going = [
            at for at, row in enumerate(active) if not outputs[row].finished and len(outputs[row].ids) < limit
        ]
        if 0 < len(going) < len(active):
            decoder.keep(torch.tensor(going, device=prefixes.device))
        active = [active[at] for at in going]
    return outputs


class Beams:
    """The `width` best hypotheses of each row, best first. A step reads nothing back from the device.

    A finished hypothesis keeps its slot until better ones push it out. Scores only fall, so whatever ranks
    below a finished one can never win, and is dropped at once.

    Attributes:
        scores: Summed log-probabilities, and minus infinity in an empty slot: (rows, width).
        finished: Which hypotheses have their end token: (rows, width).
        ids: The tokens so far. A finished hypothesis repeats an end token: (rows, width, steps).
        slots: The flat index of the slot that each of the decoder's rows serves.
    """

    def __init__(self, decoder: Decoder, prefixes: Tensor, width: int, end_ids: frozenset[int]) -> None:
        rows, device = len(prefixes), prefixes.device
        self._decoder, self._tokens = decoder, _read_prefixes(decoder, prefixes)
        self._end_ids = to_device(torch.tensor(sorted(end_ids)), device)
        precision = torch.float32 if device.type == "mps" else torch.float64
        self.scores = torch.full((rows, width), -math.inf, dtype=precision, device=device)
        self.scores[:, 0] = 0
        self.finished = torch.zeros(rows, width, dtype=torch.bool, device=device)
        self.ids = prefixes.new_zeros(rows, width, 0)
        self.slots = self._first_slots = torch.arange(rows, device=device) * width

    def step(self, banned: BannedTokens | None = None) -> Tensor:
        """Extend the hypotheses by one token. Return the slot that each one came from: (rows * width,)."""
        rows, width = self.scores.shape
        log_probs = torch.log_softmax(self._decoder.step(self._tokens).float(), -1)
        if banned:
            written = zip(self.slots.tolist(), self.ids.flatten(0, 1)[self.slots].tolist(), strict=True)
            bans = [banned(slot // width, ids) for slot, ids in written]
            places = [place for place, ids in enumerate(bans) for _ in ids]
            log_probs[places, [token for ids in bans for token in ids]] = -math.inf
        top = log_probs.topk(count := min(width, log_probs.shape[1]))
        gains = self.scores.new_full((rows * width, count), -math.inf)
        gains.index_copy_(0, self.slots, top.values.to(gains.dtype))
        tokens = top.indices.new_zeros(rows * width, count).index_copy_(0, self.slots, top.indices)

        # A finished hypothesis has one continuation, which costs nothing.
        ended, first = self.finished.view(-1, 1), torch.arange(count, device=gains.device) == 0
        gains = torch.where(ended, torch.where(first, 0.0, -math.inf), gains)
        tokens = torch.where(ended, self._end_ids[:1], tokens)
        ranked = (self.scores.view(-1, 1) + gains).view(rows, -1).sort(descending=True, stable=True)
        scores, chosen = ranked.values[:, :width], ranked.indices[:, :width]
        tokens = tokens.view(rows, -1).gather(1, chosen)
        parents = (chosen // count + self._first_slots[:, None]).flatten()

        self.finished = (tokens[..., None] == self._end_ids).any(-1) & (scores > -math.inf)
        beaten = self.finished.cumsum(1) > self.finished
        self.scores = scores.masked_fill(beaten, -math.inf)
        self.ids = torch.cat([self.ids.flatten(0, 1)[parents].view(self.ids.shape), tokens[..., None]], -1)
        return parents

    def keep(self, slots: Tensor, parents: Tensor) -> None:
        """Make the decoder serve these slots in the next step."""
        places = torch.arange(len(self.slots), device=slots.device)
        decoder_rows = torch.zeros_like(parents).index_copy_(0, self.slots, places)
        self._decoder.keep(decoder_rows[parents[slots]])
        self.slots, self._tokens = slots, self.ids[..., -1].flatten()[slots]


def beam(
    decoder: Decoder,
    prefixes: Tensor,
    width: int,
    end_ids: frozenset[int],
    limit: int,
    banned: BannedTokens | None = None,
) -> list[Output]:
    """Return the best of `width` hypotheses by summed log-probability, with no length penalty.

    A banned token's probability is lost, not shared among the others, so a hypothesis pays for being forced.
    """
    beams, on_cpu = Beams(decoder, prefixes, width, end_ids), prefixes.device.type == "cpu"
    slots = torch.arange(len(prefixes) * width, device=prefixes.device)
    for step in range(1, limit + 1):
        parents = beams.step(banned)
        if on_cpu or step % _STEPS_BETWEEN_CHECKS == 0:
            live = ~beams.finished & (beams.scores > -math.inf)
            # Between checks, any slot of an unfinished row may come into use.
            slots = (live if on_cpu else live.any(1, keepdim=True).expand_as(live)).flatten().nonzero()[:, 0]
            if not len(slots):
                break
        beams.keep(slots, parents)
    best = beams.ids[:, 0].tolist()
    ends = [next((at for at, token in enumerate(ids) if token in end_ids), None) for ids in best]
    return [Output(ids[:end], end is not None) for ids, end in zip(best, ends, strict=True)]
