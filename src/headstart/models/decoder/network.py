"""A decoder-only Transformer, and its packed fast path. A batch's `source` is the prompt."""

import dataclasses
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from headstart.models.batch import Batch, Sequences, to_device
from headstart.models.hooks import recording
from headstart.models.layers import Layers, initialise
from headstart.models.network import Decoder, Network, Rereading
from headstart.models.packed.architecture import Architecture
from headstart.models.packed.decoder import PackedDecoder
from headstart.models.packed.head import Head
from headstart.models.packed.linear import LinearLayers
from headstart.models.packed.network import PackedNetwork
from headstart.models.packed.stack import Memory, Pass, causal_bias
from headstart.models.packed.tokens import PackedTokens
from headstart.models.scoring.prefix_tree import ancestor_bias
from headstart.models.settings import TransformerShape


class LanguageModel(Network):
    """One causal stack, which reads each prompt and then its target, through its own modules."""

    def __init__(self, settings: TransformerShape, words: int, positions: int) -> None:
        super().__init__()
        self.decoder = Layers(settings, words, positions, cross_attention=False)
        self.head = nn.Linear(settings.hidden_size, words)
        initialise(self, settings)

    def label_logits(self, batch: Batch) -> Tensor:
        """Return the logits at each label."""
        rows = batch.source.followed_by(batch.inputs)
        labelled = rows.mask() & (torch.arange(rows.width) >= batch.source.lengths[:, None])
        return self._logits(rows.padded(self.device)[0])[to_device(labelled, self.device)]

    def start(self, batch: Batch) -> Decoder:
        """Return a decoder that goes on from the prompts."""
        lengths = to_device(batch.source.lengths, self.device)
        return Rereading(self._last_logits, batch.source.padded(self.device)[0], lengths)

    def read_states(self, batch: Batch) -> list[Tensor]:
        """Return the states at the prompts and the inputs."""
        return self.decoder.states(lambda: self(batch))

    def read_attention(self, batch: Batch) -> dict[str, list[Tensor]]:
        """Return the only attention that it has."""
        with recording(self.decoder.softmaxes()) as weights:
            self(batch)
        return {"decoder": weights}

    def _logits(self, ids: Tensor) -> Tensor:
        logits: Tensor = self.head(self.decoder(ids, causal=True))
        return logits

    def _last_logits(self, written: Tensor, prompts: Tensor, lengths: Tensor) -> Tensor:
        columns = lengths[:, None] + torch.arange(written.shape[1], device=self.device)
        ids = torch.cat([prompts, torch.zeros_like(written)], 1).scatter(1, columns, written)
        return self._logits(ids)[torch.arange(len(ids), device=self.device), columns[:, -1]]

    def describe(self) -> Architecture:
        """Point the packed Transformer at these weights."""
        stack = self.decoder.describe()
        return Architecture(dataclasses.replace(stack, blocks=[]), stack, self.head)  # no encoder is run


class DecoderOnlyNetwork(PackedNetwork):
    """A `LanguageModel` on the fast path."""

    takes_trees = True

    def __init__(self, settings: TransformerShape, words: int, positions: int) -> None:
        module = LanguageModel(settings, words, positions)
        super().__init__(module, module, LanguageModel.describe)

    def logits_at(self, ids: Tensor, cells: Tensor, depths: Tensor | None = None) -> Iterable[Tensor]:
        """Return the logits at the cells. A tree's depths are its positions, and decide what each node sees."""
        if depths is None:
            return super().logits_at(ids, cells)
        tokens = PackedTokens(Sequences.of(ids.tolist()), self.device)
        tokens.positions = (depths := to_device(depths, self.device)).flatten()
        decoder = Pass(self._architecture.decoder, tokens, self._linear, self.training)
        hidden = decoder.run(ancestor_bias(depths, torch.float32))[to_device(cells, self.device)]
        return [Head(self._architecture, self._linear).logits(hidden)]

    def _decoder(self, batch: Batch) -> Decoder:
        return _PromptedDecoder(self._architecture, self._linear, batch.source, self.device)

    def _teacher_force(self, batch: Batch) -> tuple[Tensor, PackedTokens]:
        stack = self._architecture.decoder
        tokens = PackedTokens(batch.source.followed_by(batch.inputs), self.device)
        causal = causal_bias(stack, tokens, tokens.width)
        hidden = Pass(stack, tokens, self._linear, self.training).run(causal)
        if not len(batch.source.ids):
            return hidden, tokens
        labelled = PackedTokens(batch.inputs, self.device)
        skipped = to_device(batch.source.lengths.cumsum(0), self.device)[labelled.rows]
        return hidden.index_select(0, skipped + torch.arange(len(skipped), device=self.device)), labelled


class _PromptedDecoder(PackedDecoder):
    """A cache that begins with each row's prompt. Search counts positions from the end of that."""

    def __init__(
        self, architecture: Architecture, linear: LinearLayers, prompts: Sequences, device: torch.device
    ) -> None:
        # There is no source to attend to. Its empty keys and values give the cache its shape.
        blocks, rows = architecture.decoder.blocks, len(prompts.lengths)
        heads, width = blocks[0].attention.heads, architecture.head.in_features
        empty = torch.empty(rows, heads, 0, width // heads, dtype=linear.dtype, device=device)
        super().__init__(architecture, linear, Memory([(empty, empty) for _ in blocks], empty))
        self._read(PackedTokens(prompts, device), prompts.width)
        self._next: list[int] = prompts.lengths.tolist()

    def step(self, tokens: Tensor) -> Tensor:
        packed = PackedTokens(Sequences.of([[0]] * len(tokens)), tokens.device, self._next)
        packed.ids, self._next = tokens, [position + 1 for position in self._next]
        return self._head.logits(self._read(packed, max(self._next)))

    def choose(
        self, chunks: Sequence[Sequence[int]], positions: Sequence[int], device: torch.device
    ) -> list[list[int]]:
        return super().choose(chunks, [sum(pair) for pair in zip(self._next, positions, strict=True)], device)

    def keep(self, rows: Tensor) -> None:
        super().keep(rows)
        self._next = [self._next[row] for row in rows.tolist()]
