"""An LSTM or GRU encoder-decoder.

With `attend = "after"` the new state queries the source and the context joins it before the output layer
(Luong, Pham and Manning 2015), so a whole target takes one recurrent call. With `attend = "before"` the
previous state queries the source and the context is an input of the cell, as in Koch 2018 and McCoy,
Frank and Linzen 2020.
"""

import json
from typing import cast

import torch
from torch import Tensor, nn

from headstart.models.batch import Batch, Sequences, to_device
from headstart.models.dropout import dropout
from headstart.models.features.cache import FeatureCache
from headstart.models.hooks import is_hooked, recording
from headstart.models.network import Decoder, Network
from headstart.models.recurrent.attention import (
    Attention,
    BilinearAttention,
    ContentAttention,
    LocationAttention,
    Source,
)
from headstart.models.recurrent.cells import Cell
from headstart.models.recurrent.copying import Copying
from headstart.models.recurrent.encoder import LAYERS, Encoder, embedding
from headstart.models.recurrent.settings import RecurrentSettings
from headstart.models.recurrent.unpadded import read_rows, repays
from headstart.models.recurrent.unrolled import Unrolled
from headstart.models.words.tokenizer import WordTokenizer


def _attention(settings: RecurrentSettings, size: int, width: int, positions: int) -> Attention | None:
    match settings.attention:
        case "content":
            return ContentAttention(size, width)
        case "bilinear":
            return BilinearAttention(size, width)
        case "location":
            return LocationAttention(size, settings.embedding_size, positions)
        case "none":
            return None


class RecurrentNetwork(Network):
    """An LSTM or GRU encoder-decoder, with optional attention and copying."""

    supports_bf16 = False  # rounding errors would build up over the steps, and the products are small

    def __init__(
        self,
        settings: RecurrentSettings,
        tokenizer: WordTokenizer,
        positions: int,
        features: FeatureCache | None,
    ) -> None:
        super().__init__()
        self.settings = settings
        self.encoder = Encoder(settings, tokenizer, features)
        width = self.encoder.width
        size = settings.decoder_size or width
        self.bridge = nn.Identity() if size == width else nn.Sequential(nn.Linear(width, size), nn.Tanh())
        self.embedding = embedding(settings, len(tokenizer.target))
        self.attention = _attention(settings, size, width, positions)
        fed = width if self.attention and settings.attend == "before" else 0
        self.decoder = LAYERS[settings.kind](
            fed + settings.embedding_size, size, settings.layers, batch_first=True
        )
        self.combine = nn.Linear(size + width, size) if self.attention and not fed else None
        self.head = nn.Linear(size, len(tokenizer.target))
        self.copying = Copying(size, width, tokenizer) if settings.copying else None

    def prepare(self, batch: Batch) -> None:
        """Compute the frozen features that are not in the cache yet."""
        self.encoder.prepare(batch.examples)

    def feature_identity(self) -> object:
        """Return the identity of the frozen features."""
        return json.loads(json.dumps(self.encoder.features.identity)) if self.encoder.features else None

    def layer_weights(self) -> list[float] | None:
        """Return the scalar mix's share of each layer."""
        return self.encoder.mix.layer_weights() if self.encoder.mix else None

    def start(self, batch: Batch) -> "RecurrentDecoder":
        """Encode the sources."""
        return self._start(batch, tuned=not is_hooked(self))

    def label_logits(self, batch: Batch) -> Tensor:
        """Return the logits at each label. In training, a batch may be fed the model's own outputs."""
        tuned = not (torch.is_grad_enabled() or is_hooked(self))
        return self._label_logits(batch, self._start(batch, tuned))

    def losses(self, batch: Batch) -> Tensor:
        """Return each row's loss."""
        if is_hooked(self):
            return super().losses(batch)
        settings = self.settings
        unrolls = (settings.kind, settings.layers, settings.attend) == ("lstm", 1, "before") and (
            settings.attention in ("content", "bilinear")
            and (
                settings.teacher_forcing == 1 or not settings.decoder_dropout
            )  # `_unrolled` would draw two masks
        )
        if unrolls and torch.is_grad_enabled():
            return batch.losses(batch.log_probs(self._unrolled(batch)))
        return batch.losses(batch.log_probs(self._label_logits(batch, self._start(batch, tuned=True))))

    def read_states(self, batch: Batch) -> list[Tensor]:
        """Return the encoder's states."""
        layers: list[Tensor] = self.encoder(batch)[1]
        return layers

    def read_attention(self, batch: Batch) -> dict[str, list[Tensor]]:
        """Return the decoder's attention to the source, as one layer with one head."""
        if not self.attention:
            return super().read_attention(batch)
        with recording([self.attention.weights]) as steps:
            self(batch)
        return {"cross": [torch.cat(steps, 1)[:, None]]}

    def _start(self, batch: Batch, tuned: bool) -> "RecurrentDecoder":
        return RecurrentDecoder(self, *self._encode(batch, tuned), tuned)

    def _encode(self, batch: Batch, tuned: bool) -> tuple[Source, Tensor]:
        ids, (*_, states), summary = self.encoder(batch, tuned)
        keys = self.attention.keys(states) if self.attention else states[:, :, :0]
        source = Source(ids, states, keys, torch.where(ids > 0, 0.0, -torch.inf)[:, None])
        return source, self.bridge(summary)

    def _feeds_itself(self) -> bool:
        forcing = self.settings.teacher_forcing
        return self.training and forcing < 1 and bool(torch.rand(()) >= forcing)

    def _unrolled(self, batch: Batch) -> Tensor:
        assert self.attention
        (source, hidden), ids = self._encode(batch, True), batch.inputs.padded(self.device)[0].T.contiguous()
        loop, free = Unrolled(self.decoder, self.attention, source, hidden[0], len(ids)), self._feeds_itself()
        kept = dropout(
            hidden.new_ones(*ids.shape, self.settings.embedding_size),
            self.settings.target_dropout,
            self.training,
        )
        with torch.no_grad():
            for step in range(len(ids) if free else 0):
                last = loop.read((self.embedding(ids[step]) * kept[step])[None])
                ids[step + 1 : step + 2] = self.logits(last[:, None], source).argmax(-1).T
        tokens = self.embedding(ids) * kept
        if not free:
            loop.read(tokens)
        real = to_device(batch.inputs.mask().T.flatten().nonzero()[:, 0], self.device)
        return self._at_labels(batch, loop.outputs(tokens, real).transpose(0, 1), source)

    def _at_labels(self, batch: Batch, outputs: Tensor, source: Source) -> Tensor:
        if self.copying:  # it points into each row's own source, so the rows must stay apart
            return batch.inputs.unpad(self.logits(outputs, source))
        return self.logits(batch.inputs.unpad(outputs), source)

    def _label_logits(self, batch: Batch, decoder: "RecurrentDecoder") -> Tensor:
        ids, _ = batch.inputs.padded(self.device)
        if self._feeds_itself():
            steps = [decoder.read(ids[:, :1])]
            while len(steps) < ids.shape[1]:
                steps.append(decoder.read(steps[-1].argmax(-1)))
            return batch.inputs.unpad(torch.cat(steps, 1))
        return self._at_labels(batch, decoder.outputs(ids, batch.inputs), decoder.source)

    def logits(self, outputs: Tensor, source: Source) -> Tensor:
        """Apply the output layer, and copying if there is any."""
        if self.combine:
            outputs = self.combine(outputs).tanh()
        outputs = dropout(outputs, self.settings.decoder_dropout, self.training)
        logits: Tensor = self.head(outputs)
        if self.copying:
            logits = self.copying(logits, outputs, source)
        return logits


class RecurrentDecoder(Decoder):
    """The hidden states of a batch of outputs that are being written."""

    def __init__(self, network: RecurrentNetwork, source: Source, hidden: Tensor, tuned: bool) -> None:
        self._network, self.source = network, source
        self._hidden, self._memory = list(hidden), list(torch.zeros_like(hidden))  # (rows, size) a layer
        self._stepwise, self._tuned = network.settings.attend == "before", tuned
        self._cells: list[Cell] = []

    def step(self, tokens: Tensor) -> Tensor:
        """Read one token of each row, and return the next token's logits."""
        return self.read(tokens[:, None])[:, 0]

    def keep(self, rows: Tensor) -> None:
        """Go on with the states of these rows."""
        self.source = self.source.select(rows)
        self._hidden = [layer[rows] for layer in self._hidden]
        self._memory = [layer[rows] for layer in self._memory]

    def read(self, ids: Tensor) -> Tensor:
        """Read several tokens of each row, and return the logits after each: (rows, steps) -> (rows, steps, words)."""
        return self._network.logits(self.outputs(ids), self.source)

    def outputs(self, ids: Tensor, whole: Sequences | None = None) -> Tensor:
        """Read several tokens of each row, and return the output layer's inputs: (rows, steps, any).

        `whole` has the same tokens without padding, if they are all that this decoder will ever read.
        """
        network = self._network
        tokens = dropout(network.embedding(ids), network.settings.target_dropout, network.training)
        if self._stepwise:
            return torch.stack([self._attend_and_step(token) for token in tokens.unbind(1)], 1)
        if whole and self._tuned and repays(network.decoder, whole):
            states = read_rows(network.decoder, tokens, whole, torch.stack(self._hidden))
        else:
            states = self._step(tokens[:, 0])[:, None] if ids.shape[1] == 1 else self._recur(tokens)
        if not network.attention:
            return states
        return torch.cat([states, network.attention(states, tokens, self.source, self._tuned)], -1)

    def _recur(self, inputs: Tensor) -> Tensor:
        layers = self._network.decoder
        if isinstance(layers, nn.LSTM):
            states, (hidden, memory) = layers(inputs, (torch.stack(self._hidden), torch.stack(self._memory)))
            self._memory = list(memory)
        else:
            states, hidden = layers(inputs, torch.stack(self._hidden))
        self._hidden = list(hidden)
        return cast(Tensor, states)

    def _attend_and_step(self, inputs: Tensor) -> Tensor:
        if attention := self._network.attention:
            context = attention(self._hidden[-1].unsqueeze(1), inputs.unsqueeze(1), self.source, self._tuned)
            inputs = torch.cat([context.squeeze(1), inputs], -1)
        return self._step(inputs)

    def _step(self, inputs: Tensor) -> Tensor:
        if not self._tuned:
            return self._recur(inputs[:, None])[:, 0]
        self._cells = self._cells or [
            Cell(self._network.decoder, depth) for depth in range(len(self._hidden))
        ]
        for depth, cell in enumerate(self._cells):
            inputs, self._memory[depth] = cell(inputs, self._hidden[depth], self._memory[depth])
            self._hidden[depth] = inputs
        return inputs
