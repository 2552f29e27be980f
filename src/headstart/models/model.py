"""A model as the rest of headstart sees it: text in, text out."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import torch

from headstart.infra.errors import InputError
from headstart.models.drafts import Draft
from headstart.models.network import Codec, Network, Row
from headstart.models.search import beam, greedy
from headstart.models.settings import ModelSettings
from headstart.tasks.example import Example

Reduction = Literal["token", "sequence", "sum"]

# Tokens in one pass when no number of rows is given: enough to fill the processor, and no more.
_TRAINING_TOKENS = {"cpu": 1536, "mps": 4096, "cuda": 8192}
_DECODING_TOKENS = {"cpu": 2048, "mps": 4096, "cuda": 16384}


@dataclass(frozen=True, slots=True)
class Generation:
    text: str
    truncated: bool
    """Whether the output reached the length limit before the model ended it."""


def _unwatched(rows: int) -> None:
    """The default listener for progress."""


@dataclass
class Model:
    """Any network with its codec. Rows are sorted by length inside, and results keep the caller's order."""

    settings: ModelSettings
    codec: Codec
    network: Network
    limit: int
    """The most tokens in an output."""

    def backward(
        self, examples: Sequence[Example], reduction: Reduction = "token", micro_batch_size: int | None = None
    ) -> float:
        """Add the gradient of the batch's loss, and return the loss.

        Each row's weight comes from the whole batch, so micro-batches add up to the full-batch gradient.
        """
        rows = self._encode(examples)
        lengths = [len(row.labels) for row in rows]
        weights = {
            "token": [1 / sum(lengths)] * len(rows),
            "sequence": [1 / (length * len(rows)) for length in lengths],
            "sum": [1.0] * len(rows),
        }[reduction]
        device = self.network.device
        sizes = [len(row.source) + len(row.labels) for row in rows]
        with self.network.computing():
            losses = [
                self.network.backward(
                    [rows[at] for at in part], torch.tensor([weights[at] for at in part], device=device)
                )
                for part in _parts(sizes, micro_batch_size, _TRAINING_TOKENS[device.type])
            ]
        return float(sum(losses))

    @torch.no_grad()
    def score(self, examples: Sequence[Example], done: Callable[[int], None] = _unwatched) -> list[float]:
        """The log-probability of each example's target, end token included."""
        self.network.eval()
        rows = self._encode(examples)
        sizes = [len(row.source) + len(row.labels) for row in rows]
        scores: dict[int, float] = {}
        with self.network.computing():
            for part in _parts(sizes, None, _TRAINING_TOKENS[self.network.device.type]):
                scores.update(
                    zip(part, (-self.network.losses([rows[at] for at in part])).tolist(), strict=True)
                )
                done(len(part))
        return [scores[at] for at in range(len(rows))]

    @torch.no_grad()
    def generate(
        self,
        examples: Sequence[Example],
        batch_size: int | None = None,
        done: Callable[[int], None] = _unwatched,
    ) -> list[Generation]:
        """The model's output for each source.

        A target serves as the draft that greedy search verifies. It has no effect on the output.
        """
        self.network.eval()
        rows = self._encode(examples)
        forced, stops, width = self.codec.forced, self.codec.stops, self.settings.beam_size
        results: dict[int, Generation] = {}
        with self.network.computing():
            for part in _parts(
                [len(row.source) for row in rows], batch_size, _DECODING_TOKENS[self.network.device.type]
            ):
                batch = [rows[at] for at in part]
                decoder = self.network.start(batch)
                room = self.network.room(len(batch[0].source))
                limit = self.limit if room is None else min(self.limit, room - forced)
                prefixes = [[row.start, *row.labels[:forced]] for row in batch]
                if (bans := self.codec.bans(batch)) or width > 1:
                    outputs = beam(decoder, prefixes, width, stops, limit, bans)
                else:
                    drafts = [Draft(row.labels[forced:]) for row in batch]
                    outputs = greedy(decoder, prefixes, drafts, stops, limit)
                del decoder  # or two batches' keys and values would be held at once
                for at, output in zip(part, outputs, strict=True):
                    results[at] = Generation(self.codec.decode(output.ids), not output.finished)
                done(len(part))
        return [results[at] for at in range(len(rows))]

    def _encode(self, examples: Sequence[Example]) -> list[Row]:
        rows = self.codec.encode(examples) if examples else []
        for example, row in zip(examples, rows, strict=True):
            room = self.network.room(len(row.source))
            if room is not None and len(row.labels) > room:
                raise InputError(
                    f"The row that begins {example.source[:60]!r} and its output need more than the model's "
                    f"{self.network.capacity} positions. Shorten it, or choose a model with a longer limit."
                )
        self.network.prepare(rows)
        return rows


def _parts(sizes: Sequence[int], rows: int | None, tokens: int) -> Iterator[list[int]]:
    """Indices from the longest row down, in groups of `rows`, or else in even groups of about `tokens`."""
    order = sorted(range(len(sizes)), key=lambda at: -sizes[at])
    if rows:
        yield from (order[at : at + rows] for at in range(0, len(order), rows))
    elif order:
        share = sum(sizes) / math.ceil(sum(sizes) / tokens)
        part: list[int] = []
        filled = 0.0
        for at in order:
            part.append(at)
            filled += sizes[at]
            if filled >= share:
                yield part
                part, filled = [], filled % share
        if part:
            yield part
