"""Run a function on many items: in this process, in worker processes, or on Slurm.

An item is one piece of work. A worker is a process on this machine, and a job is a Slurm job.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from headstart.infra.errors import InputError
from headstart.infra.executors.local import run_in_workers
from headstart.infra.executors.schedule import OnFinish, Schedule
from headstart.infra.executors.slurm import SlurmSettings, run_on_slurm
from headstart.infra.executors.stopping import Interrupted, Stop, stop_requests
from headstart.infra.executors.worker import PickledWork, attempt

__all__ = ["Interrupted", "SlurmSettings", "Stop", "execute", "stop_requests"]

T = TypeVar("T")


def execute(
    work: Callable[[T], None],
    items: Sequence[T],
    *,
    needs: Sequence[Collection[int]] = (),
    jobs: int = 1,
    alone: Collection[int] = (),
    slurm: SlurmSettings | None = None,
    log_folder: Path,
    on_finish: OnFinish | None = None,
) -> list[str | None]:
    """Run `work` on each item, and return for each None or the reason that it failed.

    `work` saves its own results on disk, and must be able to run again on an item that it did not finish.
    After a stop request, or `Interrupted` from `work`, no item begins. Those that are running are
    asked to stop and waited for, and then `Interrupted` is raised.

    Args:
        needs: For each item, the indices of those that must succeed before it begins.
        jobs: The number of workers, as given by `--jobs`. With 1, the items run in this process.
        alone: The indices of the items that run in this process all the same, once the workers have ended.
            So do the items that need them.
        slurm: If given, each item runs in a Slurm job with these settings.
        log_folder: Where tracebacks and Slurm's logs go.
        on_finish: Called in this process as each item ends.
    """
    if jobs < 1:
        raise InputError(f"The number of jobs must be at least 1, not {jobs}.")
    if not items:
        return []
    log_folder, schedule = log_folder.absolute(), Schedule(items, needs, on_finish)
    with stop_requests() as stop:
        if slurm is not None:
            run_on_slurm([PickledWork(work, item) for item in items], slurm, log_folder, stop, schedule)
        elif jobs > 1:
            shared = {
                index: PickledWork(work, item) for index, item in enumerate(items) if index not in alone
            }
            run_in_workers(shared, jobs, log_folder, stop, schedule)
        while schedule.waiting:
            stop.check()
            (index,) = schedule.take(1)
            schedule.finish(index, attempt(partial(work, items[index]), log_folder))
        stop.check()
    return [schedule.reasons[index] for index in range(len(items))]
