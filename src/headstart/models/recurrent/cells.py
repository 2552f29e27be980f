"""Recurrent cells for a decoder that must go step by step.

Autograd would compute a thin product and a whole new weight gradient at every step. Here the steps only
save their inputs and gradients, and one product at the end gives the gradient of them all.
"""

from typing import Any

import torch
from torch import Tensor, nn

from headstart.models.matmul import RepeatedProducts, multiply

Saved = list[tuple[Tensor, Tensor]]


class _Gather(torch.autograd.Function):
    """Yields a token that every step depends on, so that its backward pass runs after all of theirs."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, saved: Saved) -> Tensor:
        ctx.saved = saved
        return weight.new_empty(0)

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor, Tensor, None]:
        inputs, gradients = (torch.cat(column) for column in zip(*ctx.saved, strict=True))
        ctx.saved.clear()
        return multiply(gradients.T, inputs.T), gradients.sum(0), None


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, token: Tensor, layer: "_RepeatedLinear") -> Tensor:
        ctx.saved, ctx.products = layer.saved, layer.products
        ctx.save_for_backward(inputs)
        return layer.products.add_forward(layer.bias.expand(len(inputs), -1).clone(), inputs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        ctx.saved.append((inputs := ctx.saved_tensors[0].detach(), gradient))
        return ctx.products.add_backward(torch.zeros_like(inputs), gradient), None, None


class _RepeatedLinear:
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.saved: Saved = []
        self._token = _Gather.apply(weight, bias, self.saved)
        self.products, self.bias = RepeatedProducts(weight.detach()), bias.detach()

    def __call__(self, inputs: Tensor) -> Tensor:
        result: Tensor = _Step.apply(inputs, self._token, self)
        return result


class Cell:
    """Steps one layer of an `nn.LSTM` or `nn.GRU` through one batch, by that module's equations."""

    def __init__(self, module: nn.RNNBase, depth: int) -> None:
        self._lstm = isinstance(module, nn.LSTM)
        self._input, self._state = (
            _RepeatedLinear(
                getattr(module, f"weight_{part}_l{depth}"), getattr(module, f"bias_{part}_l{depth}")
            )
            for part in ("ih", "hh")
        )

    def __call__(self, inputs: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The next hidden state and memory cell, each (rows, size). A GRU passes `memory` through."""
        if self._lstm:
            admit, forget, candidate, emit = (self._input(inputs) + self._state(hidden)).chunk(4, 1)
            memory = torch.addcmul(forget.sigmoid() * memory, admit.sigmoid(), candidate.tanh())
            return emit.sigmoid() * memory.tanh(), memory
        new, old = self._input(inputs).chunk(3, 1), self._state(hidden).chunk(3, 1)
        reset, update = (new[0] + old[0]).sigmoid(), (new[1] + old[1]).sigmoid()
        return torch.lerp((new[2] + reset * old[2]).tanh(), hidden, update), memory
