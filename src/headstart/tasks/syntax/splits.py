"""Filling a generated task's splits with rows, without repeating a sentence."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, cycle, islice
from random import Random

from headstart.infra.errors import InputError
from headstart.tasks.example import Example
from headstart.tasks.task import DataSettings, Splits

DEV_SIZE, TEST_SIZE, GEN_SIZE = 1_000, 10_000, 10_000
# After this many draws in a row without a new sentence, the grammar is taken to have no more.
PATIENCE = 20_000
# How many rows of each kind and split are parsed again, to catch an ambiguous grammar.
VERIFIED = 100


@dataclass(frozen=True)
class RowKind:
    """One kind of row, such as copies or generalisation rows.

    Attributes:
        name: Seeds its draws, so renaming it changes the data.
        meaning: What its sentences have in common, for messages.
        draw: Draws one sentence, and returns its row, or None if the sentence is not of this kind.
        verify: Raises `InputError` if parsing a row's source does not lead back to the row.
        advice: Says what to change if the grammar gives no sentence of this kind.
    """

    name: str
    meaning: str
    draw: Callable[[Random], Example | None]
    verify: Callable[[Example], None]
    advice: Callable[[], str] = str


@dataclass(frozen=True)
class Design:
    """Which kinds of row go into which split.

    Attributes:
        identity: The kinds of copy, which take turns. A kind that is listed twice is twice as frequent.
        transformed: The other rows of `train` and `dev`.
        disambiguating: The rows that the setting of that name adds to `train`.
        gen: The rows of `gen`.
        test: The rows of `test`. If None, it has the same mixture as `dev`.
        challenge: The rows of `challenge`. If None, there is no such split.
        train_size: The default of that setting.
        identity_share: The default of that setting, and the share of copies in `dev`.
    """

    identity: Sequence[RowKind]
    transformed: RowKind
    disambiguating: RowKind
    gen: RowKind
    test: RowKind | None = None
    challenge: RowKind | None = None
    train_size: int = 100_000
    identity_share: float = 0.5


def draw_splits(design: Design, settings: DataSettings) -> Splits:
    """Draw the rows of every split.

    `train` is drawn last, so its settings do not change the other splits, and a smaller one is a prefix.
    """
    train_size = settings.train_size or design.train_size
    if settings.disambiguating > train_size:
        raise InputError(
            f"disambiguating = {settings.disambiguating} is more than the {train_size} rows of train,"
            " which include them. Lower it, or raise train_size."
        )
    if settings.challenge_size and not design.challenge:
        raise InputError(
            "challenge_size is set, but this task has no challenge split. Remove the setting, or give"
            " GrammarTask a grammar for that split as challenge."
        )
    share = design.identity_share if settings.identity_share is None else settings.identity_share
    # A model that never saw the identity marker should be neither selected nor tested on it.
    evaluation_share = design.identity_share if share else 0.0
    used: set[str] = set()

    def rows(split: str, kind: RowKind, used: set[str] = used) -> Iterator[Example]:
        return _new_rows(kind, split, Random(f"{settings.seed}/{split}/{kind.name}"), used)

    def mixture(split: str, share: float) -> Iterator[Example]:
        copies = {kind.name: rows(split, kind) for kind in design.identity}
        identity = cycle([copies[kind.name] for kind in design.identity])
        transformed = rows(split, design.transformed)
        for index in count():
            yield next(next(identity) if int((index + 1) * share) > int(index * share) else transformed)

    gen = list(islice(rows("gen", design.gen), settings.gen_size or GEN_SIZE))
    test_rows = rows("test", design.test) if design.test else mixture("test", evaluation_share)
    test = list(islice(test_rows, settings.test_size or TEST_SIZE))
    dev = list(islice(mixture("dev", evaluation_share), settings.dev_size or DEV_SIZE))
    train = [
        replace(row, tags=(*row.tags, "disambiguating"))
        for row in islice(rows("train", design.disambiguating), settings.disambiguating)
    ]
    splits = {"train": train, "dev": dev, "test": test, "gen": gen}
    if design.challenge:
        # With its own copy of `used`, it neither changes train nor depends on train's size. The rules
        # differ on its sentences, so the rest of train can have one of them only as a copy.
        challenge = rows("challenge", design.challenge, used.copy())
        splits["challenge"] = list(islice(challenge, settings.challenge_size or len(gen)))
    train += islice(mixture("train", share), train_size - len(train))
    return splits


def _new_rows(kind: RowKind, split: str, random: Random, used: set[str]) -> Iterator[Example]:
    found = failures = 0
    kind_exists = False
    while failures < PATIENCE:
        row = kind.draw(random)
        if row is None or row.source in used:
            failures += 1
            kind_exists = kind_exists or row is not None
            continue
        if found < VERIFIED:
            kind.verify(row)
        used.add(row.source)
        found, failures = found + 1, 0
        yield row
    if not found and not kind_exists:
        raise InputError(f"Cannot fill {split}: {PATIENCE:,} draws gave no {kind.meaning}. {kind.advice()}")
    raise InputError(
        f"The grammar is too small to fill {split}: it ran out of {kind.meaning} after {found:,}, with"
        f" {len(used) - found:,} sentences used for other rows. Lower {split}_size or the size of another"
        " split, or add words or rules."
    )
