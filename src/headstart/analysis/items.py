"""What is kept of one run's predictions on one split: a table of item scores, and a few rows to show."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from headstart.analysis.trivial import trivial_scores
from headstart.infra.text import tokens
from headstart.tasks.rules.choice import chosen_rules, words_of
from headstart.tasks.rules.description import MOST_ROWS, describe
from headstart.tasks.rules.sentences import Row, clutter, sentences_of, spread
from headstart.tasks.scoring import Predicted, Score, free_text, means, rule_row
from headstart.tasks.task import Judgement, Task, metric_name

FORCED_CHOICE = ("forced_choice", "forced_choice_untrained", "forced_choice_no_source")
MOST_SHOWN = 300

# The columns of an item table that are no metric.
TAGS = "@tags"  # a JSON list
LANGUAGE = "@language"
CLUSTER = "@cluster"  # shared by rows that are not independent, and empty for a row that is
GROUP = "@group"  # as in `Judgement`
COPY = "@copy"  # whether the target is the source
REPEAT = "@repeat"  # whether an earlier row has the same source
OUTPUT = "@output "  # and a rule's name: a number that rules with the same output share, or -1 for no output
FOLLOWS = "@follows "  # and a rule's name: whether the whole prediction is that rule's output
CHOSE = "@chose "  # and a rule's name: whether the prediction makes that rule's choice
TREE = "@tree"  # the source's tree without its words, or empty


@dataclass(frozen=True, slots=True)
class Shown:
    """One prediction for the report's browser of examples."""

    split: str
    predicted: Predicted
    category: str


@dataclass(frozen=True)
class ScoredSplit:
    """One run's results on one split.

    Attributes:
        items: A row for each item. It has the headline, rival and forced-choice metrics, with NaN where one
            does not apply, and the columns named above. The correct rule comes first.
        scores: The mean of every metric, also by tag.
        categories: How many predictions have each leading error.
        rival_metrics: Those of the rivals that the rows themselves hold.
        shown: Some predictions of every category, in an order that may be cut anywhere.
        sample: The shortest row on which most rules differ: its `source`, `outputs` by rule, `prediction` and
            `category`. The predictions have no part in choosing it.
        fingerprint: A hash of the rows' texts. It leaves out the tags, since `seen` depends on the training rows.
        edits: Structure, edit, share and n as in `Described`, then its example's source, prediction and target.
        regions: The fields of each `RegionScore`.
    """

    items: pd.DataFrame
    scores: list[Score]
    categories: dict[str, int]
    rival_metrics: list[str]
    shown: list[Shown]
    sample: dict[str, object]
    fingerprint: str
    edits: list[tuple[object, ...]]
    regions: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Scoring:
    """What decides a split's item table, besides the predictions. `task` is None for a user's own code."""

    task: Task | None
    headline: Sequence[str]
    rule: str
    rivals: Sequence[str]


def score_split(
    split: str, judged: Sequence[tuple[Predicted, Judgement]], scoring: Scoring, undescribed: Set[int]
) -> ScoredSplit:
    """Reduce the judged predictions of a split to what the analysis needs. Edits leave out the `undescribed`."""
    task, examples = scoring.task or Task(), [predicted.example for predicted, _ in judged]
    stored = sorted({rule for example in examples for rule in example.rivals})
    rival_metrics = sorted(map(metric_name, stored))
    scores = means((predicted.example, judgement) for predicted, judgement in judged)
    found = {score.metric for score in scores}
    metrics = dict.fromkeys([*scoring.headline, *rival_metrics, *filter(found.__contains__, FORCED_CHOICE)])
    rows = [
        _rules_of(rule_row(predicted.example, judgement, scoring.rule)) for predicted, judgement in judged
    ]
    columns: dict[str, Any] = {
        metric: np.array([judgement.scores.get(metric, np.nan) for _, judgement in judged], float)
        for metric in metrics
    }
    tags = {each: json.dumps(each) for each in {example.tags for example in examples}}
    columns[TAGS] = pd.Categorical([tags[example.tags] for example in examples])
    columns[LANGUAGE] = pd.Categorical([example.language for example in examples])
    columns[CLUSTER] = pd.Categorical(list(map(task.cluster, examples)))
    columns[GROUP] = pd.Categorical([judgement.group for _, judgement in judged])
    columns |= trivial_scores(task, [predicted for predicted, _ in judged])
    columns[COPY] = np.array([row.copy for row in rows])
    columns[REPEAT] = pd.Series([(each.source, each.marker) for each in examples]).duplicated().to_numpy()
    rivals, edits = [name for name in dict.fromkeys([*scoring.rivals, *stored]) if name != scoring.rule], []
    for rule in [scoring.rule, *rivals] if rivals else ():
        columns[OUTPUT + rule] = np.array([row.groups.get(rule, -1) for row in rows], np.int16)
        exact = "exact_match" if rule == scoring.rule else f"{metric_name(rule)}_exact"
        columns[FOLLOWS + rule] = _met(judged, rows, rule, exact, _follows)
        columns[CHOSE + rule] = _met(judged, rows, rule, f"{metric_name(rule)}_choice", _chooses)
    if rivals:
        columns[TREE] = pd.Categorical([judgement.tree for _, judgement in judged])
        wanted = ~columns[REPEAT]
        edits = _edits(judged, rows, [at for at in np.flatnonzero(wanted).tolist() if at not in undescribed])

    at = max(
        range(len(rows)),
        key=lambda at: (
            "deeper" not in examples[at].tags,
            not rows[at].copy,
            rows[at].distinct,
            -clutter(examples[at].source.split()) if rivals else 0,
        ),
    )
    sample: dict[str, object] = {
        "source": examples[at].source,
        "outputs": rows[at].outputs,
        "distinct": rows[at].distinct,
        "prediction": judged[at][0].text,
        "category": judged[at][1].category,
    }
    categories = dict(Counter(judgement.category for _, judgement in judged))
    texts = json.dumps([(each.source, each.target, each.marker) for each in examples])
    shown, fingerprint = _varied(split, judged), hashlib.sha256(texts.encode()).hexdigest()
    regions = [each for predicted, _ in judged for each in task.surprisals(predicted)]
    return ScoredSplit(
        pd.DataFrame(columns), scores, categories, rival_metrics, shown, sample, fingerprint, edits, regions
    )


def rules_in(items: pd.DataFrame) -> list[str]:
    """Return the names of the rules in an item table, the correct one first."""
    return [column.removeprefix(OUTPUT) for column in items.columns if column.startswith(OUTPUT)]


def tag_sizes(items: pd.DataFrame) -> Counter[str]:
    """Return how many items have each tag that is scored."""
    sizes: Counter[str] = Counter()
    for tags, count in items[TAGS].value_counts().items():
        sizes.update(dict.fromkeys(json.loads(str(tags)), count))
    for tag in free_text(sizes):
        del sizes[tag]
    return sizes


def tagged(items: pd.DataFrame, tag: str) -> np.ndarray:
    """Return which items have the tag."""
    holders = np.array([tag in json.loads(tags) for tags in items[TAGS].cat.categories])
    rows: np.ndarray = holders[items[TAGS].cat.codes.to_numpy()]
    return rows


@dataclass(frozen=True, slots=True)
class _Rules:
    """The rules' outputs for one row. Equal outputs are in one group, and the target's group is 0."""

    row: Row
    outputs: Mapping[str, str]
    groups: Mapping[str, int]
    distinct: int
    copy: bool


@lru_cache(1 << 15)  # all the runs of a task have the same rows
def _rules_of(row: Row) -> _Rules:
    seen: dict[tuple[str, ...], int] = {}
    groups = {rule: seen.setdefault(tuple(tokens(text)), len(seen)) for rule, text in row.outputs}
    return _Rules(row, dict(row.outputs), groups, len(seen), tuple(tokens(row.source)) == next(iter(seen)))


def _met(
    judged: Sequence[tuple[Predicted, Judgement]],
    rows: Sequence[_Rules],
    rule: str,
    metric: str,
    fallback: Callable[[_Rules, str, str], bool],
) -> np.ndarray:
    """The task's own metric decides, since it may accept several forms. Saved scores may lack the metric."""
    return np.array(
        [
            judgement.scores[metric] == 1
            if metric in judgement.scores
            else row.distinct > 1 and rule in row.outputs and fallback(row, rule, predicted.text)
            for (predicted, judgement), row in zip(judged, rows, strict=True)
        ]
    )


def _follows(row: _Rules, rule: str, text: str) -> bool:
    return tokens(text) == tokens(row.outputs[rule])


def _chooses(row: _Rules, rule: str, text: str) -> bool:
    return rule in chosen_rules(row.row.source, row.outputs, text)


def _edits(
    judged: Sequence[tuple[Predicted, Judgement]], rows: Sequence[_Rules], wanted: Sequence[int]
) -> list[tuple[object, ...]]:
    """Describe the rows that were made to tell the rules apart. On others, no name of an edit could be trusted."""
    asked = [at for at in wanted if any(map(rows[at].groups.get, judged[at][0].example.rivals))]
    sample = [asked[at] for at in spread(len(asked), MOST_ROWS)]
    predicted = [judged[at][0] for at in sample]
    found = describe(
        sentences_of(tuple(rows[at].row for at in sample)), [words_of(each.text) for each in predicted]
    )
    return [
        (*each[:4], shown.example.source, shown.text, shown.example.target)
        for each in found
        for shown in [predicted[each.example]]
    ]


def _varied(split: str, judged: Sequence[tuple[Predicted, Judgement]]) -> list[Shown]:
    """The first rows of each category in turn, so that rare errors appear too."""
    groups: dict[str, list[Shown]] = {}
    for predicted, judgement in judged:
        if len(group := groups.setdefault(judgement.category, [])) < MOST_SHOWN:
            group.append(Shown(split, predicted, judgement.category))
    return [each for each in chain.from_iterable(zip_longest(*groups.values())) if each][:MOST_SHOWN]
