"""Progress on standard error: a bar with a time estimate on a terminal, and plain lines elsewhere."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

_SECONDS_BETWEEN_LINES = 30
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text that cannot move the cursor or recolour a terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: int, done: int = 0, *, bar: bool = True) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount of work finished. Processes side by side pass `bar=False`."""
    if bar and sys.stderr.isatty():
        from rich import progress as rich
        from rich.console import Console

        columns = rich.BarColumn(), rich.MofNCompleteColumn(), rich.TimeRemainingColumn()
        name = rich.TextColumn("{task.description}", markup=False)
        with rich.Progress(name, *columns, console=Console(stderr=True), transient=True) as display:
            task = display.add_task(label, total=total, completed=done)
            yield lambda amount: display.advance(task, amount)
        return

    first, began = done, time.monotonic()
    last_line = began

    def advance(amount: int) -> None:
        nonlocal done, last_line
        done += amount
        if (now := time.monotonic()) - last_line >= _SECONDS_BETWEEN_LINES and first < done < total:
            last_line = now
            left = timedelta(seconds=round((now - began) * (total - done) / (done - first)))
            say(f"{label}: {done} of {total}, about {left} left")

    yield advance
