"""The program that runs inside a Slurm job."""

import os
from pathlib import Path

from headstart.infra.executors import slurm_commands
from headstart.infra.executors.stopping import Interrupted, stop_requests
from headstart.infra.executors.worker import PickledWork, attempt
from headstart.infra.storage import write_json


def out_of_requeues(max_requeues: int) -> str:
    """Return the message for a job that may not be requeued again."""
    return (
        f"The Slurm job was pre-empted or timed out, and has used its {max_requeues} requeues. "
        "Run again to continue, or raise time_minutes or max_requeues."
    )


def run_job(work: PickledWork, outcome_file: Path, max_requeues: int) -> None:
    """Do the work, and write null or the reason that it failed to `outcome_file`. If stopped, requeue."""
    restarts = int(os.environ.get("SLURM_RESTART_COUNT", "0"))
    # These handlers replace submitit's, which would requeue at once, before any checkpoint.
    with stop_requests():
        if restarts > max_requeues:  # Slurm also requeues jobs by itself
            write_json(outcome_file, out_of_requeues(max_requeues))
            return
        try:
            write_json(outcome_file, attempt(work, outcome_file.parent))
        except Interrupted:
            entry = slurm_commands.queue().get(_own_id())
            # In any other state Slurm has decided already, and a requeue would undo an scancel.
            if entry is None or entry.state != "RUNNING":
                return
            if restarts < max_requeues:
                slurm_commands.requeue(_own_id())
            else:
                write_json(outcome_file, out_of_requeues(max_requeues))


def _own_id() -> str:
    # One job of an array has the array's own id as SLURM_JOB_ID. Requeueing that would requeue them all.
    if "SLURM_ARRAY_TASK_ID" in os.environ:
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    return os.environ["SLURM_JOB_ID"]
