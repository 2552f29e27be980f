"""Each model against the baseline, and each pre-trained model against its random twin."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from headstart.analysis.items import complete
from headstart.analysis.statistics import holm, paired_p
from headstart.analysis.summaries import Models, deciding_columns, finished, matrix


@dataclass(frozen=True)
class Comparison:
    """`difference` is the model's mean minus the other's. `role` is `baseline` or `random twin`."""

    model: str
    other: str
    role: str
    split: str
    metric: str
    difference: float
    p_value: float
    p_corrected: float


def baseline_of(model: str, baseline: str | None, models: Models) -> str | None:
    """Where a sweep has made variants of the baseline, the one whose values the model shares."""
    name, *values = model.split("+")
    fitting = [
        other
        for other in models
        if other == baseline
        or (other.split("+")[0] == baseline != name and set(other.split("+")[1:]) <= set(values))
    ]
    return fitting[0] if fitting and fitting[0] != model else None


def _randomised(settings: Mapping[str, Any]) -> Mapping[str, Any] | None:
    if settings.get("weights") == "pretrained":
        return {**settings, "weights": "random"}
    features = settings.get("features") and _randomised(settings["features"])
    return {**settings, "features": features} if features else None


def _twins_of(model: str, models: Models) -> list[str]:
    """The models that differ only in their weights: those trained alike, if there are any."""
    settings = {name: runs[0].record["settings"] for name, runs in models.items()}
    twins = [
        name for name, each in settings.items() if each["model"] == _randomised(settings[model]["model"])
    ]
    return [name for name in twins if settings[name]["train"] == settings[model]["train"]] or twins


def _pairs(models: Models, baseline: str | None) -> Iterator[tuple[str, str, str]]:
    for model in models:
        twins = _twins_of(model, models)
        if (other := baseline_of(model, baseline, models)) and other not in twins:
            yield model, other, "baseline"
        yield from ((model, twin, "random twin") for twin in twins)


def compare_models(models: Models, baseline: str | None) -> list[Comparison]:
    """The comparisons of one task, corrected together."""
    models, tests = finished(models), []
    for model, other, role in _pairs(models, baseline):
        for split, metric in deciding_columns(models):
            both = complete(np.vstack([matrix(models[name], split, metric) for name in (model, other)]))
            a, b = np.split(both, [len(models[model])])
            tests.append((model, other, role, split, metric, float(a.mean() - b.mean()), paired_p(a, b)))
    return [Comparison(*test, p) for test, p in zip(tests, holm([test[-1] for test in tests]), strict=True)]
