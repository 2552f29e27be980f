"""The frames with a row for each prediction, and for each region of a suite."""

import json
from collections.abc import Mapping, Sequence

import pandas as pd

from headstart.analysis.factors import factors_in
from headstart.analysis.frames import RUN, StudyFrames
from headstart.analysis.results import RunResult
from headstart.tasks.task import metric_name

_ROW = [*RUN, "split", "item", "source", "target", "prediction", "marker", "language", "tags", "category"]


def predictions(runs: Sequence[RunResult]) -> pd.DataFrame:
    """Return a row for each run and item, with a column for each metric, log-probability and factor."""
    rows, metrics, scores, factors = [], [], [], []
    for run in runs:
        method = {"method": run.record["scoring"]} if run.record.get("scoring") else {}
        for split in run.splits:
            for item, (predicted, judgement) in enumerate(run.predictions(split)):
                row = predicted.example
                texts = row.source, row.target, predicted.text, row.marker, row.language, row.tags
                rows.append((*run.key, split, item, *texts, judgement.category))
                metrics.append(judgement.scores)
                scores.append(
                    method
                    | {f"log_prob_{metric_name(name)}": each for name, each in predicted.log_probs.items()}
                )
                named = {"item": row.item["name"]} if row.item else {}
                factors.append(
                    named | {metric_name(name): each for name, each in factors_in(row.tags).items()}
                )
    frame = pd.DataFrame(rows, columns=_ROW)
    for prefix, more in (("metric", metrics), ("score", scores), ("tag", factors)):
        frame = _beside(frame, prefix, more)
    return frame


def region_surprisals(study: StudyFrames) -> pd.DataFrame:
    """Return a row for each run, item, condition and region of a suite, with a column for each factor."""
    frame = study.regions.drop(columns=["tested", "factors"])
    frame["method"] = [study.records[key].scoring for key in zip(frame["task"], frame["model"], strict=True)]
    return _beside(frame, "tag", list(map(json.loads, study.regions["factors"])))


def _beside(frame: pd.DataFrame, prefix: str, more: Sequence[Mapping[str, object]]) -> pd.DataFrame:
    """Add columns. One whose name is taken gets the prefix."""
    added = pd.DataFrame(list(map(dict, more)), index=frame.index)
    return frame.join(added.rename(columns={name: f"{prefix}.{name}" for name in frame.columns}))
