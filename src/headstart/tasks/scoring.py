"""From predictions to per-item scores to means, and the JSON lines in which they are saved."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from headstart.tasks.example import Example
from headstart.tasks.task import Judgement, Task
from headstart.version import __version__

TARGET = "target"


@dataclass(frozen=True, slots=True)
class Predicted:
    """What a model made of one example.

    Attributes:
        truncated: Whether the output reached the length limit. None if that is unknown.
        log_probs: Of the `target` and of each rival's output by rule, on rows where they differ.
    """

    example: Example
    text: str
    truncated: bool | None = None
    log_probs: Mapping[str, float] = field(default_factory=dict)


class Score(NamedTuple):
    """A metric's mean over the `n` rows to which it applies: those with `tag`, or all if that is empty."""

    metric: str
    tag: str
    value: float
    n: int


def judge(task: Task, predicted: Predicted) -> Judgement:
    """The task's judgement, with the metrics that only a model can supply."""
    judgement = task.judge(predicted.example, predicted.text)
    scores = dict(judgement.scores)
    if predicted.truncated is not None:
        scores["truncated"] = float(predicted.truncated)
    if predicted.log_probs:
        own = predicted.log_probs[TARGET]
        rival = max(value for name, value in predicted.log_probs.items() if name != TARGET)
        scores["forced_choice"] = 0.5 if own == rival else float(own > rival)
    return Judgement(scores, judgement.category)


def means(judged: Iterable[tuple[Example, Judgement]]) -> list[Score]:
    totals: defaultdict[tuple[str, str], float] = defaultdict(float)
    counts: Counter[tuple[str, str]] = Counter()
    alike = Counter((example.tags, tuple(judgement.scores.items())) for example, judgement in judged)
    for (tags, scores), rows in alike.items():
        for tag in {"", *tags}:
            for metric, value in scores:
                totals[tag, metric] += value * rows
                counts[tag, metric] += rows
    return [Score(metric, tag, totals[tag, metric] / n, n) for (tag, metric), n in sorted(counts.items())]


def signature(task: Task) -> str:
    """What two scores must share to be comparable."""
    return f"task:{task.name}|version:{task.version}|norm:{task.normalisation}|headstart:{__version__}"


def example_record(example: Example) -> dict[str, Any]:
    return {
        "source": example.source,
        "target": example.target,
        "marker": example.marker,
        "language": example.language,
        "tags": list(example.tags),
        "rivals": dict(sorted(example.rivals.items())),
    }


def example_from(record: Mapping[str, Any]) -> Example:
    texts = record["source"], record["target"], record["marker"], record["language"]
    return Example(*texts, tuple(record["tags"]), record["rivals"])


def prediction_line(predicted: Predicted, judgement: Judgement) -> str:
    example = example_record(predicted.example)
    record = {
        "source": example["source"],
        "target": example["target"],
        "prediction": predicted.text,
    } | example
    record |= {"truncated": predicted.truncated, "log_probs": dict(predicted.log_probs)}
    record |= {"scores": dict(judgement.scores), "category": judgement.category}
    return json.dumps(record, ensure_ascii=False) + "\n"


def parse_prediction_line(line: str) -> tuple[Predicted, Judgement]:
    record = json.loads(line)
    predicted = Predicted(
        example_from(record), record["prediction"], record["truncated"], record["log_probs"]
    )
    return predicted, Judgement(record["scores"], record["category"])
