"""The cores, memory and GPUs that this process may use, and dividing them among workers."""

import math
import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil  # type: ignore[import-untyped]

GPU_REQUESTED = "HEADSTART_GPU_REQUESTED"
"""Set in a job that asked its scheduler for a GPU."""
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_MOST_ON_A_GPU, _GPU_MIB_EACH = 4, 4096


def cores() -> int:
    """Return how many CPUs this process may use, by its affinity and by the quota of its container or job."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([allowed, *(math.ceil(time / period) for time, period in quotas)])


def threads_each(workers: int = 1) -> int:
    """Return a worker's share of the cores, which is at most `OMP_NUM_THREADS`."""
    share, ceiling = cores() // workers, os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(share, int(ceiling)) if ceiling.isdecimal() else share)


def free_memory() -> int:
    """Return the bytes that new processes may take."""
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    own = psutil.Process().memory_info().rss
    return int(min([psutil.virtual_memory().available, *(limit - own for (limit,) in limits)]))


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """Yield the numbers in the files of this process's cgroup and each above it. Version 2 names no controller."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        group = PurePosixPath(path.lstrip("/"))
        for each in (group, *group.parents) if controller in controllers.split(",") else ():
            with suppress(OSError, ValueError):  # no limit is a missing file, "max" or -1
                texts = ((_GROUPS / controller / each / file).read_text() for file in files)
                if min(numbers := [int(word) for text in texts for word in text.split()]) > 0:
                    yield numbers


def thread_limits(threads: int) -> dict[str, str]:
    """Return the environment variables that limit numerical libraries to `threads` threads."""
    return dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))


def worker_environments(workers: int) -> list[dict[str, str]]:
    """Return for each worker the environment variables that give it its share of the cores and GPUs."""
    limits = thread_limits(threads_each(workers))
    gpus = visible_gpus()
    if not gpus:
        return [limits] * workers
    owned = [gpus[slot::workers] or [gpus[slot % len(gpus)]] for slot in range(workers)]
    return [limits | {"CUDA_VISIBLE_DEVICES": ",".join(own)} for own in owned]


def visible_gpus() -> list[str]:
    """Return the names of the NVIDIA GPUs that this process may use."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [index for index, *_ in _ask_gpus("index")] if chosen is None else chosen.replace(",", " ").split()


def workers_a_gpu() -> int:
    """Return how many small models fit on each GPU. One in an exclusive mode admits a single process."""
    room = (
        int(free) // _GPU_MIB_EACH if mode == "Default" and free.isdecimal() else 1
        for mode, free in _ask_gpus("compute_mode,memory.free")
    )
    return max(1, min(_MOST_ON_A_GPU, min(room, default=1)))


def _ask_gpus(fields: str) -> list[list[str]]:
    query = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, check=True, timeout=60).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.split(", ") for line in answer.splitlines()]
