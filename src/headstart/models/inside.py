"""Looking inside a model: its states by word and layer, its attention, and each token's log-probability."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from headstart.infra.errors import InputError
from headstart.models.batch import Batch
from headstart.models.model import Model
from headstart.models.network import Network
from headstart.models.neural import NeuralModel
from headstart.models.reranking import Reranker
from headstart.tasks.example import Example

Array = NDArray[np.float32]

_TOKENS_AT_ONCE = 1024


@dataclass(frozen=True)
class Attention:
    """A model's attention while it reads one source and writes its output.

    Each array is (layers, heads, queries, keys), and sums to 1 over the keys. One that the model lacks is None.

    Attributes:
        encoder_tokens: What the encoder reads, with the marker and any special tokens.
        decoder_tokens: What the decoder reads: the start token or the prompt, and then its output. At each token
            it predicts the next.
        encoder: From the encoder's tokens to themselves.
        cross: From the decoder's tokens to the encoder's.
        decoder: From the decoder's tokens to themselves.
    """

    encoder_tokens: list[str]
    decoder_tokens: list[str]
    encoder: Array | None = None
    cross: Array | None = None
    decoder: Array | None = None


def neural(model: Model) -> NeuralModel:
    """Return the model, ready to be evaluated, or raise `InputError` unless it is one network."""
    if isinstance(model, Reranker):
        raise InputError("This model is an ensemble. To look inside a member, load that member's run.")
    if not isinstance(model, NeuralModel):
        raise InputError("This model is a function, so it has no network to look inside.")
    model.network.eval()
    return model


def module_of(model: Model) -> nn.Module:
    """Return the model's torch module, or for an ensemble a list of its members'."""
    if isinstance(model, Reranker):
        return nn.ModuleList(map(module_of, model.members))
    return neural(model).network.own_module()


@torch.no_grad()
def hidden_states(model: NeuralModel, examples: Sequence[Example]) -> list[Array]:
    """Return each source's states: (layers, words, width). A word's state is the mean of its tokens'."""
    found: dict[int, Array] = {}
    with model.network.computing():
        for rows, batch in _unpadded_batches(model.encode(examples)):
            layers = model.network.read_states(batch)
            width = max(layer.shape[-1] for layer in layers)
            states = _array([nn.functional.pad(each, (0, width - each.shape[-1])) for each in layers])
            for at, row in zip(rows, states, strict=True):
                spans = model.tokenizer.word_spans(examples[at])
                found[at] = np.stack([row[:, span].mean(1) for span in spans], 1)
    return [found[at] for at in range(len(examples))]


@torch.no_grad()
def attention(model: NeuralModel, examples: Sequence[Example]) -> list[Attention]:
    """Return the attention on each source and the tokens that the model writes for it."""
    found: dict[int, Attention] = {}
    tokenizer, spell = model.tokenizer, model.tokenizer.spell
    written = tokenizer.encode(examples) if examples else []
    for at, output in enumerate(model.search(examples) if model.network.writes else ()):
        labels = [
            *written[at].labels[: tokenizer.forced],
            *output.ids,
            *[min(tokenizer.end_ids)] * output.finished,
        ]
        written[at] = written[at]._replace(labels=labels)
    with model.network.computing():
        for rows, batch in _unpadded_batches(Batch.of(examples, written)):
            weights = {name: _array(layers) for name, layers in model.network.read_attention(batch).items()}
            for row, (source, inputs) in enumerate(
                zip(batch.source.tolist(), batch.inputs.tolist(), strict=True)
            ):
                if not model.network.writes:
                    inputs = []
                elif "cross" not in weights:  # a decoder-only model
                    source, inputs = [], source + inputs
                own = {name: each[row] for name, each in weights.items()}
                found[rows[row]] = Attention(spell(source), spell(inputs, target=True), **own)
    return [found[at] for at in range(len(examples))]


def log_probs(model: NeuralModel, examples: Sequence[Example]) -> list[Tensor]:
    """Return the log-probability of each token of each target, from one differentiable pass."""
    if not examples:
        return []
    batch = model.encode(examples)
    return list(torch.split(Network.forward(model.network, batch), batch.labels.lengths.tolist()))


def _array(layers: Sequence[Tensor]) -> Array:
    return torch.stack(list(layers), 1).float().cpu().numpy()


def _unpadded_batches(batch: Batch) -> Iterator[tuple[list[int], Batch]]:
    """Yield rows of equal lengths, with their numbers."""
    alike = defaultdict(list)
    for at, lengths in enumerate(
        zip(batch.source.lengths.tolist(), batch.labels.lengths.tolist(), strict=True)
    ):
        alike[lengths].append(at)
    for lengths, rows in alike.items():
        size = max(1, _TOKENS_AT_ONCE // sum(lengths))
        for start in range(0, len(rows), size):
            yield (part := rows[start : start + size]), batch.select(part)
