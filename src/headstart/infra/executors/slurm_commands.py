"""Calls of squeue, scontrol and scancel. sacct is not used, because not every cluster keeps accounts."""

import os
import re
import subprocess
from dataclasses import dataclass

from headstart.infra.errors import HeadstartError

ENDED = frozenset(
    {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY"}
    | {"PREEMPTED", "TIMEOUT"}
)
SCHEDULER_SECONDS = 150  # by default, Slurm's scheduler looks at every job once a minute
# The reasons that waiting does not cure. Limits per user or group are not among them, nor is
# PartitionNodeLimit, which can also mean that nodes are down. See "Job reason codes" in `man squeue`.
_NEVER = re.compile(
    r"Partition(TimeLimit|Config|MinNodes|MaxNodes)|BadConstraints|DependencyNeverSatisfied|MaxMemPerLimit"
    r"|(Account|QOS)NotAllowed|QOSMin\w+|(Assoc|QOS)Max\w+Per(Job|Node)(Limit)?"
)


class SlurmError(HeadstartError):
    """A Slurm command failed."""


@dataclass(frozen=True)
class QueueEntry:
    """A job as squeue lists it. `reason` is Slurm's code for why a pending job has not started."""

    state: str
    restarts: int
    partition: str
    reason: str

    def can_never_start(self, seconds_waited: float) -> bool:
        """Return whether the job is pending because it asks for something that the cluster does not allow."""
        if self.reason == "PartitionConfig" and seconds_waited < SCHEDULER_SECONDS:
            return False  # Slurm gives this at submission, and its scheduler may find a more exact reason
        # With several partitions, the reason may hold for only one of them.
        return self.state == "PENDING" and "," not in self.partition and bool(_NEVER.fullmatch(self.reason))


def queue() -> dict[str, QueueEntry]:
    """Return this user's jobs by id, such as `12_3`. Slurm forgets a job some minutes after its end."""
    fields = "--Format=JobArrayID:40,State:30,RestartCnt:10,Partition:500,Reason:200"
    listing = _run(
        "squeue", "--noheader", "--all", "--array", "--states=all", f"--user={os.getuid()}", fields
    )
    rows = (line.split() for line in listing.splitlines())
    return {
        row[0]: QueueEntry(row[1], int(row[2]), row[3], " ".join(row[4:]))
        for row in rows
        if len(row) > 3 and row[2].isdecimal()
    }


def largest_array() -> int:
    """Return the most jobs that one array may hold on this cluster."""
    limits = re.findall(r"(?:MaxArraySize|max_array_tasks)\s*=\s*(\d+)", _run("scontrol", "show", "config"))
    return max(1, min(map(int, limits), default=1000))


def requeue(job: str) -> None:
    """Put a job back in the queue."""
    _run("scontrol", "requeue", job)


def cancel(*jobs: str) -> None:
    """Cancel jobs, or whole arrays."""
    if jobs:
        _run("scancel", *jobs)


def _run(*command: str) -> str:
    # A user's default filters would hide jobs, which would then be taken for ended.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        # In a session of its own, the command does not get the terminal's Ctrl-C.
        done = subprocess.run(
            command, capture_output=True, text=True, env=environment, timeout=120, start_new_session=True
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(f"Slurm's {command[0]} failed: {error}") from error
    if done.returncode:
        raise SlurmError(f"Slurm's {command[0]} failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout
