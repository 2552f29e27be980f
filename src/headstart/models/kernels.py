"""Holding torch to the kernels whose results a run can vouch for, whatever the process has set."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


@contextmanager
def full_float32() -> Iterator[None]:
    """Keep float32 products from being rounded to TF32, as cuDNN's recurrent layers are by default."""
    backends: Any = torch.backends
    kernels = [
        backends.cuda.matmul,
        backends.cudnn.conv,
        backends.cudnn.rnn,
        backends.mkldnn.matmul,
        backends.mkldnn.conv,
    ]
    before = [kernel.fp32_precision for kernel in kernels]
    try:
        for kernel in kernels:
            kernel.fp32_precision = "ieee"
        yield
    finally:
        for kernel, precision in zip(kernels, before, strict=True):
            kernel.fp32_precision = precision


def without_cudnn_attention() -> AbstractContextManager[object]:
    """On an H100, cuDNN plans each new shape for a second, and gives NaN for rows padded on the left to 192."""
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


@contextmanager
def deterministic(*, warn_only: bool) -> Iterator[None]:
    """Add up in a fixed order, which CUDA's fastest kernels do not.

    Under `warn_only` an operation that cannot do so runs anyway, and so does attention's backward pass.
    """
    memory: Any = torch.utils.deterministic
    before = torch.get_deterministic_debug_mode(), memory.fill_uninitialized_memory
    torch.set_deterministic_debug_mode("warn" if warn_only else "error")
    memory.fill_uninitialized_memory = False  # it would cost a kernel for each new tensor
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(before[0])
        memory.fill_uninitialized_memory = before[1]
