"""Rows of different lengths, laid end to end so that no arithmetic is spent on padding."""

from collections.abc import Sequence

import torch
from torch import Tensor

from headstart.models.batch import Sequences, to_device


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
        self._slots: dict[int, Tensor] = {}

    def spread(self, packed: Tensor, heads: int) -> Tensor:
        """Pad with zeros and separate the heads: (tokens, heads * size) -> (rows, heads, width, size)."""
        size = packed.shape[1] // heads
        if self.width == 1:
            return packed.view(self.count, heads, 1, size)
        cells = packed.new_zeros(self.count * heads * self.width, size)
        cells.index_copy_(0, self._slots_for(heads), packed.reshape(-1, size))
        return cells.view(self.count, heads, self.width, size)

    def gather(self, spread: Tensor) -> Tensor:
        """Undo `spread`."""
        _, heads, _, size = spread.shape
        cells = spread.reshape(-1, size)
        return (cells if self.width == 1 else cells.index_select(0, self._slots_for(heads))).view(
            -1, heads * size
        )

    def _slots_for(self, heads: int) -> Tensor:
        if heads not in self._slots:
            head = torch.arange(heads, device=self.ids.device)
            self._slots[heads] = (
                (self.rows[:, None] * heads + head) * self.width + self.columns[:, None]
            ).flatten()
        return self._slots[heads]
