"""A study's runs as tidy DataFrames: what the analysis takes in."""

import json
from collections import namedtuple
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np
import pandas as pd

from headstart.analysis.items import CLUSTER, GROUP
from headstart.analysis.statistics import Clusters, Matrix, balanced, numbered
from headstart.store.records import RunRecord

MODEL = ["task", "model"]
RUN = [*MODEL, "seed"]
IN_DISTRIBUTION = ("dev", "test")

RunKey = tuple[str, str, int]


@dataclass(frozen=True, eq=False)
class StudyFrames:
    """A study's runs. Only `runs` has rows for unfinished ones.

    Attributes:
        runs: task, model, seed, state, reason, factors, and for a finished run its typed record, steps,
            selected_step, layer_weights, rival_metrics, signature and its task's shortcut.
        scores: task, model, seed, split, metric, tag, value, n. The tag is empty for a whole split.
        curves: task, model, seed, step, split, metric, tag, value, n.
        pretraining: The same columns, for the pre-training that each run started from.
        probes: task, model, seed, weights, layer, split, metric, value, n.
        errors: task, model, seed, split, category, count, n.
        samples: task, model, seed, split, and of its `ScoredSplit` the fingerprint and the keys of `sample`.
        edits: task, model, seed, split, and the fields of `ScoredSplit.edits`.
        regions: task, model, seed, split, and the fields of `RegionScore`.
        items: Run -> split -> its item table, as `ScoredSplit.items` describes it.
        published: task, model, split, metric, published.
    """

    name: str
    baseline: str | dict[str, str] | None
    runs: pd.DataFrame
    scores: pd.DataFrame
    curves: pd.DataFrame
    pretraining: pd.DataFrame
    probes: pd.DataFrame
    errors: pd.DataFrame
    samples: pd.DataFrame
    edits: pd.DataFrame
    regions: pd.DataFrame
    items: Mapping[RunKey, Mapping[str, pd.DataFrame]]
    published: pd.DataFrame

    @cached_property
    def finished(self) -> dict[str, dict[str, list[Any]]]:
        """Task -> model -> the rows of `runs` for its finished seeds, in the study's order."""
        groups: dict[str, dict[str, list[Any]]] = {}
        for run in rows_of(self.runs[self.runs["state"] == "finished"]):
            groups.setdefault(run.task, {}).setdefault(run.model, []).append(run)
        return groups

    @cached_property
    def records(self) -> dict[tuple[str, str], RunRecord]:
        """By task and model, the record of the first finished seed."""
        tasks = self.finished.items()
        return {(task, model): seeds[0].record for task, models in tasks for model, seeds in models.items()}

    def family(self, task: str) -> str:
        """Return the name that a task shares with its swept variants."""
        return self.record(task, next(iter(self.finished[task]))).factors.task

    def baseline_on(self, task: str) -> str | None:
        """Return the name of a task's baseline. The variants of a swept task share one."""
        return self.baseline.get(self.family(task)) if isinstance(self.baseline, dict) else self.baseline

    @cached_property
    def whole_curves(self) -> pd.DataFrame:
        """The rows of `curves` that are for a whole split, without the column `tag`.

        A run that an earlier version began has choices for its later steps only. Their mean would mislead.
        """
        curves = untagged(self.curves).astype(dict.fromkeys([*MODEL, "split", "metric"], str))
        begins, split_begins = (
            curves.groupby([*RUN, "split", *more])["step"].transform("min") for more in (["metric"], [])
        )
        partial = (begins > split_begins) & curves["metric"].astype(str).str.endswith("_choice")
        return curves[~partial].reset_index(drop=True)

    def without(self, column: str) -> "StudyFrames":
        """Leave out of the item tables the rows that a column marks, and any split that has no others.

        The remaining rows keep their numbers in the index.
        """
        items = {
            run: {
                split: each[~each[column]] if each[column].any() else each
                for split, each in splits.items()
                if not each[column].all()
            }
            for run, splits in self.items.items()
        }
        return replace(self, items=items)

    def record(self, task: str, model: str) -> RunRecord:
        """Return the record of a model's first finished seed."""
        return self.records[task, model]

    def item_tables(self, task: str, model: str, split: str) -> list[pd.DataFrame]:
        """Return the item table of each finished seed that was evaluated on the split."""
        runs = (self.items[task, model, run.seed] for run in self.finished[task][model])
        return [splits[split] for splits in runs if split in splits]

    def scored(self, models: Sequence[tuple[str, str]], split: str, metric: str) -> "Scored | None":
        """Return the scores of each task and model, on the items that all have. None if there are none."""
        tables = [
            [
                each
                for each in self.item_tables(*model, split)
                if metric in each and each[metric].notna().any()
            ]
            for model in models
        ]
        if not all(tables):
            return None
        columns = [each[metric] for seeds in tables for each in seeds]
        rows = reduce(pd.Index.intersection, (each.index for each in columns))
        scores = np.vstack([each.reindex(rows).to_numpy() for each in columns])
        sides = np.split(scores, np.cumsum([len(seeds) for seeds in tables])[:-1])
        return Scored(sides, tables[0][0].reindex(rows)).only(~np.isnan(scores).any(0))


@dataclass(frozen=True)
class Scored:
    """Several models' (seeds, items) scores on the same items, and the item table of one of their runs."""

    by_item: list[Matrix]
    items: pd.DataFrame

    def only(self, rows: np.ndarray) -> "Scored | None":
        """Return the items that a mask selects, or None if it selects none."""
        if not rows.any():
            return None
        return self if rows.all() else Scored([side[:, rows] for side in self.by_item], self.items[rows])

    @property
    def sides(self) -> list[Matrix]:
        """Each model's scores, `balanced` if the items come in groups."""
        return [scores for scores, _ in self._balanced]

    @property
    def clusters(self) -> Clusters:
        """The clusters of their columns."""
        return self._balanced[0][1]

    @cached_property
    def _balanced(self) -> list[tuple[Matrix, Clusters]]:
        names, groups = self.items[CLUSTER], self.items[GROUP]
        clusters = numbered(names.tolist()) if any(names.cat.categories) else None
        return [
            balanced(side, clusters, groups if any(groups.cat.categories) else ()) for side in self.by_item
        ]


def untagged(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that are for a whole split, without the column `tag`."""
    return frame[frame["tag"] == ""].drop(columns="tag").reset_index(drop=True)


def frame_of(rows: Iterable[Sequence[object]], columns: str) -> pd.DataFrame:
    """Make a DataFrame with the columns that a string names, even if there are no rows."""
    return pd.DataFrame(list(rows), columns=columns.split())


def rows_of(frame: pd.DataFrame) -> Iterator[Any]:
    """Iterate over a DataFrame's rows as named tuples."""
    # `itertuples` makes a class and a Series for each column, which is most of the time of a small report.
    return map(_row_type(tuple(frame.columns.tolist()))._make, frame.to_numpy(object).tolist())


@lru_cache(256)
def _row_type(columns: tuple[str, ...]) -> Any:
    return namedtuple("Row", columns, rename=True)


def groups_of(frame: pd.DataFrame, *columns: str) -> dict[Any, pd.DataFrame]:
    """Split a DataFrame by the value of one column or the tuple of several, in order of appearance."""
    return dict(iter(frame.groupby(list(columns) if len(columns) > 1 else columns[0], sort=False)))


def _groupable(values: Mapping[str, Any]) -> dict[str, Any]:
    """Turn lists and tables into JSON, since pandas cannot group by them."""
    return {
        key: json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
        for key, value in values.items()
    }


def with_factors(frame: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Add a column for each swept setting. A name that is taken gets `task.` or `model.` in front."""
    runs = runs.drop_duplicates(MODEL)
    sides = {
        "task": pd.DataFrame([_groupable(each.task_values) for each in runs["factors"]], index=runs.index),
        "model": pd.DataFrame([_groupable(each.model_values) for each in runs["factors"]], index=runs.index),
    }
    taken = {*frame.columns, *RUN} | (set(sides["task"]) & set(sides["model"]))
    named = [
        values.rename(columns={name: f"{side}.{name}" for name in taken}) for side, values in sides.items()
    ]
    return frame.astype(dict.fromkeys(MODEL, str)).merge(
        pd.concat([runs[MODEL], *named], axis=1), on=MODEL, how="left"
    )
