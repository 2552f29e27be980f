"""The program of a local worker: run the calls that the parent sends, and never outlive it."""

import os
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from headstart.infra.executors.call import attempt
from headstart.infra.executors.stopping import SIGNALS, Interrupted, stop_requests


def serve(descriptor: int, parent: int, log_folder: str) -> None:
    """Answer each call with None, the reason that it failed, or `Interrupted`."""
    threading.Thread(target=_leave_with, args=(parent,), daemon=True).start()
    os.set_inheritable(descriptor, False)
    with (
        Connection(descriptor) as connection,
        suppress(EOFError, ConnectionError, KeyboardInterrupt),
        stop_requests() as stop,
    ):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
        while True:
            call = connection.recv()
            try:
                stop.check()
                connection.send(attempt(call, Path(log_folder)))
            except Interrupted:
                connection.send(Interrupted())


def _leave_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)
