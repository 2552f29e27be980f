"""Dividing this machine's cores and GPUs among workers, through their environment."""

import os
import subprocess

GPU_REQUESTED = "HEADSTART_GPU_REQUESTED"
"""Set in a job that asked its scheduler for a GPU."""


def thread_limits(threads: int) -> dict[str, str]:
    """Return the environment variables that limit numerical libraries to `threads` threads."""
    return dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))


def worker_environments(workers: int) -> list[dict[str, str]]:
    """Return for each worker the environment variables that give it its share of the cores and GPUs."""
    limits = thread_limits(_threads_each(workers))
    gpus = _visible_gpus()
    if not gpus:
        return [limits] * workers
    owned = [gpus[slot::workers] or [gpus[slot % len(gpus)]] for slot in range(workers)]
    return [limits | {"CUDA_VISIBLE_DEVICES": ",".join(own)} for own in owned]


def _threads_each(workers: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    ceiling = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores // workers, int(ceiling) if ceiling.isdecimal() else cores))


def _visible_gpus() -> list[str]:
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None:
        query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
        try:
            chosen = subprocess.run(query, capture_output=True, text=True, check=True, timeout=60).stdout
        except (OSError, subprocess.SubprocessError):
            return []
    return chosen.replace(",", " ").split()
