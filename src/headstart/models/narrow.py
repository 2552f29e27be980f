"""Computing in float32 with weights that stay in 16 bits, so that a checkpoint needs only its own size in memory."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from headstart.models.matmul import multiply

_WEIGHTS_AT_ONCE = 2**22
_LOOKUPS = (functional.embedding, Tensor.__getitem__)
_TRANSPOSES = ("T", "mT")
# What reads no values, and what changes a weight in place, as RWKV does when it rescales its layers.
_ON_THE_WEIGHT_ITSELF = re.compile(r"size|dim|numel|is_\w+|__(get|set|setitem)__|[a-z]\w*_")


class Widened(TorchFunctionMode):
    """Inside this block, the 16-bit tensors among `weights` act as float32. Each is cast where it is used."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__()
        self._narrow = {id(each) for each in weights if each.dtype in (torch.bfloat16, torch.float16)}

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if self._narrow.isdisjoint(map(id, (*args, *kwargs.values()))):
            return func(*args, **kwargs)
        attribute = getattr(getattr(func, "__self__", None), "__name__", None)
        if attribute == "dtype":
            return torch.float32
        if _ON_THE_WEIGHT_ITSELF.fullmatch(func.__name__) and attribute not in _TRANSPOSES:
            return func(*args, **kwargs)
        if func in _LOOKUPS:
            return func(*args, **kwargs).float()
        if func is torch.addmm and not kwargs and id(args[2]) in self._narrow:  # GPT-2's transposed layers
            return _linear(args[1], args[2].T, args[0])
        if func is functional.linear and not kwargs:
            return _linear(*args)
        return func(*map(self._wide, args), **{name: self._wide(each) for name, each in kwargs.items()})

    def _wide(self, value: Any) -> Any:
        return value.float() if id(value) in self._narrow else value


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product: Tensor = _Product.apply(inputs.float(), weight)  # type: ignore[no-untyped-call]
    return product if bias is None else product + bias


class _Product(torch.autograd.Function):
    """Casts a matrix in slices, and again for the gradient. Autograd would keep every layer's float32 copy."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(inputs if context.needs_input_grad[1] else None, weight)
        parts = weight.split(_WEIGHTS_AT_ONCE // weight.shape[1])
        return torch.cat([multiply(inputs, part.float()) for part in parts], -1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None]:
        inputs, weight = context.saved_tensors
        own = None if inputs is None else torch.einsum("...o,...i->oi", gradient.float(), inputs)
        return _linear(gradient, weight.T), own
