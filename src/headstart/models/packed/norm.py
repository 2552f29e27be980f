"""T5's normalisation (Zhang and Sennrich 2019), in half the passes over memory that autograd would take."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


class _RMSNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, hidden: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        scale: Tensor = (
            torch.linalg.vector_norm(hidden, dim=1, keepdim=True).square() / hidden.shape[1] + epsilon
        ).rsqrt()
        unit = hidden * scale
        ctx.save_for_backward(unit, scale, weight)
        return unit * weight

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        unit, scale, weight = ctx.saved_tensors
        product = gradient * unit
        along = (product @ weight)[:, None] / unit.shape[1]
        return (gradient * weight).addcmul_(unit, along, value=-1).mul_(scale), product.sum(0), None


def rms_norm(hidden: Tensor, weight: Tensor, epsilon: float) -> Tensor:
    """Return weight * hidden / sqrt(mean(hidden^2) + epsilon), for each of (tokens, width)."""
    if hidden.is_cuda:  # torch has one kernel for it there
        return functional.rms_norm(hidden, weight.shape, weight, epsilon)
    result: Tensor = _RMSNorm.apply(hidden, weight, epsilon)
    return result
