"""Questions and orders to Slurm. Only the controller is asked, as not every cluster keeps accounts."""

import os
import re
import subprocess
from dataclasses import dataclass

from headstart.infra.errors import HeadstartError

ENDED = frozenset(
    {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY"}
    | {"PREEMPTED", "TIMEOUT"}
)


class SlurmError(HeadstartError):
    """A Slurm command failed."""


@dataclass(frozen=True)
class Queued:
    state: str
    restarts: int


def queue() -> dict[str, Queued]:
    """This user's jobs by id, such as `12_3`. Slurm forgets a job some minutes after its end."""
    fields = "--Format=JobArrayID:40,State:30,RestartCnt:10"
    listing = _run(
        "squeue", "--noheader", "--all", "--array", "--states=all", f"--user={os.getuid()}", fields
    )
    rows = (line.split() for line in listing.splitlines())
    return {row[0]: Queued(row[1], int(row[2])) for row in rows if len(row) == 3 and row[2].isdecimal()}


def largest_array() -> int:
    limits = re.findall(r"(?:MaxArraySize|max_array_tasks)\s*=\s*(\d+)", _run("scontrol", "show", "config"))
    return max(1, min(map(int, limits), default=1000))


def requeue(job: str) -> None:
    _run("scontrol", "requeue", job)


def cancel(job: str) -> None:
    _run("scancel", job)


def _run(*command: str) -> str:
    # A user's default filters would hide jobs, which would then be taken for ended.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        # In a session of its own, the command is spared the terminal's Ctrl-C.
        done = subprocess.run(
            command, capture_output=True, text=True, env=environment, timeout=120, start_new_session=True
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(f"Slurm's {command[0]} failed: {error}") from error
    if done.returncode:
        raise SlurmError(f"Slurm's {command[0]} failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout
