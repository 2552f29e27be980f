"""Lists of ids as rectangles, for the networks that need them."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from headstart.models.network import Row


def pad(lists: Sequence[Sequence[int]], device: torch.device, *, left: bool = False) -> tuple[Tensor, Tensor]:
    """The ids, filled up with 0, and which of them are real: both (rows, longest)."""
    longest = max(map(len, lists))
    rows = [
        [-1] * (longest - len(ids)) + [*ids] if left else [*ids] + [-1] * (longest - len(ids))
        for ids in lists
    ]
    padded = torch.tensor(rows, device=device)
    return padded.clamp(min=0), padded >= 0


def sum_by_row(values: Tensor, real: Tensor) -> Tensor:
    """Add up one value for each real position: (tokens,) -> (rows,)."""
    return values.new_zeros(real.shape).masked_scatter(real, values).sum(1)


def row_losses(logits: Tensor, rows: Sequence[Row]) -> Tensor:
    """Each row's negative log-likelihood, from the logits at its labels: (tokens, vocabulary) -> (rows,)."""
    labels, real = pad([row.labels for row in rows], logits.device)
    return sum_by_row(functional.cross_entropy(logits.float(), labels[real], reduction="none"), real)
