"""Scores against a swept setting.

A folder can hold runs of several studies. So runs share a line only if they agree in all their other
settings and in the rows that they were tested on.
"""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from headstart.analysis.comparisons import recipe
from headstart.analysis.frames import MODEL, StudyFrames, frame_of, rows_of, untagged
from headstart.store.records import RunRecord

SIZE = "train_size"
_BRING_THEIR_OWN_DEFAULTS = ("kind", "use", "folder")


def lines(study: StudyFrames) -> pd.DataFrame:
    """Return sweep, factor, level, line, family, task, model: each model's place in each sweep.

    `sweep` is the task's name without the factor. `line` is the model's name without it, and a number if
    that name has several lines. `family` is the name without the number.
    """
    rows = []
    numbers: dict[tuple[str, str, str], dict[str, int]] = {}
    for task, models in study.finished.items():
        for model in models:
            record = study.record(task, model)
            factors = record.factors
            for of_task, values in ((True, factors.task_values), (False, factors.model_values)):
                for factor, level in values.items():
                    sweep, family = (
                        (_without(task, factor), model) if of_task else (task, _without(model, factor))
                    )
                    known = numbers.setdefault((sweep, factor, family), {})
                    number = known.setdefault(_all_else(record, factor, of_task), len(known) + 1)
                    line = family if number == 1 else f"{family} ({number})"
                    if of_task and factor == SIZE and "train" in record.data.splits:
                        level = record.data.splits["train"].rows
                    rows.append((sweep, factor, _level(level), line, family, task, model))
    frame = pd.DataFrame(rows, columns=["sweep", "factor", "level", "line", "family", *MODEL], dtype=object)
    levels = Counter(row[:2] for row in {(*row[:2], repr(row[2])) for row in rows})
    return frame[pd.Series([levels[row[:2]] > 1 for row in rows], dtype=bool)].reset_index(drop=True)


def sweep_scores(study: StudyFrames, lines: pd.DataFrame, columns: pd.DataFrame) -> pd.DataFrame:
    """Return sweep, factor, line, model, level, split, metric, and the seeds' `mean`, `low` and `high`.

    In the sweep of a model's setting, the task's other models have no `level`.
    """
    shown = untagged(study.scores).merge(columns.loc[~columns["rival"], ["task", "split", "metric"]])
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


def _level(value: object) -> object:
    """A number as it is, and anything else as text."""
    return value if type(value) in (int, float, str) else json.dumps(value, ensure_ascii=False)


def _without(name: str, factor: str) -> str:
    """The name to show for all the variants that differ only in this factor."""
    base, *labels = name.split("+")
    return "+".join([base, *(label for label in labels if not _within(label.partition("=")[0], factor))])


def _within(key: str, factor: str) -> bool:
    return f"{key}.".startswith(f"{factor}.")


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _all_else(record: RunRecord, factor: str, of_task: bool) -> str:
    """Everything about a run that the factor cannot have changed."""
    if factor in _BRING_THEIR_OWN_DEFAULTS:
        return ""
    tables = record.settings.model, recipe(record), record.data.settings
    settings = [
        {
            key: value
            for key, value in _flat(table)
            if not _within(key, factor) and not _within(key.removeprefix("train."), factor)
        }
        for table in tables
    ]
    rows = {name: split.sha256 for name, split in record.data.splits.items() if name not in ("train", "dev")}
    if not rows and "dev" in record.data.splits:
        rows = {"dev": record.data.splits["dev"].sha256}
    # A task's other settings, such as its seed, may be meant to change its rows; a model's, its weights.
    same = [rows if factor == SIZE else None, record.origins if of_task else None]
    return json.dumps([settings, same, record.data.name, record.data.version], sort_keys=True, default=str)
