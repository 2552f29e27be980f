"""The findings that compare models: what pre-training was worth, and what limits that."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from headstart.analysis.comparisons import BASELINE
from headstart.analysis.conclusions import Conclusions
from headstart.analysis.frames import IN_DISTRIBUTION, StudyFrames, groups_of, rows_of
from headstart.analysis.statistics import MIN_SEEDS
from headstart.analysis.summaries import unlearned_models
from headstart.infra.text import counted, listed
from headstart.report.head_start import STEPS_VARY
from headstart.report.tables import TaskTables, is_choice, outcomes
from headstart.report.tuning import edges, sweep_choices
from headstart.report.wording import bounds, examples_estimate, examples_interval, interval, p_value

_MOST = 6  # sentences of one kind about one task
_MANY_SEEDS = 14  # so many miss an outcome of one seed in five less than 5% of the time
_EXPOSURE = {
    "seen": "{} had already seen {} in training. Findings, comparisons and verdicts leave those rows out.",
    "unreadable": "{} cannot read or write a word in {}. Those rows count in the scores, and decide no verdict.",
}
_WITHOUT_PRETRAINING = ("random twin", "no pre-training")


def cut(sentences: list[str]) -> list[str]:
    """Return the first few sentences, and say how many more there are."""
    more = len(sentences) - _MOST
    return sentences if more <= 1 else [*sentences[:_MOST], f"The report's tables have {more} more."]


def _main(conclusions: Conclusions, tables: TaskTables, frame: pd.DataFrame) -> list[Any]:
    main = [(each.split, each.metric) for each in tables.rows(conclusions.columns) if each.main]
    return [each for each in tables.rows(frame) if (each.split, each.metric) in main]


def best_score(conclusions: Conclusions, tables: TaskTables) -> Iterator[str]:
    """Say which variants dev chooses and, on a task with no rules to speak of, which model then scored highest."""
    found, hopeless = _main(conclusions, tables, conclusions.summary), unlearned_models(conclusions.learning)
    yield from cut(list(sweep_choices(conclusions, tables, {each.model: each for each in found})))
    passed_over = {each.model for each in tables.rows(conclusions.variants) if each.model != each.best}
    if len(found) > 1:
        found = [each for each in found if (each.task, each.model) not in hopeless]
    found = [each for each in found if each.model not in passed_over]
    if len(found) > bool(passed_over) and not tables.rows(conclusions.rule_shares):
        best = max(found, key=lambda each: each.mean)
        level = [each.model for each in found if each.mean == best.mean]
        score = "the highest {} {}," if len(level) < len(found) else "{} {}"
        text = f"{listed(level)} had {score.format(best.split, best.metric)} {interval(best)}."
        yield text + _beside(best)


def _beside(score: Any, *others: Any) -> str:
    """What a score must be read with: the trivial baselines of a choice, and seeds that split."""
    trivial = f" Chance is {score.chance:.3f}, and preferring the shorter sentence gives {score.shorter:.3f}."
    split = (
        f" The seeds of {each.model} split: {outcomes(each)}." for each in (score, *others) if each.outcomes
    )
    return trivial * is_choice(score) + "".join(split)


def worth(conclusions: Conclusions, tables: TaskTables) -> list[str]:
    """Describe the comparisons with controls, then those with the baseline of models that are no one's control."""
    found = [each for each in _main(conclusions, tables, conclusions.comparisons) if each.chosen]
    scores = {each.model: each for each in _main(conclusions, tables, conclusions.summary)}
    hopeless = {model for task, model in unlearned_models(conclusions.learning) if task == tables.task}
    controlled = [each for each in found if each.role != BASELINE]
    controls = {each.against for each in controlled}
    sentences = []
    for each in controlled + [each for each in found if each.role == BASELINE and each.model not in controls]:
        if not (failed := hopeless & {each.model, each.against}):
            gap = _difference(each, scores[each.model], scores[each.against])
            sentences.append(" ".join([gap, *_gaps_in_choice(conclusions, tables, each)]))
        elif not each.void and each.role in _WITHOUT_PRETRAINING:
            sentences.append(
                f"{_did_not_learn(conclusions.study, tables.task, failed.pop())}, so the gap between {each.model} "
                f"({scores[each.model].mean:.3f}) and {each.against} ({scores[each.against].mean:.3f}) on "
                f"{each.split} {each.metric} does not show how pre-training changes generalisation."
            )
    return cut(sentences)


def _gaps_in_choice(conclusions: Conclusions, tables: TaskTables, main: Any) -> Iterator[str]:
    """Two models may choose opposite rules and yet both get no whole output right."""
    if not tables.rows(conclusions.rule_shares):
        return
    for each in tables.rows(conclusions.comparisons):
        if (each.model, each.against, each.split) == (
            main.model,
            main.against,
            main.split,
        ) and each.metric != main.metric:
            span = bounds(100 * each.low, 100 * each.high, 0, "+")
            yield f"On {each.split} {each.metric}, the gap is {100 * each.difference:+.1f} points {span}."


def _did_not_learn(study: StudyFrames, task: str, model: str) -> str:
    steps = max(run.steps for run in study.finished[task][model])
    return f"{model} did not learn the task" + f" in {counted(steps, 'step')}" * bool(steps)


def _difference(compared: Any, score: Any, other: Any) -> str:
    model, against, measure = compared.model, compared.against, f"{compared.split} {compared.metric}"
    points = f"{100 * compared.difference:+.1f} points"
    seen = f"{model} scored {points} of {measure} against {against} ({compared.role})"
    if compared.role in _WITHOUT_PRETRAINING and not compared.fair:
        text = f"{'With unequal training' if compared.unequal else 'At this learning rate'}, {seen}"
    elif compared.role not in _WITHOUT_PRETRAINING or compared.unlearned:
        text = seen
    elif other.high < other.chance:
        text = (
            f"Pre-training was worth {100 * (score.mean - score.chance):+.1f} points of {measure} to {model}, "
            f"against chance. {against} is below chance, and the gap to it is {points}"
        )
    else:
        text = f"Pre-training was worth {points} of {measure} to {model}, against {against}"
    text += f": 95% interval {bounds(100 * compared.low, 100 * compared.high, 0, '+')}"
    if compared.few_seeds:
        text += ", for these runs only."
    else:
        p = p_value(compared.p_corrected)
        text += f", corrected p {p if '<' in p else f'= {p}'}"
        text += ", which is not significant." if compared.p_corrected >= 0.05 else "."
    return text + _beside(score, other) + f" But {compared.unlearned}." * bool(compared.unlearned)


def _head_start(starts: Sequence[Any]) -> str:
    """About the smallest size that gives a number, or else a bound. Sizes at which it learned the task come first."""
    usable = [each for each in starts if not each.limit]
    if not usable:
        limits = listed((each.limit for each in starts), "or")
        return f"{starts[0].model} against {starts[0].against} has no head start to measure: it is at the {limits}."
    start = min(usable, key=lambda each: (each.unlearned, not 0 < each.needed <= each.largest))
    return (
        f"{start.model} reached {start.split} {start.metric} {start.score:.3f} with {start.size:,} examples. "
        f"{start.against} ({start.role}) needs {examples_estimate(start)}: 95% interval "
        f"{examples_interval(start)}{', for these runs only' * start.few_seeds}."
        + "".join(f" {caveat}" for caveat in start.caveats)
    )


def head_start_findings(conclusions: Conclusions) -> Iterator[tuple[str, list[str]]]:
    """Yield a heading and its sentences for each sweep of `train_size`."""
    for sweep, frame in groups_of(conclusions.head_starts, "sweep").items():
        starts = groups_of(frame[frame["main"] & ~frame["void"]], "model", "against").values()
        yield (f"{sweep}, in examples", cut([_head_start(list(rows_of(each))) for each in starts]))


def comparison_limits(conclusions: Conclusions) -> Iterator[str]:
    """Yield what the comparisons cannot show."""
    compared = list(rows_of(conclusions.comparisons))
    scores = [each for each in rows_of(conclusions.summary) if each.split not in IN_DISTRIBUTION]
    if seeds := min((each.seeds for each in scores if MIN_SEEDS <= each.seeds < _MANY_SEEDS), default=0):
        yield (
            f"An interval cannot allow for an outcome that no seed showed. If one seed in five generalises "
            f"differently, {seeds} seeds all miss it {0.8**seeds:.0%} of the time."
        )
    yield from _about_exposure(conclusions)
    if lacking := list(_without_baseline(conclusions.study)):
        yield f"The baseline has no results on {listed(lacking, most=3)}, so nothing is compared with it there."
    for each in rows_of(conclusions.repeated):
        yield f"In {each.task}, {each.caveat}."
    if unjudged := _unjudged_controls(conclusions):
        yield (
            f"Without a dev split, it is not checked whether {listed(unjudged)} learned the task. A control that "
            "did not makes the gain look larger."
        )
    if unequal := [
        f"{each.model} against {each.against}"
        for each in compared
        if each.unequal and not each.void and each.chosen
    ]:
        yield f"Unequal training may explain the difference in {listed(unequal, most=3)}."
    yield from cut(list(dict.fromkeys(_to_measure_worth(conclusions))))
    yield from cut(list(edges(conclusions)))
    yield from _about_pretraining(conclusions)
    for sweep in dict.fromkeys(each.sweep for each in rows_of(conclusions.head_starts) if each.steps_vary):
        yield f"In {sweep}, {STEPS_VARY}"


def _to_measure_worth(conclusions: Conclusions) -> Iterator[str]:
    """Say what would turn each gap to a control into the worth of pre-training."""
    study = conclusions.study
    failed = {(each.task, each.model) for each in rows_of(conclusions.learning) if not each.learned}
    pairs = (each for each in rows_of(conclusions.pairs) if each.role in _WITHOUT_PRETRAINING and each.chosen)
    # Of a swept task, the findings describe the last variant that has both.
    for each in {(study.family(each.task), each.model, each.against): each for each in pairs}.values():
        records = [study.record(each.task, name) for name in (each.model, each.against)]
        names = [record.factors.model for record in records]
        steps = max(
            run.steps for name in (each.model, each.against) for run in study.finished[each.task][name]
        )
        fixes = ["the same training settings"] * bool(each.unequal)
        if steps and failed & {(each.task, each.model), (each.task, each.against)}:
            fixes.append(f"more steps, such as max_steps = {4 * steps}")
        if not each.fair:
            rate = each.rate if records[0].members else records[0].settings.train.learning_rate
            fixes.append(f"the line tune = {{ learning_rate = [{_rates_around(rate)}] }}")
        if fixes:
            whom = f"the members of {listed(names)}" if records[0].members else listed(names)
            yield f"To measure what pre-training was worth to {names[0]}, give {whom} {', and '.join(fixes)}."


def _rates_around(rate: float) -> str:
    """Four of 1e-4, 3e-4, 1e-3 and so on. A model from scratch usually needs a higher rate."""
    at = round(2 * math.log10(rate))
    return ", ".join(f"{3 if each % 2 else 1}e{each // 2}" for each in range(at - 1, at + 3))


def _about_exposure(conclusions: Conclusions) -> Iterator[str]:
    shown = conclusions.exposure.merge(conclusions.columns[["task", "split"]].drop_duplicates())
    for column, wording in _EXPOSURE.items():
        groups = groups_of(shown[shown[column] > 0], "task", "split", "n", column).items()
        yield from cut(
            [
                wording.format(listed(frame["model"]), f"{count:,} of the {n:,} {split} rows of {task}")
                for (task, split, n, count), frame in groups
            ]
        )


def _without_baseline(study: StudyFrames) -> Iterator[str]:
    for task, models in study.finished.items():
        names = {*models, *(study.record(task, model).factors.model for model in models)}
        if (baseline := study.baseline_on(task)) and baseline not in names:
            yield task


def _unjudged_controls(conclusions: Conclusions) -> list[str]:
    judged = {(each.task, each.model) for each in rows_of(conclusions.learning)}
    records = (
        conclusions.study.record(each.task, each.against)
        for each in rows_of(conclusions.pairs)
        if each.role != BASELINE and (each.task, each.against) not in judged
    )
    return [each.model for each in records if each.settings.train.max_steps != 0]


def _about_pretraining(conclusions: Conclusions) -> Iterator[str]:
    pairs = list(rows_of(conclusions.pairs))
    controlled = {each.model for each in pairs if each.role in _WITHOUT_PRETRAINING}
    alone = [
        run.model
        for run in rows_of(conclusions.study.runs)
        if run.state == "finished"
        and run.model not in controlled
        and any(role in run.record.controls for role in _WITHOUT_PRETRAINING)
    ]
    if alone:
        yield (
            f"What pre-training itself gave {listed(alone)} is not measured. That takes a control: the same model "
            "with random weights in place of the pre-trained ones, or with max_steps = 0 in its pretrain table and "
            "the same text, format, vocabulary_size and max_length."
        )
    runs = [run for run in rows_of(conclusions.study.runs) if run.state == "finished"]
    trained = {run.model for run in runs if run.record.settings.train.max_steps != 0}
    if controlled & trained and conclusions.head_starts.empty:
        yield "What pre-training was worth in examples is not measured. Sweep train_size to see it."
