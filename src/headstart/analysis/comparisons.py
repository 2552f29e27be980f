"""Each model against the baseline and against its own controls, such as its random twin."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from headstart.analysis.frames import MODEL, StudyFrames, complete, frame_of, rows_of, unseen_on
from headstart.analysis.items import REPEAT
from headstart.analysis.statistics import MIN_SEEDS, compare_models, compare_outputs, compare_runs, holm
from headstart.analysis.summaries import too_few
from headstart.pretraining.settings import effective_settings
from headstart.store.records import RunRecord
from headstart.training.settings import FREE

BASELINE = "baseline"
SEPARATOR = "; "
"""Between the caveats of one comparison."""
_NO_PART_OF_TRAINING = FREE | {"curve_rows", "curve_splits", "forced_choice"}


def pairs(study: StudyFrames) -> pd.DataFrame:
    """Return task, model, against, role. The role is `baseline`, or that of one of the model's controls."""
    rows = []
    for task, models in study.finished.items():
        records = {model: study.record(task, model) for model in models}
        for model in records:
            roles = dict.fromkeys(_baselines(model, study.baseline_on(task), records), BASELINE)
            roles |= dict(_controls(model, records))
            rows += [(task, model, other, role) for other, role in roles.items()]
    return frame_of(rows, "task model against role")


def _baselines(model: str, baseline: str | None, records: Mapping[str, RunRecord]) -> list[str]:
    """Of a swept baseline, the variants that agree with the model in what both sweep, or else all."""
    if baseline and baseline in records:
        return [baseline] if baseline != model else []
    if (own := records[model].factors).model == baseline:
        return []
    variants = {
        name: each.factors.model_values for name, each in records.items() if each.factors.model == baseline
    }
    return [
        name
        for name, values in variants.items()
        if all(own.model_values.get(key, value) == value for key, value in values.items())
    ] or list(variants)


def _controls(model: str, records: Mapping[str, RunRecord]) -> Iterator[tuple[str, str]]:
    """For each role, the models with the control's settings: those trained alike, if there are any."""
    for role, wanted in records[model].controls.items():
        others = {
            name: each.settings.model | {"seeds": None} for name, each in records.items() if name != model
        }
        wanted = wanted | {"seeds": None}
        effective = effective_settings(wanted, records[model].corpus_files)
        found = [
            name
            for name, each in others.items()
            if effective_settings(each, records[name].corpus_files) == effective
        ]
        alike = [name for name in found if recipe(records[name]) == recipe(records[model])]
        same = [name for name in alike if others[name] == wanted]  # of several twins that differ only in name
        yield from ((name, role) for name in same or alike or found)


def recipe(record: RunRecord) -> dict[str, Any]:
    """Return the training settings that can change a run's result."""
    return record.settings.train.model_dump(exclude=set(_NO_PART_OF_TRAINING))


def comparisons(
    study: StudyFrames, pairs: pd.DataFrame, columns: pd.DataFrame, learning: pd.DataFrame
) -> pd.DataFrame:
    """Compare each of the `pairs` on each of the `columns` that is not a rival's.

    Returns:
        task, model, against, split, metric, difference, low, high, p_value, p_corrected, caveat, role, and
        the kinds of caveat: the flags few_seeds and unequal, and the text unlearned. Holm's correction is over
        all the variants of a task.
    """
    failed = (~learning["learned"]).groupby([learning[key] for key in MODEL]).sum().to_dict()
    repeated = {(each.task, each.split): each.caveat for each in rows_of(repeated_rows(study))}
    rows, families = [], []
    for each in rows_of(pairs.merge(columns[~columns["rival"]], on="task")):
        names = each.model, each.against
        records = [study.record(each.task, name) for name in names]
        sides = [study.matrix(each.task, name, each.split, each.metric) for name in names]
        if not all(side.size for side in sides) or not (both := complete(np.vstack(sides))).size:
            continue
        a, b = np.split(both, [len(sides[0])])
        few = {
            name: len(side)
            for name, side, record in zip(names, sides, records, strict=True)
            if too_few(record.seeded, len(side))
        }
        if few:
            found = compare_runs(a, b)
        elif len(both) == 2:
            found = compare_outputs(a[0], b[0])
        else:
            found = compare_models(a, b, unseen_on(each.split))
        unlearned = [
            _did_not_learn(name, count, len(study.finished[each.task][name]))
            for name in dict.fromkeys([*names, *records[0].members, *records[1].members])
            if (count := failed.get((each.task, name)))
        ]
        unequal = _unequal_training(*records)
        given = [
            f"{name} {record.caveat}" for name, record in zip(names, records, strict=True) if record.caveat
        ]
        caveat = SEPARATOR.join(
            filter(
                None,
                [_too_few_seeds(few), *unlearned, unequal, repeated.get((each.task, each.split)), *given],
            )
        )
        flags = bool(few), ", and ".join(unlearned), bool(unequal)
        rows.append((each.task, *names, each.split, each.metric, *found, np.nan, caveat, each.role, *flags))
        families.append(records[0].factors.task)
    frame = frame_of(
        rows,
        "task model against split metric difference low high p_value p_corrected caveat role "
        "few_seeds unlearned unequal",
    )
    tested = frame.assign(family=families).dropna(subset="p_value")
    # A baseline and its own control are compared in both directions, which is one test.
    tests = pd.Series(
        [
            (each.task, *sorted((each.model, each.against)), each.split, each.metric)
            for each in rows_of(tested)
        ],
        tested.index,
        dtype=object,
    )
    distinct = tested[~tests.duplicated()]
    corrected = distinct.groupby("family")["p_value"].transform(lambda each: holm(list(each)))
    by_test = dict(zip(tests[distinct.index], corrected, strict=True))
    frame["p_corrected"] = pd.Series([by_test[test] for test in tests], tested.index, dtype=float)
    return frame


def repeated_rows(study: StudyFrames) -> pd.DataFrame:
    """Return task, split, caveat, for each split in which most rows repeat an earlier source."""
    splits = {
        (task, split): items for (task, _, _), run in study.items.items() for split, items in run.items()
    }
    rows = [
        (
            task,
            split,
            f"most rows of {split} repeat an earlier source, so its intervals and p-values are too confident",
        )
        for (task, split), items in splits.items()
        if items[REPEAT].mean() > 0.5
    ]
    return frame_of(rows, "task split caveat")


def _too_few_seeds(counts: Mapping[str, int]) -> str:
    have = " and ".join(f"{name} has {count}" for name, count in counts.items())
    return have and (
        f"too few seeds: a p-value needs {MIN_SEEDS} finished seeds of each model, but {have}, "
        "so the interval is for these runs only"
    )


def _did_not_learn(model: str, count: int, seeds: int) -> str:
    return f"{model} did not learn the task" + (f" with {count} of {seeds} seeds" if count < seeds else "")


def _unequal_training(one: RunRecord, other: RunRecord) -> str:
    if not (one.seeded and other.seeded):
        return ""
    if one.members or other.members:
        ours, theirs = (
            [each["train"] for each in record.settings.model["members"].values()] if record.members else []
            for record in (one, other)
        )
        why = "their members were trained differently" if ours and theirs else "an ensemble is several models"
        return "" if ours == theirs else f"unequal training: {why}"
    a, b = recipe(one), recipe(other)
    changes = [f"{key} {_shown(a[key])} against {_shown(b[key])}" for key in a if a[key] != b[key]]
    return f"unequal training: {', '.join(changes)}" if changes else ""


def _shown(value: object) -> object:
    return "unset" if value is None else value
