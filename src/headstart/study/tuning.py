"""A model's `tune` table: the candidates among which dev chooses its settings."""

import json
import logging
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from headstart.infra.errors import InputError, at_place
from headstart.infra.validation import Table, as_table
from headstart.store.records import IDLE_SETTINGS, TuningRecord
from headstart.study.file import as_document
from headstart.study.runs import RunSpec
from headstart.study.sweeps import is_sweep
from headstart.training.settings import TrainSettings

_MOST_CANDIDATES = 1000
_NOT_TUNED = {
    "kind",
    "init",
    "pretrain",
    "pretrain.corpus",
    "like",
    "seeds",
    "tasks",
    "tune",
    "train",
    "select_by",
}
_log = logging.getLogger(__name__)


def tuned_runs(
    table: Table, seed: int, runs_of: Callable[[Table], Iterable[RunSpec]], place: str
) -> Iterator[RunSpec]:
    """Yield a model's runs, each with its candidates. `runs_of` gives those of a table that has no `tune`."""
    grid = dict(sorted(_lists(as_table(table.pop("tune", {}), f"{place}.tune"), f"{place}.tune")))
    if not grid:
        yield from runs_of(table)
        return
    if (count := math.prod(map(len, grid.values()))) > _MOST_CANDIDATES:
        raise InputError(f"{place}.tune has {count:,} combinations, and the limit is {_MOST_CANDIDATES:,}.")
    record = TuningRecord(candidates=grid, seed=seed)
    options = []
    for values in record.combinations():
        candidate = _with(table, values, place)
        shown = ", ".join(f"{key} = {value!r}" for key, value in values.items())
        with at_place(f"With the candidate {shown}"):
            options.append(list(runs_of(candidate)))
    if len({tuple(run.key for run in runs) for runs in options}) > 1:
        raise InputError(f"{place}.tune has a candidate that is itself a sweep. List single values.")
    if not options[0][0].model_spec.open().neural:
        raise InputError(f"{place} has no weights, and so no trials. Remove tune, or sweep the setting.")
    for candidates in zip(*options, strict=True):
        yield replace(candidates[0], tuning=record, candidates=candidates)


def _lists(table: Table, place: str, prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Yield each setting by dotted name, with its candidates in an order that the study has no say in."""
    for name, values in table.items():
        key = (prefix + name).removeprefix("train.")
        if isinstance(values, dict):
            yield from _lists(values, place, f"{prefix}{name}.")
        elif key in _NOT_TUNED | IDLE_SETTINGS:
            raise InputError(f"{place} cannot choose {key}. Set it in the model, or write a model for each.")
        elif not isinstance(values, list) or not values or any(values.count(each) > 1 for each in values):
            raise InputError(
                f"{place}.{key} is {values!r}, but should list different values, such as [1e-4, 3e-4, 1e-3]."
            )
        else:
            numbers = all(isinstance(each, int | float) for each in values)
            yield key, sorted(values, key=None if numbers else _text)


def _text(value: object) -> str:
    return json.dumps(value, sort_keys=True, default=str)


def _path(key: str) -> list[str]:
    return ["train", key] if key in TrainSettings.model_fields else key.split(".")


def _with(table: Table, values: Table, place: str) -> Table:
    """Return a model's table with one candidate's values."""
    table = dict(as_document(table))
    for key, value in values.items():
        inner, (*parents, last) = table, _path(key)
        for name in parents:
            inner = inner.setdefault(name, {})
            if not isinstance(inner, dict):
                raise InputError(f"{place}.tune has {key}, but the model's {name} is not one table.")
        if is_sweep(last, inner.get(last)) and not isinstance(value, list):
            raise InputError(f"{place} both sweeps and tunes {key}. Remove one.")
        inner[last] = value
    return table


def warn_of_unused_values(own: Table, tune: object, place: str) -> None:
    """Say which values of a model's own table are replaced by its `tune`, which it may have from `like`."""
    for key, _ in _lists(as_table(tune, f"{place}.tune"), f"{place}.tune"):
        value: Any = own
        for name in _path(key):
            value = value.get(name) if isinstance(value, dict) else None
        if value is not None and not isinstance(value, list):
            _log.warning("%s: tune chooses %s, so the value %r is not used.", place, key, value)
