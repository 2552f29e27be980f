"""Seeded samples of a task's fixed rows, and a dev split held out of train."""

import random
from collections import Counter
from collections.abc import Sequence

from headstart.infra.errors import InputError
from headstart.tasks.example import Example


def _shuffled(count: int, name: str, seed: int) -> list[int]:
    # Only random() is promised to stay the same between versions of Python.
    generator = random.Random(f"{seed}/{name}")
    return sorted(range(count), key=lambda _: generator.random())


def sample(
    rows: Sequence[Example], size: int, name: str, seed: int, *, by_tag: bool = False
) -> list[Example]:
    """Return a seeded sample in the rows' own order. A smaller one is part of a larger.

    With `by_tag`, each combination of tags keeps its share of the rows, as nearly as the size allows.
    """
    order = _shuffled(len(rows), name, seed)
    if by_tag:
        # Spread each group's rows evenly from 0 to 1, so that every prefix of the order is balanced.
        totals, taken = Counter(row.tags for row in rows), Counter[tuple[str, ...]]()
        place = {}
        for at in order:
            tags = rows[at].tags
            place[at] = (taken[tags] + 0.5) / totals[tags]
            taken[tags] += 1
        order.sort(key=place.__getitem__)
    return [rows[at] for at in sorted(order[:size])]


def hold_out(train: Sequence[Example], size: int, seed: int) -> tuple[list[Example], list[Example]]:
    """Return what is left of train, and `size` rows for dev. A source that occurs several times stays."""
    times = Counter((row.source, row.marker) for row in train)
    single = [
        at for at in _shuffled(len(train), "held-out", seed) if times[train[at].source, train[at].marker] == 1
    ]
    if size > len(single):
        raise InputError(
            f"dev_size is {size}, but only {len(single)} of the {len(train)} train rows can be held out, "
            "as a source that is repeated stays in train. Lower it, or give a dev file."
        )
    held = set(single[:size])
    return [row for at, row in enumerate(train) if at not in held], [train[at] for at in sorted(held)]
