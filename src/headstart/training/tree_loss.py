"""The tree regulariser of Nandi, Manning and Murty (2025), on the sources of a batch.

It has a pass of its own, which ends in the middle layer. The usual loss can therefore keep its tuned path.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from headstart.infra.errors import InputError
from headstart.models.batch import Batch, Encoded, Sequences, to_device
from headstart.models.neural import NeuralModel
from headstart.tasks.bracketing import Split, right_branching, splits_of
from headstart.tasks.example import Bracketing, Example
from headstart.training.settings import TrainSettings

SHARPNESS = 5.0
"""Multiplies the scores. They lie between 0 and 3, which alone would leave every split likely."""


def split_losses(vectors: Tensor, splits: Tensor) -> Tensor:
    """Return the cross-entropy of each constituent's true split.

    With d(a, b) the length of the part of b's unit vector that is orthogonal to a's, splitting the words i to j
    after k scores d(i-1, k) + d(k, k+1) + d(k, j).

    Args:
        vectors: Of what precedes the sentence, and then of each word: (rows, 1 + words, width).
        splits: For each constituent its row, and i, k and j, counted from 0: (constituents, 4).
    """
    unit = functional.normalize(vectors.float(), dim=-1)
    apart = (1 - (unit @ unit.mT).square()).clamp(min=1e-6).sqrt()  # the root has no gradient at 0
    row, first, cut, last = splits.T
    scores = apart[row, first, 1:-1] + apart.diagonal(1, 1, 2)[row, 1:] + apart[row, last + 1, 1:-1]
    cuts = torch.arange(scores.shape[1], device=scores.device)
    outside = (cuts < first[:, None]) | (cuts >= last[:, None])
    return functional.cross_entropy(
        (SHARPNESS * scores).masked_fill(outside, -torch.inf), cut, reduction="none"
    )


class _Row(NamedTuple):
    """`ends` has the position of the token before the sentence, or -1, and then that of each word's last token."""

    encoded: Encoded
    ends: list[int]
    splits: list[Split]


class _ReachedError(Exception):
    """Ends a pass."""


class TreeLoss:
    """Makes half the attention heads of a model's middle layer encode the tree that `tree_of` gives a source."""

    def __init__(
        self, model: NeuralModel, tree_of: Callable[[Example], Bracketing], settings: TrainSettings
    ) -> None:
        self._model, self._settings = model, settings
        self._tree_of = tree_of if settings.tree_source == "parsed" else _as_a_chain
        layers = list(_after_heads(model.network.own_module()))
        if not layers:
            raise InputError(
                "tree_loss needs attention heads, and this model has none that headstart knows of."
            )
        # Of four layers the third, which changed a model's choice more often than the second did.
        self._layer = layers[len(layers) // 2]
        self._rows: dict[tuple[str, str], _Row] = {}

    def backward(self, examples: Sequence[Example]) -> None:
        """Add the gradient of the weighted mean over the constituents of three words or more."""
        rows = [row for row in map(self._row, examples) if row.splits]
        count, size = sum(len(row.splits) for row in rows), self._settings.micro_batch_size or len(examples)
        for at in range(0, len(rows), size):
            loss = self._losses(rows[at : at + size]).sum() * self._settings.tree_loss / count
            if not loss.requires_grad:
                raise InputError(
                    "tree_loss acts on the layers up to the middle one, which are frozen. Remove one of them."
                )
            loss.backward()

    def _losses(self, rows: Sequence[_Row]) -> Tensor:
        device = self._model.network.device
        heads = self._heads(Batch.of([Example("", "")] * len(rows), [row.encoded for row in rows]))
        # A first position of zeros stands in where no token precedes the sentence.
        heads = functional.pad(heads[..., : heads.shape[-1] // 2], (0, 0, 1, 0))
        ends = Sequences.of([row.ends for row in rows]).padded(device)[0] + 1
        splits = torch.tensor([(at, *split) for at, row in enumerate(rows) for split in row.splits])
        return split_losses(heads.take_along_dim(ends[..., None], 1), to_device(splits, device))

    def _heads(self, batch: Batch) -> Tensor:
        """Return the outputs of the layer's heads, side by side: (rows, tokens, width)."""
        found: list[Tensor] = []

        def stop(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            found.append(inputs[0])
            raise _ReachedError

        network = self._model.network
        with self._layer.register_forward_pre_hook(stop), network.computing(), suppress(_ReachedError):
            network.read_states(batch)
        return found[0]

    def _row(self, example: Example) -> _Row:
        if (key := (example.source, example.marker)) not in self._rows:
            tokenizer = self._model.tokenizer
            (encoded,), spans = tokenizer.encode([example]), tokenizer.word_spans(example)
            ends = [spans[0].start - 1, *(span.stop - 1 for span in spans)]
            splits = splits_of(self._tree_of(example))
            self._rows[key] = _Row(encoded._replace(labels=encoded.labels[:1]), ends, splits)
        return self._rows[key]


def _as_a_chain(example: Example) -> Bracketing:
    return right_branching(example.source.split())


def _after_heads(module: nn.Module) -> Iterator[nn.Module]:
    """Yield for each layer that reads the source the projection that takes its heads' outputs."""
    encoders = (each for name, each in module.named_modules() if name.rpartition(".")[2] == "encoder")
    for attention in next(encoders, module).modules():
        for name, child in attention.named_children() if "Attention" in type(attention).__name__ else ():
            if name in ("output", "o", "o_proj", "out_proj", "c_proj", "dense"):
                yield child
