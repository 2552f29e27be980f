"""Each model against the baseline and against its own controls, such as its random twin."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from headstart.analysis.frames import MODEL, StudyFrames, frame_of, rows_of
from headstart.analysis.items import CLUSTER, REPEAT
from headstart.analysis.statistics import MIN_SEEDS, compare_models, compare_outputs, compare_runs, holm
from headstart.analysis.summaries import too_few, unlearned_models
from headstart.analysis.sweeps import without
from headstart.analysis.tuning import RATE
from headstart.store.records import RunRecord
from headstart.study.pretraining import effective_settings

BASELINE = "baseline"
SEPARATOR = "; "
"""Between the caveats of one comparison."""
_TREE_CONTROLS: dict[str, dict[str, Any]] = {
    "right-branching trees": {"tree_source": "right-branching"},
    "no tree loss": {"tree_loss": 0.0, "tree_source": "parsed"},
}


def pairs(study: StudyFrames, rate_variants: pd.DataFrame, searches: pd.DataFrame) -> pd.DataFrame:
    """Return task, model, against, role, chosen, unequal, fair, rate.

    The role is `baseline`, or that of one of the model's controls. Where the learning rate is swept, the variants
    that dev prefers are compared too, and only that pair is `chosen`. `unequal` says how their training differs. A
    pair is `fair` if it does not, and dev chose each side's rate. `rate` is the model's own.
    """
    best = {(each.task, each.model): each.best for each in rows_of(rate_variants) if each.best}
    tried = {
        (each.task, each.model): {RATE: each.tried} for each in rows_of(searches) if each.setting == RATE
    }
    rows = []
    for task, models in study.finished.items():
        records = {model: study.record(task, model) for model in models}
        for model in records:
            roles = dict.fromkeys(_baselines(model, study.baseline_on(task), records), BASELINE)
            roles |= dict(_controls(model, records)) | dict(_training_controls(model, records))
            if is_best := best.get((task, model), model) == model:
                roles = {best.get((task, other), other): role for other, role in roles.items()} | roles
            for other, role in roles.items():
                chosen = is_best and best.get((task, other), other) == other
                intended = _TREE_CONTROLS.get(role, {})
                ours, theirs = (
                    [
                        each | intended | (tried.get((task, name), {}) if chosen else {})
                        for each in records[name].trainings
                    ]
                    for name in (model, other)
                )
                trained = records[model].data.trains and any(each["max_steps"] != 0 for each in ours + theirs)
                seeded = records[model].seeded and records[other].seeded
                unequal = _unequal_training(ours, theirs) if seeded else ""
                fair = not trained or (not unequal and all(len(_rates(each)) > 1 for each in ours))
                if other != model:
                    rows.append((task, model, other, role, chosen, unequal, fair, _rates(ours[0])[0]))
    return frame_of(rows, "task model against role chosen unequal fair rate")


def _rates(training: Mapping[str, Any]) -> list[float]:
    return training[RATE] if isinstance(training[RATE], list) else [training[RATE]]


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
    own = records[model]

    def effective(settings: Mapping[str, Any], record: RunRecord, other: RunRecord) -> Mapping[str, Any]:
        """A setting that both tune may have two winners."""
        if shared := record.tuned.keys() & other.tuned.keys():
            settings = without(settings, shared)
        return effective_settings({**settings, "seeds": None}, record.corpus_files)

    for role, wanted in own.controls.items():
        found = [
            name
            for name, each in records.items()
            if effective(each.settings.model, each, own) == effective(wanted, own, each)
            and effective(wanted, own, each) != effective(own.settings.model, own, each)
        ]
        alike = [name for name in found if records[name].trainings == own.trainings]
        # Of several twins that differ only in name.
        same = [name for name in alike if records[name].settings.model == wanted]
        yield from ((name, role) for name in same or alike or found)


def _training_controls(model: str, records: Mapping[str, RunRecord]) -> Iterator[tuple[str, str]]:
    """Of a model that is trained on true trees, the same model with other trees or with none."""
    own = records[model]
    if not any(each["tree_loss"] and each["tree_source"] == "parsed" for each in own.trainings):
        return
    for role, change in _TREE_CONTROLS.items():
        wanted = [each | change for each in own.trainings]
        for name, other in records.items():
            if other.settings.model == own.settings.model and other.trainings == wanted:
                yield name, role


def comparisons(
    study: StudyFrames,
    pairs: pd.DataFrame,
    columns: pd.DataFrame,
    learning: pd.DataFrame,
    exposure: pd.DataFrame,
) -> pd.DataFrame:
    """Compare each of the `pairs` on each of the `columns` that is not a rival's, nor dev's beside test.

    Returns:
        task, model, against, split, metric, difference, low, high, p_value, p_corrected, caveat, role, and
        the flag few_seeds, the text unlearned, `void` if neither side learned the task, and the other columns of
        `pairs`. Only a task's main score has a corrected p-value. Holm's correction is over all the
        variants of the task.
    """
    failed = (~learning["learned"]).groupby([learning[key] for key in MODEL]).sum().to_dict()
    hopeless = unlearned_models(learning)
    repeated = {(each.task, each.split): each.caveat for each in rows_of(repeated_rows(study))}
    unreadable = {tuple(each[:3]): each.unreadable for each in rows_of(exposure)}
    rows, test_of_row = [], []
    # By family. A baseline and its own control are compared in both directions, which is one test.
    tests: dict[str, dict[frozenset[tuple[str, str]], float]] = {}
    tested = columns["task"].isin(columns.loc[columns["split"] == "test", "task"])
    columns = columns[~columns["rival"] & ~(tested & (columns["split"] == "dev"))]
    for each in rows_of(pairs.merge(columns, on="task")):
        names = each.model, each.against
        keys = [(each.task, name) for name in names]
        if not (scored := study.scored(keys, each.split, each.metric)):
            continue
        records, (a, b) = [study.record(*key) for key in keys], scored.sides
        few = {
            name: len(side)
            for name, side, record in zip(names, scored.sides, records, strict=True)
            if too_few(record.seeded, len(side))
        }
        if few:
            found = compare_runs(a, b, scored.clusters)
        elif len(a) == len(b) == 1:
            found = compare_outputs(a[0], b[0], scored.clusters)
        else:
            found = compare_models(a, b, scored.clusters)
        if test := frozenset(keys if each.main and not few else ()):
            tests.setdefault(study.family(each.task), {})[test] = found.p_value
        unlearned = [
            _did_not_learn(name, count, len(study.finished[each.task][name]))
            for name in dict.fromkeys([*names, *records[0].members, *records[1].members])
            if (count := failed.get((each.task, name)))
        ]
        given = [
            f"{name} {record.caveat}" for name, record in zip(names, records, strict=True) if record.caveat
        ]
        given += [
            f"{name} cannot read or write {count:,} of the rows of {each.split}"
            for name in names
            if (count := unreadable.get((each.task, name, each.split)))
        ]
        caveats = _too_few_seeds(few), *unlearned, each.unequal, repeated.get((each.task, each.split)), *given
        caveat = SEPARATOR.join(filter(None, caveats))
        flags = bool(few), ", and ".join(unlearned), hopeless.issuperset(keys)
        paired = each.chosen, each.unequal, each.fair, each.rate
        rows.append(
            (each.task, *names, each.split, each.metric, *found, np.nan, caveat, each.role, *flags, *paired)
        )
        test_of_row.append(test)
    frame = frame_of(
        rows,
        "task model against split metric difference low high p_value p_corrected caveat role "
        "few_seeds unlearned void chosen unequal fair rate",
    )
    corrected = {
        test: p_value
        for family in tests.values()
        for test, p_value in zip(family, holm([*family.values()]), strict=True)
    }
    return frame.assign(p_corrected=np.array([corrected.get(test, np.nan) for test in test_of_row]))


def repeated_rows(study: StudyFrames) -> pd.DataFrame:
    """Return task, split, caveat, for each split in which most rows repeat an earlier source."""
    splits = {
        (task, split): items for (task, _, _), run in study.items.items() for split, items in run.items()
    }
    caveat = "most rows of {} repeat an earlier source, so its intervals and p-values are too confident"
    rows = [
        (task, split, caveat.format(split))
        for (task, split), items in splits.items()
        if (items[REPEAT] & (items[CLUSTER] == "")).mean() > 0.5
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


def _unequal_training(ours: Sequence[Mapping[str, Any]], theirs: Sequence[Mapping[str, Any]]) -> str:
    if len(ours) != len(theirs):
        return f"unequal training: they are made of {len(ours)} and {len(theirs)} trained models"
    changes = dict.fromkeys(
        f"{key} {_shown(a.get(key))} against {_shown(b.get(key))}"
        for a, b in zip(ours, theirs, strict=True)
        for key in {**a, **b}
        if a.get(key) != b.get(key)
    )
    return f"unequal training: {', '.join(changes)}" if changes else ""


def _shown(value: object) -> object:
    return "unset" if value is None else f"chosen from {value}" if isinstance(value, list) else value
