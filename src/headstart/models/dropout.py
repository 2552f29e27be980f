"""Dropout with cheap masks.

On a CPU, torch draws one random number an element on one thread, which can take a quarter of a training
step. Here each element costs 16 bits of a fast generator, seeded from torch's, so the rate is exact to
within 1e-5.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_LEVELS = 1 << 16
_FEW = 1 << 17  # elements. For fewer, a mask of floats under autograd is quicker than one of bytes


def _draw_mask(like: Tensor, rate: float) -> tuple[Any, float]:
    """Return which elements survive, as an array, and the factor that keeps the mean."""
    count = like.numel()
    dropped = min(round(rate * _LEVELS), _LEVELS - 1)
    bits = np.random.SFC64(int(torch.randint(1 << 62, ()))).random_raw((count + 3) // 4)
    return (bits.view(np.uint16)[:count] >= dropped).reshape(like.shape), _LEVELS / (_LEVELS - dropped)


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, rate: float) -> Tensor:
        mask, ctx.scale = _draw_mask(values, rate)
        ctx.save_for_backward(kept := torch.from_numpy(mask.view(np.uint8)))
        return _masked(values, kept, ctx.scale)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _masked(gradient, ctx.saved_tensors[0], ctx.scale), None


def _masked(values: Tensor, kept: Tensor, scale: float) -> Tensor:
    result = kept.to(values.dtype)
    return torch.addcmul(values.new_zeros(()), result, values, value=scale, out=result)


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """Apply dropout, if `training`."""
    if not training or rate == 0:
        return values
    if not values.is_cpu:
        return functional.dropout(values, rate)
    if values.numel() < _FEW and values.dtype == torch.float32:
        mask, scale = _draw_mask(values, rate)
        return values * torch.from_numpy(np.multiply(mask, scale, dtype=np.float32))
    result: Tensor = _Dropout.apply(values, rate)
    return result


class Dropout(nn.Module):
    """`dropout` as a module."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        """Drop elements, in training."""
        return dropout(values, self.rate, self.training)
