"""Decoder-only models, run through their own modules. The prompt and the target share their positions."""

import copy
import inspect
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import DynamicCache, DynamicLayer

from headstart.models.batch import Batch, Sequences
from headstart.models.hooks import is_hooked
from headstart.models.network import Decoder
from headstart.models.pretrained.branches import Branches, branches_are_exact
from headstart.models.pretrained.wrapping import TransformersNetwork
from headstart.models.scoring.prefix_tree import ancestor_bias


class CausalNetwork(TransformersNetwork):
    """Pads rows on the left, and decodes with the model's cache of keys and values.

    Attributes:
        shares_prefix: Whether the tokens that all prompts begin with, such as demonstrations, are read only once.
        last_ids: The tokens after which an output must end, with the token `end_id`.
    """

    last_ids: frozenset[int] = frozenset()
    end_id = 0

    def __init__(self, module: Any, max_positions: int | None, shares_prefix: bool = False) -> None:
        super().__init__(module, max_positions)
        self.shares_prefix = shares_prefix
        self._takes = inspect.signature(module.forward).parameters
        self.takes_trees = "position_ids" in self._takes and not getattr(module, "_is_stateful", False)
        self._prefix: tuple[list[int], Any] = [], None  # its ids and its cache

    def max_labels(self, source_length: int) -> int | None:
        """Return how many positions a prompt of this length leaves free."""
        return None if self.max_positions is None else max(self.max_positions - source_length, 0)

    def decoding_costs(self, batch: Batch) -> list[int]:
        """Count a shared token as a quarter: it takes room in each row's cache, but is computed only once."""
        shared = len(_common_start(batch.source.tolist())) if self.shares_prefix else 0
        return (batch.source.lengths - 3 * shared // 4).tolist()

    @contextmanager
    def _computing(self) -> Iterator[None]:
        """Keep the shared prefix's keys and values for the length of the block."""
        try:
            with super()._computing():
                yield
        finally:
            self._prefix = [], None

    def label_logits(self, batch: Batch) -> Tensor:
        """Return the logits at each label."""
        ids, seen = _joined(batch).padded(self.device, left=True)
        cache, read = self.prefix_cache(batch.source, seen)
        width = batch.labels.width
        logits = self.run(ids[:, read:], seen, width, cache, use_cache=bool(read)).logits[:, -width:]
        return batch.labels.unpad(logits, left=True)

    def logits_at(self, ids: Tensor, cells: Tensor, depths: Tensor | None = None) -> Iterable[Tensor]:
        """Return the logits at the cells. A tree's depths are its positions, and decide its mask."""
        inputs = {"input_ids": ids.to(self.device), "use_cache": False}
        if depths is not None:
            depths = depths.to(self.device)
            inputs |= {"position_ids": depths, "attention_mask": ancestor_bias(depths, self.precision)}
        return self._scored_logits(inputs, cells.to(self.device))

    def read_states(self, batch: Batch) -> list[Tensor]:
        """Return the states at the prompts and the inputs."""
        return list(self._call(batch, output_hidden_states=True).hidden_states)

    def _call(self, batch: Batch, **options: bool) -> Any:
        ids, seen = _joined(batch).padded(self.device)
        return self.run(ids, seen, 1, use_cache=False, **options)

    def start(self, batch: Batch) -> Decoder:
        """Return a decoder that goes on from the prompts."""
        decoder = self._decoder(batch.source)
        return _EndingDecoder(decoder, self.last_ids, self.end_id) if self.last_ids else decoder

    def run(
        self, ids: Tensor, seen: Tensor, keep: int, cache: Any = None, *, use_cache: bool, **options: bool
    ) -> Any:
        """Call the model on the last columns of `seen`, and ask for the logits of the last `keep`."""
        positions = (seen.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
        optional = {"position_ids": positions, "logits_to_keep": keep}
        more = {name: value for name, value in optional.items() if name in self._takes}
        more |= {} if cache is None else {"cache": cache}
        return self.module(input_ids=ids, attention_mask=seen.long(), use_cache=use_cache, **more, **options)

    def prefix_cache(self, prompts: Sequences, seen: Tensor) -> tuple[Any, int]:
        """Return a cache of the rows' first columns and their number, or None and 0 if nothing is shared.

        A row's columns are its padding and then the start of the prefix, exactly as if it had been read whole.
        """
        stored, length = self._stored_prefix(prompts)
        if not length:
            return None, 0
        padding = (~seen).sum(1, keepdim=True)
        columns = (torch.arange(length, device=self.device) - padding).clamp(min=0)
        cache = copy.deepcopy(stored)
        for layer in cache.layers:  # (1, heads, tokens, size) -> (rows, heads, length, size)
            layer.keys, layer.values = (
                each[0][:, columns].transpose(0, 1) for each in (layer.keys, layer.values)
            )
        return cache, length

    def _stored_prefix(self, prompts: Sequences) -> tuple[Any, int]:
        """Return a cache of one row, and how many of its tokens all the prompts begin with."""
        tuned = self.shares_prefix and not (self.training or torch.is_grad_enabled() or is_hooked(self))
        if not tuned or not (shared := _common_start(prompts.tolist())):
            return None, 0
        if 2 * len(_common_start([shared, self._prefix[0]])) < len(shared):
            ids = torch.tensor([shared], device=self.device)
            self._prefix = shared, self.run(ids, torch.ones_like(ids), 1, use_cache=True).get("cache")
        known, stored = self._prefix
        if type(stored) is not DynamicCache or any(
            type(layer) is not DynamicLayer for layer in stored.layers
        ):
            self.shares_prefix = False  # as with a sliding window, the cache is not one key for each token
            return None, 0
        return stored, len(_common_start([shared, known]))

    def _decoder(self, prompts: Sequences) -> Decoder:
        rows = prompts.tolist()
        # A branch's attention passes over the tokens of all rows. That repays only on a CPU, after a long prefix.
        if self.device.type == "cpu" and self.takes_trees and "logits_to_keep" in self._takes:
            stored, length = self._stored_prefix(prompts)
            mostly_shared = 3 * length * len(rows) > 2 * len(prompts.ids)
            if mostly_shared and self.allows("branches", partial(branches_are_exact, self.module)):
                return Branches(self.module, stored, length, rows, self.precision)
        return _CachedDecoder(self, prompts)


class RightPaddedNetwork(CausalNetwork):
    """Pads rows on the right, and reads the whole row again at each step of decoding.

    That is slower, but right for any causal model: also for RWKV and its like, whose state takes in padding.
    """

    def label_logits(self, batch: Batch) -> Tensor:
        """Return the logits at each label."""
        return self.last_logits(_joined(batch), batch.labels.lengths)

    def last_logits(self, rows: Sequences, counts: Tensor) -> Tensor:
        """Return the logits at each row's last `counts` tokens: (tokens, vocabulary)."""
        ids, _ = rows.padded(self.device)
        firsts = rows.lengths - counts
        wanted = (rows.mask() & (torch.arange(rows.width) >= firsts[:, None]))[:, int(firsts.min()) :]
        keep = wanted.shape[1]
        logits: Tensor = self.run(ids, torch.ones_like(ids), keep, use_cache=False).logits[:, -keep:]
        return logits[wanted.to(self.device)]

    def _decoder(self, prompts: Sequences) -> Decoder:
        return _UncachedDecoder(self, prompts.tolist())


def _joined(batch: Batch) -> Sequences:
    pairs = zip(batch.source.tolist(), batch.inputs.tolist(), strict=True)
    return Sequences.of([source + inputs for source, inputs in pairs])


def _common_start(rows: list[list[int]]) -> list[int]:
    return list(os.path.commonprefix(rows))  # noqa: RUF071  # it compares any sequences


class _CachedDecoder(Decoder):
    """A model that stores no keys and values, such as OpenAI GPT, reads everything again at each step."""

    def __init__(self, network: CausalNetwork, prompts: Sequences) -> None:
        self._network = network
        ids, self._seen = prompts.padded(network.device, left=True)
        self._cache, read = network.prefix_cache(prompts, self._seen)
        self._unread = ids[:, read:]

    def step(self, tokens: Tensor) -> Tensor:
        ids = torch.cat([self._unread, tokens[:, None]], 1)
        self._seen = torch.cat([self._seen, self._seen.new_ones(len(ids), 1)], 1)
        output = self._network.run(ids, self._seen, 1, self._cache, use_cache=True)
        self._cache = output.get("cache")
        self._unread = ids if self._cache is None else ids[:, :0]
        logits: Tensor = output.logits[:, -1]
        return logits

    def keep(self, rows: Tensor) -> None:
        self._unread, self._seen = self._unread[rows], self._seen[rows]
        if self._cache is not None:
            self._cache.reorder_cache(rows)


class _UncachedDecoder(Decoder):
    def __init__(self, network: RightPaddedNetwork, prompts: list[list[int]]) -> None:
        self._network, self._rows = network, prompts

    def step(self, tokens: Tensor) -> Tensor:
        self._rows = [[*row, token] for row, token in zip(self._rows, tokens.tolist(), strict=True)]
        return self._network.last_logits(Sequences.of(self._rows), torch.ones(len(tokens), dtype=torch.int64))

    def keep(self, rows: Tensor) -> None:
        self._rows = [self._rows[at] for at in rows.tolist()]


class _EndingDecoder(Decoder):
    """Makes the end token certain once a row has written one of `last_ids`."""

    def __init__(self, decoder: Decoder, last_ids: frozenset[int], end_id: int) -> None:
        self._decoder, self._last_ids, self._end_id = decoder, torch.tensor(sorted(last_ids)), end_id
        self._in_prompt = True  # the first token that it reads is the prompt's last
        self.reads_drafts = decoder.reads_drafts

    def choose(
        self, chunks: Sequence[Sequence[int]], positions: Sequence[int], device: torch.device
    ) -> list[list[int]]:
        chosen, last = self._decoder.choose(chunks, positions, device), set(self._last_ids.tolist())
        for chunk, choices in zip(chunks, chosen, strict=True):
            for at in range(self._in_prompt, len(chunk)):
                choices[at] = self._end_id if chunk[at] in last else choices[at]
        self._in_prompt = False
        return chosen

    def step(self, tokens: Tensor) -> Tensor:
        logits = self._decoder.step(tokens)
        if self._in_prompt:
            self._in_prompt = False
            return logits
        certain = torch.full_like(logits[0], -torch.inf)
        certain[self._end_id] = 0
        return torch.where(torch.isin(tokens, self._last_ids.to(tokens.device))[:, None], certain, logits)

    def keep(self, rows: Tensor) -> None:
        self._decoder.keep(rows)
