"""An audit of a task's rows, before anything is trained on them.

A check fails only when it would make the results meaningless. What the standard corpora do is a warning.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from headstart.tasks.example import Example
from headstart.tasks.task import Splits, Task
from headstart.tasks.text import tokens

Status = Literal["pass", "warn", "fail"]
_Problem = tuple[Status, str]
_Input = tuple[str, str, str]


@dataclass(frozen=True, slots=True)
class Finding:
    """One result of a check. A check that finds nothing gives one `pass`; others give one per split."""

    check: str
    status: Status
    message: str


def check_data(task: Task, splits: Splits) -> list[Finding]:
    """Run every check on the rows that a study would train on and evaluate."""
    inputs = {name: [_input(example) for example in rows] for name, rows in splits.items()}
    results = {
        "overlap": (_overlap(splits, inputs), "No source is in two splits."),
        "duplicates": (_duplicates(splits, inputs), "No split repeats a row."),
        "conflicting-targets": (_conflicts(splits, inputs), "Each source has one target."),
        "rule-given-away": (_giveaways(splits), "No train or dev row tells the correct rule from a rival."),
        "inseparable-rows": (_inseparable(task, splits), "No generalisation row fits a rival rule."),
        "unseen-words": (_unseen_words(splits, inputs), "Every word that is evaluated occurs in train."),
    }
    with_rivals = [name for name, rows in splits.items() if any(row.rivals for row in rows)]
    if not {"train", "dev"}.intersection(with_rivals):
        results["rule-given-away"] = (iter(()), "No train or dev row has a rival rule to compare.")
    if not any(map(_is_gen, with_rivals)):
        results["inseparable-rows"] = (iter(()), "No gen row has a rival rule to compare.")
    if "train" not in splits:
        results["unseen-words"] = (iter(()), "There is no train split to compare.")
    findings = []
    for check, (problems, all_clear) in results.items():
        findings += [Finding(check, *problem) for problem in problems] or [Finding(check, "pass", all_clear)]
    return findings


def _is_gen(split: str) -> bool:
    return "gen" in split.replace("_", "-").split("-")


def _normal(text: str) -> str:
    return " ".join(tokens(text))


def _same(first: str, second: str) -> bool:
    return first == second or tokens(first) == tokens(second)


def _input(example: Example) -> _Input:
    """What a model is given. The same sentence under another marker is another input."""
    return _normal(example.source), example.marker, example.language


def _count(rows: Sequence[Example], split: str, splits: Splits) -> str:
    return f"{len(rows):,} of {len(splits[split]):,} {split} rows"


def _quote(example: Example) -> str:
    return _short(f"{example.source} {example.marker}".rstrip())


def _short(text: str) -> str:
    return f'"{text}"' if len(text) <= 200 else f'"{text[:197]}..."'


def _overlap(splits: Splits, inputs: dict[str, list[_Input]]) -> Iterator[_Problem]:
    names = sorted(splits, key=lambda name: (name != "train", name != "dev"))
    known = {name: set(keys) for name, keys in inputs.items()}
    for earlier, later in combinations(names, 2):
        seen = [row for row, key in zip(splits[later], inputs[later], strict=True) if key in known[earlier]]
        if not seen:
            continue
        found = f"{_count(seen, later, splits)} have a source that is also in {earlier}"
        found += f", such as {_quote(seen[0])}."
        if earlier == "train" and later != "dev" and len(seen) == len(splits[later]):
            yield "fail", f"{found} Its scores would measure only memory. Hold its rows out of train."
        elif earlier == "dev":
            yield "warn", f"{found} Checkpoints are selected on dev, which favours them on these rows."
        else:
            yield "warn", found


def _duplicates(splits: Splits, inputs: dict[str, list[_Input]]) -> Iterator[_Problem]:
    for name, rows in splits.items():
        counts = Counter(inputs[name])
        seen, repeats = set(), []
        for row, key in zip(rows, inputs[name], strict=True):
            if counts[key] > 1:
                pair = (key, _normal(row.target))
                if pair in seen:
                    repeats.append(row)
                seen.add(pair)
        if repeats:
            yield (
                "warn",
                f"{_count(repeats, name, splits)} repeat an earlier row, such as {_quote(repeats[0])}.",
            )


def _conflicts(splits: Splits, inputs: dict[str, list[_Input]]) -> Iterator[_Problem]:
    first: dict[_Input, tuple[str, Example]] = {}
    conflicts: dict[_Input, tuple[str, Example]] = {}
    for name, rows in splits.items():
        for row, key in zip(rows, inputs[name], strict=True):
            if not _same(first.setdefault(key, (name, row))[1].target, row.target):
                conflicts.setdefault(key, (name, row))
    if conflicts:
        key, (name, row) = next(iter(conflicts.items()))
        other_name, other = first[key]
        yield (
            "warn",
            f"{len(conflicts):,} of {len(first):,} sources have more than one target. For example, "
            f"{_quote(row)} has {_short(other.target)} in {other_name} and {_short(row.target)} in {name}.",
        )


def _giveaways(splits: Splits) -> Iterator[_Problem]:
    """Rows that a rival gets wrong. In dev they steer the choice of checkpoint towards the correct rule."""
    for name in ("train", "dev"):
        telling = [
            row
            for row in splits.get(name, ())
            if any(not _same(output, row.target) for output in row.rivals.values())
        ]
        deliberate = [row for row in telling if "disambiguating" in row.tags]
        accidental = [row for row in telling if "disambiguating" not in row.tags]
        if deliberate:
            yield (
                "pass",
                f"{_count(deliberate, name, splits)} are tagged disambiguating, and give the rule away "
                f"on purpose, such as {_quote(deliberate[0])}.",
            )
        if accidental:
            row = accidental[0]
            rule = next(rule for rule, output in row.rivals.items() if not _same(output, row.target))
            yield (
                "warn",
                f"{_count(accidental, name, splits)} give the rule away: for example, {rule} is wrong on "
                f"{_quote(row)}. Success on gen would not show a model's own bias. "
                "Remove them, or tag them disambiguating if that is meant.",
            )


def _inseparable(task: Task, splits: Splits) -> Iterator[_Problem]:
    for name, rows in splits.items():
        if not _is_gen(name):
            continue
        rules = dict.fromkeys(rule for row in rows for rule in row.rivals)
        blind = {rule: _blind_rows(task, rows, rule) for rule in rules}
        hopeless = all(
            len(by_metric.get(None, ())) == sum(rule in row.rivals for row in rows)
            for rule, by_metric in blind.items()
        )
        for rule, by_metric in blind.items():
            for metric, found in by_metric.items():
                start = f"{_count(found, name, splits)} cannot separate the correct rule from {rule}"
                if metric is None:
                    advice = " Give it rows on which the rules differ." if hopeless else ""
                    message = f"{start}, as both give the same output, such as {_quote(found[0])}.{advice}"
                    yield "fail" if hopeless else "warn", message
                else:
                    yield (
                        "warn",
                        f"{start} on {metric}, though the outputs differ, such as {_quote(found[0])}.",
                    )


def _blind_rows(task: Task, rows: Sequence[Example], rule: str) -> dict[str | None, list[Example]]:
    """The rows on which a rival scores as the correct rule does: by headline metric, or None for all."""
    blind: dict[str | None, list[Example]] = {}
    for row in rows:
        if rule not in row.rivals:
            continue
        if _same(row.rivals[rule], row.target):
            blind.setdefault(None, []).append(row)
            continue
        rival = task.judge(row, row.rivals[rule]).scores
        # A rival earns full marks on its own metric too, but there the correct output earns none.
        if earned := [metric for metric in task.headline if rival.get(metric) == 1]:
            correct = task.judge(row, row.target).scores
            for metric in earned:
                if correct.get(metric) == 1:
                    blind.setdefault(metric, []).append(row)
    return blind


def _unseen_words(splits: Splits, inputs: dict[str, list[_Input]]) -> Iterator[_Problem]:
    known: set[str] = set()
    for row, (source, marker, _) in zip(splits["train"], inputs["train"], strict=True):
        known.update(source.split(), row.target.split(), (marker,))
    # Tokenising the vocabulary is far quicker than tokenising every target.
    known = {token for word in known for token in tokens(word)}
    for name, rows in splits.items():
        if name == "train":
            continue
        unseen: Counter[str] = Counter()
        affected = []
        for row, (source, marker, _) in zip(rows, inputs[name], strict=True):
            if words := {*source.split(), *tokens(row.target), *tokens(marker)} - known:
                unseen.update(sorted(words))
                affected.append(row)
        if affected:
            commonest = ", ".join(_short(word) for word, _ in unseen.most_common(5))
            yield (
                "warn",
                f"{_count(affected, name, splits)} have words not in train ({len(unseen):,} in all), "
                f"such as {commonest}. A model trained from scratch cannot know these.",
            )
