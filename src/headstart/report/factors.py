"""The figure of surprisal by region and condition, and the tables that cross factors."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from headstart.analysis.conclusions import Conclusions
from headstart.analysis.frames import groups_of, rows_of
from headstart.analysis.statistics import MIN_SEEDS
from headstart.files.columns import slug
from headstart.report.canvas import LINE, PAGE, canvas, styles_for, text_width, wrapped
from headstart.report.table import Table
from headstart.report.tables import TaskTables
from headstart.report.wording import MISSING, interval

_UNNAMED = re.compile(r"(region|reg|r)?\W?_?\d+", re.IGNORECASE)


def suite_blocks(
    conclusions: Conclusions, tables: TaskTables
) -> Iterator[tuple[str, str, partial[Figure], Table]]:
    """Yield for each suite a name for files, a caption, its figure and its table. Each method has its own."""
    means, crossed = (
        each[each["task"] == tables.task] for each in (conclusions.region_means, conclusions.crossed_regions)
    )
    means, crossed = (each.assign(method=each["model"].map(tables.methods)) for each in (means, crossed))
    seeded = any(each.finished >= MIN_SEEDS for each in tables.rows(conclusions.models))
    intervals = "95% intervals over items" + f", and over seeds for a model with {MIN_SEEDS} or more" * seeded
    contrasts, taken = groups_of(crossed, "split", "suite", "method"), set[str]()
    for (split, suite, method), points in groups_of(means, "split", "suite", "method").items():
        parts = [
            split,
            *[slug(suite)[:60]] * (means["suite"].nunique() > 1),
            *[method] * (means["method"].nunique() > 1),
        ]
        name = "-".join(parts)
        taken.add(name := f"{name}-{len(taken)}" if name in taken else name)
        notes = tables.notes_on(list(points["model"].unique()))
        caption = f"{suite}: mean surprisal by region and condition, with {intervals}."
        caption += " A formula tests the shaded regions." * bool(points["tested"].any())
        note = f"Mean surprisal in bits, with {intervals}. A difference is taken within each item."
        table = _crossed(suite, list(rows_of(contrasts[split, suite, method])), ["region"], [note, *notes])
        yield name, caption, partial(region_figure, points, [f"Suite: {suite}. Method: {method}."]), table


def tag_table(conclusions: Conclusions, tables: TaskTables) -> Table:
    """Return the task's main score by two of its factors."""
    if not (cells := tables.rows(conclusions.crossed_tags)):
        return Table("", [], [])
    notes = ["Means, with 95% intervals.", *tables.notes_on([each.model for each in cells])]
    return _crossed(f"{cells[0].split} {cells[0].metric}", cells, [], notes)


def _crossed(title: str, cells: Sequence[Any], more: Sequence[str], notes: Sequence[str]) -> Table:
    *others, last = cells[0].factors
    keys = ["model", *more, *["row"] * bool(others)]
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    for each in cells:
        rows.setdefault(tuple(getattr(each, key) for key in keys), {})[each.column] = (
            _bits(each) if more else interval(each)
        )
    columns = list(dict.fromkeys(each.column for each in cells))
    body = [[*key, *(row.get(column, MISSING) for column in columns)] for key, row in rows.items()]
    header = ["model", *more, *[", ".join(others)] * bool(others), *columns]
    return Table(f"{title} by {' and '.join([*others, last])}", header, body, notes, len(keys))


def _bits(cell: Any) -> str:
    if math.isnan(cell.low):
        return f"{cell.mean:.2f}" if cell.n else MISSING
    return f"{cell.mean:.2f} [{cell.low:.2f}, {cell.high:.2f}]"


def region_figure(points: pd.DataFrame, notes: Sequence[str]) -> Figure:
    """Draw a panel for each model, and a line for each condition, from the `region_means` of one suite."""
    models, legend = groups_of(points, "model"), styles_for(points["condition"])
    regions = list(
        rows_of(
            points.sort_values("text", key=lambda texts: texts == "", kind="stable")
            .drop_duplicates("position")
            .sort_values("position")
        )
    )
    places = {each.position: at for at, each in enumerate(regions)}
    # A bare number says less than the first item's words.
    labels = [
        f"{each.position}: {each.text}" if _UNNAMED.fullmatch(each.region) else each.region
        for each in regions
    ]
    labels = [label if len(label) <= 30 else label[:29] + "…" for label in labels]
    room = (PAGE - 60) / min(3, len(models)) / len(regions) - 4
    upright = any(text_width(word) > room for label in labels for word in label.split())
    labels = labels if upright else [wrapped(label, room) for label in labels]
    below = max(map(text_width, labels)) if upright else LINE * max(label.count("\n") + 1 for label in labels)
    figure, panels = canvas([*models], "region", legend, notes, height=120, left=38, below=below)
    top = 1.05 * max(points["high"].fillna(points["mean"]).max(), 1)
    for panel, of_model in zip(panels, models.values(), strict=True):
        for at, (condition, line) in enumerate(groups_of(of_model, "condition").items()):
            line = line[line["mean"] != 0].sort_values("position")  # an empty region has no point
            x = line["position"].map(places) + 0.3 * ((at + 0.5) / len(legend) - 0.5)
            panel.errorbar(x, line["mean"], line["high"] - line["mean"], elinewidth=0.8, **legend[condition])
        for each in (each for each in regions if each.tested):
            panel.axvspan(
                places[each.position] - 0.4, places[each.position] + 0.4, color="0.93", zorder=0, linewidth=0
            )
        panel.set(xlim=(-0.5, len(regions) - 0.5), ylim=(0, top))
        panel.set_xticks(range(len(regions)), labels, rotation=90 * upright)
        panel.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5]))
        if panel.get_position().x0 == panels[0].get_position().x0:
            panel.set_ylabel("surprisal (bits)")
    return figure
