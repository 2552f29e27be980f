"""Networks for the architectures that have no fast path. They call the model's own modules."""

import inspect
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from headstart.models.batch import Batch, Sequences
from headstart.models.network import Decoder, Network


class Seq2SeqNetwork(Network):
    """An encoder-decoder of transformers."""

    def __init__(self, module: Any, max_positions: int | None) -> None:
        super().__init__()
        self.module, self.max_positions = module, max_positions

    def losses(self, batch: Batch) -> Tensor:
        """Return each row's negative log-likelihood: (rows,)."""
        source, seen = batch.source.padded(self.device)
        inputs, _ = batch.inputs.padded(self.device)
        output = self.module(
            input_ids=source, attention_mask=seen.long(), decoder_input_ids=inputs, use_cache=False
        )
        return batch.losses(batch.inputs.unpad(output.logits))

    def start(self, batch: Batch) -> Decoder:
        """Encode the sources, and return a decoder for them."""
        return _Seq2SeqDecoder(self.module, *batch.source.padded(self.device))


class _Seq2SeqDecoder(Decoder):
    def __init__(self, module: Any, source: Tensor, seen: Tensor) -> None:
        self._module, self._seen = module, seen.long()
        self._states = module.get_encoder()(input_ids=source, attention_mask=self._seen)[0]
        self._cache: Any = None

    def step(self, tokens: Tensor) -> Tensor:
        output = self._module(
            encoder_outputs=BaseModelOutput(last_hidden_state=self._states),
            attention_mask=self._seen,
            decoder_input_ids=tokens[:, None],
            use_cache=True,
            cache=self._cache,
        )
        self._cache = output.cache
        logits: Tensor = output.logits[:, -1]
        return logits

    def keep(self, rows: Tensor) -> None:
        self._states, self._seen = self._states[rows], self._seen[rows]
        self._cache.reorder_cache(rows)


class CausalNetwork(Network):
    """A decoder-only model of transformers. The prompt and the target share its positions."""

    def __init__(self, module: Any, max_positions: int | None) -> None:
        super().__init__()
        self.module, self.max_positions = module, max_positions
        self._takes = inspect.signature(module.forward).parameters

    def max_labels(self, source_length: int) -> int | None:
        """Return how many positions a prompt of this length leaves free."""
        return None if self.max_positions is None else max(self.max_positions - source_length, 0)

    def run(self, ids: Tensor, seen: Tensor, keep: int, **more: Any) -> Any:
        """Call the model, and ask for the logits of the last `keep` positions. Rows are padded on the left."""
        positions = (seen.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
        optional = {"position_ids": positions, "logits_to_keep": keep}
        more |= {name: value for name, value in optional.items() if name in self._takes}
        return self.module(input_ids=ids, attention_mask=seen.long(), **more)

    def losses(self, batch: Batch) -> Tensor:
        """Return each row's negative log-likelihood: (rows,)."""
        pairs = zip(batch.source.tolist(), batch.inputs.tolist(), strict=True)
        ids, seen = Sequences.of([source + inputs for source, inputs in pairs]).padded(self.device, left=True)
        logits = self.run(ids, seen, width := batch.labels.width, use_cache=False).logits[:, -width:]
        return batch.losses(batch.labels.unpad(logits, left=True))

    def start(self, batch: Batch) -> Decoder:
        """Return a decoder that goes on from the prompts."""
        return _CausalDecoder(self, batch)


class _CausalDecoder(Decoder):
    """A model that stores no keys and values, such as OpenAI GPT, reads everything again at each step."""

    def __init__(self, network: CausalNetwork, batch: Batch) -> None:
        self._network = network
        self._ids, self._seen = batch.source.padded(network.device, left=True)
        self._cache: Any = None

    def step(self, tokens: Tensor) -> Tensor:
        new = tokens[:, None]
        self._ids = torch.cat([self._ids, new], 1)
        self._seen = torch.cat([self._seen, torch.ones_like(new, dtype=torch.bool)], 1)
        ids, stored = (self._ids, {}) if self._cache is None else (new, {"cache": self._cache})
        output = self._network.run(ids, self._seen, 1, use_cache=True, **stored)
        self._cache = output.get("cache")
        logits: Tensor = output.logits[:, -1]
        return logits

    def keep(self, rows: Tensor) -> None:
        self._ids, self._seen = self._ids[rows], self._seen[rows]
        if self._cache is not None:
            self._cache.reorder_cache(rows)
