"""Scoring and comparing any systems' outputs against a gold file."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from headstart.analysis.items import complete, item_scores
from headstart.analysis.statistics import estimate, holm, paired_p
from headstart.tasks.example import Example
from headstart.tasks.files import read_predictions
from headstart.tasks.loading import locate, open_task, read_split
from headstart.tasks.scoring import means, signature
from headstart.tasks.task import Judgement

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
        train: The training file, for tasks that split scores by whether a question was seen.
        columns: Role -> a column's name or its number from 1. `prediction` is about the prediction files.
        encoding: Of all the files. It is detected for each if left out.
    """
    kind = open_task(locate(task, Path.cwd()).use if task else None)
    gold_rows = read_split(kind, Path(gold), columns=columns, encoding=encoding)
    examples: Sequence[Example] = gold_rows
    if train:
        seen = read_split(kind, Path(train), columns=columns, encoding=encoding)
        examples = kind.tag_splits({"train": seen, "test": examples})["test"]
    paths = [predictions] if isinstance(predictions, str | Path) else predictions
    texts = [
        read_predictions(Path(path), gold_rows, (columns or {}).get("prediction"), encoding) for path in paths
    ]
    systems = [
        (str(path), list(map(kind.judge, examples, each))) for path, each in zip(paths, texts, strict=True)
    ]
    comparisons = [each for a, b in combinations(systems, 2) for each in _compare(a, b, kind.headline)]
    for comparison, corrected in zip(
        comparisons, holm([each["p_value"] for each in comparisons]), strict=True
    ):
        comparison["p_corrected"] = corrected
    summaries = [_summary(name, examples, judged) for name, judged in systems]
    return {"systems": summaries, "comparisons": comparisons, "signature": signature(kind)}


def _summary(name: str, examples: Sequence[Example], judged: Sequence[Judgement]) -> Report:
    scores = means(zip(examples, judged, strict=True))
    items = item_scores(judged, (each.metric for each in scores if not each.tag))
    by_tag: dict[str, dict[str, Mapping[str, float]]] = {}
    for each in scores:
        if each.tag:
            by_tag.setdefault(each.tag, {})[each.metric] = {"value": each.value, "n": each.n}
    return {
        "name": name,
        "n": len(examples),
        "metrics": {each.metric: each.value for each in scores if not each.tag},
        "intervals": {metric: list(estimate(complete(each))[1:]) for metric, each in items.items()},
        "rows": {each.metric: each.n for each in scores if not each.tag},
        "by_tag": by_tag,
        "categories": dict(Counter(each.category for each in judged).most_common()),
    }


def _compare(
    a: tuple[str, Sequence[Judgement]], b: tuple[str, Sequence[Judgement]], metrics: Sequence[str]
) -> Iterator[Report]:
    first, second = item_scores(a[1], metrics), item_scores(b[1], metrics)
    for metric in metrics:
        one, other = np.split(complete(np.vstack([first[metric], second[metric]])), 2)
        if one.size:
            difference = float(one.mean() - other.mean())
            yield {
                "a": a[0],
                "b": b[0],
                "metric": metric,
                "difference": difference,
                "p_value": paired_p(one, other),
            }
