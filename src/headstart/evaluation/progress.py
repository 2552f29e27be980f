"""Showing a run's progress, and noticing a request to stop."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from headstart.infra.executors import Stop
from headstart.infra.progress import progress
from headstart.models.model import OnProgress


@dataclass(frozen=True)
class Monitor:
    """The name under which a run shows its progress, and the flag that asks it to stop.

    Runs side by side have `bar=False`, and print plain lines.
    """

    label: str
    stop: Stop = field(default_factory=Stop)
    bar: bool = True

    @contextmanager
    def progress(self, work: str, rows: int) -> Iterator[OnProgress]:
        """Yield a function to call as rows are finished. It raises `Interrupted` after a request to stop."""
        with progress(f"{self.label}: {work}", rows, bar=self.bar) as advance:

            def done(amount: int) -> None:
                advance(amount)
                self.stop.check()

            yield done
