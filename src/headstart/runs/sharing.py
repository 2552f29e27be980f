"""`--jobs auto`: which jobs go side by side, how many at once, and with how many threads."""

import math
import os
from collections.abc import Collection

from headstart.infra.executors.hardware import free_memory, threads_each, visible_gpus, workers_a_gpu
from headstart.runs.job import Job
from headstart.runs.plan import Plan

_SMALL_BYTES = 64 << 20
_WORK_A_THREAD = 1 << 28  # bytes of weights times rows of a batch. With less, another thread hardly helps
_WORKER_BYTES, _GPU_WORKER_BYTES = 1 << 30, 3 << 30  # torch, and one micro-batch's activations
_ROW_BYTES = 3000


def is_small(job: Job) -> bool:
    """Return whether the job's model is known to be too small to keep several cores busy."""
    return job.kind.frozen_bytes() is not None and (job.kind.weight_bytes() or math.inf) <= _SMALL_BYTES


def share_machine(plan: Plan) -> tuple[int, Collection[Job]]:
    """Set the threads of the small jobs. Return a number of workers, and the jobs that must run alone.

    Threads depend on the whole study, never on what is left of it, so that an interruption changes no result.
    """
    cores, variants = threads_each(), {job.spec.variant: job for job in (*plan.runs.values(), *plan.jobs)}
    small = {variant for variant, job in variants.items() if is_small(job)}
    share = max(1, cores // max(1, sum(run.spec.variant in small for run in plan.runs.values())))
    together = []
    for job in plan.jobs:
        if job.spec.variant in small:
            work = (job.kind.weight_bytes() or 0) * job.settings.batch_size
            job.new_threads = min(share, math.ceil(work / _WORK_A_THREAD))
            if 2 * (job.threads() or cores) <= cores and job.settings.device != "mps":
                together.append(job)
    if len(together) < 2 or os.name != "posix":
        return 1, plan.jobs
    most, base = cores // max(job.threads() or 1 for job in together), _WORKER_BYTES
    if any(job.settings.device != "cpu" for job in together) and (gpus := visible_gpus()):
        from headstart.models.hardware import choose_device

        if choose_device().type == "cuda":
            most, base = min(most, len(gpus) * workers_a_gpu()), _GPU_WORKER_BYTES
    memory = base + max(_memory(job, plan) for job in together)
    return max(1, min(most, len(together), free_memory() // memory)), set(plan.jobs) - set(together)


def _memory(job: Job, plan: Plan) -> int:
    """Weights, gradients, two moments, and a checkpoint of them while it is written."""
    rows = sum(map(len, plan.tasks[job.spec.task].splits.values()))
    return 8 * (job.kind.weight_bytes() or 0) + (job.kind.frozen_bytes() or 0) + _ROW_BYTES * rows
