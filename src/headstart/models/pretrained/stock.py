"""Any other architecture, run through its own modules."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from headstart.models.network import Decoder, Network, Row
from headstart.models.padding import pad, row_losses


class StockSeq2Seq(Network):
    def __init__(self, module: Any, capacity: int | None) -> None:
        super().__init__()
        self.module, self.capacity = module, capacity

    def losses(self, rows: Sequence[Row]) -> Tensor:
        source, seen = pad([row.source for row in rows], self.device)
        inputs, real = pad([row.inputs for row in rows], self.device)
        output = self.module(
            input_ids=source, attention_mask=seen.long(), decoder_input_ids=inputs, use_cache=False
        )
        return row_losses(output.logits[real], rows)

    def start(self, rows: Sequence[Row]) -> Decoder:
        return _Seq2SeqDecoder(self.module, *pad([row.source for row in rows], self.device))


class _Seq2SeqDecoder(Decoder):
    def __init__(self, module: Any, source: Tensor, seen: Tensor) -> None:
        self._module, self._seen = module, seen.long()
        self._states = module.get_encoder()(input_ids=source, attention_mask=self._seen)[0]
        self._cache: Any = None

    def step(self, tokens: Sequence[int]) -> Tensor:
        output = self._module(
            encoder_outputs=BaseModelOutput(last_hidden_state=self._states),
            attention_mask=self._seen,
            decoder_input_ids=torch.tensor(tokens, device=self._seen.device)[:, None],
            use_cache=True,
            cache=self._cache,
        )
        self._cache = output.cache
        logits: Tensor = output.logits[:, -1]
        return logits

    def keep(self, rows: Sequence[int]) -> None:
        index = torch.tensor(rows, device=self._seen.device)
        self._states, self._seen = self._states[index], self._seen[index]
        self._cache.reorder_cache(index)


class StockCausal(Network):
    """A decoder-only model. The prompt and the target share its positions."""

    def __init__(self, module: Any, capacity: int | None) -> None:
        super().__init__()
        self.module, self.capacity = module, capacity
        self._takes = inspect.signature(module.forward).parameters

    def room(self, source: int) -> int | None:
        return None if self.capacity is None else max(self.capacity - source, 0)

    def run(self, ids: Tensor, seen: Tensor, keep: int, **more: Any) -> Any:
        """Rows are padded on the left, so that the `keep` positions whose logits are needed come last."""
        positions = (seen.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
        optional = {"position_ids": positions, "logits_to_keep": keep}
        more |= {name: value for name, value in optional.items() if name in self._takes}
        return self.module(input_ids=ids, attention_mask=seen.long(), **more)

    def losses(self, rows: Sequence[Row]) -> Tensor:
        _, real = pad([row.labels for row in rows], self.device, left=True)
        ids, seen = pad([row.source + row.inputs for row in rows], self.device, left=True)
        return row_losses(
            self.run(ids, seen, real.shape[1], use_cache=False).logits[:, -real.shape[1] :][real], rows
        )

    def start(self, rows: Sequence[Row]) -> Decoder:
        return _CausalDecoder(self, rows)


class _CausalDecoder(Decoder):
    """A model that stores no keys and values, such as OpenAI GPT, reads everything again at each step."""

    def __init__(self, network: StockCausal, rows: Sequence[Row]) -> None:
        self._network = network
        self._ids, self._seen = pad([row.source for row in rows], network.device, left=True)
        self._cache: Any = None

    def step(self, tokens: Sequence[int]) -> Tensor:
        new = torch.tensor(tokens, device=self._ids.device)[:, None]
        self._ids = torch.cat([self._ids, new], 1)
        self._seen = torch.cat([self._seen, torch.ones_like(new, dtype=torch.bool)], 1)
        ids, stored = (self._ids, {}) if self._cache is None else (new, {"cache": self._cache})
        output = self._network.run(ids, self._seen, 1, use_cache=True, **stored)
        self._cache = output.get("cache")
        logits: Tensor = output.logits[:, -1]
        return logits

    def keep(self, rows: Sequence[int]) -> None:
        index = torch.tensor(rows, device=self._ids.device)
        self._ids, self._seen = self._ids[index], self._seen[index]
        if self._cache is not None:
            self._cache.reorder_cache(index)
