"""Whether a run learned its task, and at which checkpoints it had."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from headstart.analysis.exposure import UNREADABLE
from headstart.analysis.frames import RUN, StudyFrames, frame_of
from headstart.analysis.items import COPY, LANGUAGE, rules_in

LEARNED = 0.9
"""The dev score that a task of generalisation requires: its dev rows are meant to be easy."""
LEARNED_CORPUS = 0.5
"""The dev score that any other task requires, such as a parsing corpus."""


def learning(study: StudyFrames) -> pd.DataFrame:
    """Return task, model, seed, metric, dev, required, learned, for each finished run that has a dev split.

    `dev` is the first headline metric on the dev rows that ask for more than a copy. A task with `gen` and no
    dev split is judged on `test`.
    """
    rows = []
    for task, models in study.finished.items():
        for run in (run for runs in models.values() for run in runs):
            splits, metric = study.items[task, run.model, run.seed], run.record.data.headline[0]
            split = "test" if "dev" not in splits and "gen" in splits else "dev"
            if split not in splits:
                continue
            score = transformed(splits[split][~splits[split][UNREADABLE]])[metric].mean()
            required = LEARNED if "gen" in splits or any(map(rules_in, splits.values())) else LEARNED_CORPUS
            if not np.isnan(score):
                rows.append((task, run.model, run.seed, metric, score, required, score >= required))
    return frame_of(rows, "task model seed metric dev required learned").astype({"learned": bool})


def learned_curves(study: StudyFrames, runs: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `whole_curves` at the checkpoints that met the requirement of `learning`."""
    dev = study.curves[(study.curves["split"] == "dev") & study.curves["tag"].isin(("", "transformed"))]
    dev = dev.merge(runs[[*RUN, "metric", "required"]], on=[*RUN, "metric"])
    dev = dev.assign(whole=dev["tag"] == "").sort_values("whole").drop_duplicates([*RUN, "step"])
    return study.whole_curves.merge(dev.loc[dev["value"] >= dev["required"], [*RUN, "step"]])


def transformed(items: pd.DataFrame) -> pd.DataFrame:
    """Return the items that ask for more than a copy, or all if there are none."""
    return items if items[COPY].all() else items[~items[COPY]]


def is_zero_shot(splits: Mapping[str, pd.DataFrame]) -> bool:
    """Return whether `gen` is in a language that dev, and so train, only ever copies."""
    if "dev" not in splits or "gen" not in splits:
        return False
    trained, tested = (set(transformed(splits[split])[LANGUAGE].unique()) for split in ("dev", "gen"))
    return "" not in trained | tested and trained.isdisjoint(tested)
