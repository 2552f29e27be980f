"""The findings that compare models: what pre-training was worth, and what limits that."""

from collections.abc import Iterator, Sequence
from typing import Any

from headstart.analysis.comparisons import BASELINE
from headstart.analysis.conclusions import Conclusions
from headstart.analysis.frames import StudyFrames, groups_of, rows_of
from headstart.report.head_start import STEPS_VARY
from headstart.report.tables import TaskTables
from headstart.report.wording import bounds, examples, examples_interval, interval, listed, p_value

_MOST = 6  # sentences of one kind about one task
_WITHOUT_PRETRAINING = ("random twin", "no pre-training")


def cut(sentences: list[str]) -> list[str]:
    """Return the first few sentences, and say how many more there are."""
    more = len(sentences) - _MOST
    return sentences if more <= 1 else [*sentences[:_MOST], f"The report's tables have {more} more."]


def _main(conclusions: Conclusions, tables: TaskTables, rows: Sequence[Any]) -> list[Any]:
    main = [(each.split, each.metric) for each in tables.rows(conclusions.columns) if each.main]
    return [each for each in rows if (each.split, each.metric) in main]


def best_score(conclusions: Conclusions, tables: TaskTables) -> Iterator[str]:
    """Say which model scored highest, on a task with no rules to speak of."""
    found = _main(conclusions, tables, tables.rows(conclusions.summary))
    if found and not tables.rows(conclusions.rule_shares):
        best = max(found, key=lambda each: each.mean)
        level = [each.model for each in found if each.mean == best.mean]
        score = (
            f"the highest {best.split} {best.metric},"
            if len(level) < len(found)
            else f"{best.split} {best.metric}"
        )
        yield f"{listed(level)} had {score} {interval(best)}."


def worth(conclusions: Conclusions, tables: TaskTables) -> list[str]:
    """Describe the comparisons with controls, then those with the baseline of models that are no one's control."""
    found = _main(conclusions, tables, tables.rows(conclusions.comparisons))
    controlled = [each for each in found if each.role != BASELINE]
    controls = {each.against for each in controlled}
    sentences = []
    for each in controlled + [each for each in found if each.role == BASELINE and each.model not in controls]:
        points = f"{100 * each.difference:+.1f} points of {each.split} {each.metric}"
        if each.role in _WITHOUT_PRETRAINING:
            text = f"Pre-training was worth {points} to {each.model}, against {each.against}"
        else:
            text = f"{each.model} scored {points} against {each.against} ({each.role})"
        text += f": 95% interval {bounds(100 * each.low, 100 * each.high, 0, '+')}"
        if each.few_seeds:
            text += ", for these runs only."
        else:
            p = p_value(each.p_corrected)
            text += f", corrected p {p if '<' in p else f'= {p}'}"
            text += ", which is not significant." if each.p_corrected >= 0.05 else "."
        sentences.append(text + f" But {each.unlearned}." * bool(each.unlearned))
    return cut(sentences)


def _head_start(starts: Sequence[Any]) -> str:
    """About the smallest size that gives a number, or else a bound. Sizes at which it learned the task come first."""
    usable = [each for each in starts if not each.limit]
    if not usable:
        limits = listed((each.limit for each in starts), "or")
        return f"{starts[0].model} against {starts[0].against} has no head start to measure: it is at the {limits}."
    start = min(usable, key=lambda each: (each.unlearned, not 0 < each.needed <= each.largest))
    return (
        f"{start.model} reached {start.split} {start.metric} {start.score:.3f} with {start.size:,} examples. "
        f"{start.against} ({start.role}) needs {examples(start, start.needed)}: 95% interval "
        f"{examples_interval(start)}{', for these runs only' * start.few_seeds}."
        + "".join(f" {caveat}" for caveat in start.caveats)
    )


def head_start_findings(conclusions: Conclusions) -> Iterator[tuple[str, list[str]]]:
    """Yield a heading and its sentences for each sweep of `train_size`."""
    for sweep, frame in groups_of(conclusions.head_starts, "sweep").items():
        starts = groups_of(frame[frame["main"]], "model", "against").values()
        yield (f"{sweep}, in examples", cut([_head_start(list(rows_of(each))) for each in starts]))


def comparison_limits(conclusions: Conclusions) -> Iterator[str]:
    """Yield what the comparisons cannot show."""
    compared = list(rows_of(conclusions.comparisons))
    if lacking := list(_without_baseline(conclusions.study)):
        yield f"The baseline has no results on {listed(lacking, most=3)}, so nothing is compared with it there."
    for each in rows_of(conclusions.repeated):
        yield f"In {each.task}, {each.caveat}."
    if unjudged := _unjudged_controls(conclusions):
        yield (
            f"Without a dev split, it is not checked whether {listed(unjudged)} learned the task. A control that "
            "did not makes the gain look larger."
        )
    if unequal := [f"{each.model} against {each.against}" for each in compared if each.unequal]:
        yield f"Unequal training may explain the difference in {listed(unequal, most=3)}."
    yield from _about_pretraining(conclusions)
    for sweep in dict.fromkeys(each.sweep for each in rows_of(conclusions.head_starts) if each.steps_vary):
        yield f"In {sweep}, {STEPS_VARY}"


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
