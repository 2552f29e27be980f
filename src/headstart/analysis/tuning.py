"""The settings that dev chose: by the trials of `tune`, or among the variants of a sweep."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd

from headstart.analysis.frames import MODEL, StudyFrames, frame_of, rows_of
from headstart.study.sweeps import suffix

RATE = "learning_rate"


def trials(study: StudyFrames) -> pd.DataFrame:
    """Return task, model, settings, seed, dev, chosen, metric, loss. A trial that diverged has no `dev`."""
    rows = []
    for key, record in study.records.items():
        if tuning := record.tuning:
            for trial in tuning.trials:
                settings = " ".join(f"{name}={value}" for name, value in trial.settings.items())
                chosen = trial.settings == tuning.chosen
                rows.append((*key, settings, tuning.seed, trial.dev, chosen, tuning.metric, trial.loss))
    frame = frame_of(rows, "task model settings seed dev chosen metric loss")
    return frame.astype({"dev": float, "loss": float, "chosen": bool})


def variants_on_dev(
    study: StudyFrames, summary: pd.DataFrame, among: Callable[[str], bool] = lambda factor: True
) -> pd.DataFrame:
    """Return task, model, family, metric, dev, best, for the models that differ only in some swept settings.

    `family` is the name without those settings, and `best` its first variant with the highest dev score. Without
    dev scores there is none.
    """
    dev = summary[summary["split"] == "dev"].drop_duplicates(MODEL)
    scores = {(each.task, each.model): (each.metric, each.mean) for each in rows_of(dev)}
    families: dict[tuple[str, str], list[str]] = {}
    for (task, model), record in study.records.items():
        if record.data.trains:  # a task that only scores has nothing to choose
            others = {key: value for key, value in record.factors.model_values.items() if not among(key)}
            families.setdefault((task, record.factors.model + suffix(others)), []).append(model)
    rows = []
    for (task, family), names in families.items():
        if len(names) > 1:
            scored = {name: scores[task, name][1] for name in names if (task, name) in scores}
            best = max(scored, key=scored.__getitem__, default="")
            rows += [(task, name, family, *scores.get((task, name), ("", None)), best) for name in names]
    return frame_of(rows, "task model family metric dev best")


def searches(study: StudyFrames, rate_variants: pd.DataFrame) -> pd.DataFrame:
    """Return task, model, setting, value, tried, edge, for each setting of a model that dev chose.

    That is a tuned setting, or the learning rate of a sweep's best variant. `edge` is `lowest`, `highest` or empty.
    """
    rows = ((*row, _edge(*row[-2:])) for row in _searches(study, rate_variants))
    return frame_of(rows, "task model setting value tried edge")


def _searches(study: StudyFrames, swept: pd.DataFrame) -> Iterator[tuple[str, str, str, Any, list[Any]]]:
    rates: dict[tuple[str, str], list[float]] = {}
    for each in rows_of(swept):
        rate = study.record(each.task, each.model).settings.train.learning_rate
        rates.setdefault((each.task, each.best), []).append(rate)
    for (task, model), record in study.records.items():
        if tuning := record.tuning:
            yield from ((task, model, key, tuning.chosen[key], tried) for key, tried in record.tuned.items())
        if tried := rates.get((task, model)):
            yield task, model, RATE, record.settings.train.learning_rate, sorted(tried)


def _edge(value: Any, tried: Sequence[Any]) -> str:
    """Only numbers have an edge, and no setting goes below 0."""
    if len(tried) < 2 or not value or any(type(each) not in (int, float) for each in tried):
        return ""
    return "lowest" if value == min(tried) else "highest" if value == max(tried) else ""
