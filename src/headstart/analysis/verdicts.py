"""Which rule each run chose. docs/verdicts.md defines every verdict."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from headstart.analysis.choices import Choices
from headstart.analysis.frames import RUN, RunKey, StudyFrames, frame_of, groups_of, rows_of
from headstart.analysis.learning import LEARNED_CORPUS, is_zero_shot, transformed
from headstart.analysis.statistics import Estimate, binomial
from headstart.tasks.rules.shortcuts import Shortcut
from headstart.tasks.rules.structures import CREDITED, Failure
from headstart.tasks.task import metric_name

SURE = 0.7
"""What the lower end of a credited share's interval must reach."""
UNSTEADY = 0.25
"""The share of later checkpoints at which a rule that held may clearly fall short."""
UNLEARNED = "did not learn the task"
NOT_TRANSFERRED = "did not transfer"
NO_DEV = "without a dev split, it was not checked whether the task was learned"
UNSEARCHED = "no shortcut was searched for, as the rows are too few or do not show where the rules act"
UNJUDGED = (
    "a split that sets the rules against each other has no row that the model can read and has not seen"
)


class Verdict(NamedTuple):
    """What is concluded of one run. Shares are of the rows on which the rules differ.

    Attributes:
        not_excluded: The rules that no row separates from `rule`.
        choice: The share with the choice of `rule`, or of the correct rule if `rule` is empty.
        whole: The share whose whole output follows that rule.
        correct: The name of the correct rule.
        right: The share that is wholly right.
        right_choice: The share with the correct rule's choice.
        rival_choice: The share with only a rival's.
        others: By rule, the share that has its choice and not that of `rule`.
        failure: A structure on which the choice of `rule` is a minority.
        shortcut: A rule with no syntax that does as well as the run.
        since: The step from which the rule held on the first of the `splits`, or 0 if that is unknown.
        on_test: For a run that did not transfer, the share of the new language's `test` rows that are right.
    """

    verdict: str
    rule: str = ""
    not_excluded: tuple[str, ...] = ()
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
    shortcut: str = ""
    since: int = 0
    splits: tuple[str, ...] = ()
    on_test: float = np.nan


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
            elif untransferred := _untransferred(study.items[key], runs[key], run.record.data.headline[0]):
                found = untransferred
            else:
                found = _over_training(_verdict(runs[key], run.shortcut), run, curves.get(key))
            ungated = NO_DEV if found.verdict and key not in checked else ""
            caveats = found.caveat, ungated, run.record.caveat and f"{run.model} {run.record.caveat}"
            rows.append((*key, *found._replace(caveat="; ".join(filter(None, caveats)))))
    return frame_of(rows, " ".join([*RUN, *Verdict._fields]))


def _verdict(choices: Choices, shortcut: Shortcut) -> Verdict:
    correct = choices.rules[0]
    if not len(choices.chose[correct]):
        return Verdict("inconclusive", caveat=UNJUDGED)
    found = _with_shares(_decided(choices), choices)
    if found.verdict == "hierarchical" and not shortcut.n:
        found = found._replace(caveat=UNSEARCHED)
    if found.rule == correct and shortcut.rule and found.low <= binomial(shortcut.share, shortcut.n).high:
        found = found._replace(shortcut=shortcut.rule)
    return found


def _decided(choices: Choices) -> Verdict:
    """The verdict's word and rule."""
    rule, share = _commonest(choices)
    is_correct = rule == choices.rules[0]
    failure = choices.failure(rule) or (_outvoted(choices) if is_correct else None)
    # The correct rule must hold in every structure, and a rival only in every split.
    obstacle = failure if failure and (is_correct or failure.whole_split) else None
    caveat = "" if all(rows.any() for _, rows in choices.tables.values()) else UNJUDGED
    if share.mean >= CREDITED and not (obstacle and obstacle.clear):
        sure = share.low >= SURE and not obstacle and not caveat
        word = "inconclusive" if not sure else "hierarchical" if is_correct else "linear"
        return Verdict(word, rule, caveat=caveat, failure=failure)
    if share.low > 0.5:
        return Verdict("mixed", rule, caveat=caveat, failure=failure)
    if share.high >= CREDITED:
        return Verdict("inconclusive", caveat=caveat)
    return Verdict("mixed" if choices.chose_any.mean() > 0.5 else "neither", caveat=caveat)


def _commonest(choices: Choices) -> tuple[str, Estimate]:
    """The rule whose choice is made most often, and its share."""
    correct, *rivals = choices.rules
    shares = {correct: choices.share(correct, choices.applies(correct))}
    for rival in rivals:
        # A rival that often gives the target must also be chosen where it does not.
        if (wrong := choices.separating(correct, rival)).any():
            shares[rival] = min(choices.share(rival, choices.applies(rival)), choices.share(rival, wrong))
    return max(shares.items(), key=lambda each: each[1].mean)


def _outvoted(choices: Choices) -> Failure | None:
    """The few rows that test one rival must not be outvoted by the many that do not."""
    correct, *rivals = choices.rules
    for rival in rivals:
        rows = choices.separating(correct, rival)
        if rows.any() and (share := choices.share(correct, rows)).mean <= 0.5:
            right, n = int(choices.chose[correct][rows].sum()), int(rows.sum())
            return Failure(f"where {rival} is wrong", right, n, share.high < CREDITED)
    return None


def _with_shares(found: Verdict, choices: Choices) -> Verdict:
    correct, chose = choices.rules[0], choices.chose
    shown = found.rule or correct
    rows = choices.applies(shown)
    share = choices.share(shown, rows)
    alike = [other for other in chose if other != shown and not choices.separating(shown, other).any()]
    # An output that fits both rules, since two words are spelled alike, counts for the run's own rule.
    right_choice = chose[correct] & ~(chose[shown] & choices.separating(correct, shown))
    return found._replace(
        not_excluded=tuple(alike) if found.rule else (),
        choice=share.mean,
        low=share.low,
        high=share.high,
        whole=choices.followed(shown)[rows].mean(),
        correct=correct,
        right=choices.followed(correct).mean(),
        right_choice=right_choice.mean(),
        rival_choice=(choices.chose_any & ~right_choice).mean(),
        others={
            other: (each & ~chose[shown] & (other == correct or ~chose[correct])).mean()
            for other, each in chose.items()
        },
        splits=choices.splits_testing(shown),
    )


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


def _untransferred(splits: Mapping[str, pd.DataFrame], choices: Choices, metric: str) -> Verdict | None:
    """The verdict if most outputs in a new language are wrong on `test`, or without it follow no rule."""
    if not is_zero_shot(splits):
        return None
    if "test" in splits:
        share = on_test = transformed(splits["test"])[metric].mean()
    else:
        share, on_test = np.any([choices.followed(rule) for rule in choices.rules], 0).mean(), np.nan
    if share >= LEARNED_CORPUS:
        return None
    found = Verdict(NOT_TRANSFERRED, on_test=on_test)
    return _with_shares(found, choices) if len(choices.chose[choices.rules[0]]) else found
