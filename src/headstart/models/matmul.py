"""Matrix products through the faster library for this processor."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_LARGE = 1 << 18  # weights. With fewer, a call to oneDNN costs more than it saves on a few rows
_MANY = 1 << 23  # multiplications. With fewer, oneDNN's kernel for a new shape is not worth building


@cache
def on_amd() -> bool:
    """Return whether the processor is AMD's and torch has oneDNN."""
    info = Path("/proc/cpuinfo")
    return torch.backends.mkldnn.is_available() and info.exists() and "AuthenticAMD" in info.read_text()


@cache
def prefers_onednn() -> bool:
    """Return whether float32 matrix products should go through oneDNN.

    On AMD processors MKL, torch's default for float32, leaves AVX-512 unused. Without that the two are equally fast,
    and oneDNN takes 0.4 ms or more to build a kernel for each new shape. The choice goes by the processor, not by a
    timing, so that a machine gives the same bits every time.
    """
    return on_amd() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def through_onednn(matrix: Tensor) -> bool:
    """Return whether products with this matrix go through oneDNN."""
    return prefers_onednn() and matrix.dtype == torch.float32 and matrix.is_cpu


def multiply(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return inputs @ weight.T + bias, outside autograd."""
    if through_onednn(inputs) and (weight.is_mkldnn or inputs.numel() * len(weight) >= _MANY):
        result: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
        return result
    return functional.linear(inputs, weight, bias)


class FasterProducts(TorchFunctionMode):
    """Inside this block, unchanged modules compute their linear layers with `multiply`, outside autograd."""

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func is functional.linear and not kwargs:
            return multiply(*args)
        if func is torch.addmm and not kwargs and args[0].ndim == 1:  # GPT-2's transposed layers
            return multiply(args[1], args[2].T, args[0])
        return func(*args, **kwargs or {})


class RepeatedProducts:
    """A linear layer's products for many steps of a few rows, outside autograd. The weights are laid out once."""

    def __init__(self, weight: Tensor) -> None:
        self._weight = weight
        self._onednn = through_onednn(weight) and weight.numel() >= _LARGE
        if self._onednn:
            self._packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight)
        else:  # on AMD processors, the copy costs more than it saves
            self._packed = weight.T if weight.is_cpu and on_amd() else weight.T.contiguous()

    def add_forward(self, sums: Tensor, inputs: Tensor) -> Tensor:
        """Add inputs @ weight.T to `sums`."""
        return (
            sums.add_(multiply(inputs, self._packed)) if self._onednn else sums.addmm_(inputs, self._packed)
        )

    def add_backward(self, sums: Tensor, gradient: Tensor) -> Tensor:
        """Add the gradient at the inputs to `sums`, given that at the outputs."""
        if self._onednn:
            return sums.add_(multiply(gradient, self._weight.T))
        return sums.addmm_(gradient, self._weight)
