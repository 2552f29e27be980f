"""Filling the four splits with sentences that each occur once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, cycle, islice
from random import Random

from headstart.infra.errors import InputError
from headstart.tasks.example import Example
from headstart.tasks.task import DataSettings, Splits

SIZES = {"train": 100_000, "dev": 1_000, "test": 10_000, "gen": 10_000}
IDENTITY_SHARE = 0.5
# Draws in a row without a new sentence, after which the grammar is taken to have no more.
PATIENCE = 20_000
# How many rows of each kind and split are parsed again, to catch an ambiguous grammar.
VERIFIED = 100


@dataclass(frozen=True)
class RowKind:
    """One kind of row.

    Attributes:
        name: Seeds its draws, so renaming it changes the data.
        meaning: What its sentences have in common, for messages.
        draw: Draws one sentence, and gives its row unless the sentence is not of this kind.
        verify: Raises `InputError` if parsing a row's source does not lead back to the row.
    """

    name: str
    meaning: str
    draw: Callable[[Random], Example | None]
    verify: Callable[[Example], None]


@dataclass(frozen=True)
class Design:
    """Which kinds of rows go where. Without `test`, that split has the same mixture as `dev`."""

    identity: Sequence[RowKind]
    transformed: RowKind
    disambiguating: RowKind
    gen: RowKind
    test: RowKind | None = None


def draw_splits(design: Design, settings: DataSettings) -> Splits:
    """Draw `train` last, so that its settings leave the other splits alone and a smaller one is a prefix."""
    train_size = settings.train_size or SIZES["train"]
    if settings.disambiguating > train_size:
        raise InputError(
            f"disambiguating = {settings.disambiguating} is more than the {train_size} rows of train,"
            " which include them. Lower it, or raise train_size."
        )
    share = IDENTITY_SHARE if settings.identity_share is None else settings.identity_share
    # A model that never saw the identity marker should be neither selected nor tested on it.
    evaluation_share = IDENTITY_SHARE if share else 0.0
    used: set[str] = set()

    def rows(split: str, kind: RowKind) -> Iterator[Example]:
        return _new_rows(kind, split, Random(f"{settings.seed}/{split}/{kind.name}"), used)

    def mixture(split: str, share: float) -> Iterator[Example]:
        identity = cycle([rows(split, kind) for kind in design.identity])
        transformed = rows(split, design.transformed)
        for index in count():
            yield next(next(identity) if int((index + 1) * share) > int(index * share) else transformed)

    gen = list(islice(rows("gen", design.gen), settings.gen_size or SIZES["gen"]))
    test_rows = rows("test", design.test) if design.test else mixture("test", evaluation_share)
    test = list(islice(test_rows, settings.test_size or SIZES["test"]))
    dev = list(islice(mixture("dev", evaluation_share), settings.dev_size or SIZES["dev"]))
    train = [
        replace(row, tags=(*row.tags, "disambiguating"))
        for row in islice(rows("train", design.disambiguating), settings.disambiguating)
    ]
    train += islice(mixture("train", share), train_size - len(train))
    return {"train": train, "dev": dev, "test": test, "gen": gen}


def _new_rows(kind: RowKind, split: str, random: Random, used: set[str]) -> Iterator[Example]:
    found = failures = 0
    while failures < PATIENCE:
        row = kind.draw(random)
        if row is None or row.source in used:
            failures += 1
            continue
        if found < VERIFIED:
            kind.verify(row)
        used.add(row.source)
        found, failures = found + 1, 0
        yield row
    raise InputError(
        f"The grammar is too small to fill {split}: it ran out of {kind.meaning} after {found:,}, with"
        f" {len(used) - found:,} sentences used for other rows. Lower train_size, dev_size, test_size or"
        " gen_size, or add words or rules."
    )
