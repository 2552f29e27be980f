"""Decoding many rows after one long prefix, such as demonstrations, as the branches of a single sequence.

The cache has the prefix once, and then each token that any row has read. A mask gives each row its own. Nothing is
padded, and dropping a row, copying a hypothesis or rejecting a draft changes only the mask.
"""

import copy
from collections.abc import Sequence
from itertools import accumulate, chain, islice
from typing import Any

import torch
from torch import Tensor

from headstart.models.network import Decoder

_GAP = 2049  # columns: more than any window that goes by columns alone
_TOLERANCE = 2e-3  # as a share of the spread of the logits


class Branches(Decoder):
    """`cache` has one row, whose first `shared` tokens all the `prompts` begin with. It is left unchanged."""

    reads_drafts = True

    def __init__(
        self, module: Any, cache: Any, shared: int, prompts: Sequence[list[int]], dtype: torch.dtype
    ) -> None:
        self._module, self._cache, self._dtype = module, copy.copy(cache), dtype
        self._cache.layers = list(map(copy.copy, cache.layers))
        self._positions = torch.arange(cache.get_seq_length())  # (columns,)
        self._seen = (self._positions < shared).expand(len(prompts), -1)  # (rows, columns)
        self._unread, self._lengths = (
            [each[shared:] for each in prompts],
            torch.tensor(list(map(len, prompts))),
        )
        self._steps = 0

    def step(self, tokens: Tensor) -> Tensor:
        """Read one token of each row, and return the next token's logits."""
        self._steps += 1
        return self._read(tokens[:, None].tolist(), [self._steps - 1] * len(tokens))

    def choose(
        self, chunks: Sequence[Sequence[int]], positions: Sequence[int], device: torch.device
    ) -> list[list[int]]:
        """Return the likeliest token after each token of `chunks`, in one pass."""
        best = iter(self._read(chunks, positions).float().numpy().argmax(-1).tolist())
        return [list(islice(best, len(chunk))) for chunk in chunks]

    def keep(self, rows: Tensor) -> None:
        """Go on with these rows. The cache is copied only once a third of it serves none."""
        self._seen, self._lengths = self._seen[rows], self._lengths[rows]
        self._unread = [self._unread[at] for at in rows.tolist()]
        used = self._seen.any(0).nonzero()[:, 0]
        if 3 * len(used) < 2 * len(self._positions):
            self._seen, self._positions = self._seen[:, used], self._positions[used]
            for layer in self._cache.layers:
                layer.keys, layer.values = (
                    layer.keys.index_select(2, used),
                    layer.values.index_select(2, used),
                )

    def _read(self, chunks: Sequence[Sequence[int]], written: Sequence[int]) -> Tensor:
        """Return the logits at the tokens of `chunks`, each of which follows `written` tokens after its prompt."""
        new = [[*unread, *chunk] for unread, chunk in zip(self._unread, chunks, strict=True)]
        counts, numbers = torch.tensor(list(map(len, new))), torch.arange(len(new))
        starts = self._lengths + torch.tensor(written) - torch.tensor(list(map(len, self._unread)))
        rows = numbers.repeat_interleave(counts)
        positions = torch.arange(len(rows)) + (starts + counts - counts.cumsum(0))[rows]
        accepted = self._seen & (self._positions < starts[:, None])
        self._seen = torch.cat([accepted, rows == numbers[:, None]], 1)
        self._positions, self._unread = torch.cat([self._positions, positions]), [[] for _ in new]
        allowed = self._seen[rows] & (self._positions <= positions[:, None])
        ends = zip(accumulate(map(len, new)), chunks, strict=True)
        logits: Tensor = self._module(
            input_ids=torch.tensor([list(chain.from_iterable(new))]),
            position_ids=positions[None],
            attention_mask=torch.where(allowed, 0.0, torch.finfo(self._dtype).min).to(self._dtype)[
                None, None
            ],
            cache=self._cache,
            use_cache=True,
            logits_to_keep=torch.tensor([at for end, chunk in ends for at in range(end - len(chunk), end)]),
        ).logits[0]
        return logits


def branches_are_exact(module: Any) -> bool:
    """Return whether the model goes by positions and the mask alone, however far apart two tokens are in its cache."""
    rows = [[10, 11, 12, 13], [10, 14, 15, 16]]
    expected = module(input_ids=torch.tensor(rows), use_cache=False).logits[:, -1]
    cache = module(input_ids=torch.tensor([rows[0][:1]]), use_cache=True).get("cache")
    for layer in cache.layers:
        layer.keys, layer.values = (each.expand(-1, -1, _GAP, -1) for each in (layer.keys, layer.values))
    branches = Branches(module, cache, 1, [row[:-1] for row in rows], torch.float32)
    found = branches.step(torch.tensor(rows)[:, -1])
    return bool((found - expected).abs().max() <= _TOLERANCE * expected.std())
