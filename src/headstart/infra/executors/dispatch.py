"""The one entry to all the executors."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from headstart.infra.errors import InputError
from headstart.infra.executors.call import Call, Finished, attempt
from headstart.infra.executors.hardware import thread_limits
from headstart.infra.executors.local import run_in_workers
from headstart.infra.executors.slurm import SlurmSettings, run_on_slurm
from headstart.infra.executors.stopping import stop_requests

T = TypeVar("T")


def execute(
    work: Callable[[T], None],
    items: Sequence[T],
    *,
    jobs: int = 1,
    threads: int | None = None,
    slurm: SlurmSettings | None = None,
    log_folder: Path,
    on_finish: Finished | None = None,
) -> list[str | None]:
    """Run `work` on each item, and return for each None or the reason that it failed.

    The items run on Slurm if `slurm` is given, in `jobs` worker processes if that is above 1, and
    otherwise in this process. `work` records its own results on disk, and must be able to run again
    on an item that it did not finish. `on_finish(index, reason)` is called here as each item ends.

    `threads` is set through the environment, so with one job it does not bind a library that this
    process has loaded already.

    After a stop request, or `Interrupted` from `work`, no item begins. Those that are running are
    asked to stop and waited for, and then `Interrupted` is raised.
    """
    for name, count in (("jobs", jobs), ("threads", threads)):
        if count is not None and count < 1:
            raise InputError(f"The number of {name} must be at least 1, not {count}.")
    if not items:
        return []
    log_folder = log_folder.absolute()
    reasons: dict[int, str | None] = {}

    def finished(index: int, reason: str | None) -> None:
        reasons[index] = reason
        if on_finish is not None:
            on_finish(index, reason)

    with stop_requests() as stop:
        if slurm is not None:
            run_on_slurm([Call.of(work, item) for item in items], slurm, threads, log_folder, stop, finished)
        elif jobs > 1:
            run_in_workers([Call.of(work, item) for item in items], jobs, threads, log_folder, stop, finished)
        else:
            with _environment(thread_limits(threads) if threads else {}):
                for index, item in enumerate(items):
                    stop.check()
                    finished(index, attempt(partial(work, item), log_folder))
        stop.check()
    return [reasons[index] for index in range(len(items))]


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    previous = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(previous)
