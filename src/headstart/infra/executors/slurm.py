"""Submitting items as Slurm job arrays through submitit, and waiting for them."""

import importlib.util
import json
import logging
import math
import os
import shlex
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field, field_validator

from headstart.infra.errors import InputError
from headstart.infra.executors import slurm_commands
from headstart.infra.executors.hardware import GPU_REQUESTED, thread_limits
from headstart.infra.executors.schedule import OnFinish, Schedule
from headstart.infra.executors.slurm_commands import ENDED, QueueEntry, SlurmError
from headstart.infra.executors.slurm_job import out_of_requeues, run_job
from headstart.infra.executors.stopping import WARNING_SIGNAL, Stop
from headstart.infra.executors.worker import PickledWork
from headstart.infra.settings import Settings

SLOWEST_POLL_SECONDS = 30
FILE_SYSTEM_LAG_SECONDS = 60  # NFS can show a node's file this much later
CLUSTER_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
RESERVED_OPTIONS = frozenset(
    {"array", "clusters", "error", "no-requeue", "output", "parsable", "signal", "wait"}
)
ORDINARY_WAITS = frozenset({"BeginTime", "Cleaning", "JobArrayTaskLimit", "Priority", "Resources"})

log = logging.getLogger(__name__)


class SlurmSettings(Settings):
    """The `[slurm]` table: what each job asks for. What is left out is the cluster's default."""

    partition: str | None = None
    account: str | None = None
    gpus: int = Field(default=0, ge=0)
    cpus: int = Field(default=1, ge=1)
    memory_gb: float | None = Field(default=None, gt=0)
    time_minutes: int = Field(default=240, ge=1)
    max_parallel: int = Field(default=64, ge=1)
    max_submitted: int = Field(default=1000, ge=1)  # jobs in the queue at once
    max_requeues: int = Field(default=20, ge=0)
    warning_seconds: int = Field(default=120, ge=1)  # to checkpoint in, before the time limit
    options: dict[str, str | int | bool] = Field(default_factory=dict)  # for sbatch, such as qos

    @field_validator("partition", "account", "options")
    @classmethod
    def _on_one_line(cls, value: object) -> object:
        texts = (*value, *value.values()) if isinstance(value, dict) else (value,)
        if not all(str(text).isprintable() for text in texts):
            raise ValueError(
                "a line end or another control character would break the batch script; remove it"
            )
        return value

    @field_validator("options")
    @classmethod
    def _plain_names(cls, options: dict[str, str | int | bool]) -> dict[str, str | int | bool]:
        named = {name.lstrip("-").replace("_", "-"): value for name, value in options.items()}
        if reserved := sorted(RESERVED_OPTIONS & named.keys()):
            raise ValueError(f"headstart needs control of sbatch's --{reserved[0]}; leave it out")
        return named


@dataclass
class Job:
    """A submitted Slurm job, which runs the item at `index`."""

    index: int
    id: str
    outcome_file: Path
    log_file: Path
    submitted_at: float = field(default_factory=time.monotonic)
    ended_at: float | None = None

    @property
    def array(self) -> str:
        """The id of its array."""
        return self.id.partition("_")[0]


def run_on_slurm(
    items: Sequence[PickledWork], settings: SlurmSettings, log_folder: Path, stop: Stop, schedule: Schedule
) -> None:
    """Run each item in a Slurm job, which is submitted when the item may begin, and wait for them all."""
    if settings.gpus > 1:
        raise InputError(f"[slurm] asks for {settings.gpus} GPUs a job, but a job uses one. Set gpus = 1.")
    if importlib.util.find_spec("submitit") is None:
        raise InputError("Slurm jobs need submitit. Install it with: pip install 'headstart[slurm]'")
    if shutil.which("sbatch") is None:
        raise InputError("Slurm's sbatch is not on PATH. Run this on a cluster's login node, or locally.")
    folder = log_folder / f"slurm-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    size = min(slurm_commands.largest_array(), settings.max_submitted)
    jobs: list[Job] = []

    def submit_more() -> None:
        # Slurm limits the running jobs of one array. So beside another, an array gets only the room that is left.
        room = min(size, settings.max_parallel) - len(jobs) if jobs else size
        if not stop.requested and (ready := schedule.take(room)):
            jobs.extend(_submit({index: items[index] for index in ready}, settings, folder))
            log.info("Submitted Slurm job %s. Its logs are in %s", jobs[-1].array, folder)

    try:
        _wait(jobs, settings.max_requeues, stop, schedule.finish, submit_more)
    except BaseException:
        with suppress(SlurmError):
            slurm_commands.cancel(*{job.array for job in jobs})
        raise


def _submit(items: dict[int, PickledWork], settings: SlurmSettings, folder: Path) -> list[Job]:
    import submitit

    outcome_files = [folder / f"outcome-{index}.json" for index in items]
    warning = min(settings.warning_seconds, settings.time_minutes * 30)
    options = {name: value for name, value in settings.options.items() if value is not False}
    environment = thread_limits(settings.cpus) | ({GPU_REQUESTED: "1"} if settings.gpus else {})
    try:
        # Python replaces the batch shell, with no srun between, so signals reach it and nothing else.
        executor = submitit.SlurmExecutor(folder, python=f"exec {shlex.quote(sys.executable)}")
        executor.update_parameters(
            job_name="headstart",
            partition=settings.partition,
            account=settings.account,
            gres=f"gpu:{settings.gpus}" if settings.gpus else None,
            cpus_per_task=settings.cpus,
            mem=f"{math.ceil(settings.memory_gb * 1024)}M" if settings.memory_gb else None,
            time=settings.time_minutes,
            array_parallelism=settings.max_parallel,
            wckey=None,
            use_srun=False,
            stderr_to_stdout=True,
            setup=[f"export {name}={value}" for name, value in environment.items()],
            additional_parameters={"signal": f"B:{WARNING_SIGNAL}@{warning}", "requeue": True} | options,
        )
        cluster = {name: os.environ[name] for name in CLUSTER_VARIABLES if name in os.environ}
        # This process may itself be in a job, whose variables must not reach the new ones.
        with submitit.helpers.clean_env():
            os.environ.update(cluster)
            accepted = executor.map_array(
                run_job, list(items.values()), outcome_files, [settings.max_requeues] * len(items)
            )
    except RuntimeError as error:
        raise InputError(
            f"Slurm rejected the submission: {str(error).strip()}\nCheck the Slurm settings against `sinfo`."
        ) from error
    return [
        Job(index, handle.job_id, outcome_file, handle.paths.stdout)
        for index, handle, outcome_file in zip(items, accepted, outcome_files, strict=True)
    ]


def _wait(
    jobs: list[Job], max_requeues: int, stop: Stop, finished: OnFinish, submit_more: Callable[[], None]
) -> None:
    cancelled = False
    shown = {"", "None"}  # squeue gives "None" before it has a reason
    submit_more()
    while jobs:
        # Short jobs are noticed soon, and long ones do not load the controller.
        pause = (
            0.3
            if cancelled
            else min(SLOWEST_POLL_SECONDS, 0.3 + (time.monotonic() - jobs[-1].submitted_at) / 30)
        )
        wake = time.monotonic() + pause
        while time.monotonic() < wake and (cancelled or not stop.requested):
            time.sleep(0.1)
        if stop.requested and not cancelled:
            slurm_commands.cancel(*{job.array for job in jobs})
            cancelled = True
        try:
            queue = slurm_commands.queue()
            pending = {
                job.id: queue[job.id] for job in jobs if job.id in queue and queue[job.id].state == "PENDING"
            }
            waited = {job.id: time.monotonic() - job.submitted_at for job in jobs}
            if impossible := {name for name, entry in pending.items() if entry.can_never_start(waited[name])}:
                slurm_commands.cancel(*impossible)
        except SlurmError as error:  # a controller can restart while its jobs run on
            log.warning("%s. Still waiting.", error)
            continue
        for wait in {entry.reason for name, entry in pending.items() if name not in impossible} - shown:
            shown.add(wait)
            level = logging.INFO if wait in ORDINARY_WAITS else logging.WARNING
            log.log(level, "Slurm job %s is waiting. squeue gives the reason: %s", jobs[-1].array, wait)
        for job in list(jobs):
            entry = queue.get(job.id)
            if job.id in impossible:
                jobs.remove(job)
                finished(job.index, _explain_impossible(job, queue[job.id]))
            elif entry is not None and entry.state not in ENDED:
                job.ended_at = None
            elif job.outcome_file.exists():
                jobs.remove(job)
                finished(job.index, json.loads(job.outcome_file.read_text(encoding="utf-8")))
            elif cancelled:
                jobs.remove(job)
            elif reason := _requeue_or_explain(job, entry, max_requeues):
                jobs.remove(job)
                finished(job.index, reason)
        submit_more()


def _explain_impossible(job: Job, entry: QueueEntry) -> str:
    too_long = "TimeLimit" in entry.reason or "WallDuration" in entry.reason
    fix = (
        "Lower time_minutes: a run that needs longer is requeued."
        if too_long
        else "Change the Slurm settings."
    )
    return (
        f"Slurm job {job.id} can never start ({entry.reason}), so it was cancelled. {fix} "
        f"`scontrol show partition {entry.partition}` and `sacctmgr show qos` list the limits."
    )


def _requeue_or_explain(job: Job, entry: QueueEntry | None, max_requeues: int) -> str | None:
    """Return why a job ended without an outcome, or None while one may still come."""
    if entry is not None and entry.state in ("PREEMPTED", "TIMEOUT", "NODE_FAIL"):
        # Slurm ended the job before it could requeue itself.
        if entry.restarts >= max_requeues:
            return out_of_requeues(max_requeues)
        with suppress(SlurmError):
            slurm_commands.requeue(job.id)
            return None
    if entry is None and not job.log_file.exists() and job.ended_at is not None:
        return f"Slurm job {job.id} left the queue without a log. It was most likely cancelled while waiting."
    if entry is None or entry.state == "COMPLETED":
        job.ended_at = job.ended_at or time.monotonic()
        if time.monotonic() - job.ended_at < FILE_SYSTEM_LAG_SECONDS:
            return None
    state = entry.state if entry else "unknown"
    if state == "CANCELLED":
        return f"Slurm job {job.id} was cancelled."
    if state == "OUT_OF_MEMORY":
        return f"Slurm job {job.id} ran out of memory. Raise memory_gb."
    if not job.log_file.exists():
        return (
            f"Slurm job {job.id} ended ({state}) without a log. Can the nodes write to {job.log_file.parent}?"
        )
    return f"Slurm job {job.id} ended ({state}) before its work did. See {job.log_file}"
