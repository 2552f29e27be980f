"""Running items in worker processes on this machine.

The standard library's pools do not fit: one killed worker breaks a whole pool, their workers
cannot each have an environment, and they run the user's script again.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Pipe, wait
from pathlib import Path

from headstart.infra.errors import InputError
from headstart.infra.executors.hardware import worker_environments
from headstart.infra.executors.schedule import Schedule
from headstart.infra.executors.stopping import SIGNALS, Interrupted, Stop
from headstart.infra.executors.worker import PickledWork

POLL_SECONDS = 0.1
EXIT_SECONDS = 10


class Worker:
    """A worker process with its own environment variables. It starts when it is first given work."""

    def __init__(self, environment: dict[str, str], log_folder: Path) -> None:
        self.environment = environment
        self.log_folder = log_folder
        self.process: subprocess.Popen[bytes] | None = None

    def begin(self, work: PickledWork) -> None:
        """Send the process an item, starting a new process if the last has ended."""
        if self.process is None or self.process.poll() is not None:
            self._start()
        with suppress(ConnectionError):  # `outcome` reports the death
            self.connection.send(work)

    def _start(self) -> None:
        self.connection, theirs = Pipe()
        arguments = (theirs.fileno(), os.getpid(), str(self.log_folder))
        program = (
            f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; "
            f"from headstart.infra.executors.worker import serve; serve{arguments!r}"
        )
        # The child inherits the mask, so a signal waits until it has handlers.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-c", program],
                stdin=subprocess.DEVNULL,
                env=os.environ | self.environment,
                pass_fds=[theirs.fileno()],
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()

    def has_outcome(self) -> bool:
        """Return whether the process has answered or died."""
        return self.process is None or self.process.poll() is not None or self.connection.poll()

    def outcome(self) -> str | Interrupted | None:
        """Return None if the item succeeded, the reason if it failed, or `Interrupted`."""
        assert self.process is not None
        with suppress(EOFError, ConnectionError):
            if self.connection.poll():
                answer: str | Interrupted | None = self.connection.recv()
                return answer
        status = self.process.wait()
        if status == -signal.SIGKILL:
            return (
                "The worker was killed (SIGKILL), most likely for lack of memory. Give --jobs a lower number."
            )
        if status < 0:
            return f"The worker died of signal {-status} ({signal.strsignal(-status)})."
        return f"The worker exited with status {status}."

    def signal(self, number: int) -> None:
        """Send the process a signal, if it has started."""
        if self.process is not None:
            self.process.send_signal(number)

    def close(self) -> None:
        """End the process, and kill it if it does not exit in time."""
        if self.process is not None:
            self.connection.close()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(EXIT_SECONDS)
            self.process.kill()
            self.process.wait()
            self.process = None


def run_in_workers(
    items: Mapping[int, PickledWork], count: int, log_folder: Path, stop: Stop, schedule: Schedule
) -> None:
    """Run the items, given by their index in the schedule, in `count` workers, until none of them may begin."""
    if os.name != "posix":
        raise InputError("--jobs above 1 needs Linux, macOS or WSL. Leave it out here.")
    # Cores are divided by `count`, not by the items left, so an interruption changes no item's threads.
    workers = [Worker(environment, log_folder) for environment in worker_environments(count)]
    try:
        _distribute(workers, items, stop, schedule)
    except BaseException:
        for worker in workers:
            worker.signal(signal.SIGKILL)
        raise
    finally:
        for worker in workers:
            worker.close()


def _distribute(
    workers: list[Worker], items: Mapping[int, PickledWork], stop: Stop, schedule: Schedule
) -> None:
    busy: dict[Worker, int] = {}
    forwarded = False
    while True:
        for worker in workers:
            if worker not in busy and not stop.requested and (ready := schedule.take(1, items)):
                busy[worker] = ready[0]
                worker.begin(items[busy[worker]])
        if not busy:
            return
        if stop.requested and not forwarded:
            forwarded = True
            for worker in busy:
                # Never SIGINT: with the terminal's own, it would count as a second Ctrl-C.
                worker.signal(signal.SIGTERM)
        wait([worker.connection for worker in busy], POLL_SECONDS)
        for worker in [worker for worker in busy if worker.has_outcome()]:
            index, outcome = busy.pop(worker), worker.outcome()
            if isinstance(outcome, Interrupted):
                stop.requested = True
                continue
            if outcome is not None:
                worker.close()  # a failure can leave a process unusable, as a CUDA error does
            schedule.finish(index, outcome)
