"""Carrying out a plan's jobs: in this process, in several, or on Slurm."""

import errno
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Literal

from headstart.evaluation.progress import Monitor
from headstart.infra.errors import HeadstartError
from headstart.infra.executors import Interrupted, SlurmSettings, execute, stop_requests
from headstart.infra.progress import say
from headstart.infra.reads import watching
from headstart.infra.user_code import errors_in
from headstart.runs.job import Job
from headstart.runs.plan import Plan
from headstart.runs.sharing import share_machine
from headstart.store.provenance import refuse_changes

_Failures = dict[str, tuple[Job, str]]
"""By name, since each plan makes its own jobs."""


def carry_out(plan: Plan, jobs: int | Literal["auto"], slurm: SlurmSettings | None) -> dict[Job, str]:
    """Do the plan's jobs, each once those that it needs are done. Return why any of them failed.

    Runs that waited for trials are the jobs of a further plan.
    """
    for device in set() if slurm else {job.settings.device for job in plan.jobs} - {"auto", "cpu"}:
        from headstart.models.hardware import choose_device

        choose_device(device)  # refuses one that this machine lacks
    failures: _Failures = {}
    while True:
        plan.begin()
        _do_jobs(plan, jobs, slurm, failures)
        if all(str(job) in failures for job in plan.waiting):
            return dict(failures.values())
        plan = Plan(plan.study, plan.folder.path, plan.purpose, plan)


def _do_jobs(
    plan: Plan, jobs: int | Literal["auto"], slurm: SlurmSettings | None, failures: _Failures
) -> None:
    for job, why in plan.failures.items():
        _fail(job, why, failures)
    _fail_with_needs({job: job.needs for job in plan.jobs}, failures)
    workers, alone = (jobs, ()) if jobs != "auto" else (1, ()) if slurm else share_machine(plan)
    if jobs == "auto" and workers > 1:
        say(f"Training {workers} small models at a time.")
    for wait in (False, True):  # the second round is for the jobs that another process held in the first
        left = [job for job in plan.jobs if str(job) not in failures and not job.is_done()]
        index = {job: at for at, job in enumerate(left)}
        needs = [[index[each] for each in job.needs if each in index] for job in left]
        reasons = execute(
            partial(work, wait=wait, parent=os.getpid()),
            left,
            needs=needs,
            jobs=workers,
            alone={index[job] for job in alone if job in index},
            slurm=slurm,
            log_folder=plan.folder.path / "logs",
        )
        for job, reason in zip(left, reasons, strict=True):
            if reason:
                _fail(job, reason, failures)
    _fail_with_needs(plan.waiting, failures)


def _fail_with_needs(needs: Mapping[Job, Sequence[Job]], failures: _Failures) -> None:
    for job, its_needs in needs.items():
        for need in its_needs:
            if str(need) in failures:
                _fail(job, f"It needs {need}, which failed: {failures[str(need)][1]}", failures)


def _fail(job: Job, reason: str, failures: _Failures) -> None:
    if str(job) not in failures:
        failures[str(job)] = job, reason
        say(f"{job} failed: {reason}")
        with suppress(OSError), job.folder.claim() as claimed:
            if claimed:
                job.folder.note(failure=reason)


def work(job: Job, wait: bool, parent: int) -> None:
    """Do what is left of a job. Without `wait`, pass it by if another process holds it or a job that it needs."""
    with stop_requests() as stop:
        while not job.is_done() and (wait or all(each.is_done() for each in job.needs)):
            stop.check()
            with job.folder.claim() as claimed:
                if claimed and not job.is_done():
                    with job.folder.timed():
                        _attempt(job, Monitor(str(job), stop, bar=os.getpid() == parent))
            if claimed or not wait:
                return


def _attempt(job: Job, monitor: Monitor) -> None:
    # While the job waited, the user may have edited its code, or another process may have begun it.
    model = job.spec.model_spec
    now = model.code_origins(only_files=True) | model.file_origins(recorded=job.origins)
    if not now.items() <= job.origins.items():
        raise HeadstartError(
            f"The code of {job.spec.model} was edited after the study began. Run the study again."
        )
    refuse_changes(job.folder, job.record().inputs())
    try:
        job.folder.note(failure=None)
        with errors_in(model.kind), watching() if model.code else nullcontext():
            job.carry_out(monitor)
    except Interrupted:
        raise
    except Exception as error:
        reason = _explain(error, job)
        with suppress(OSError):
            job.folder.note(failure=reason or f"{type(error).__name__}: {error}")
        if reason:
            raise HeadstartError(reason) from error
        raise


def _explain(error: Exception, job: Job) -> str | None:
    if isinstance(error, MemoryError) or any(
        text in str(error) for text in ("out of memory", "can't allocate memory")
    ):
        return "Out of memory. Lower train.micro_batch_size or train.eval_batch_size, and run again."
    if isinstance(error, HeadstartError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk that holds {job.out} is full. The last checkpoint is kept: free some space and run again."
    return None
