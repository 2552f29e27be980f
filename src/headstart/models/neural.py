"""A tokenizer and a network, joined into a model that can be trained."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self, cast

import torch
from torch import Tensor

from headstart.infra.errors import InputError
from headstart.models.batch import Batch, Encoded, to_device
from headstart.models.drafts import Draft
from headstart.models.model import Generation, Model, OnProgress, no_progress
from headstart.models.network import Network
from headstart.models.scoring.methods import Scorer
from headstart.models.scoring.scores import ScoredSentence
from headstart.models.search import Output, beam, greedy
from headstart.models.settings import ModelSettings
from headstart.models.tokenizer import SentenceTokenizer, Tokenizer
from headstart.tasks.example import Example

Reduction = Literal["token", "sequence", "sum"]

# Tokens per forward pass when no number of rows is given: enough to fill the processor, and no more.
_TRAINING_TOKENS = {"cpu": 1536, "mps": 4096, "cuda": 8192, "meta": 8192}
_DECODING_TOKENS = {"cpu": 2048, "mps": 4096, "cuda": 16384}


def with_slack(length: int) -> int:
    """Return a length limit that leaves room beyond the longest row."""
    return math.ceil(1.25 * length) + 2


@dataclass
class NeuralModel(Model):
    """Any network with its tokenizer. Rows are sorted by length inside, and results keep the caller's order.

    Attributes:
        limit: The most tokens in an output.
        seed: The seed that drew its first weights.
        positions: The size of its tables of positions, for a model from scratch.
    """

    settings: ModelSettings
    tokenizer: Tokenizer
    network: Network
    limit: int
    seed: int
    positions: int | None = None

    def encode(self, examples: Sequence[Example]) -> Batch:
        """Tokenize the examples. The other methods take the result in their place, to save that work."""
        if isinstance(examples, Batch):
            return examples
        encoded = self.tokenizer.encode(examples) if examples else []
        for example, row in zip(examples, encoded, strict=True):
            if not self._fits(row):
                raise InputError(
                    f"The row that begins {example.source[:60]!r} and its output need more than the model's "
                    f"{self.network.max_positions} positions. Shorten it, or choose a model with a longer limit."
                )
        batch = Batch.of(examples, encoded)
        self.network.prepare(batch)
        return batch

    def fits(self, examples: Sequence[Example]) -> list[bool]:
        """Return for each example whether the model has the positions for it."""
        return [self._fits(row) for row in self.tokenizer.encode(examples)] if examples else []

    def backward(
        self, examples: Sequence[Example], reduction: Reduction = "token", micro_batch_size: int | None = None
    ) -> Tensor:
        """Add the gradient of the batch's loss, and return the loss on the model's device.

        Each row's weight comes from the whole batch, so the accumulated gradient is that of the whole batch.
        """
        batch = self.encode(examples)
        lengths = batch.labels.lengths.double()
        divisors = {"token": lengths.sum(), "sequence": lengths * len(batch), "sum": torch.ones(())}
        weights = (torch.ones_like(lengths) / divisors[reduction]).float()
        device = self.network.device
        with self.network.computing():
            first, *more = (
                self.network.backward(batch.select(rows), to_device(weights[rows], device))
                for rows in self._micro_batches(batch, micro_batch_size)
            )
        return sum(more, first)

    @torch.no_grad()
    def score(
        self, examples: Sequence[Example], done: OnProgress = no_progress, batch_size: int | None = None
    ) -> list[float]:
        """Return the log-probability of each example's target, end token included."""
        self.network.eval()
        batch = self.encode(examples)
        scores: dict[int, float] = {}
        with self.network.computing():
            for rows in self._micro_batches(batch, batch_size):
                scores.update(zip(rows, (-self.network.losses(batch.select(rows))).tolist(), strict=True))
                done(len(rows))
        return [scores[at] for at in range(len(batch))]

    def score_sentences(
        self,
        sentences: Iterable[str],
        done: OnProgress = no_progress,
        *,
        spaces: bool = True,
        start: bool = True,
    ) -> Iterator[ScoredSentence]:
        """Yield each sentence's scores. No end token is scored."""
        form = cast(SentenceTokenizer, self.tokenizer).sentence_format()
        return Scorer(self.network, form, self.settings, spaces, start)(sentences, done)

    def generate(
        self, examples: Sequence[Example], batch_size: int | None = None, done: OnProgress = no_progress
    ) -> list[Generation]:
        """Return the output for each source."""
        outputs = self.search(examples, batch_size, done)
        return [Generation(self.tokenizer.decode(output.ids), not output.finished) for output in outputs]

    @torch.no_grad()
    def search(
        self, examples: Sequence[Example], batch_size: int | None = None, done: OnProgress = no_progress
    ) -> list[Output]:
        """Return the token ids of the output for each source.

        The draft for speculative decoding is the target, or else the source. It has no effect on the output.
        """
        self.network.eval()
        batch, tokens = self.encode(examples), _DECODING_TOKENS[self.network.device.type]
        results: dict[int, Output] = {}
        with self.network.computing():
            for rows in _groups(self.network.decoding_costs(batch), batch_size, tokens):
                results.update(zip(rows, self._search(batch.select(rows)), strict=True))
                done(len(rows))
        return [results[at] for at in range(len(batch))]

    @property
    def can_score(self) -> bool:
        """Whether it gives the log-probability of any target."""
        return self.network.scores_any_target

    def sized_for(self, splits: Mapping[str, Sequence[Example]]) -> Self:
        """Return this model with the limit on its outputs that a new model would have for these rows."""
        _, longest = self.tokenizer.longest([row for rows in splits.values() for row in rows])
        return dataclasses.replace(self, limit=self.settings.max_output_tokens or with_slack(longest))

    def with_room_for(self, examples: Sequence[Example]) -> Self:
        """Return this model with a limit that the targets fit into, unless `max_output_tokens` fixes it."""
        if self.settings.max_output_tokens:
            return self
        return dataclasses.replace(
            self, limit=max(self.limit, with_slack(self.tokenizer.longest(examples)[1]))
        )

    def unknown_words(self, examples: Sequence[Example]) -> list[str]:
        """Return the source words outside the tokenizer's vocabulary."""
        return self.tokenizer.unknown_words(examples)

    def unreadable(self, examples: Sequence[Example]) -> list[int]:
        """Return the numbers of the examples with a word outside its vocabularies. Frozen features read any word."""
        unknown = set(() if self.network.feature_identity() else self.unknown_words(examples))
        unwritable = set(self.tokenizer.unwritable_words(examples))
        rows = enumerate(examples)
        return [
            at for at, row in rows if unknown & {*row.source.split()} or unwritable & {*row.target.split()}
        ]

    def _fits(self, row: Encoded) -> bool:
        most = self.network.max_labels(len(row.source))
        return most is None or len(row.labels) <= most

    def _search(self, batch: Batch) -> list[Output]:
        forced, end_ids, width = self.tokenizer.forced, self.tokenizer.end_ids, self.settings.beam_size
        most = self.network.max_labels(batch.source.width)
        limit = self.limit if most is None else min(self.limit, most - forced)
        decoder, prefixes = self.network.start(batch), batch.inputs.padded(self.network.device)[0]
        if (banned := self.tokenizer.banned_tokens(batch)) or width > 1:
            return beam(decoder, prefixes[:, : forced + 1], width, end_ids, limit, banned)
        texts = batch.labels.tolist()
        if decoder.reads_drafts and not any(row.target for row in batch):
            copies = [dataclasses.replace(row, target=row.source) for row in batch]
            texts = [row.labels for row in self.tokenizer.encode(copies)]
        drafts = [Draft(text[forced:]) for text in texts]
        return greedy(decoder, prefixes[:, : forced + 1], drafts, end_ids, limit)

    def _micro_batches(self, batch: Batch, rows: int | None) -> Iterator[list[int]]:
        sizes = (batch.source.lengths + self.network.label_cost * batch.labels.lengths).tolist()
        return _groups(sizes, rows, _TRAINING_TOKENS[self.network.device.type])


def _groups(sizes: Sequence[int], rows: int | None, tokens: int) -> Iterator[list[int]]:
    """Yield indices from the longest row down, in groups of `rows`, or else in even groups of about `tokens`."""
    order = sorted(range(len(sizes)), key=lambda at: -sizes[at])
    if rows:
        yield from (order[at : at + rows] for at in range(0, len(order), rows))
    elif order:
        share = sum(sizes) / math.ceil(sum(sizes) / tokens)
        group: list[int] = []
        filled = 0.0
        for at in order:
            group.append(at)
            filled += sizes[at]
            if filled >= share:
                yield group
                group, filled = [], filled % share
        if group:
            yield group
