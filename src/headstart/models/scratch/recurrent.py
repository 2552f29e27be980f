"""An LSTM or GRU encoder-decoder.

With `attend = "after"` the new state queries the source and the context joins it before the output layer
(Luong, Pham and Manning 2015), so a whole target takes one recurrent call. With `attend = "before"` the
previous state queries the source and the context is an input of the cell, as in Koch 2018 and McCoy,
Frank and Linzen 2020.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from headstart.models.dropout import dropout
from headstart.models.features.cache import FeatureCache
from headstart.models.network import Decoder, Network, Row
from headstart.models.padding import pad, row_losses
from headstart.models.scratch.attention import (
    Attention,
    BilinearAttention,
    ContentAttention,
    LocationAttention,
    Source,
)
from headstart.models.scratch.cells import Cell
from headstart.models.scratch.copying import Copying
from headstart.models.scratch.encoder import LAYERS, Encoder, embedding
from headstart.models.scratch.words import WordCodec
from headstart.models.settings import RecurrentSettings


def _attention(settings: RecurrentSettings, size: int, width: int, capacity: int) -> Attention | None:
    match settings.attention:
        case "content":
            return ContentAttention(size, width)
        case "bilinear":
            return BilinearAttention(size, width)
        case "location":
            return LocationAttention(size, settings.embedding_size, capacity)
        case "none":
            return None


class RecurrentNetwork(Network):
    lowers_precision = False  # rounding errors would build up over the steps, and the products are small

    def __init__(
        self,
        settings: RecurrentSettings,
        codec: WordCodec,
        capacity: int,
        features: FeatureCache | None,
    ) -> None:
        super().__init__()
        self.settings = settings
        self.capacity = capacity if settings.attention == "location" else None
        self.encoder = Encoder(settings, len(codec.source), features)
        width = self.encoder.width
        size = settings.decoder_size or width
        self.bridge = nn.Identity() if size == width else nn.Sequential(nn.Linear(width, size), nn.Tanh())
        self.embedding = embedding(settings, len(codec.target))
        self.attention = _attention(settings, size, width, capacity)
        fed = width if self.attention and settings.attend == "before" else 0
        self.decoder = LAYERS[settings.kind](
            fed + settings.embedding_size, size, settings.layers, batch_first=True
        )
        self.combine = nn.Linear(size + width, size) if self.attention and not fed else None
        self.head = nn.Linear(size, len(codec.target))
        self.copying = Copying(size, width, codec) if settings.copying else None

    def prepare(self, rows: Sequence[Row]) -> None:
        if self.encoder.features:
            self.encoder.features.prepare(row.words for row in rows)

    def start(self, rows: Sequence[Row]) -> "RecurrentDecoder":
        ids, states, summary = self.encoder(rows)
        keys = self.attention.keys(states) if self.attention else states[:, :, :0]
        source = Source(ids, states, keys, torch.where(ids > 0, 0.0, -torch.inf)[:, None])
        return RecurrentDecoder(self, source, self.bridge(summary))

    def losses(self, rows: Sequence[Row]) -> Tensor:
        decoder = self.start(rows)
        ids, real = pad([row.inputs for row in rows], self.device)
        places, forcing = real.flatten().nonzero()[:, 0], self.settings.teacher_forcing

        def unpadded(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, places)

        if self.training and forcing < 1 and torch.rand(()) >= forcing:
            steps = [decoder.read(ids[:, :1])]
            while len(steps) < ids.shape[1]:
                steps.append(decoder.read(steps[-1].argmax(-1)))
            logits = unpadded(torch.cat(steps, 1))
        elif self.copying:  # it points into each row's own source, so the rows must stay apart
            logits = unpadded(decoder.read(ids))
        else:
            logits = self.logits(unpadded(decoder.outputs(ids)), decoder.source)
        return row_losses(logits, rows)

    def logits(self, outputs: Tensor, source: Source) -> Tensor:
        if self.combine:
            outputs = self.combine(outputs).tanh()
        outputs = dropout(outputs, self.settings.decoder_dropout, self.training)
        logits = self.head.forward(outputs)
        return self.copying.forward(logits, outputs, source) if self.copying else logits


class RecurrentDecoder(Decoder):
    def __init__(self, network: RecurrentNetwork, source: Source, hidden: Tensor) -> None:
        self._network, self.source = network, source
        self._hidden, self._memory = list(hidden), list(torch.zeros_like(hidden))  # (rows, size) a layer
        stepwise = network.settings.attend == "before"
        self._cells = [Cell(network.decoder, depth) for depth in range(len(hidden))] if stepwise else []

    def step(self, tokens: Sequence[int]) -> Tensor:
        return self.read(torch.tensor(tokens, device=self._network.device)[:, None])[:, 0]

    def keep(self, rows: Sequence[int]) -> None:
        index = torch.tensor(rows, device=self._network.device)
        self.source = self.source.select(index)
        self._hidden = [layer[index] for layer in self._hidden]
        self._memory = [layer[index] for layer in self._memory]

    def read(self, ids: Tensor) -> Tensor:
        """(rows, steps) -> logits: (rows, steps, words)."""
        return self._network.logits(self.outputs(ids), self.source)

    def outputs(self, ids: Tensor) -> Tensor:
        """(rows, steps) -> what the output layer needs: (rows, steps, any)."""
        network = self._network
        tokens = dropout(network.embedding(ids), network.settings.target_dropout, network.training)
        if self._cells:
            return torch.stack([self._attend_and_step(token) for token in tokens.unbind(1)], 1)
        if isinstance(network.decoder, nn.LSTM):
            states, (hidden, memory) = network.decoder(
                tokens, (torch.stack(self._hidden), torch.stack(self._memory))
            )
            self._memory = list(memory)
        else:
            states, hidden = network.decoder(tokens, torch.stack(self._hidden))
        self._hidden = list(hidden)
        parts = [states, network.attention(states, tokens, self.source)] if network.attention else [states]
        return torch.cat(parts, -1)

    def _attend_and_step(self, inputs: Tensor) -> Tensor:
        if attention := self._network.attention:
            context = attention(self._hidden[-1].unsqueeze(1), inputs.unsqueeze(1), self.source)
            inputs = torch.cat([context.squeeze(1), inputs], -1)
        for depth, cell in enumerate(self._cells):
            inputs, self._memory[depth] = cell(inputs, self._hidden[depth], self._memory[depth])
            self._hidden[depth] = inputs
        return inputs
