"""Running one item wherever it was sent, and the main loop of a worker process."""

import os
import pickle
import signal
import sys
import threading
import time
import traceback
import uuid
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from headstart.infra.errors import HeadstartError, InputError
from headstart.infra.executors.stopping import SIGNALS, Interrupted, stop_requests
from headstart.infra.progress import show_log
from headstart.infra.storage import write_text


class PickledWork:
    """`work(item)` in a form that can be sent to another process. Calling it does the work.

    It is unpickled only when called, so a failed import is the failure of this item alone.
    """

    def __init__(self, work: Callable[[Any], None], item: object) -> None:
        self._import_path = list(sys.path)
        try:
            # Workers never run the user's script. cloudpickle sends what that script defines by value.
            self._pickled = cloudpickle.dumps((work, item))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(
                f"The work cannot be sent to another process: {error}. "
                "Create that object inside the function that uses it, or run without --jobs and --slurm."
            ) from error

    def __call__(self) -> None:
        """Unpickle the work and its item, and do it."""
        sys.path[:] = self._import_path
        work, item = pickle.loads(self._pickled)
        work(item)


def attempt(action: Callable[[], None], log_folder: Path) -> str | None:
    """Call `action`, and return None or the reason that it failed. `Interrupted` is not caught."""
    try:
        action()
    except Interrupted:
        raise
    except HeadstartError as error:
        return str(error) or type(error).__name__
    except (Exception, SystemExit) as error:
        reason = f"{type(error).__name__}: {error}".removesuffix(": ")
        log = log_folder / f"failure-{uuid.uuid4().hex[:8]}.log"
        try:
            write_text(log, traceback.format_exc())
        except (OSError, UnicodeError):  # a full disk may be why the item failed
            return reason
        return f"{reason} (traceback in {log})"
    return None


def serve(descriptor: int, parent: int, log_folder: str) -> None:
    """Run each item that the parent sends, and answer with None, the reason that it failed, or `Interrupted`."""
    threading.Thread(target=_exit_when_parent_dies, args=(parent,), daemon=True).start()
    os.set_inheritable(descriptor, False)
    show_log()
    with (
        Connection(descriptor) as connection,
        suppress(EOFError, ConnectionError, KeyboardInterrupt),
        stop_requests() as stop,
    ):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
        while True:
            work = connection.recv()
            try:
                stop.check()
                connection.send(attempt(work, Path(log_folder)))
            except Interrupted:
                connection.send(Interrupted())


def _exit_when_parent_dies(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)
