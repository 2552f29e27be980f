"""Rows of different lengths, laid end to end so that no product is spent on padding."""

from collections.abc import Sequence

import torch
from torch import Tensor


class Ragged:
    """Where each token of a packed batch belongs. Only attention needs the rectangle.

    Attributes:
        ids: The tokens of all rows in a line: (tokens,).
        real: Which cells of the rectangle hold a token: (rows, width).
        rows, columns: Each token's cell: (tokens,).
        grid: Each cell's position in its sequence: (rows, width), or (1, width) if all begin at 0.
        positions: Each token's position in its sequence: (tokens,).
    """

    def __init__(
        self, lists: Sequence[Sequence[int]], device: torch.device, starts: Sequence[int] | None = None
    ) -> None:
        lengths = torch.tensor([len(ids) for ids in lists])
        self.count, self.width = len(lists), int(lengths.max())
        grid = torch.arange(self.width)[None]
        real = grid < lengths[:, None]
        self.rows, self.columns = (index.to(device) for index in real.nonzero(as_tuple=True))
        self.ids = torch.tensor([token for ids in lists for token in ids], device=device)
        self.real = real.to(device)
        self.grid = (grid if starts is None else grid + torch.tensor(starts)[:, None]).to(device)
        self.positions = self.grid.expand(self.count, -1)[self.rows, self.columns]
        self._slots: dict[int, Tensor] = {}

    def spread(self, packed: Tensor, heads: int) -> Tensor:
        """(tokens, heads * size) -> (rows, heads, width, size), with zeros for padding."""
        size = packed.shape[1] // heads
        if self.width == 1:
            return packed.view(self.count, heads, 1, size)
        cells = packed.new_zeros(self.count * heads * self.width, size)
        cells.index_copy_(0, self._slots_for(heads), packed.reshape(-1, size))
        return cells.view(self.count, heads, self.width, size)

    def gather(self, spread: Tensor) -> Tensor:
        """The inverse of `spread`."""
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
