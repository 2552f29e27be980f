"""Choosing the device and the precision, and tuning the process for the length of one run."""

import ctypes
import gc
import logging
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from headstart.infra.errors import InputError
from headstart.infra.executors.hardware import GPU_REQUESTED, cores
from headstart.models.network import Network

_log = logging.getLogger(__name__)
_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # glibc's mallopt parameters
_OMP_PAUSE_SOFT = 1
_CACHED_KERNELS = 16  # enough for the shapes that the layers of one pass share


def choose_device(name: str = "auto") -> torch.device:
    """Return the named device. `auto` is CUDA, else the CPU: MPS keeps a graph for each shape, and is unmeasured."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto" and os.environ.get(GPU_REQUESTED) and not present["cuda"]:
        raise InputError(
            "This Slurm job asked for a GPU, but torch finds none. Install a build of torch for the node's "
            "CUDA driver, or set gpus = 0 in [slurm]."
        )
    if name == "auto":
        name = "cuda" if present["cuda"] else "cpu"
    if not present.get(name):
        raise InputError(f'device = "{name}", but torch finds no such device here. Use "auto" or "cpu".')
    return torch.device(name)


def has_bf16(device: torch.device) -> bool:
    """Return whether the hardware multiplies in bf16. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def choose_precision(network: Network, name: str) -> str:
    """Return `fp32` or `bf16` for a new run. If bf16 spoils the network, `auto` avoids it and `bf16` is refused."""
    if name == "fp32" or not network.supports_bf16 or (name == "auto" and not has_bf16(network.device)):
        return "fp32"
    if not (fault := network.bf16_fault and network.bf16_fault(network)):
        return "bf16"
    if name == "bf16":
        raise InputError(f'This model cannot run in bf16: {fault}. Set precision = "fp32" or "auto".')
    _log.warning("This model runs in fp32, since %s.", fault)
    return "fp32"


def set_precision(network: Network, name: str) -> None:
    """Set the precision to `auto`, `fp32` or `bf16`. fp16 overflows in T5, and is never used."""
    lower = (choose_precision(network, name) if name == "auto" else name) == "bf16"
    network.precision = torch.bfloat16 if lower and network.supports_bf16 else torch.float32


def describe_hardware(network: Network) -> dict[str, object]:
    """Return the device, platform, threads and precision that the network computes with."""
    device, precision = network.device, network.precision
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "platform": platform.platform(),
        "threads": torch.get_num_threads(),
        "precision": "bf16" if precision == torch.bfloat16 else "fp32",
    }


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's random numbers on the CPU for the length of the block."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def _memory_kept() -> Iterator[None]:
    """glibc hands large blocks back to the system when freed, and each step would fault them in again."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_MAX, 0)
    libc.mallopt(_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        # The ceilings of glibc's own adaptive settings.
        libc.mallopt(_MMAP_MAX, 65536)
        libc.mallopt(_TRIM_THRESHOLD, 64 << 20)
        libc.malloc_trim(0)


@contextmanager
def _few_kernels_cached() -> Iterator[None]:
    """oneDNN and torch each keep a compiled kernel for 1,024 shapes, and batches keep bringing new shapes.

    Both read their limit from the environment on first use.
    """
    unset = [
        name for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY") if name not in os.environ
    ]
    os.environ.update(dict.fromkeys(unset, str(_CACHED_KERNELS)))
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)


@contextmanager
def _subnormals_flushed() -> Iterator[None]:
    """Once a model fits its data, gradients below 1e-38 abound, and a CPU is many times slower on them."""

    def flush(on: bool) -> None:
        torch.set_flush_denormal(on)
        # The mode belongs to a thread. OpenMP's workers inherit it when they are started again.
        if os.name == "posix" and (pause := getattr(ctypes.CDLL(None), "omp_pause_resource_all", None)):
            pause(_OMP_PAUSE_SOFT)

    before = bool(torch.tensor(1e-30) * 1e-10 == 0)
    flush(True)
    try:
        yield
    finally:
        flush(before)


@contextmanager
def tuned(device: torch.device, threads: int | None = None) -> Iterator[None]:
    """Set threads, allocator and rounding for a run. They and torch's random state are put back after."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads or min(before, cores()))  # torch's default ignores a container's quota
    accelerators = [] if device.type == "cpu" else [device.index or 0]
    try:
        with (
            _memory_kept(),
            _few_kernels_cached(),
            _subnormals_flushed(),
            # Handing each backward pass to a GPU's own thread costs a small model a sixth of its time.
            torch.autograd.set_multithreading_enabled(False),
            torch.random.fork_rng(accelerators, device_type=device.type if accelerators else "cuda"),
        ):
            yield
    finally:
        torch.set_num_threads(before)
        if device.type == "cuda":
            gc.collect()
            torch.cuda.empty_cache()
