"""From predictions to per-item scores to means, and the JSON lines in which they are saved."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from pydantic_core import from_json

from headstart.tasks.example import Example
from headstart.tasks.example import Predicted as Predicted
from headstart.tasks.rules.sentences import Row, spread
from headstart.tasks.rules.shortcuts import MOST_ROWS, Shortcut, find_shortcut
from headstart.tasks.task import TARGET as TARGET
from headstart.tasks.task import Judgement, Task
from headstart.version import __version__

MODEL_METRICS = ("truncated", "forced_choice", "forced_choice_untrained", "forced_choice_no_source")
"""The metrics that come from the model, whatever the task."""
_OPTIONAL = (
    "cluster",
    "item",
    "layout",
)  # stored only where a row has them, so that other rows keep their hash
_MOST_RARE_TAGS, _RARE_BELOW = 100, 5


class Score(NamedTuple):
    """A metric's mean over the `n` rows to which it applies: those with `tag`, or all if that is empty."""

    metric: str
    tag: str
    value: float
    n: int


def judge(task: Task, predicted: Predicted) -> Judgement:
    """Return the task's judgement, with the metrics that only a model can supply."""
    judgement = task.judge(predicted.example, predicted.text)
    scores = dict(judgement.scores)
    if predicted.truncated is not None:
        scores["truncated"] = float(predicted.truncated)
    if TARGET in predicted.log_probs:
        scores["forced_choice"] = _prefers_target(predicted.log_probs)
    scores |= {f"forced_choice_{name}": _prefers_target(each) for name, each in predicted.controls.items()}
    return Judgement(scores, judgement.category, judgement.tree, judgement.other_rivals, judgement.group)


def rule_row(example: Example, judgement: Judgement, rule: str) -> Row:
    """Return what the analysis of rules needs of a row. `rule` names the correct one."""
    outputs = (rule, example.target), *example.rivals.items(), *judgement.other_rivals.items()
    return Row(example.source, judgement.tree, example.tags, outputs)


def shortcut_in(
    splits: Mapping[str, Sequence[Example]], judgement: Callable[[str, int], Judgement], rule: str
) -> Shortcut:
    """Search the rows that have rivals. `judgement` gives that of any prediction for a split's numbered row."""
    rows = {}
    for name, examples in sorted(splits.items()):
        asked = list({row.source: at for at, row in enumerate(examples) if row.rivals}.values())
        sample = (asked[at] for at in spread(len(asked), MOST_ROWS))
        rows[name] = [rule_row(examples[at], judgement(name, at), rule) for at in sample]
    return find_shortcut(rows)


def _prefers_target(log_probs: Mapping[str, float]) -> float:
    own, rival = log_probs[TARGET], max(value for name, value in log_probs.items() if name != TARGET)
    return 0.5 if own == rival else float(own > rival)


def free_text(rows_by_tag: Mapping[str, int]) -> set[str]:
    """Return the tags that are not scored: those of a few rows each, from a column with many such, as of glosses."""
    rare = {
        tag: tag.partition("=")[0] if "=" in tag else ""
        for tag, rows in rows_by_tag.items()
        if rows < _RARE_BELOW
    }
    columns = Counter(rare.values())
    return {tag for tag, column in rare.items() if columns[column] > _MOST_RARE_TAGS}


def means(judged: Iterable[tuple[Example, Judgement]]) -> list[Score]:
    """Return each metric's mean over all rows, and over the rows of each tag. Every group counts the same."""
    judged = list(judged)
    ignored = free_text(Counter(tag for example, _ in judged for tag in example.tags))
    totals: defaultdict[tuple[str, str, str], float] = defaultdict(float)
    counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    alike = Counter((example.tags, each.group, tuple(each.scores.items())) for example, each in judged)
    for (tags, group, scores), rows in alike.items():
        for tag in {"", *tags} - ignored:
            for metric, value in scores:
                totals[tag, metric, group] += value * rows
                counts[tag, metric][group] += rows
    return [
        Score(metric, tag, fmean(totals[tag, metric, group] / n for group, n in sizes.items()), sizes.total())
        for (tag, metric), sizes in sorted(counts.items())
    ]


def signature(task: Task, version: str | None = None) -> str:
    """Return what two scores must share to be comparable. `version` is that of older rows."""
    return f"task:{task.name}|version:{version or task.version}|norm:{task.normalisation}|headstart:{__version__}"


def example_record(example: Example) -> dict[str, Any]:
    """Return the example as it is stored in JSON."""
    return {
        "source": example.source,
        "target": example.target,
        "marker": example.marker,
        "language": example.language,
        "tags": list(example.tags),
        "rivals": dict(sorted(example.rivals.items())),
    } | {key: value for key in _OPTIONAL if (value := getattr(example, key))}


def example_from(record: Mapping[str, Any]) -> Example:
    """Return the example that `example_record` stored."""
    texts = record["source"], record["target"], record["marker"], record["language"]
    return Example(
        *texts,
        tuple(record["tags"]),
        record["rivals"],
        **{key: record[key] for key in _OPTIONAL if key in record},
    )


def prediction_line(predicted: Predicted, judgement: Judgement) -> str:
    """Return a line of a predictions file."""
    example = example_record(predicted.example)
    record = {
        "source": example["source"],
        "target": example["target"],
        "prediction": predicted.text,
    } | example
    record |= {"truncated": predicted.truncated, "log_probs": dict(predicted.log_probs)}
    record |= {"controls": predicted.controls} if predicted.controls else {}
    record |= {"scores": dict(judgement.scores), "category": judgement.category}
    record |= {"tree": judgement.tree} if judgement.tree else {}
    record |= {"other_rivals": judgement.other_rivals} if judgement.other_rivals else {}
    record |= {"group": judgement.group} if judgement.group else {}
    return json.dumps(record, ensure_ascii=False) + "\n"


def parse_prediction_line(line: str) -> tuple[Predicted, Judgement]:
    """Read a line of a predictions file."""
    record = from_json(line)  # faster than json.loads
    predicted = Predicted(
        example_from(record),
        record["prediction"],
        record["truncated"],
        record["log_probs"],
        record.get("controls", {}),
    )
    rules = record.get("tree", ""), record.get("other_rivals", {}), record.get("group", "")
    return predicted, Judgement(record["scores"], record["category"], *rules)
