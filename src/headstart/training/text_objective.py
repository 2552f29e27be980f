"""Learning from text, as an objective of the training loop."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

from numpy.random import RandomState

from headstart.evaluation.progress import Monitor
from headstart.models.batch import Batch
from headstart.models.neural import NeuralModel
from headstart.models.text import TextFormat
from headstart.tasks.example import Bracketing, Example
from headstart.training import schedule
from headstart.training.curve import CurvePoint
from headstart.training.noise import OBJECTIVES, Ids
from headstart.training.objectives import Validation
from headstart.training.settings import PretrainSettings
from headstart.training.tokens import TokenFile
from headstart.training.tree_loss import TreeLoss

# Streams of random numbers, after those of training/schedule.py.
_ORDER, _NOISE, _HELD_OUT, _TREES = 2, 3, 4, 5
_SPECIAL_TOKENS = 4  # the most that any model puts around a text
_NO_EXAMPLE = Example("", "")


class SelfSupervised:
    """Rows of a corpus with fresh noise at each step. A batch is a function of the seed and the step.

    For the tree loss, which needs whole sentences, a batch's examples are drawn anew from those that have `trees`.
    """

    def __init__(
        self,
        model: NeuralModel,
        text: TextFormat,
        train: TokenFile,
        held_out: TokenFile,
        settings: PretrainSettings,
        trees: Mapping[Example, Bracketing],
    ) -> None:
        self._parsed = list(trees)
        self._trees = TreeLoss(model, trees.__getitem__, settings) if settings.tree_loss else None
        self._model, self._text, self._train, self._settings = model, text, train, settings
        self.size = math.ceil(len(train) / settings.sentences_per_row)
        positions = model.network.max_positions
        self._room = positions - _SPECIAL_TOKENS if positions else None
        # The noise does not depend on the run's seed, so all seeds are measured on the same rows.
        rows = range(math.ceil(len(held_out) / settings.sentences_per_row))[: settings.curve_rows]
        self._held_out = self._batch(held_out, rows, RandomState([_HELD_OUT]))
        self.sample = self._held_out.select([0])

    def batches(self, seed: int, done: int) -> Iterator[Batch]:
        """Yield the batch of each step after the first `done`."""
        settings = self._settings
        if settings.batching == "length":
            order = schedule.batches(self._train.lengths(settings.sentences_per_row), settings, seed, done)
        else:
            order = (self._rows(seed, step) for step in count(done))
        for step, rows in enumerate(order, done):
            batch = self._batch(self._train, rows, RandomState([_NOISE, seed, step]))
            if self._trees:
                drawn = RandomState([_TREES, seed, step]).randint(len(self._parsed), size=len(batch))
                batch = replace(batch, examples=[self._parsed[at] for at in drawn])
            yield batch

    def regularise(self, batch: Batch) -> None:
        """Add the gradient of the tree loss, if there is one."""
        if self._trees:
            self._trees.backward(batch)

    def validate(self, step: int, monitor: Monitor) -> Validation:
        """Measure the loss per predicted token on the held-out rows."""
        rows = self._held_out
        with monitor.progress("held-out text", len(rows)) as done:
            total = -sum(self._model.score(rows, done, self._settings.eval_batch_size))
        loss = total / len(rows.labels.ids)
        score = -loss if self._settings.select_by == "loss" else step
        point = CurvePoint(step, "held-out", "loss", "", loss, len(rows))
        return Validation([point], score, f"held-out loss {loss:.4f}")

    def _rows(self, seed: int, step: int) -> list[int]:
        epoch, at = divmod(step, self._settings.steps_per_epoch(self.size))
        size = self._settings.batch_size
        places = range(self.size)[at * size : (at + 1) * size]
        return permuted(places, self.size, RandomState([_ORDER, seed, epoch]))

    def _batch(self, file: TokenFile, rows: Sequence[int], random: RandomState) -> Batch:
        settings, room, encoded = self._settings, self._room, []
        most = min(settings.max_length, room or settings.max_length)
        for row in file.read(rows, settings.sentences_per_row):
            noise = OBJECTIVES[settings.objective]
            source, target = noise(_window(row, most, random), self._text, settings, random)
            encoded.append(self._text.frame(source[:room], target[:room]))
        return Batch.of([_NO_EXAMPLE] * len(rows), encoded)


def permuted(places: Sequence[int], size: int, random: RandomState) -> list[int]:
    """Return the numbers at these places of a random order of `range(size)`, without storing that order.

    Each round is a bijection of the numbers below a power of two. A result of `size` or more goes round again.
    """
    bits = size.bit_length()
    rounds = random.randint(2**62, size=(4, 2), dtype="int64").tolist()

    def move(number: int) -> int:
        while True:
            for factor, offset in rounds:
                number = (number * (factor | 1) + offset) % 2**bits
                number ^= number >> (bits + 1) // 2
            if number < size:
                return number

    return [move(place) for place in places]


def _window(row: list[Ids], most: int, random: RandomState) -> list[Ids]:
    """Return the row, or if it has more than `most` tokens, that many from a random place in it."""
    if (spare := sum(map(len, row)) - most) <= 0:
        return row
    start, parts = int(random.randint(spare + 1)), []
    for sentence in row:
        parts.append(sentence[max(start, 0) : max(start + most, 0)])
        start -= len(sentence)
    return [part for part in parts if part]
