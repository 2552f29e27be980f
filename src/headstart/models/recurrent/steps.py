"""The equations of torch's LSTM and GRU over a line of tokens, with their gradients written by hand.

The line has the first token of every row, then the second of every row that has one, and so on, with the longest rows
first. `sizes` counts the rows at each step. The caller adds each step's products to `sums`, and their gradients to the
tensor that `backward` yields.

Shapes: R rows, N tokens, H the layer's size.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor


class Steps(ABC):
    """The states of one pass. Nothing here is recorded by autograd.

    Attributes:
        sums: For each step, the gates' terms, to which the product of `before` is yet to be added.
        before: For each step, the hidden state that it starts from.
        outputs: The hidden state after each token: (N, H).
        at_sums: After `backward`, the gradient at `sums`: (N, gates * H).
        at_first: Likewise at the first hidden state: (R, H).
    """

    at_sums: Tensor
    at_first: Tensor

    def __init__(self, sums: Tensor, first: Tensor, sizes: list[int]) -> None:
        self._gates, self._sizes, self.outputs = sums, sizes, sums.new_empty(len(sums), first.shape[1])
        self.sums, self.before = sums.split(sizes), self._earlier(first, self.outputs)

    @abstractmethod
    def advance(self, step: int) -> Tensor:
        """Return the step's hidden state, once its sums are whole."""

    @abstractmethod
    def backward(self, at_outputs: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield from the last step to the first the gradient at its sums, and the gradient so far at `before`."""

    def at_inputs(self) -> Tensor:
        """Return the gradient at the inputs' products, after `backward`."""
        return self.at_sums

    def _earlier(self, first: Tensor, line: Tensor) -> list[Tensor]:
        """Return for each step its rows' values at the step before."""
        cuts = [cut for had, left in pairwise([*self._sizes, 0]) for cut in (left, had - left)]
        return [first, *line.split(cuts)[:-2:2]]

    def _by_step(self, *lines: Tensor) -> list[tuple[Tensor, ...]]:
        return list(zip(*(line.split(self._sizes) for line in lines), strict=True))


class LSTMSteps(Steps):
    """`inputs` are the products of the inputs, with their bias, and `bias` is that of the hidden state."""

    def __init__(self, inputs: Tensor, bias: Tensor, first: Tensor, sizes: list[int]) -> None:
        super().__init__(inputs + bias, first, sizes)
        self._candidate, memory, self._squashed = inputs.new_empty(3, *self.outputs.shape)
        self._old = self._earlier(torch.zeros_like(first), memory)
        self._views = self._by_step(
            *self._gates.chunk(4, 1), self._candidate, memory, self._squashed, self.outputs
        )

    def advance(self, step: int) -> Tensor:
        """Take one step."""
        admit, forget, offered, emit, candidate, memory, squashed, hidden = self._views[step]
        candidate.copy_(offered).tanh_()
        self.sums[step].sigmoid_()
        torch.mul(forget, self._old[step], out=memory).addcmul_(admit, candidate)
        return torch.mul(emit, torch.tanh(memory, out=squashed), out=hidden)

    def backward(self, at_outputs: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Go back through the steps."""
        gates, (admit, forget, _, emit) = self._gates, self._gates.chunk(4, 1)
        # Each gate's slope, which the loop turns into its gradient: (N, 4, H).
        self.at_sums = torch.addcmul(gates, gates, gates, value=-1)
        slopes = self.at_sums.unflatten(1, (4, -1))
        slopes[:, 0].mul_(self._candidate)
        slopes[:, 1].mul_(torch.cat(self._old))
        torch.addcmul(admit, admit, self._candidate.square(), value=-1, out=slopes[:, 2])
        slopes[:, 3].mul_(self._squashed)
        through = torch.addcmul(emit, emit, self._squashed.square(), value=-1)  # from hidden state to memory

        at_hidden, at_memory = at_outputs.clone(), torch.zeros_like(at_outputs)
        self.at_first, unused = at_outputs.new_zeros(2, *self.before[0].shape)
        at_before, at_old = self._earlier(self.at_first, at_hidden), self._earlier(unused, at_memory)
        lines = at_hidden, at_memory, at_memory[:, None], through, forget, slopes[:, :3], slopes[:, 3]
        for step, views in reversed(list(enumerate(self._by_step(self.at_sums, *lines)))):
            errors, hidden, memory, for_each_gate, slope, kept, of_memory, of_hidden = views
            memory.addcmul_(hidden, slope)
            of_memory.mul_(for_each_gate)
            of_hidden.mul_(hidden)
            torch.mul(memory, kept, out=at_old[step])
            yield errors, at_before[step]


class GRUSteps(Steps):
    """Likewise. The third part of `sums` has only the hidden state's term, which the reset gate multiplies."""

    def __init__(self, inputs: Tensor, bias: Tensor, first: Tensor, sizes: list[int]) -> None:
        super().__init__(inputs + bias, first, sizes)
        self._third = third = 2 * first.shape[1]
        self._gates[:, third:] = bias[third:]
        self._new = inputs[:, third:].clone(memory_format=torch.contiguous_format)
        self._views = self._by_step(self._gates[:, :third], *self._gates.chunk(3, 1), self._new, self.outputs)

    def advance(self, step: int) -> Tensor:
        """Take one step."""
        both, reset, update, recalled, new, hidden = self._views[step]
        both.sigmoid_()
        return torch.lerp(new.addcmul_(reset, recalled).tanh_(), self.before[step], update, out=hidden)

    def backward(self, at_outputs: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Go back through the steps."""
        reset, update, recalled = self._gates.chunk(3, 1)
        replaced = 1 - update
        # The slope of the hidden state by the three sums and by the inputs' third product: (N, 4, H).
        slopes = self._slopes = at_outputs.new_empty(len(at_outputs), 4, at_outputs.shape[1])
        torch.addcmul(replaced, replaced, self._new.square(), value=-1, out=slopes[:, 3])
        torch.mul(slopes[:, 3], reset, out=slopes[:, 2])
        torch.mul(slopes[:, 2], torch.addcmul(recalled, recalled, reset, value=-1), out=slopes[:, 0])
        torch.mul(torch.cat(self.before).sub_(self._new).mul_(update), replaced, out=slopes[:, 1])

        self.at_sums, at_hidden = slopes[:, :3].flatten(1), at_outputs.clone()
        self.at_first = torch.zeros_like(self.before[0])
        at_before = self._earlier(self.at_first, at_hidden)
        lines = self._by_step(self.at_sums, slopes, at_hidden, at_hidden[:, None], update)
        for step, (errors, slope, hidden, for_each_gate, kept) in reversed(list(enumerate(lines))):
            slope.mul_(for_each_gate)
            yield errors, at_before[step].addcmul_(hidden, kept)

    def at_inputs(self) -> Tensor:
        """Return the gradient at the inputs' products."""
        return torch.cat([self.at_sums[:, : self._third], self._slopes[:, 3]], 1)
