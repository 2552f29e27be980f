"""Scoring and comparing any systems' outputs against a gold file."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from headstart.analysis.items import complete, item_scores
from headstart.analysis.statistics import estimate, holm, paired_p
from headstart.infra.errors import InputError
from headstart.tasks.example import Example
from headstart.tasks.files import Prediction, read_predictions
from headstart.tasks.loading import locate, open_task, read_split
from headstart.tasks.scoring import means, signature
from headstart.tasks.task import Judgement, Task
from headstart.tasks.text import tokens

Report = dict[str, Any]


def score(
    gold: str | Path,
    predictions: str | Path | Sequence[str | Path],
    *,
    task: str | None = None,
    train: str | Path | None = None,
) -> Report:
    """Every metric of each prediction file, and a paired test of each two: what `score --json` prints.

    Args:
        gold: The examples, in any form that a study reads.
        predictions: One or more files with a prediction for each gold row, in the same order.
        task: The task whose metrics apply. Without one, only exact matches are counted.
        train: The training file, for tasks that split scores by whether a question was seen.
    """
    kind = open_task(locate(task, Path.cwd()).use if task else None)
    examples: Sequence[Example] = read_split(kind, Path(gold))
    if train:
        examples = kind.tag_splits({"train": read_split(kind, Path(train)), "test": examples})["test"]
    paths = [predictions] if isinstance(predictions, str | Path) else predictions
    systems = [(str(path), _judge_file(kind, examples, Path(path), gold)) for path in paths]
    comparisons = [each for a, b in combinations(systems, 2) for each in _compare(a, b, kind.headline)]
    for comparison, corrected in zip(
        comparisons, holm([each["p_value"] for each in comparisons]), strict=True
    ):
        comparison["p_corrected"] = corrected
    summaries = [_summary(name, examples, judged) for name, judged in systems]
    return {"systems": summaries, "comparisons": comparisons, "signature": signature(kind)}


def _judge_file(task: Task, examples: Sequence[Example], path: Path, gold: str | Path) -> list[Judgement]:
    predictions = read_predictions(path, markers=task.markers)
    while len(predictions) > len(examples) and predictions[-1] == Prediction(""):
        predictions.pop()  # blank lines at the end of the file
    if len(predictions) != len(examples):
        raise InputError(
            f"{path} has {len(predictions):,} predictions, but {gold} has {len(examples):,} rows. "
            "Give one prediction for each row, in the same order; an empty line is an empty prediction."
        )
    for row, (example, prediction) in enumerate(zip(examples, predictions, strict=True), 1):
        if prediction.source and tokens(prediction.source.lower()) != tokens(example.source.lower()):
            raise InputError(
                f"Prediction {row} of {path} is for {prediction.source!r}, but that row of {gold} is "
                f"{example.source!r}. Check that the files are of the same split and in the same order."
            )
    return [
        task.judge(example, prediction.text)
        for example, prediction in zip(examples, predictions, strict=True)
    ]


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
