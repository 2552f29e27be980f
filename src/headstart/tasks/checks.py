"""An audit of a task's rows, before anything is trained on them.

A check fails only when it would make the results meaningless. What the standard corpora do is a warning.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import Literal

from headstart.infra.garbage import no_garbage_collection
from headstart.infra.text import tokens
from headstart.tasks.example import Example
from headstart.tasks.scoring import shortcut_in
from headstart.tasks.task import TARGET, Splits, Task

Status = Literal["pass", "warn", "fail"]
_Problem = tuple[Status, str]
_Input = tuple[str, str, str]
_MOST_WORDS, _MOST_CHARACTERS = 2000, 20_000
_DRAWS_JUDGED = 2000


@dataclass(frozen=True, slots=True)
class Finding:
    """One result of a check. A check that finds nothing gives one `pass`; others give one per split."""

    check: str
    status: Status
    message: str


def check_size(splits: Splits) -> list[Finding]:
    """Fail each split with a row that would exhaust a network's memory, which grows as the square of its length."""
    found = []
    for name, rows in splits.items():
        for number, row in enumerate(rows, 1):
            texts = (row.source, row.target)
            characters = max(map(len, texts))
            words = max(len(text.split()) for text in texts) if characters > _MOST_WORDS else 0
            if words > _MOST_WORDS or characters > _MOST_CHARACTERS:
                message = (
                    f"Row {number:,} of {name} has {words:,} words and {characters:,} characters: {_quote(row)}. A "
                    f"source or a target may have {_MOST_WORDS:,} and {_MOST_CHARACTERS:,}. Split or remove the row."
                )
                found.append(Finding("row-size", "fail", message))
                break
    return found


@no_garbage_collection()
def check_data(
    task: Task, splits: Splits, *, for_networks: bool = True, drawn: bool = False
) -> list[Finding]:
    """Run every check on the rows that a study would train on and evaluate. `drawn` rows are random draws."""
    if for_networks and (too_large := check_size(splits)):
        return too_large
    inputs = {name: [_input(example) for example in rows] for name, rows in splits.items()}
    results = {
        "overlap": (_overlap(splits, inputs), "No source is in two splits."),
        "duplicates": (_duplicates(splits, inputs), "No split repeats a row."),
        "conflicting-targets": (_conflicts(splits, inputs), "Each source has one target."),
        "rule-given-away": (
            _giveaways(splits),
            "No train or dev row tells the correct rule from a main rival.",
        ),
        "inseparable-rows": (_inseparable(task, splits, drawn), "No generalisation row fits a main rival."),
        "unseen-words": (_unseen_words(splits, inputs), "Every word that is evaluated occurs in train."),
    }
    with_rivals = [name for name, rows in splits.items() if any(row.rivals for row in rows)]
    if not {"train", "dev"}.intersection(with_rivals):
        results["rule-given-away"] = (iter(()), "No train or dev row has a rival rule to compare.")
    if not any(map(_is_gen, with_rivals)):
        results["inseparable-rows"] = (iter(()), "No gen row has a rival rule to compare.")
    if "train" not in splits:
        results["unseen-words"] = (iter(()), "There is no train split to compare.")
    if not task.trains:  # its sources are not questions with one answer
        del results["conflicting-targets"]
    findings = []
    for check, (problems, all_clear) in results.items():
        findings += [Finding(check, *problem) for problem in problems] or [Finding(check, "pass", all_clear)]
    if with_rivals:
        findings.append(Finding("shortcut", *_shortcut(task, splits)))
    return findings


def _shortcut(task: Task, splits: Splits) -> _Problem:
    """Search the rows that are evaluated, as the report does."""
    rule, tested = task.rule or TARGET, {name: rows for name, rows in splits.items() if name != "train"}
    found = shortcut_in(tested, lambda name, at: task.judge(row := tested[name][at], row.target), rule)
    if found.rule:
        return "warn", (
            f"The rows cannot tell {rule} from this rule, which needs no syntax: {found.rule}. It makes the right "
            f"choice on {found.share:.0%} of {found.n:,} held-out rows, and in every structure. Only rows on "
            "which it fails can exclude it."
        )
    rows = [row for each in tested.values() for row in each if row.rivals]
    contested = any(output != row.target for row in rows for output in row.rivals.values())
    for rival in task.rivals if contested else ():
        if all(_same(task.rival_outputs(row).get(rival, ""), row.target) for row in reversed(rows)):
            return "warn", f"The rows cannot tell {rule} from {rival}, which gives the target on all of them."
    if not found.n:
        return "pass", "None was searched for: the rows are too few, or do not show where the rules act."
    return "pass", f"No short rule over positions, neighbours, distances or spelling passes for {rule}."


def _is_gen(split: str) -> bool:
    return "gen" in split.replace("_", "-").split("-")


def _normal(text: str) -> str:
    return " ".join(map(_normal_word, text.split()))


@lru_cache(maxsize=2**16)
def _normal_word(word: str) -> str:
    """Words repeat, so looking them up is quicker than tokenising each sentence."""
    return " ".join(tokens(word))


def _same(first: str, second: str) -> bool:
    return first == second or _normal(first) == _normal(second)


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
                pair = (key, *map(_normal, row.sentences[1:]))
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


def _inseparable(task: Task, splits: Splits, drawn: bool) -> Iterator[_Problem]:
    for name in filter(_is_gen, splits):
        rules = dict.fromkeys(rule for row in splits[name] for rule in row.rivals)
        contested = {rule: [row for row in splits[name] if rule in row.rivals] for rule in rules}
        hopeless = all(_same(row.rivals[rule], row.target) for rule in rules for row in contested[rule])
        for rule, rows in contested.items():
            by_metrics = defaultdict(list)
            # Judging a row means parsing it. A fault that the first random draws lack is too rare to matter.
            sound = drawn and not any(_metrics_met_by_both(task, row, rule) for row in rows[:_DRAWS_JUDGED])
            for row in rows:
                if _same(row.rivals[rule], row.target):
                    by_metrics["at all, as both give the same output"].append(row)
                elif not sound and (metrics := _metrics_met_by_both(task, row, rule)):
                    by_metrics[f"on {' or '.join(metrics)}, though the outputs differ"].append(row)
            for how, blind in by_metrics.items():
                found = f"{_count(blind, name, splits)} cannot separate the correct rule from {rule} {how}"
                found += f", such as {_quote(blind[0])}."
                if hopeless:
                    yield "fail", f"{found} Give it rows on which the rules differ."
                else:
                    yield "warn", found


def _metrics_met_by_both(task: Task, row: Example, rule: str) -> list[str]:
    """The headline metrics on which the rival's output and the correct one both earn full marks."""
    rival = task.judge(row, row.rivals[rule]).scores
    met = [metric for metric in task.headline if rival.get(metric) == 1]
    correct = task.judge(row, row.target).scores if met else {}
    return [metric for metric in met if correct.get(metric) == 1]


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
            if words := {*source.split(), *_normal(f"{row.target} {marker}").split()} - known:
                unseen.update(sorted(words))
                affected.append(row)
        if affected:
            commonest = ", ".join(_short(word) for word, _ in unseen.most_common(5))
            yield (
                "warn",
                f"{_count(affected, name, splits)} have words not in train ({len(unseen):,} in all), "
                f"such as {commonest}. A model whose vocabulary is the words of train cannot know these.",
            )
