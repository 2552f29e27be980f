"""Scores against a swept setting.

A folder can hold runs of several studies. So runs share a line only if they agree in all their other
settings and in the rows that they were tested on.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import pandas as pd

from headstart.analysis.frames import MODEL, StudyFrames, frame_of, rows_of
from headstart.store.records import RunRecord
from headstart.study.sweeps import suffix

SIZE = "train_size"
_BRING_THEIR_OWN_DEFAULTS = ("kind", "use", "folder")


def lines(study: StudyFrames) -> pd.DataFrame:
    """Return sweep, factor, level, line, family, task, model: each model's place in each sweep.

    `sweep` is the task's name without the factor. `line` is the model's name without it, and a number if
    that name has several lines. `family` is the name without the number.
    """
    rows = []
    numbers: dict[tuple[str, str, str], dict[str, int]] = {}
    tested = _tested_rows(study)
    for (task, model), record in study.records.items():
        factors = record.factors
        for of_task, values in ((True, factors.task_values), (False, factors.model_values)):
            for factor, level in values.items():
                others = suffix({key: value for key, value in values.items() if key != factor})
                sweep, family = (factors.task + others, model) if of_task else (task, factors.model + others)
                known = numbers.setdefault((sweep, factor, family), {})
                number = known.setdefault(
                    _all_else(record, factor, of_task, tested[task, model]), len(known) + 1
                )
                line = family if number == 1 else f"{family} ({number})"
                if of_task and factor == SIZE and "train" in record.data.splits:
                    level = record.data.splits["train"].rows
                rows.append((sweep, factor, _level(level), line, family, task, model))
    frame = pd.DataFrame(rows, columns=["sweep", "factor", "level", "line", "family", *MODEL], dtype=object)
    levels = Counter(row[:2] for row in {(*row[:2], repr(row[2])) for row in rows})
    return frame[pd.Series([levels[row[:2]] > 1 for row in rows], dtype=bool)].reset_index(drop=True)


def sweep_scores(study: StudyFrames, lines: pd.DataFrame, shown: pd.DataFrame) -> pd.DataFrame:
    """Return sweep, factor, line, model, level, split, metric, and the seeds' `mean`, `low` and `high`.

    `shown` has each run's scores. In the sweep of a model's setting, the task's other models have no `level`.
    """
    groups = shown.groupby([*MODEL, "split", "metric"], sort=False)["value"]
    means = groups.agg(mean="mean", low="min", high="max").reset_index()
    swept = {(each.sweep, each.factor, each.model) for each in rows_of(lines)}
    others = [
        (sweep, factor, None, model, model, sweep, model)
        for sweep, factor in dict.fromkeys(
            (each.sweep, each.factor) for each in rows_of(lines) if each.sweep == each.task
        )
        for model in study.finished[sweep]
        if (sweep, factor, model) not in swept
    ]
    placed = pd.concat([lines, frame_of(others, " ".join(lines.columns)).astype(object)])
    return placed.astype(dict.fromkeys(MODEL, str)).merge(means.astype(dict.fromkeys(MODEL, str)), on=MODEL)


def _tested_rows(study: StudyFrames) -> dict[tuple[str, str], dict[str, str]]:
    """By task and model, the fingerprints of the test splits that all the task's variants have."""
    records = study.records
    found: dict[tuple[str, str], dict[str, str]] = {key: {} for key in records}
    for each in rows_of(study.samples):
        found[each.task, each.model][each.split] = each.fingerprint
    shared: dict[str, set[str]] = {}
    for key, splits in found.items():
        shared.setdefault(records[key].factors.task, set(splits)).intersection_update(splits)
    return {
        key: {
            split: splits[split]
            for split in shared[records[key].factors.task] - {"dev"} or splits.keys() & {"dev"}
        }
        for key, splits in found.items()
    }


def _level(value: object) -> object:
    """A number as it is, and anything else as text."""
    return value if type(value) in (int, float, str) else json.dumps(value, ensure_ascii=False)


def _within(key: str, factor: str) -> bool:
    return f"{key}.".startswith(f"{factor}.")


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def without(settings: Mapping[str, Any], keys: Collection[str], prefix: str = "") -> dict[str, Any]:
    """Return a model's settings with None at these dotted keys."""

    def value_of(key: str, value: Any) -> Any:
        return without(value, keys, f"{key}.") if isinstance(value, dict) else value

    return {
        key: None if prefix + key in keys else value_of(prefix + key, value)
        for key, value in settings.items()
    }


def _all_else(record: RunRecord, factor: str, of_task: bool, tested: Mapping[str, str]) -> str:
    """Everything about a run that the factor cannot have changed."""
    if factor in _BRING_THEIR_OWN_DEFAULTS:
        return ""
    training = record.trainings[0]  # the others, if any, are among its model settings
    settings = [
        {key: value for key, value in _flat(table) if value is not None and not _within(key, factor)}
        for table in (without(record.settings.model, record.tuned), training, record.data.settings)
    ]
    # A task's other settings, such as its seed, are meant to change its test rows; a model's, its weights.
    rows = tested if factor in (SIZE, "disambiguating", *training) else None
    origins = record.origins if of_task else None
    return json.dumps([settings, rows, origins, record.data.name, record.data.version], sort_keys=True)
