"""Which rule each run followed. docs/statistics.md defines every verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from headstart.analysis.frames import IN_DISTRIBUTION, RUN, StudyFrames, frame_of, groups_of, rows_of
from headstart.analysis.items import FOLLOWS, OUTPUT, REPEAT, rules_in, tagged
from headstart.analysis.learning import FITTED, is_zero_shot, transformed
from headstart.analysis.statistics import Estimate, binomial
from headstart.tasks.task import metric_name

CREDITED = 0.8
"""The share of whole outputs that a rule must be shown to explain."""
UNSTEADY = 0.25
"""The share of checkpoints that may clearly fall short of that."""
MINORITY = 0.1
"""The share at which a second rule makes a run mixed."""
NO_DEV = "without a dev split, it was not checked whether the task was learned"
UNLEARNED = "did not learn the task"
NOT_TRANSFERRED = "did not transfer"
UNCHECKED = "too few checkpoints were traced after the task was learned to show that the rule is steady"


class _Verdict(NamedTuple):
    verdict: str
    rule: str = ""
    not_excluded: str = ""
    caveat: str = ""


@dataclass(frozen=True)
class _Evidence:
    """The rows that verdicts rest on: by rule, its group of equal outputs, and whether it was followed."""

    splits: list[str]
    groups: dict[str, np.ndarray]
    followed: dict[str, np.ndarray]
    split_of: np.ndarray  # each row's index in `splits`

    def separating(self, rule: str, other: str) -> np.ndarray:
        one, two = self.groups[rule], self.groups[other]
        rows: np.ndarray = (one != two) & (one >= 0) & (two >= 0)
        return rows

    def against(self, rule: str) -> dict[str, tuple[Estimate, int]]:
        """For each rule that some rows separate from this one: its share on them, and their number."""
        found = {other: self.followed[rule][self.separating(rule, other)] for other in self.groups}
        return {
            other: (binomial(float(rows.mean()), len(rows)), len(rows))
            for other, rows in found.items()
            if len(rows)
        }

    def by_split(self, values: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        """The values of these rows, for each split that has any."""
        return [values[rows & (self.split_of == at)] for at in np.unique(self.split_of[rows])]

    def share(self, values: np.ndarray, rows: np.ndarray) -> float:
        """The mean over these rows, in which each split counts equally whatever its size."""
        return float(np.mean([each.mean() for each in self.by_split(values, rows)]))

    def rules_out(self, rule: str) -> bool:
        """Whether some split clearly shows that the rule was not followed."""
        return any(
            binomial(float(rows.mean()), len(rows)).high < CREDITED
            for other in self.groups
            for rows in self.by_split(self.followed[rule], self.separating(rule, other))
        )


def _evidence(splits: Mapping[str, pd.DataFrame]) -> _Evidence | None:
    """None if no rows set one rule against another. Deeper embedding tests length, not the rule."""
    usable = [split for split, items in splits.items() if rules_in(items)]
    names = (
        [split for split in usable if split in ("gen", "challenge")]
        or [split for split in usable if split not in IN_DISTRIBUTION]
        or [split for split in usable if split != "dev"]
    )
    rules = dict.fromkeys(rule for split in names for rule in rules_in(splits[split]))
    kept = {split: ~(tagged(splits[split], "deeper") | splits[split][REPEAT].to_numpy()) for split in names}

    def joined(column: str, absent: Any) -> np.ndarray:
        parts = (
            np.broadcast_to(splits[split].get(column, absent), len(rows))[rows]
            for split, rows in kept.items()
        )
        return np.concatenate(list(parts))

    groups = {rule: joined(OUTPUT + rule, -1) for rule in rules}
    if not any((each > 0).any() for each in groups.values()):
        return None
    split_of = np.repeat(np.arange(len(names)), [rows.sum() for rows in kept.values()])
    return _Evidence(names, groups, {rule: joined(FOLLOWS + rule, False) for rule in rules}, split_of)


def verdicts(study: StudyFrames, learning: pd.DataFrame, learned_curves: pd.DataFrame) -> pd.DataFrame:
    """Return task, model, seed, verdict, rule, not_excluded, caveat, for each finished run.

    The verdict is empty for a run that learned a task with no rival rules.
    """
    failed = set(map(tuple, rows_of(learning.loc[~learning["learned"], RUN])))
    checked = set(map(tuple, rows_of(learning[RUN])))
    curves = groups_of(learned_curves[~learned_curves["split"].isin(("train", "dev"))], *RUN)
    rows = []
    for task, models in study.finished.items():
        for run in (run for runs in models.values() for run in runs):
            key = task, run.model, run.seed
            found = _Verdict(UNLEARNED) if key in failed else _verdict(run, study.items[key], curves.get(key))
            ungated = NO_DEV if found.verdict and key not in checked else ""
            caveats = found.caveat, ungated, run.record.caveat and f"{run.model} {run.record.caveat}"
            rows.append((*key, *found._replace(caveat="; ".join(filter(None, caveats)))))
    return frame_of(rows, "task model seed verdict rule not_excluded caveat")


def _verdict(run: Any, splits: Mapping[str, pd.DataFrame], curve: pd.DataFrame | None) -> _Verdict:
    if not (evidence := _evidence(splits)):
        return _Verdict("")
    if is_zero_shot(splits) and not _transferred(splits, evidence, run.record.data.headline[0]):
        return _Verdict(NOT_TRANSFERRED)
    correct = next(iter(evidence.groups))
    shares = {rule: evidence.against(rule) for rule in evidence.groups}
    candidates = {
        rule: each
        for rule, each in shares.items()
        if (rule == correct or correct in each) and not evidence.rules_out(rule)
    }
    for rule, each in candidates.items():
        if all(share.low >= CREDITED for share, _ in each.values()):
            short = _fell_short(curve, evidence.splits[0], rule, correct, run.selected_step)
            if short and (short[-1] or sum(short) > UNSTEADY * len(short)):
                return _Verdict("unstable")
            untested = ";".join(other for other in evidence.groups if other != rule and other not in each)
            caveat = UNCHECKED if (run.steps or run.record.members) and len(short) < 2 else ""
            return _Verdict("hierarchical" if rule == correct else "linear", rule, untested, caveat)
    if any(all(share.high >= CREDITED for share, _ in each.values()) for each in candidates.values()):
        return _Verdict("inconclusive")
    return _Verdict("mixed" if _mixed(evidence) else "neither")


def _fell_short(curve: pd.DataFrame | None, split: str, rule: str, correct: str, selected: int) -> list[bool]:
    """For each checkpoint that had learned the task, whether it clearly did not follow the rule."""
    if curve is None:
        return []
    curve = curve[curve["split"] == split]
    names = ["exact_match"] if rule == correct else [f"{metric_name(rule)}_exact", metric_name(rule)]
    metric = next((name for name in names if (curve["metric"] == name).any()), None)
    points = {
        point.step: binomial(point.value, point.n)
        for point in rows_of(curve[curve["metric"] == metric].sort_values("step"))
    }
    # An older curve may count fewer forms of a rival's output than the predictions were scored with.
    bar = min(CREDITED, points[selected].mean) if rule != correct and selected in points else CREDITED
    return [step != selected and point.high < bar for step, point in points.items()]


def _transferred(splits: Mapping[str, pd.DataFrame], evidence: _Evidence, metric: str) -> bool:
    """Whether most outputs in the new language are right on familiar structures, or else follow some rule."""
    if "test" in splits:
        return bool(transformed(splits["test"])[metric].mean() >= FITTED)
    return bool(np.any(list(evidence.followed.values()), 0).mean() >= FITTED)


def _mixed(evidence: _Evidence) -> bool:
    """Whether the outputs follow rules, but not the same one throughout."""
    followed = evidence.followed
    contested = np.any([groups > 0 for groups in evidence.groups.values()], 0)
    if evidence.share(np.any(list(followed.values()), 0), contested) <= 0.5:
        return False
    return any(
        rows.any() and min(evidence.share(followed[rule], rows) for rule in (one, two)) >= MINORITY
        for one, two in combinations(followed, 2)
        for rows in [evidence.separating(one, two)]
    )


def rule_shares(study: StudyFrames) -> pd.DataFrame:
    """Return task, model, seed, splits, rule, rival, n, correct, followed, for each rival of each run.

    On the `n` rows that separate the rival from the correct `rule`, `correct` is the share of outputs that
    are the rule's, and `followed` the share that are the rival's. Both are NaN if there are no such rows.
    """
    rows = []
    for key, splits in study.items.items():
        if evidence := _evidence(splits):
            correct, *rivals = evidence.groups
            for rival in rivals:
                n = int((separating := evidence.separating(correct, rival)).sum())
                shares = (
                    evidence.followed[rule][separating].mean() if n else np.nan for rule in (correct, rival)
                )
                rows.append((*key, " and ".join(evidence.splits), correct, rival, n, *shares))
    return frame_of(rows, "task model seed splits rule rival n correct followed")


def agreement(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Return task, model, verdict, rule, not_excluded, and how many `seeds` got it, the commonest first."""
    groups = verdicts.groupby(["task", "model", "verdict", "rule", "not_excluded"], sort=False)
    counts = groups.size().rename("seeds").reset_index()
    order = counts.groupby(["task", "model"], sort=False).ngroup()
    return counts.iloc[np.lexsort((-counts["seeds"], order))].reset_index(drop=True)
