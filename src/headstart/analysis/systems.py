"""Scoring and comparing any systems' outputs against a gold file."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, compress
from pathlib import Path
from typing import Any

import numpy as np

from headstart.analysis.exposure import Exposure, met_in
from headstart.analysis.statistics import (
    Clusters,
    Matrix,
    balanced,
    compare_outputs,
    estimate,
    holm,
    numbered,
)
from headstart.analysis.trivial import trivial_scores
from headstart.files.alignment import read_predictions
from headstart.tasks.example import Example
from headstart.tasks.loading import locate, open_task, read_split, require_clusters
from headstart.tasks.scoring import Predicted, means, signature
from headstart.tasks.task import Judgement, Task

Report = dict[str, Any]


def score(
    gold: str | Path,
    predictions: str | Path | Sequence[str | Path],
    *,
    task: str | None = None,
    train: str | Path | None = None,
    columns: Mapping[str, str | int] | None = None,
    encoding: str | None = None,
) -> Report:
    """Score each prediction file and test each two against each other, as `score --json` does.

    Args:
        gold: The examples, in any form that a study reads.
        predictions: One or more files with a prediction for each gold row, in the same order.
        task: The task whose metrics apply. Without one, only exact matches are counted.
        train: The training file, to score the rows that are in it apart, under the tag `seen`.
        columns: Role -> a column's name or its number from 1. `prediction` is about the prediction files.
        encoding: Of the gold, the training file and any predictions that are not Unicode. None detects it.
    """
    kind = open_task(locate(task, Path.cwd()).use if task else None)
    gold_rows = read_split(kind, Path(gold), columns=columns, encoding=encoding, keep_rows=True)
    require_clusters(columns or {}, [gold_rows])
    examples: Sequence[Example] = gold_rows
    if train:
        trained = read_split(kind, Path(train), columns=columns, encoding=encoding)
        examples = kind.tag_splits({"train": trained, "test": examples})["test"]
        examples = list(Exposure(met_in(trained, examples)).tagged(examples))
    paths = [predictions] if isinstance(predictions, str | Path) else predictions
    texts = [
        read_predictions(Path(path), gold_rows, (columns or {}).get("prediction"), encoding) for path in paths
    ]
    return score_outputs(kind, examples, list(zip(map(str, paths), texts, strict=True)))


def score_outputs(
    task: Task, examples: Sequence[Example], outputs: Sequence[tuple[str, Sequence[str]]]
) -> Report:
    """Return what `score` does, given each system's name and its texts in the order of the examples."""
    systems = [
        (name, [task.judge(*each) for each in zip(examples, texts, strict=True)]) for name, texts in outputs
    ]
    clusters = np.array(list(map(task.cluster, examples)), object)
    comparisons = [
        each for a, b in combinations(systems, 2) for each in _compare(a, b, task.headline, clusters)
    ]
    corrected = holm([each["p_value"] for each in comparisons])
    comparisons = [each | {"p_corrected": p} for each, p in zip(comparisons, corrected, strict=True)]
    summaries = [_summary(name, examples, judged, clusters) for name, judged in systems]
    report = {"systems": summaries, "comparisons": comparisons, "signature": signature(task)}
    trivial = trivial_scores(task, [Predicted(row, "") for row in examples])
    return report | {name.split()[0].lstrip("@"): float(each.mean()) for name, each in trivial.items()}


def _common(
    systems: Sequence[Sequence[Judgement]], metric: str, clusters: np.ndarray
) -> tuple[Matrix, Clusters]:
    """Each system's scores on the rows to which a metric applies for all of them."""
    values = np.array([[each.scores.get(metric, np.nan) for each in judged] for judged in systems], float)
    rows = ~np.isnan(values).any(0)
    return balanced(
        values[:, rows], numbered(clusters[rows]), compress((each.group for each in systems[0]), rows)
    )


def _summary(
    name: str, examples: Sequence[Example], judged: Sequence[Judgement], clusters: np.ndarray
) -> Report:
    scores = means(zip(examples, judged, strict=True))
    whole = [each for each in scores if not each.tag]
    by_tag: dict[str, dict[str, Mapping[str, float]]] = {}
    for each in scores:
        if each.tag:
            by_tag.setdefault(each.tag, {})[each.metric] = {"value": each.value, "n": each.n}
    return {
        "name": name,
        "n": len(examples),
        "metrics": {each.metric: each.value for each in whole},
        "intervals": {
            each.metric: [*estimate(*_common([judged], each.metric, clusters))[1:]] for each in whole
        },
        "rows": {each.metric: each.n for each in whole},
        "by_tag": by_tag,
        "categories": dict(Counter(each.category for each in judged).most_common()),
    }


def _compare(
    a: tuple[str, Sequence[Judgement]],
    b: tuple[str, Sequence[Judgement]],
    metrics: Sequence[str],
    clusters: np.ndarray,
) -> Iterator[Report]:
    for metric in metrics:
        (one, other), together = _common([a[1], b[1]], metric, clusters)
        if one.size:
            found = compare_outputs(one, other, together)
            yield {
                "a": a[0],
                "b": b[0],
                "metric": metric,
                "difference": found.difference,
                "p_value": found.p_value,
            }
