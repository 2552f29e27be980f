"""Test suites as in SyntaxGym: claims about the surprisal of regions of a sentence, across conditions.

A row is one `Item`. A prediction is `holds`, or has a line for each claim that fails.
"""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import TYPE_CHECKING, Any

from headstart.files.columns import Chosen, Columns, slug
from headstart.files.examples import Examples
from headstart.files.faults import excerpt, fault
from headstart.files.regions import suite_in
from headstart.files.suites import Sentence, SuiteFile, open_suite
from headstart.infra.errors import InputError, suggest
from headstart.tasks.example import Example, Item, Predicted
from headstart.tasks.formulas import parse
from headstart.tasks.scored import ScoredTask
from headstart.tasks.task import Judgement, RegionScore

if TYPE_CHECKING:
    from headstart.models.model import Model

HOLDS = "holds"
_BIT = math.log(2)
_KEYS = ("item", "condition", "region", "regions", "sentence", "prediction", "suite")
_METRICS: dict[str, Callable[[Sequence[float]], float]] = {
    "sum": math.fsum,
    "mean": fmean,
    "median": median,
    "max": max,
    "min": min,
    "range": lambda bits: max(bits) - min(bits),
}


def region_spans(regions: Sequence[str]) -> list[tuple[int, int]]:
    """Return where each region is in its sentence, in which a space follows each that is not empty."""
    spans, start = [], 0
    for text in regions:
        spans.append((start, start + len(text)))
        start += len(text) + bool(text)
    return spans


class Suite(ScoredTask):
    """Test suites from a user's file."""

    name = "suite"
    description = 'Your own suite of items, conditions and regions, named in a study as suite = "FILE"'
    headline = ("suite_accuracy",)
    start_token = True
    """Whether a causal checkpoint reads one even where its tokenizer adds none."""

    def read(self, path: Path, columns: Chosen, **how: Any) -> Examples:
        """Return a row for each item, once its formulas are known to fit it."""
        if other := columns.keys() - _KEYS:
            raise InputError(f"A suite has no {min(other)} column. {suggest(min(other), _KEYS)}")
        opened = open_suite(path, columns, how.get("encoding"))
        file = opened if isinstance(opened, SuiteFile) else suite_in(opened)
        if file.metric not in _METRICS:
            raise fault(path, None, f"there is no metric {file.metric!r}. {suggest(file.metric, _METRICS)}")
        suites: dict[str, dict[str, list[Sentence]]] = {}
        for each in file.sentences:
            suites.setdefault(each.suite or path.stem, {}).setdefault(each.item, []).append(each)
        found, rows = Examples(), []
        for name, items in suites.items():
            conditions = {each.condition for sentences in items.values() for each in sentences}
            for sentences, item, tags in _items(name, [*items.values()], file.metric):
                first, labels = sentences[0], {**sentences[0].labels, "item": item["name"], "suite": name}
                for formula in item["formulas"]:
                    try:
                        _check(formula, item, conditions)
                    except InputError as error:
                        lines = (each.line for each in file.sentences if formula in each.formulas)
                        raise fault(path, next(lines), str(error)) from None
                tags = [f"suite={name}"] * (len(suites) > 1) + tags
                found.append(
                    Example(Example("", "", item=item).sentences[0], "", tags=tuple(tags), item=item)
                )
                rows.append((first.line or 0, Columns(tuple(labels)), [*labels.values()]))
        found.rows, found.columns, first_item = rows, rows[0][1], _item(found[0])
        condition, texts = next(iter(first_item["conditions"].items()))
        found.summary = (
            f"{len(found):,} items; conditions: {', '.join(first_item['conditions'])}; "
            f"regions: {', '.join(first_item['regions'].values())}. First, in {condition}: {' | '.join(texts)[:200]!r}"
        )
        return found

    def warnings(self, examples: Sequence[Example]) -> list[str]:
        """Also warn of a suite with nothing to test, of tested regions that are empty, and of loose punctuation."""
        found, items = super().warnings(examples), list(map(_item, examples))
        if bare := [item["suite"] for item in items if not item["formulas"]]:
            found.append(
                f"{bare[0]} has no formula, so it gets surprisals and no suite_accuracy. Add a column formula, "
                "with a claim such as (3;%match%) < (3;%mismatch%)."
            )
        empty = [
            f"region {number} of {condition} in item {item['name']}"
            for item in items
            for number, condition in _tested(item)
            if not _text(item, number, condition)
        ]
        if empty:
            found.append(
                f"A formula names {len(empty):,} empty regions, such as {empty[0]}. Each counts as 0 bits."
            )
        regions = (texts for item in items for texts in item["conditions"].values())
        if loose := next(
            (texts for texts in regions if any(re.match(r"[,.;:?!]|'\w", each) for each in texts[1:])), None
        ):
            found.append(
                f"Regions are joined with spaces, so the model reads {' '.join(filter(None, loose))[:200]!r}. "
                "For no space before a mark, move it to the end of the region before."
            )
        return found

    def evaluate(self, model: "Model", rows: Sequence[Example]) -> list[Predicted]:
        """Return each region's log-probability, and the claims that fail."""
        sentences = list(dict.fromkeys(text for row in rows for text in row.sentences))
        scored = dict(
            zip(
                sentences, model.score_sentences(sentences, spaces=False, start=self.start_token), strict=True
            )
        )
        found = []
        for row in rows:
            item, log_probs = _item(row), {}
            for (condition, texts), sentence in zip(item["conditions"].items(), row.sentences, strict=True):
                tokens, regions = scored[sentence].by_token(), scored[sentence].by_region(region_spans(texts))
                for number, region in zip(item["regions"], regions, strict=True):
                    losses = [-each.log_prob for each in tokens if region.start <= each.end <= region.end]
                    log_probs[f"{condition}_{number}"] = (
                        -_METRICS[item["metric"]](losses) if region.text else 0.0
                    )
            found.append(Predicted(row, _outcome(item, log_probs), log_probs=log_probs))
        return found

    def judge(self, example: Example, prediction: str) -> Judgement:
        """An item is right if all its formulas hold. Of several, each has a metric too."""
        item = _item(example)
        scores = {"suite_accuracy": float(prediction == HOLDS)} if (count := len(item["formulas"])) else {}
        failed = {line.partition(":")[0] for line in prediction.split("\n")}
        for number in range(1, count + 1) if count > 1 else ():
            scores[f"formula_{number}"] = float(f"formula {number} fails" not in failed)
        category = "untested" if not count else "correct" if prediction == HOLDS else "fails"
        return Judgement(scores, category, group=item["suite"])

    def surprisals(self, predicted: Predicted) -> Sequence[RegionScore]:
        """Return each region's surprisal in each condition."""
        item = _item(predicted.example)
        tested = {number for number, _ in _tested(item)}
        return [
            RegionScore(
                item["suite"],
                item["name"],
                condition,
                name,
                int(number),
                text,
                0.0 - predicted.log_probs[f"{condition}_{number}"] / _BIT,
                number in tested,
                json.dumps(item["factors"][condition], ensure_ascii=False),
            )
            for condition, texts in item["conditions"].items()
            for (number, name), text in zip(item["regions"].items(), texts, strict=True)
        ]


def _item(example: Example) -> Item:
    if not example.item:
        raise InputError("A suite's rows come from a file. Give its path.")
    return example.item


def _items(
    suite: str, items: Sequence[Sequence[Sentence]], metric: str
) -> Iterator[tuple[Sequence[Sentence], Item, list[str]]]:
    """Each item of one suite, with the tags that all its conditions share."""
    every = [each for sentences in items for each in sentences]
    regions = dict(sorted({region.number: region.name for each in every for region in each.regions}.items()))
    factors = _factors(every)
    own = [list(dict.fromkeys(text for each in sentences for text in each.formulas)) for sentences in items]
    # A formula that is typed once, beside the first item, is for all of them.
    shared = [] if all(own) else list(dict.fromkeys(text for formulas in own for text in formulas))
    for sentences, formulas in zip(items, own, strict=True):
        texts = {
            each.condition: {region.number: region.text for region in each.regions} for each in sentences
        }
        item = Item(
            suite=suite,
            name=sentences[0].item,
            regions={str(number): name for number, name in regions.items()},
            conditions={name: [each.get(number, "") for number in regions] for name, each in texts.items()},
            factors={name: factors[name] for name in texts},
            formulas=list(shared or formulas),
            metric=metric,
        )
        values = {name: {each.labels[name] for each in sentences} - {""} for name in sentences[0].labels}
        tags = [
            f"{slug(name)}={min(found)}"
            for name, found in values.items()
            if len(found) == 1 and name not in factors[sentences[0].condition]
        ]
        yield sentences, item, tags


def _factors(sentences: Sequence[Sentence]) -> dict[str, dict[str, str]]:
    """Each condition's levels: its cells in the columns that it decides, or else the parts of its name."""
    first = {each.condition: each.labels for each in reversed(sentences)}
    names = [
        name
        for name in sentences[0].labels
        if all(each.labels[name] == first[each.condition][name] != "" for each in sentences)
        and 1 < len({labels[name] for labels in first.values()}) < len(first)
    ]
    if len(names) < 2:
        for separator in "_-./ ":
            parts = {condition: condition.split(separator) for condition in first}
            sizes = [len(set(levels)) for levels in zip(*parts.values(), strict=False)]
            if (
                {*map(len, parts.values())} == {len(sizes)}
                and min(sizes) > 1
                and math.prod(sizes) == len(parts)
                and len(sizes) > 1
            ):
                return {
                    key: {f"factor_{at}": level for at, level in enumerate(each, 1)}
                    for key, each in parts.items()
                }
    return {condition: {name: labels[name] for name in names} for condition, labels in first.items()}


def _numbers(item: Item, region: str) -> list[str]:
    """The regions that a formula means by a number, a name or `*`."""
    if region == "*":
        return list(item["regions"])
    if (number := region.lstrip("0") or "0") in item["regions"]:
        return [number]
    return [number for number, name in item["regions"].items() if name.casefold() == region.casefold()]


def _text(item: Item, number: str, condition: str) -> str:
    return item["conditions"][condition][list(item["regions"]).index(number)]


def _tested(item: Item) -> list[tuple[str, str]]:
    named = (each for formula in item["formulas"] for each in parse(formula).regions() if each[0] != "*")
    return list(dict.fromkeys((_numbers(item, region)[0], condition) for region, condition in named))


def _check(formula: str, item: Item, conditions: set[str]) -> None:
    for region, condition in parse(formula).regions():
        names = f"the formula names ({region};%{condition}%), but"
        if condition not in item["conditions"]:
            advice = suggest(condition, item["conditions"])
            if condition in conditions:
                advice = f"It has {', '.join(item['conditions'])}. Add that condition, or remove the item."
            raise InputError(f"{names} item {item['name']} has no condition {excerpt(condition)}. {advice}")
        if region != "*" and len(_numbers(item, region)) != 1:
            known = ", ".join(
                key if key == name else f"{key} ({name})" for key, name in item["regions"].items()
            )
            raise InputError(f"{names} there is no one region {region}. The regions are {known}.")
        if item["metric"] != "sum" and not all(
            _text(item, each, condition) for each in _numbers(item, region)
        ):
            raise InputError(
                f"{names} that is empty in item {item['name']}, and so has no {item['metric']}. Fill it in, or use sum."
            )


def _outcome(item: Item, log_probs: Mapping[str, float]) -> str:
    def bits(region: str, condition: str) -> float:
        return -sum(log_probs[f"{condition}_{number}"] for number in _numbers(item, region)) / _BIT

    failing = (
        f"formula {number} fails: {claim}"
        for number, formula in enumerate(item["formulas"], 1)
        for claim in parse(formula).failing(bits)
    )
    return "\n".join(failing) or HOLDS * bool(item["formulas"])
