"""The recurrent encoder, with optional frozen features joined to its embeddings."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from headstart.models.batch import Batch
from headstart.models.dropout import dropout
from headstart.models.features.cache import FeatureCache
from headstart.models.features.mix import ScalarMix
from headstart.models.recurrent.settings import RecurrentSettings
from headstart.models.recurrent.unpadded import read_rows, repays
from headstart.models.words.tokenizer import WordTokenizer
from headstart.tasks.example import Example

LAYERS = {"lstm": nn.LSTM, "gru": nn.GRU}


def embedding(settings: RecurrentSettings, words: int) -> nn.Embedding:
    """Return a new embedding table for this many words."""
    table = nn.Embedding(words, settings.embedding_size)
    if settings.embedding_init == "xavier":
        nn.init.xavier_uniform_(table.weight)
    return table


class Encoder(nn.Module):
    """Reads the sources with one or more recurrent layers.

    Each direction is a call on padded rows. Padding always comes last, because the backward direction reads each
    row reversed within its length.
    """

    def __init__(
        self, settings: RecurrentSettings, tokenizer: WordTokenizer, features: FeatureCache | None
    ) -> None:
        super().__init__()
        self.settings, self.tokenizer, self.features = settings, tokenizer, features
        directions = 1 + settings.bidirectional
        self.width = directions * settings.hidden_size
        self.embedding = embedding(settings, len(tokenizer.source))
        self.mix = (
            ScalarMix(features.layers, settings.features.layer_norm)
            if features and settings.features
            else None
        )
        first = settings.embedding_size + (features.width if features else 0)
        self.forwards, self.backwards = nn.ModuleList(), nn.ModuleList()
        for size in [first] + [self.width] * (settings.layers - 1):
            for layers in (self.forwards, self.backwards)[:directions]:
                layers.append(LAYERS[settings.kind](size, settings.hidden_size, batch_first=True))

    def prepare(self, examples: Sequence[Example], train: Sequence[Example] = ()) -> None:
        """Compute the frozen features that are not in the cache yet, and those with dropout for `train`."""
        if self.features:
            self.features.prepare(self._words(examples))
            for draw in self.features.draws:
                draw.prepare(self._words(train))

    def _words(self, examples: Sequence[Example]) -> list[tuple[str, ...]]:
        return list(map(self.tokenizer.source_tokens, examples))

    def forward(self, batch: Batch, tuned: bool = False) -> tuple[Tensor, list[Tensor], Tensor]:
        """Return the padded ids; the embeddings and each layer's states (rows, length, any); and a summary.

        The summary is (layers, rows, width).
        """
        ids, real = batch.source.padded(self.embedding.weight.device)
        states = embedded = self.embedding(ids)
        if self.features and self.mix:
            features = self.features.for_a_step() if self.training else self.features
            mixed = self.mix(features.lookup(self._words(batch.examples)).to(ids.device))
            states = torch.cat([states, batch.source.pad(mixed)], -1)
        states = dropout(states, self.settings.source_dropout, self.training)

        count, length = ids.shape
        row, column = torch.arange(count, device=ids.device), torch.arange(length, device=ids.device)
        last = real.sum(1) - 1
        mirror = (torch.where(real, last[:, None] - column, column) + length * row[:, None]).flatten()

        def reverse(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, mirror).view(values.shape)

        def read(layer: nn.Module, inputs: Tensor, backwards: bool) -> Tensor:
            if tuned and repays(layer, batch.source):
                inputs = self.embedding.weight if inputs is embedded else inputs
                return read_rows(layer, inputs, batch.source, backwards=backwards)
            outputs: Tensor = layer(reverse(inputs) if backwards else inputs)[0]
            return reverse(outputs) if backwards else outputs

        half, layers, summaries = self.settings.hidden_size, [states], []
        for depth, layer in enumerate(self.forwards):
            outputs = read(layer, states, backwards=False)
            if self.backwards:
                outputs = torch.cat([outputs, read(self.backwards[depth], states, backwards=True)], -1)
            states = dropout(outputs, self.settings.encoder_dropout, self.training)
            layers.append(states)
            summaries.append(torch.cat([states[row, last, :half], states[:, 0, half:]], -1))
        return ids, layers, torch.stack(summaries)
