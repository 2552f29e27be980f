"""The findings in plain sentences, which open the report and close the terminal's output."""

from collections.abc import Iterator
from typing import Any

from headstart.analysis.conclusions import Conclusions
from headstart.analysis.frames import rows_of
from headstart.analysis.statistics import MIN_SEEDS
from headstart.analysis.verdicts import NO_DEV, NOT_TRANSFERRED, UNCHECKED, UNLEARNED
from headstart.report.tables import TaskTables
from headstart.report.wording import counted, listed
from headstart.report.worth import best_score, comparison_limits, cut, head_start_findings, worth

_NO_RULE = ("mixed", "neither", "inconclusive", "unstable")
_PREDICATES = {
    "hierarchical": "followed the hierarchical rule {rule}",
    "linear": "followed the linear rule {rule}",
    "mixed": "mixed several rules",
    "neither": "followed no rule reliably",
    "inconclusive": "was inconclusive",
    "unstable": "followed a rule at the selected checkpoint, but not steadily over training",
    NOT_TRANSFERRED: "did not transfer to the new language",
    UNLEARNED: UNLEARNED,
    "": "learned the task",
}


def findings(conclusions: Conclusions) -> list[tuple[str, list[str]]]:
    """Return headings with their sentences: each task, each head start, and what cannot be concluded.

    Of a swept task, only the last variant is described.
    """
    study = conclusions.study
    variants: dict[str, list[str]] = {}
    for task in study.finished:
        variants.setdefault(task.partition("+")[0], []).append(task)
    parts = []
    for tasks in variants.values():
        tables = TaskTables(conclusions, tasks[-1])
        sentences = [
            *best_score(conclusions, tables),
            *_rules(conclusions, tables),
            *worth(conclusions, tables),
        ]
        parts.append((tasks[-1] + f" (the last of {len(tasks)} variants)" * (len(tasks) > 1), sentences))
    parts += head_start_findings(conclusions)
    parts.append(("What cannot be concluded", list(_limits(conclusions))))
    return [(heading, sentences) for heading, sentences in parts if sentences]


def _rules(conclusions: Conclusions, tables: TaskTables) -> list[str]:
    alike: dict[str, list[str]] = {}
    agreement, shares = tables.rows(conclusions.agreement), tables.rows(conclusions.rule_shares)
    for model in tables.rows(conclusions.models):
        found = [each for each in agreement if each.model == model.model]
        if not any(each.verdict for each in found):
            continue
        clauses = [
            _PREDICATES[each.verdict].format(rule=each.rule) + _seeds(each.seeds, model) for each in found
        ]
        text = listed(clauses)
        tested = [each for each in shares if each.model == model.model and each.n]
        if tested and all(each.verdict in _NO_RULE for each in found):
            closest = max(tested, key=lambda each: (each.followed, -each.correct))
            text += (
                f". Where the two rules differ, the whole output was that of {closest.rule} in "
                f"{closest.correct:.0%} of rows, and that of {closest.rival} in {closest.followed:.0%}"
            )
            # The published measure, which a run can meet with the rest of the sentence garbled.
            scores = [each for each in tables.rows(conclusions.summary) if each.model == model.model]
            if words := [each for each in scores if each.split == "gen"][1:]:
                text += f". On gen, {listed(f'{each.metric} was {each.mean:.2f}' for each in words)}"
        alike.setdefault(text, []).append(model.model)
    return cut([f"{listed(models)} {text}." for text, models in alike.items()])


def _seeds(count: int, model: Any) -> str:
    if not model.seeded:
        return ""
    return " (1 seed)" if model.finished == 1 else f" in {count} of {model.finished} seeds"


def _limits(conclusions: Conclusions) -> Iterator[str]:
    models = list(rows_of(conclusions.models))
    if missing := sum(each.planned - each.finished for each in models):
        yield f"The study is unfinished: there are no results for {counted(missing, 'run')}."
    if few := [each.model for each in models if each.seeded and 0 < each.finished < MIN_SEEDS]:
        yield (
            f"Another seed may do otherwise. It takes {MIN_SEEDS} finished seeds to speak of a model or give a "
            f"p-value, and {listed(few)} {'has' if len(set(few)) == 1 else 'have'} fewer."
        )
    untested: dict[tuple[str, str], list[str]] = {}
    for each in rows_of(conclusions.agreement):
        if each.not_excluded:
            untested.setdefault((each.rule, each.not_excluded), []).append(each.task.partition("+")[0])
    for (rule, rivals), tasks in untested.items():
        rivals = listed(rivals.split(";"), "or")
        yield f"The rows of {listed(tasks)} cannot tell {rule} from {rivals}, which is not excluded."
    for caveat in (UNCHECKED, NO_DEV):
        if unchecked := [each.model for each in rows_of(conclusions.verdicts) if caveat in each.caveat]:
            yield f"For {listed(unchecked)}, {caveat}."
    if failed := [each.model for each in rows_of(conclusions.learning) if not each.learned]:
        yield f"A run that did not learn the task says nothing about how it generalises: see {listed(failed)}."
    yield from comparison_limits(conclusions)
    yield from dict.fromkeys(f"{each.model} {each.caveat}." for each in models if each.caveat)
