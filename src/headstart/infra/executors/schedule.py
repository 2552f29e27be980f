"""Which items may begin, and how the others have ended."""

from collections.abc import Callable, Collection, Sequence
from itertools import islice

OnFinish = Callable[[int, str | None], None]
"""Takes an item's index, and the reason that it failed or None."""


class Schedule:
    """Hands out the index of each item, in order, once the items that it needs have succeeded."""

    def __init__(
        self, items: Sequence[object], needs: Sequence[Collection[int]], on_finish: OnFinish | None
    ) -> None:
        self._items, self._on_finish = items, on_finish
        self.waiting = {index: set(needs[index] if needs else ()) for index in range(len(items))}
        self.reasons: dict[int, str | None] = {}

    def take(self, most: int, among: Collection[int] | None = None) -> list[int]:
        """Return up to `most` items that may begin now."""
        ready = (index for index, needs in self.waiting.items() if needs <= self.reasons.keys())
        taken = list(islice((index for index in ready if among is None or index in among), max(most, 0)))
        for index in taken:
            del self.waiting[index]
        return taken

    def finish(self, index: int, reason: str | None) -> None:
        """Note that an item has ended. If it failed, so do those that need it."""
        self.reasons[index] = reason
        if self._on_finish:
            self._on_finish(index, reason)
        for other in list(self.waiting) if reason else ():
            if index in self.waiting.get(other, ()):
                del self.waiting[other]
                self.finish(other, f"It needs {self._items[index]}, which failed: {reason}")
