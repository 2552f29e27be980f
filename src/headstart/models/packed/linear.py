"""Linear layers that cast each weight once and add its gradient in place.

Autograd would allocate a whole new gradient for every weight in every micro-batch, and for an embedding
one of the size of the vocabulary at each use. These functions write into `weight.grad` themselves.
"""

from typing import Any

import torch
from torch import Tensor, nn

from headstart.models.matmul import multiply, through_onednn


def add_gradients(layer: nn.Linear, inputs: Tensor, gradient: Tensor) -> None:
    """Add a linear layer's gradients, given its inputs and the gradient at its outputs."""
    weight = layer.weight
    if weight.grad is not None and gradient.dtype == weight.dtype and not through_onednn(gradient):
        weight.grad.addmm_(gradient.T, inputs)
    else:
        _add(weight, multiply(gradient.T, inputs.T))
    if layer.bias is not None:
        _add(layer.bias, gradient.sum(0, dtype=torch.float32))


def _add(parameter: Tensor, gradient: Tensor) -> None:
    if parameter.grad is None:
        parameter.grad = gradient.to(parameter.dtype)
    else:
        parameter.grad += gradient


class LinearLayers:
    """Applies linear layers in one precision. Valid for as long as the weights stay the same."""

    def __init__(self, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self._cast: dict[nn.Linear, tuple[Tensor, Tensor | None]] = {}

    def operands(self, layer: nn.Linear) -> tuple[Tensor, Tensor | None]:
        """Return the layer's weight and bias in this precision."""
        if layer not in self._cast:
            bias = None if layer.bias is None else layer.bias.detach().to(self.dtype)
            self._cast[layer] = layer.weight.detach().to(self.dtype), bias
        return self._cast[layer]

    def __call__(self, layer: nn.Linear, inputs: Tensor) -> Tensor:
        """(tokens, inputs) -> (tokens, outputs)."""
        if not torch.is_grad_enabled():
            return multiply(inputs.to(self.dtype), *self.operands(layer))
        result: Tensor = _Linear.apply(inputs.to(self.dtype), layer, *self.operands(layer))
        return result


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, layer: nn.Linear, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.layer = layer
        ctx.save_for_backward(inputs, weight)
        return multiply(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        inputs, weight = ctx.saved_tensors
        add_gradients(ctx.layer, inputs, gradient)
        return multiply(gradient, weight.T), None, None, None


class _Lookup(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, ids: Tensor) -> Tensor:
        ctx.weight, ctx.ids = weight, ids
        return weight.index_select(0, ids)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, None]:
        if ctx.weight.grad is None:
            ctx.weight.grad = torch.zeros_like(ctx.weight)
        ctx.weight.grad.index_add_(0, ctx.ids, gradient)
        return None, None


def lookup(table: nn.Embedding, ids: Tensor) -> Tensor:
    """Look up embeddings: (tokens,) -> (tokens, width)."""
    result: Tensor = _Lookup.apply(table.weight, ids)
    return result
