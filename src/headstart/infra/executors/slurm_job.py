"""What runs inside a Slurm job: the call, then a note of its outcome or a return to the queue."""

import os
from dataclasses import dataclass
from pathlib import Path

from headstart.infra.executors import slurm_commands
from headstart.infra.executors.call import Call, attempt
from headstart.infra.executors.stopping import Interrupted, stop_requests
from headstart.infra.storage import write_json


@dataclass(frozen=True)
class Job:
    call: Call
    outcome_file: Path
    max_requeues: int


def out_of_requeues(max_requeues: int) -> str:
    return (
        f"The Slurm job was pre-empted or timed out, and has used its {max_requeues} requeues. "
        "Run again to continue, or raise time_minutes or max_requeues."
    )


def run_job(job: Job) -> None:
    restarts = int(os.environ.get("SLURM_RESTART_COUNT", "0"))
    # These handlers displace submitit's, which would requeue at once, before any checkpoint.
    with stop_requests():
        if restarts > job.max_requeues:  # Slurm also requeues jobs unasked
            write_json(job.outcome_file, out_of_requeues(job.max_requeues))
            return
        try:
            write_json(job.outcome_file, attempt(job.call, job.outcome_file.parent))
        except Interrupted:
            queued = slurm_commands.queue().get(_own_id())
            # In any other state Slurm has decided already, and a requeue would undo an scancel.
            if queued is None or queued.state != "RUNNING":
                return
            if restarts < job.max_requeues:
                slurm_commands.requeue(_own_id())
            else:
                write_json(job.outcome_file, out_of_requeues(job.max_requeues))


def _own_id() -> str:
    # One task's plain job id is also its whole array's, so it must not be used for a task.
    if "SLURM_ARRAY_TASK_ID" in os.environ:
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    return os.environ["SLURM_JOB_ID"]
