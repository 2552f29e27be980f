"""The recurrent encoder, with optional frozen features joined to its embeddings."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from headstart.models.dropout import dropout
from headstart.models.features.cache import FeatureCache
from headstart.models.features.mix import ScalarMix
from headstart.models.network import Row
from headstart.models.padding import pad
from headstart.models.settings import RecurrentSettings

LAYERS = {"lstm": nn.LSTM, "gru": nn.GRU}


def embedding(settings: RecurrentSettings, words: int) -> nn.Embedding:
    table = nn.Embedding(words, settings.embedding_size)
    if settings.embedding_init == "xavier":
        nn.init.xavier_uniform_(table.weight)
    return table


class Encoder(nn.Module):
    """Each direction is a whole-sequence call on padded rows, which is far faster than a packed one.

    Padding always comes last, because the backward direction reads each row reversed within its length.
    """

    def __init__(self, settings: RecurrentSettings, words: int, features: FeatureCache | None) -> None:
        super().__init__()
        self.settings, self.features = settings, features
        directions = 1 + settings.bidirectional
        self.width = directions * settings.hidden_size
        self.embedding = embedding(settings, words)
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

    def forward(self, rows: Sequence[Row]) -> tuple[Tensor, Tensor, Tensor]:
        """The ids, padded with 0; the top states (rows, length, width); and a summary (layers, rows, width)."""
        ids, real = pad([row.source for row in rows], self.embedding.weight.device)
        states = self.embedding(ids)
        if self.features and self.mix:
            mixed = self.mix(self.features.lookup([row.words for row in rows]).to(ids.device))
            spread = mixed.new_zeros(*ids.shape, mixed.shape[1]).index_put((real,), mixed)
            states = torch.cat([states, spread], -1)
        states = dropout(states, self.settings.source_dropout, self.training)

        count, length = ids.shape
        row, column = torch.arange(count, device=ids.device), torch.arange(length, device=ids.device)
        last = real.sum(1) - 1
        mirror = (torch.where(real, last[:, None] - column, column) + length * row[:, None]).flatten()

        def reverse(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, mirror).view(values.shape)

        half, summaries = self.settings.hidden_size, []
        for depth, layer in enumerate(self.forwards):
            outputs = layer(states)[0]
            if self.backwards:
                outputs = torch.cat([outputs, reverse(self.backwards[depth](reverse(states))[0])], -1)
            states = dropout(outputs, self.settings.encoder_dropout, self.training)
            summaries.append(torch.cat([states[row, last, :half], states[:, 0, half:]], -1))
        return ids, states, torch.stack(summaries)
