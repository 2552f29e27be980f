"""Cooperative stopping: a signal sets a flag, and the work ends when it has saved its state."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType

WARNING_SIGNAL = "USR2"  # what Slurm is asked to send ahead of the time limit
SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", f"SIG{WARNING_SIGNAL}") if hasattr(signal, name)
]


class Interrupted(Exception):
    """The work stopped on request, in a state from which it can continue."""


@dataclass
class Stop:
    """A flag that says whether a stop was requested."""

    requested: bool = False

    def check(self) -> None:
        """Raise `Interrupted` if a stop was requested. Call it where nothing is unsaved."""
        if self.requested:
            raise Interrupted


_active: Stop | None = None


@contextmanager
def stop_requests() -> Iterator[Stop]:
    """Turn SIGINT, SIGTERM and Slurm's warning into `stop.requested`. A second Ctrl-C exits at once.

    Nested blocks share one flag, so a request that arrives before the inner block begins is not lost.
    Outside the main thread, where Python allows no handlers, none are installed.
    """
    global _active
    if _active is not None or threading.current_thread() is not threading.main_thread():
        yield _active or Stop()
        return

    stop = Stop()
    pressed = False

    def request(number: int, frame: FrameType | None) -> None:
        nonlocal pressed
        stop.requested = True
        if number == signal.SIGINT:
            if pressed:
                raise KeyboardInterrupt
            pressed = True

    previous = {number: signal.signal(number, request) for number in SIGNALS}
    _active = stop
    try:
        yield stop
    finally:
        _active = None
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
