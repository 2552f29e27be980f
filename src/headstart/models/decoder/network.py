"""A decoder-only Transformer on the packed fast path. A batch's `source` is the prompt."""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from headstart.models.batch import Batch, Sequences, to_device
from headstart.models.layers import Layers
from headstart.models.network import Decoder
from headstart.models.packed.architecture import Architecture
from headstart.models.packed.decoder import PackedDecoder
from headstart.models.packed.linear import LinearLayers
from headstart.models.packed.network import PackedNetwork
from headstart.models.packed.stack import Memory, Pass, causal_bias
from headstart.models.packed.tokens import PackedTokens
from headstart.models.settings import TransformerShape


class _LanguageModel(nn.Module):
    def __init__(self, settings: TransformerShape, words: int, positions: int) -> None:
        super().__init__()
        self.decoder = Layers(settings, words, positions, cross_attention=False)
        self.head = nn.Linear(settings.hidden_size, words)

    def describe(self) -> Architecture:
        stack = self.decoder.describe()
        return Architecture(dataclasses.replace(stack, blocks=[]), stack, self.head)  # no encoder is run


class DecoderOnlyNetwork(PackedNetwork):
    """One causal stack, which reads each prompt and then its target."""

    def __init__(self, settings: TransformerShape, words: int, positions: int) -> None:
        super().__init__(_LanguageModel(settings, words, positions), _LanguageModel.describe)

    def start(self, batch: Batch) -> Decoder:
        """Read the prompts."""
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
