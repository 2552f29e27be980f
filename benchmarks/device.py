"""The device that the benchmarks measure."""

import torch

from headstart.models.hardware import choose_device


def fastest_device():
    """A Mac's GPU too, which `auto` passes over."""
    return choose_device("mps" if torch.backends.mps.is_available() else "auto")
