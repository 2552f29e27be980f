"""Verdicts in words: which rule a model chose, how many outputs are wholly right, and what it really does."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import pandas as pd

from headstart.analysis.conclusions import Conclusions
from headstart.analysis.frames import rows_of
from headstart.analysis.verdicts import NOT_TRANSFERRED, UNLEARNED, UNSEARCHED
from headstart.infra.text import listed
from headstart.report.wording import bounds, percent
from headstart.tasks.builtin import BUILTIN
from headstart.tasks.rules.description import ALL
from headstart.tasks.task import TARGET

_NOTABLE = 0.1  # the share of rows from which a second rule or an edit is mentioned
_LABELS = {
    "hierarchical": "Hierarchical",
    "linear": "Linear",
    "mixed": "Mixed",
    "neither": "Neither rule",
    "inconclusive": "Inconclusive",
    "unstable": "Unstable",
    NOT_TRANSFERRED: "Did not transfer to the new language",
    UNLEARNED: "Did not learn the task",
    "": "Learned the task",
}
_CHOICES = {
    "move-main": "fronts the main auxiliary",
    "move-first": "fronts the first auxiliary",
    "move-last": "fronts the last auxiliary",
    "move-object": "swaps the whole subject and the whole object",
    "move-second": "makes the second noun phrase the subject",
    "swap-at-verb": "swaps the words around the first verb",
    "agree-subject": "makes the verbs agree with their subjects",
    "agree-recent": "makes the verbs agree with the nearest noun",
    "agree-first-noun": "makes the verbs agree with the first noun",
}


class Account(NamedTuple):
    """What is said of the seeds of a model that share a verdict, and a row that is typical of them."""

    label: str
    text: str
    rule: str = ""
    example: Any = None

    def __str__(self) -> str:
        return f"{self.label}. {self.text}".strip()


def split_seeds(accounts: Sequence[Account]) -> str:
    """Return the words that come first if a model's seeds go with different rules."""
    return "Its seeds split. " * (len({each.rule for each in accounts}) > 1)


def label(run: Any) -> str:
    """Return a run's verdict in a few words, with the way that it leans."""
    if not run.rule or run.verdict in ("hierarchical", "linear"):
        return _LABELS[run.verdict]
    side = "hierarchical" if run.rule == run.correct else "linear"
    return f"{_LABELS[run.verdict]}, {'' if run.verdict == 'unstable' else 'leaning '}{side}"


def by_verdict(runs: Sequence[Any]) -> list[list[Any]]:
    """Group a model's rows of the verdicts by what they say, the commonest first."""
    groups: dict[tuple[str, str], list[Any]] = {}
    for run in runs:
        groups.setdefault((run.verdict, run.rule), []).append(run)
    return sorted(groups.values(), key=len, reverse=True)


def not_excluded(runs: Sequence[Any]) -> list[str]:
    """Return the rules that the rows cannot tell from that of these runs, with a shortcut in short."""
    rules = (rule for run in runs for rule in (*run.not_excluded, run.shortcut and "a shortcut"))
    return [*dict.fromkeys(filter(None, rules))]


def described(conclusions: Conclusions) -> pd.DataFrame:
    """Return the columns of verdicts.csv."""
    rules, texts = [], []
    for run in rows_of(conclusions.verdicts):
        shortcut = run.shortcut and f"shortcut: {run.shortcut.replace(';', 'semicolon')}"
        rules.append(";".join(filter(None, [*run.not_excluded, shortcut])))
        texts.append(str(account(conclusions, [run])) if run.verdict else "")
    frame = conclusions.verdicts.loc[:, :"whole"]
    return frame.assign(not_excluded=pd.array(rules, dtype=str), description=pd.array(texts, dtype=str))


def account(conclusions: Conclusions, runs: Sequence[Any], seeds: str = "") -> Account:
    """Describe some rows of the verdicts that say the same. `seeds` follows the verdict."""
    first = runs[0]
    if not first.splits:
        return Account(label(first) + seeds, "")
    builtin = conclusions.study.record(first.task, first.model).data.judge in BUILTIN

    def chooses(rule: str) -> str:
        if builtin and rule in _CHOICES:
            return _CHOICES[rule]
        return "makes the correct choice" if rule == TARGET else f"makes the choice of {rule}"

    shown = first.rule or first.correct
    parts = [f"It {chooses(shown)} in {_choice(runs)} of sentences"]
    for rule in first.others if first.verdict not in ("hierarchical", "linear") else ():
        if (share := fmean(run.others.get(rule, 0) for run in runs)) >= _NOTABLE:
            parts.append(f"{chooses(rule)} in {percent(share)}")
    right = fmean(run.right for run in runs)
    text = f"{', '.join(parts)}, {'but' if shown == first.correct and right < first.choice - 0.2 else 'and'} "
    sentences = [f"{text}{percent(right)} of its outputs are wholly right.", *_limits(runs)]
    edits = [
        conclusions.edits_by_split.get((run.task, run.model, run.seed, run.splits[0]), []) for run in runs
    ]
    # The wording of a built-in rule has already said what a model does that follows it.
    if not (builtin and fmean(run.whole for run in runs) >= 0.8):
        sentences += _edit(edits, first.splits[0])
    return Account(label(first) + seeds, " ".join(sentences), first.rule, _typical(edits))


def _choice(runs: Sequence[Any]) -> str:
    shares = [run.choice for run in runs]
    if len(runs) == 1:
        return f"{percent(shares[0])} {bounds(100 * runs[0].low, 100 * runs[0].high, 0)}"
    low, high = percent(min(shares)), percent(max(shares))
    return percent(fmean(shares)) + f" ({low} to {high} by seed)" * (low != high)


def _limits(runs: Sequence[Any]) -> Iterator[str]:
    """Where and when the choice was made, and what else would explain it."""
    first = runs[0]
    if failing := [run for run in runs if run.failure]:
        where = Counter(run.failure.where for run in failing).most_common(1)[0][0]
        there = [run.failure for run in failing if run.failure.where == where]
        right, n = sum(each.right for each in there), sum(each.n for each in there)
        some = f", in {len(there)} of these seeds" * (len(there) < len(runs))
        yield f"{where[0].upper()}{where[1:]}, {right:,} of {n:,} outputs have that choice{some}."
    if pd.notna(first.on_test):
        yield f"On test, {percent(fmean(run.on_test for run in runs))} are right."
    if first.verdict == "inconclusive":
        yield "More independent rows would settle it."
    if first.verdict == "unstable":
        yield "It had that choice at the selected checkpoint, but lost it at others."
    if all(steps := [run.since for run in runs]):
        later = f" in the earliest seed, and from {max(steps):,} in the latest" * (min(steps) < max(steps))
        yield f"On {first.splits[0]}, the rule held from step {min(steps):,}{later}."
    if UNSEARCHED in first.caveat:
        yield "Shortcuts were not searched for."
    if rules := not_excluded(runs):
        yield f"The rows do not exclude {listed(rules, 'or')}."


def _commonest(seeds: Sequence[Sequence[Any]]) -> list[Any]:
    """The rows of the edit that is the commonest in most seeds."""
    tops = [edits[0] for edits in seeds if edits and edits[0].edit]
    names = Counter(each.edit for each in sorted(tops, key=lambda each: -each.share))
    return [each for each in tops if each.edit == names.most_common(1)[0][0]]


def _typical(seeds: Sequence[Sequence[Any]]) -> Any:
    return next(iter(_commonest(seeds) or [each for edits in seeds for each in edits]), None)


def _edit(seeds: Sequence[Sequence[Any]], split: str) -> Iterator[str]:
    tops = _commonest(seeds)
    if not tops or (share := fmean(each.share for each in tops)) < _NOTABLE:
        yield from [f"No one edit describes many of its outputs on {split}."] * any(seeds)
        return
    if 2 * len(tops) < len(seeds):
        yield f"These seeds differ in their commonest edit on {split}."
        return
    some = f" in {len(tops)} of these seeds" * (len(tops) < len(seeds))
    yield f"Its commonest edit{some} {tops[0].edit} ({percent(share)} of {split})."
    divided = [
        sum(each.share * each.n for each in edits if each.structure != ALL) / edits[0].n or edits[0].share
        for edits in seeds
        if edits and edits[0] in tops
    ]
    if fmean(divided) >= share + _NOTABLE:
        yield f"One edit for each structure gives {percent(fmean(divided))} of those outputs."
