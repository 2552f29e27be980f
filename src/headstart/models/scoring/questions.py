"""Asking a network for tokens' log-probabilities, without padding and without ever holding all the logits."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from headstart.models.batch import to_device
from headstart.models.network import Network

# Enough to fill the processor, and no more.
TOKENS_AT_ONCE = {"cpu": 1024, "mps": 4096, "cuda": 8192}


class Row(NamedTuple):
    """What a network reads at once. `depths` makes it a tree: see `prefix_tree`."""

    ids: tuple[int, ...]
    depths: tuple[int, ...] = ()


class Answer(NamedTuple):
    """The log-probability of a token at some place, and that of any token there that begins a word."""

    log_prob: float
    word_start: float


class Questions:
    """Collects questions, so that equal rows are read once and rows of one length together."""

    def __init__(self) -> None:
        self._rows: dict[Row, list[tuple[int, int, int]]] = {}
        self._count = 0

    def about(self, row: Row) -> Callable[[int, int], int]:
        """Return a function that asks for a token at a column of the row, and returns the number of the answer."""
        asked = self._rows.setdefault(row, [])

        def ask(column: int, token: int) -> int:
            asked.append((self._count, column, token))
            self._count += 1
            return self._count - 1

        return ask

    def answer(
        self,
        network: Network,
        word_starts: Collection[int] = (),
        advance: Callable[[float], None] | None = None,
    ) -> list[Answer]:
        """Return the answers. `advance` is told after each pass what share of the work is done."""
        device, answers = network.device, [Answer(0.0, 0.0)] * self._count
        starts = to_device(torch.tensor(sorted(word_starts)), device) if word_starts else None
        total, read = sum(len(row.ids) for row in self._rows), 0
        for rows in self._batches(network.tokens_at_once(TOKENS_AT_ONCE[device.type])):
            ids = torch.tensor([row.ids for row in rows])
            depths = torch.tensor([row.depths for row in rows]) if rows[0].depths else None
            asked = [
                (number, at * ids.shape[1] + column, token)
                for at, row in enumerate(rows)
                for number, column, token in self._rows[row]
            ]
            numbers, cells, tokens = torch.tensor(asked).T
            cells, places = cells.unique(return_inverse=True)
            found = _normalised(
                network.logits_at(ids, cells, depths),
                to_device(places, device),
                to_device(tokens, device),
                starts,
            )
            for number, pair in zip(numbers.tolist(), found.tolist(), strict=True):
                answers[number] = Answer(*pair)
            read += ids.numel()
            if advance:
                advance(read / total)
        return answers

    def _batches(self, tokens: int) -> Iterator[Sequence[Row]]:
        def shape(row: Row) -> tuple[int, int]:
            return len(row.ids), len(row.depths)

        asked = (row for row, questions in self._rows.items() if questions)
        for (length, _), group in groupby(sorted(asked, key=shape), shape):
            rows = list(group)
            count = -(-len(rows) // max(1, tokens // length))
            yield from (rows[at::count] for at in range(count))


def _normalised(slices: Iterable[Tensor], places: Tensor, tokens: Tensor, starts: Tensor | None) -> Tensor:
    """Return each answer, (questions, 2), from the logits in slices of the vocabulary. They are overwritten."""
    chosen, first, peaks, sums = torch.zeros(len(tokens), device=tokens.device), 0, [], []
    for part in slices:
        logits, size = part.float(), part.shape[1]
        chosen = torch.where(tokens >= first, logits[places, (tokens - first).clamp(0, size - 1)], chosen)
        peaks.append(logits.amax(1, keepdim=True).clamp(min=-1e30))
        # Tiny probabilities are held at e^-80, because subnormal numbers are many times slower.
        weights = logits.sub_(peaks[-1]).clamp_(min=-80).exp_()
        total = mass = weights.sum(1)
        if starts is not None:
            mass = (
                weights @ torch.isin(torch.arange(first, first + size, device=starts.device), starts).float()
            )
        sums.append(torch.stack([total, mass], 1))
        first += size
    peak = torch.stack(peaks).amax(0)
    logs = (torch.stack(sums).log() + (torch.stack(peaks) - peak)).logsumexp(0)[places]
    return torch.stack([chosen - peak[places, 0] - logs[:, 0], logs[:, 1] - logs[:, 0]], 1)
