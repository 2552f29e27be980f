"""How often a run made each rule's choice, on the rows where the rules differ."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from headstart.analysis.exposure import SEEN, UNREADABLE
from headstart.analysis.frames import IN_DISTRIBUTION, RunKey, StudyFrames, frame_of
from headstart.analysis.items import CHOSE, CLUSTER, FOLLOWS, OUTPUT, REPEAT, TAGS, TREE, rules_in
from headstart.analysis.statistics import Estimate, estimate, numbered
from headstart.tasks.rules.structures import Failure, Kind, structures_of

_DECIDING: tuple[str, ...] = ("gen", "challenge")


@dataclass(frozen=True)
class Choices:
    """One run's rows that decide its verdict. Each array has a value for each of those rows.

    Attributes:
        tables: By split, its item table, and which of its rows decide.
        rules: The names of the rules, the correct one first.
    """

    tables: Mapping[str, tuple[pd.DataFrame, np.ndarray]]
    rules: list[str]

    @cached_property
    def chose(self) -> dict[str, np.ndarray]:
        """By rule, whether the output makes its choice."""
        return {rule: self._column(CHOSE + rule, False) for rule in self.rules}

    @cached_property
    def chose_any(self) -> np.ndarray:
        """Whether the output makes some rule's choice."""
        rows: np.ndarray = np.any(list(self.chose.values()), 0)
        return rows

    def followed(self, rule: str) -> np.ndarray:
        """Return whether the whole output is the rule's."""
        return self._column(FOLLOWS + rule, False)

    def applies(self, rule: str) -> np.ndarray:
        """Return whether the rule's output is known. A file may give a rival for some rows only."""
        return self._groups[rule] >= 0

    def separating(self, rule: str, other: str) -> np.ndarray:
        """Return whether the two rules give different outputs."""
        rows: np.ndarray = self._groups[rule] != self._groups[other]
        rows &= self.applies(rule) & self.applies(other)
        return rows

    def splits_testing(self, rule: str) -> tuple[str, ...]:
        """Return the splits, first those on which the rule is either the correct one or often wrong."""
        wrong = {split: np.mean(items.get(OUTPUT + rule, 0) > 0) for split, (items, _) in self.tables.items()}
        return tuple(sorted(wrong, key=lambda split: bool(wrong[split] < 0.5)))

    def share(self, rule: str, rows: np.ndarray) -> Estimate:
        """Return the share of these rows that have the rule's choice, with its interval."""
        clusters = None if self._clusters is None else numbered(self._clusters[rows].tolist())
        return estimate(self.chose[rule][rows][None].astype(float), clusters)

    def failure(self, rule: str) -> Failure | None:
        """Return a structure on which the rule's choice is a minority."""
        kinds, kind_of = self._kinds
        rows = self.applies(rule)
        return structures_of(kinds).failure(kind_of[rows], self.chose[rule][rows])

    @cached_property
    def _groups(self) -> dict[str, np.ndarray]:
        return {rule: self._column(OUTPUT + rule, -1) for rule in self.rules}

    @cached_property
    def _clusters(self) -> np.ndarray | None:
        declared = any(any(items[CLUSTER].cat.categories) for items, _ in self.tables.values())
        return self._column(CLUSTER, "") if declared else None

    @cached_property
    def _kinds(self) -> tuple[tuple[Kind, ...], np.ndarray]:
        kinds: list[Kind] = []
        kind_of = []
        for split, (items, rows) in self.tables.items():
            tags, trees = (items[column].array for column in (TAGS, TREE))
            names, outlines = [tuple(json.loads(each)) for each in tags.categories], list(trees.categories)
            codes = tags.codes[rows].astype(np.int64) * len(outlines) + trees.codes[rows]
            codes, inverse = np.unique(codes, return_inverse=True)
            kind_of.append(len(kinds) + inverse)
            kinds += [
                (split, names[code // len(outlines)], outlines[code % len(outlines)])
                for code in codes.tolist()
            ]
        return tuple(kinds), np.concatenate(kind_of)

    def _column(self, name: str, absent: int | str) -> np.ndarray:
        parts = (
            np.broadcast_to(items.get(name, absent), len(rows))[rows] for items, rows in self.tables.values()
        )
        return np.concatenate(list(parts))


def choices(study: StudyFrames) -> dict[RunKey, Choices]:
    """Return the choices of each run whose rows set one rule against another."""
    found = {}
    for key, splits in study.items.items():
        usable = [split for split, items in splits.items() if rules_in(items)]
        names = (
            [split for split in _DECIDING if split in usable]
            or [split for split in usable if split not in IN_DISTRIBUTION]
            or [split for split in usable if split != "dev"]
        )
        tables = {}
        for split in names:
            items = splits[split]
            contested = np.any([items[OUTPUT + rule].to_numpy() > 0 for rule in rules_in(items)], 0)
            if contested.any():
                idle = np.any([items[column].to_numpy() for column in (REPEAT, SEEN, UNREADABLE)], 0)
                tables[split] = items, contested & ~idle
        if tables:
            found[key] = Choices(
                tables, [*dict.fromkeys(rule for split in names for rule in rules_in(splits[split]))]
            )
    return found


def rule_shares(runs: Mapping[RunKey, Choices]) -> pd.DataFrame:
    """Return task, model, seed, splits, rule, rival, n, and four shares, for each rival of each run.

    On the `n` rows that separate the rival from the correct `rule`, `right_choice` and `rival_choice` are the
    shares with each one's choice, and `correct` and `followed` with its whole output. They are NaN if `n` is 0.
    """
    rows = []
    for key, each in runs.items():
        correct, *rivals = each.rules
        for rival in rivals:
            n = int((separating := each.separating(correct, rival)).sum())
            right = each.chose[correct]
            counted = right, each.chose[rival] & ~right, each.followed(correct), each.followed(rival)
            shares = (values[separating].mean() if n else np.nan for values in counted)
            rows.append((*key, " and ".join(each.tables), correct, rival, n, *shares))
    return frame_of(rows, "task model seed splits rule rival n right_choice rival_choice correct followed")
