"""Progress on standard error: a bar with a time estimate on a terminal, and plain lines elsewhere."""

import logging
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

_SECONDS_BETWEEN_LINES = 30
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Return the text with control characters escaped, so that it cannot move a terminal's cursor."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def say(message: str) -> None:
    """Print a line on standard error."""
    # In one write, so that the lines of workers do not run into each other.
    print(f"{printable(message)}\n", end="", file=sys.stderr, flush=True)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def show_log() -> None:
    """Show the library's log as the program's own messages."""
    log = logging.getLogger("headstart")
    log.setLevel(logging.INFO)
    log.handlers = [_Messages()]


@contextmanager
def progress(
    label: str,
    total: int | None,
    done: int = 0,
    *,
    bar: bool = True,
    in_bytes: bool = False,
    may_stop_early: bool = False,
) -> Iterator[Callable[[int], None]]:
    """Show progress during the block, and yield a function to call with each amount of work finished.

    Args:
        total: The whole amount, or None if it is unknown.
        done: The amount that was finished earlier.
        bar: False always gives plain lines, as processes that share a terminal need.
        in_bytes: Show amounts as file sizes.
        may_stop_early: Say that the estimate holds only if all of `total` is done.
    """
    proviso = " unless it stops early" if may_stop_early else ""
    if bar and sys.stderr.isatty():
        from rich import progress as rich
        from rich.console import Console

        count = rich.DownloadColumn() if in_bytes else rich.MofNCompleteColumn()
        columns = rich.BarColumn(), count, rich.TimeRemainingColumn(), proviso.strip()
        name = rich.TextColumn("{task.description}", markup=False)
        with rich.Progress(name, *columns, console=Console(stderr=True), transient=True) as display:
            task = display.add_task(label, total=total, completed=done)
            yield lambda amount: display.advance(task, amount)
        return

    first, began = done, time.monotonic()
    last_line = began

    def shown(amount: int) -> str:
        return f"{amount / 1e6:,.1f} MB" if in_bytes else str(amount)

    def advance(amount: int) -> None:
        nonlocal done, last_line
        done += amount
        if (now := time.monotonic()) - last_line < _SECONDS_BETWEEN_LINES:
            return
        last_line = now
        if total is None:
            say(f"{label}: {shown(done)}")
        elif first < done < total:
            left = timedelta(seconds=round((now - began) * (total - done) / (done - first)))
            say(f"{label}: {shown(done)} of {shown(total)}, about {left} left{proviso}")

    yield advance
