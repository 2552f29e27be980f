"""Rows of different lengths, laid end to end so that no arithmetic is spent on padding."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from headstart.models.batch import Sequences, to_device


class _Move(torch.autograd.Function):
    """Moves rows by a one-to-one index, and their gradients by its inverse.

    Both only read. A deterministic write by index would sort the index first on a GPU.
    """

    @staticmethod
    def forward(ctx: Any, values: Tensor, index: Tensor, inverse: Tensor) -> Tensor:
        ctx.inverse = inverse
        return values.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        if (
            ctx.inverse.shape[0] > gradient.shape[0]
        ):  # it names the row after the last wherever it wants zeros
            gradient = functional.pad(gradient, (0, 0, 0, 1))
        return gradient.index_select(0, ctx.inverse), None, None


class PackedTokens:
    """Where each token of a packed batch belongs. Only attention needs the rectangle.

    Attributes:
        ids: The tokens of all rows in a line: (tokens,).
        real: Which cells of the rectangle hold a token: (rows, width).
        rows, columns: Each token's cell: (tokens,).
        grid: Each cell's position in its sequence: (rows, width), or (1, width) if all begin at 0.
        positions: Each token's position in its sequence: (tokens,).
    """

    def __init__(
        self, sequences: Sequences, device: torch.device, starts: Sequence[int] | None = None
    ) -> None:
        self.count, self.width = len(sequences.lengths), sequences.width
        real, grid = sequences.mask(), torch.arange(self.width)[None]
        if starts is not None:
            grid = grid + torch.tensor(starts)[:, None]
        rows, columns = real.nonzero(as_tuple=True)
        positions = grid.expand(self.count, -1)[rows, columns]
        self.ids, self.real, self.rows, self.columns, self.grid, self.positions = (
            to_device(each, device) for each in (sequences.ids, real, rows, columns, grid, positions)
        )
        self._slots: dict[int, tuple[Tensor, Tensor, Tensor]] = {}

    def spread(self, packed: Tensor, heads: int) -> Tensor:
        """Pad and separate the heads: (tokens, heads * size) -> (rows, heads, width, size).

        The padding is not zero. Attention must mask it.
        """
        size = packed.shape[1] // heads
        if self.width == 1:
            return packed.view(self.count, heads, 1, size)
        slots, _, fillers = self._slots_for(heads)
        cells: Tensor = _Move.apply(packed.reshape(-1, size), fillers, slots)
        return cells.view(self.count, heads, self.width, size)

    def gather(self, spread: Tensor) -> Tensor:
        """Undo `spread`."""
        _, heads, _, size = spread.shape
        cells = spread.reshape(-1, size)
        if self.width != 1:
            cells = _Move.apply(cells, *self._slots_for(heads)[:2])
        return cells.view(-1, heads * size)

    def _slots_for(self, heads: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return the cell of each head of each token, and its inverse: with padding past the end, and within it."""
        if heads not in self._slots:
            head = torch.arange(heads, device=self.ids.device)
            slots = ((self.rows[:, None] * heads + head) * self.width + self.columns[:, None]).flatten()
            owners = slots.new_full((self.count * heads * self.width,), len(slots))
            owners.index_copy_(0, slots, torch.arange(len(slots), device=slots.device))
            self._slots[heads] = slots, owners, owners.clamp(max=len(slots) - 1)
        return self._slots[heads]
