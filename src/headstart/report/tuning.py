"""What the report says of the settings that dev chose."""

from collections.abc import Iterator
from typing import Any

from headstart.analysis.conclusions import Conclusions
from headstart.analysis.frames import groups_of, rows_of
from headstart.infra.text import counted, listed
from headstart.report.table import Table
from headstart.report.tables import TaskTables
from headstart.report.wording import MISSING, decimal, interval


def trials_table(conclusions: Conclusions, tables: TaskTables) -> Table:
    """Return each trial of a task's tuned models."""
    trials = tables.rows(conclusions.tuning)
    metrics = list(dict.fromkeys(each.metric for each in trials if each.metric != "loss"))
    rows = [
        [each.model, each.settings, "chosen" if each.chosen else "diverged" * (decimal(each.dev) == MISSING)]
        + [decimal(each.dev if each.metric == metric else None) for metric in metrics]
        + [MISSING if decimal(each.dev) == MISSING else f"{each.loss:.4g}"]
        for each in trials
    ]
    notes = [
        "Each was trained with the model's first seed, and evaluated on dev alone. Ties go to the lower loss.",
        *(_at_the_edge(each) + "." for each in tables.rows(conclusions.searches) if each.edge),
    ]
    header = ["model", "settings", "outcome", *(f"dev {metric}" for metric in (*metrics, "loss"))]
    return Table(f"{tables.task}: tuning", header, rows, notes, text_columns=3)


def _at_the_edge(search: Any) -> str:
    return (
        f"The best {search.setting} of {search.model}, {search.value:g}, is at the edge of the range: it is the "
        f"{search.edge} that was tried"
    )


def edges(conclusions: Conclusions) -> Iterator[str]:
    """Yield where a setting beyond those tried may be better."""
    found = conclusions.searches[conclusions.searches["edge"] != ""]
    for frame in groups_of(found, "model", "setting", "edge").values():
        first = next(rows_of(frame))
        yield (
            f"{_at_the_edge(first)} (on {listed(frame['task'], most=3)}). "
            f"A {'lower' if first.edge == 'lowest' else 'higher'} one may do better."
        )


def sweep_choices(conclusions: Conclusions, tables: TaskTables, scores: dict[str, Any]) -> Iterator[str]:
    """Say which variant of each swept model dev prefers. `scores` has each model's main score."""
    variants = conclusions.variants[conclusions.variants["task"] == tables.task]
    for family, frame in groups_of(variants, "family").items():
        of = f"{counted(len(frame), 'variant')} of {family}"
        if not (best := next((each for each in rows_of(frame) if each.model == each.best), None)):
            yield f"Without dev scores, none of the {of} is chosen."
        elif score := scores.get(best.model):
            level = int((frame["dev"] == best.dev).sum())
            yield (
                f"Of the {of}, dev chooses {best.model}, with {best.metric} {best.dev:.3f}"
                f"{f' (the first of {level} that tie)' * (level > 1)}."
                + f" Its {score.split} {score.metric} is {interval(score)}."
                * (score.split != "dev")
            )
