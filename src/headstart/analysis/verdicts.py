"""Which rule each run chose. docs/verdicts.md defines every verdict."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from headstart.analysis.choices import Choices
from headstart.analysis.frames import RUN, RunKey, StudyFrames, frame_of, groups_of, rows_of
from headstart.analysis.learning import LEARNED_CORPUS, is_zero_shot, transformed
from headstart.analysis.statistics import binomial
from headstart.tasks.rules.shortcuts import Shortcut
from headstart.tasks.rules.structures import CREDITED, Failure
from headstart.tasks.task import metric_name

SURE = 0.7
"""What the lower end of a credited share's interval must reach."""
UNSTEADY = 0.25
"""The share of later checkpoints at which a rule that held may clearly fall short."""
UNLEARNED = "did not learn the task"
NOT_TRANSFERRED = "did not transfer"
SHORTCUT = "shortcut: "
"""Begins the name of a shortcut in `not_excluded`."""
NO_DEV = "without a dev split, it was not checked whether the task was learned"
UNSEARCHED = "no shortcut was searched for, as the rows are too few or do not show where the rules act"
UNJUDGED = (
    "a split that sets the rules against each other has no row that the model can read and has not seen"
)


class Verdict(NamedTuple):
    """What is concluded of one run. Shares are of the rows on which the rules differ.

    Attributes:
        choice: The share with the choice of `rule`, or of the correct rule if `rule` is empty.
        whole: The share whose whole output follows that rule.
        correct: The name of the correct rule.
        right: The share that is wholly right.
        right_choice: The share with the correct rule's choice.
        rival_choice: The share with only a rival's.
        others: By rule, the share that has its choice and not that of `rule`.
        failure: A structure on which the choice of `rule` is a minority.
        since: The step from which the rule held on the first of the `splits`, or 0 if that is unknown.
    """

    verdict: str
    rule: str = ""
    not_excluded: str = ""
    caveat: str = ""
    choice: float = np.nan
    low: float = np.nan
    high: float = np.nan
    whole: float = np.nan
    correct: str = ""
    right: float = np.nan
    right_choice: float = np.nan
    rival_choice: float = np.nan
    others: Mapping[str, float] = {}
    failure: Failure | None = None
    since: int = 0
    splits: tuple[str, ...] = ()


def verdicts(
    study: StudyFrames, runs: Mapping[RunKey, Choices], learning: pd.DataFrame, learned_curves: pd.DataFrame
) -> pd.DataFrame:
    """Return task, model, seed and the fields of `Verdict`, for each finished run.

    The verdict is empty for a run that learned a task with no rival rules.
    """
    failed = set(map(tuple, rows_of(learning.loc[~learning["learned"], RUN])))
    checked = set(map(tuple, rows_of(learning[RUN])))
    curves = groups_of(learned_curves[~learned_curves["split"].isin(("train", "dev"))], *RUN)
    rows = []
    for task, models in study.finished.items():
        for run in (run for seeds in models.values() for run in seeds):
            key = task, run.model, run.seed
            if key in failed or key not in runs:
                found = Verdict(UNLEARNED if key in failed else "")
            elif not _transferred(study.items[key], runs[key], run.record.data.headline[0]):
                found = Verdict(NOT_TRANSFERRED)
            else:
                found = _over_training(_verdict(runs[key], run.shortcut), run, curves.get(key))
            ungated = NO_DEV if found.verdict and key not in checked else ""
            caveats = found.caveat, ungated, run.record.caveat and f"{run.model} {run.record.caveat}"
            rows.append((*key, *found._replace(caveat="; ".join(filter(None, caveats)))))
    return frame_of(rows, " ".join([*RUN, *Verdict._fields]))


def _verdict(choices: Choices, shortcut: Shortcut) -> Verdict:
    correct, chose = choices.rules[0], choices.chose
    unjudged = not all(rows.any() for _, rows in choices.tables.values())
    if not len(chose[correct]):
        return Verdict("inconclusive", caveat=UNJUDGED)
    # A rival that often gives the target must also be chosen where it does not.
    tested = {rule: [choices.applies(rule), choices.separating(correct, rule)] for rule in choices.rules[1:]}
    shares = {correct: choices.share(correct, choices.applies(correct))} | {
        rule: min(choices.share(rule, each) for each in rows)
        for rule, rows in tested.items()
        if rows[1].any()
    }
    rule = max(shares, key=lambda name: shares[name].mean)
    some_choice = np.any(list(chose.values()), 0)
    share, failure = shares[rule], choices.failure(rule)
    if rule == correct:
        failure = failure or _outvoted(choices, {rival: rows[1] for rival, rows in tested.items()})
    blocked = failure is not None and (
        rule == correct or failure.where in map("on {}".format, choices.tables)
    )
    if share.mean >= CREDITED and not (blocked and failure and failure.clear):
        sure = share.low >= SURE and not blocked and not unjudged
        word = "inconclusive" if not sure else "hierarchical" if rule == correct else "linear"
    elif share.high >= CREDITED and share.low <= 0.5:
        word, rule = "inconclusive", ""
    elif share.low > 0.5:
        word = "mixed"
    else:
        word, rule = "mixed" if some_choice.mean() > 0.5 else "neither", ""

    shown = rule or correct
    rows = choices.applies(shown)
    found = choices.share(shown, rows)
    untested = [
        other for other in chose if rule and other != rule and not choices.separating(rule, other).any()
    ]
    if rule == correct and shortcut.rule and found.low <= binomial(shortcut.share, shortcut.n).high:
        untested.append(SHORTCUT + shortcut.rule.replace(";", "semicolon"))
    # An output that fits both rules, since two words are spelled alike, counts for the run's own rule.
    right_choice = chose[correct] & ~(chose[shown] & choices.separating(correct, shown))
    return Verdict(
        word,
        rule,
        ";".join(untested),
        UNJUDGED if unjudged else UNSEARCHED if word == "hierarchical" and not shortcut.n else "",
        *found,
        whole=choices.followed(shown)[rows].mean(),
        correct=correct,
        right=choices.followed(correct).mean(),
        right_choice=right_choice.mean(),
        rival_choice=(some_choice & ~right_choice).mean(),
        others={
            other: (each & ~chose[shown] & (other == correct or ~chose[correct])).mean()
            for other, each in chose.items()
        },
        failure=failure if rule else None,
        splits=choices.splits_testing(shown),
    )


def _outvoted(choices: Choices, separating: Mapping[str, np.ndarray]) -> Failure | None:
    """The few rows that test one rival must not be outvoted by the many that do not."""
    correct = choices.rules[0]
    for rival, rows in separating.items():
        if rows.any() and (share := choices.share(correct, rows)).mean <= 0.5:
            right, n = int(choices.chose[correct][rows].sum()), int(rows.sum())
            return Failure(f"where {rival} is wrong", right, n, share.high < CREDITED)
    return None


def _over_training(found: Verdict, run: Any, curve: pd.DataFrame | None) -> Verdict:
    """Add the step from which a credited rule held, or call the run unstable if it fell."""
    if found.verdict not in ("hierarchical", "linear") or curve is None or not run.steps:
        return found
    curve, name = curve[curve["split"] == found.splits[0]], metric_name(found.rule)
    # An older curve has no choices, and the one-word metric comes closest.
    older = [*run.record.data.headline[1:2], "exact_match"] if found.rule == found.correct else [name]
    metric = next((each for each in (f"{name}_choice", *older) if (curve["metric"] == each).any()), None)
    points = list(rows_of(curve[curve["metric"] == metric].sort_values("step")))
    short = {point.step: binomial(point.value, point.n).high < CREDITED for point in points}
    if short.get(run.selected_step, True):
        return found
    held = [point.step for point in points if point.value >= CREDITED or point.step == run.selected_step]
    later = [fell for step, fell in short.items() if step >= held[0]]
    if later[-1] or sum(later) > UNSTEADY * len(later):
        return found._replace(verdict="unstable")
    last_fall = max((step for step, fell in short.items() if fell and step < run.selected_step), default=-1)
    return found._replace(since=next(step for step in held if step > last_fall))


def _transferred(splits: Mapping[str, pd.DataFrame], choices: Choices, metric: str) -> bool:
    """Whether most outputs in a new language are right on familiar structures, or else follow some rule."""
    if not is_zero_shot(splits):
        return True
    if "test" in splits:
        return bool(transformed(splits["test"])[metric].mean() >= LEARNED_CORPUS)
    return bool(np.any([choices.followed(rule) for rule in choices.rules], 0).mean() >= LEARNED_CORPUS)
