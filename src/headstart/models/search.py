"""Greedy and beam search over any network's decoder."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

from headstart.models.drafts import Draft
from headstart.models.network import Bans, Decoder


@dataclass(slots=True)
class Output:
    """The ids written so far, without the end token, and whether that token has come."""

    ids: list[int] = field(default_factory=list)
    finished: bool = False


def _read_prefixes(decoder: Decoder, prefixes: Sequence[Sequence[int]]) -> list[int]:
    """Feed the given tokens, and return the last of each row, which is still to be read."""
    *given, last = zip(*prefixes, strict=True)
    for tokens in given:
        decoder.step(tokens)
    return list(last)


def greedy(
    decoder: Decoder,
    prefixes: Sequence[Sequence[int]],
    drafts: Sequence[Draft],
    stops: frozenset[int],
    limit: int,
) -> list[Output]:
    """The likeliest token at each step, for at most `limit` steps.

    Where the decoder can, it reads a guess at the next tokens in the same pass. Only the model's own
    choices are kept, up to its first disagreement, so a draft changes the time taken and nothing else.
    """
    outputs = [Output() for _ in prefixes]
    last = _read_prefixes(decoder, prefixes)
    offset = len(prefixes[0]) - 1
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
        )
        for row, guess, choices in zip(active, guesses, chosen, strict=True):
            for token, guessed in zip(choices, [*guess, None], strict=True):
                if token in stops:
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
            decoder.keep(going)
        active = [active[at] for at in going]
    return outputs


@dataclass(frozen=True, slots=True)
class _Hypothesis:
    score: float
    ids: tuple[int, ...] = ()
    finished: bool = False
    parent: int = 0  # the decoder row that holds its state


def beam(
    decoder: Decoder,
    prefixes: Sequence[Sequence[int]],
    width: int,
    stops: frozenset[int],
    limit: int,
    bans: Bans | None = None,
) -> list[Output]:
    """The best of `width` hypotheses by summed log-probability, with no length penalty.

    A finished hypothesis keeps its slot until better ones push it out. Scores only fall, so whatever ranks
    below a finished one can never win, and is dropped at once. A banned token's probability is lost, not
    shared among the others, so a hypothesis pays for being forced.
    """
    tokens = _read_prefixes(decoder, prefixes)
    beams = [[_Hypothesis(0.0)] for _ in prefixes]
    for _ in range(limit):
        log_probs = torch.log_softmax(decoder.step(tokens).float(), -1)
        if bans:
            banned = [
                bans(row, each.ids) for row, kept in enumerate(beams) for each in kept if not each.finished
            ]
            places = [place for place, ids in enumerate(banned) for _ in ids]
            log_probs[places, [token for ids in banned for token in ids]] = -math.inf
        top = log_probs.topk(min(width, log_probs.shape[1]))
        options = enumerate(zip(top.values.tolist(), top.indices.tolist(), strict=True))
        for row, hypotheses in enumerate(beams):
            candidates = []
            for old in hypotheses:
                if old.finished:
                    candidates.append(old)
                    continue
                parent, (scores, ids) = next(options)
                candidates += [
                    _Hypothesis(old.score + score, (*old.ids, token), token in stops, parent)
                    for score, token in zip(scores, ids, strict=True)
                    if score != -math.inf
                ]
            best = sorted(candidates, key=lambda candidate: -candidate.score)[:width]
            beams[row] = best[: next((at + 1 for at, each in enumerate(best) if each.finished), width)]
        live = [each for hypotheses in beams for each in hypotheses if not each.finished]
        if not live:
            break
        decoder.keep([each.parent for each in live])
        tokens = [each.ids[-1] for each in live]
    return [Output(list(best.ids[:-1] if best.finished else best.ids), best.finished) for best, *_ in beams]
