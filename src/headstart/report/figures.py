"""The report's figures. Each function takes the rows of one task or one sweep."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, MaxNLocator, NullLocator

from headstart.analysis.frames import groups_of, rows_of
from headstart.analysis.sweeps import SIZE
from headstart.report.canvas import LINE, Styles, canvas, styles_for, text_width, wrapped

Column = tuple[str, str]  # split, metric
_MOST_MARKERS = 10
_UNIT = (-0.04, 1.04)
_SHORT = EngFormatter(sep="")
_CHOICE_COLOURS = {
    "hierarchical, wholly right": "#0072B2",
    "hierarchical, with faults": "#8ECBEE",
    "neither": "#D0D0D0",
    "linear": "#E69F00",
}


def choices(runs: pd.DataFrame, notes: Sequence[str]) -> Figure:
    """Draw a bar for each seed, given its model and its shares `right`, `right_choice` and `rival_choice`."""
    models = groups_of(runs, "model")
    names, spacing, left = _row_labels(models)
    spacing = max(spacing + 4, min(80, 7 * max(map(len, models.values())) + 6))
    legend = {name: {"color": colour, "linewidth": 6} for name, colour in _CHOICE_COLOURS.items()}
    title, axis = "Which rule did each seed choose?", "share of outputs"
    figure, (panel,) = canvas([title], axis, legend, notes, height=spacing * len(models), left=left)
    for row, seeds in enumerate(models.values()):
        thickness = 0.8 / len(seeds)
        for at, run in enumerate(rows_of(seeds.sort_values("right_choice", ascending=False))):
            middle = row - 0.4 + thickness * (at + 0.5)
            if np.isnan(run.right):
                panel.text(0.01, middle, run.verdict, va="center", size=min(8, 0.9 * spacing * thickness))
                continue
            edges = np.array([0, run.right, max(run.right, run.right_choice), 1 - run.rival_choice, 1])
            spans = list(zip(edges[:-1], np.diff(edges), strict=True))
            panel.broken_barh(
                spans,
                (middle - 0.42 * thickness, 0.84 * thickness),
                facecolors=[*_CHOICE_COLOURS.values()],
                linewidth=0,
            )
    panel.set(xlim=(0, 1), ylim=(len(models) - 0.5, -0.5))
    panel.set_xticks((0, 0.25, 0.5, 0.75, 1), ("0", "25%", "50%", "75%", "100%"))
    panel.set_yticks(range(len(models)), names)
    return figure


def learning_curves(
    curves: pd.DataFrame, columns: Sequence[Column], styles: Styles, notes: Sequence[str]
) -> Figure:
    """Draw each model's mean, with a band from its lowest seed to its highest, from `mean_curves`.

    In Mueller et al. (2022), these are Figures 4 to 7, 3 and 12 for the zero-shot tasks, and 8 to 11 for the
    finer metrics.
    """
    ends = curves.groupby("model", sort=False)["step"].max()
    first, last = curves["step"].min(), ends.max()
    logarithmic = first > 0 and last >= 5 * ends.min()  # or short runs would be unreadable beside long ones
    legend = {model: style for model, style in styles.items() if model in ends}
    figure, panels = canvas(
        [*map(" ".join, columns)], "step" + " (log scale)" * bool(logarithmic), legend, notes
    )
    lines = groups_of(
        curves.merge(pd.DataFrame(columns, columns=["split", "metric"])), "split", "metric", "model"
    )
    for panel, column in zip(panels, columns, strict=True):
        for model, style in legend.items():
            if (line := lines.get((*column, model))) is not None:
                band(panel, line["step"].to_numpy(), line, style, -(-len(line) // _MOST_MARKERS))
        if column[1] != "loss":
            unit_axis(panel)
        else:
            _loss_axis(panel, curves[curves["metric"] == "loss"])
        if logarithmic:
            _log_axis(panel, last / first)
        else:
            panel.xaxis.set_major_locator(MaxNLocator(3, integer=True, min_n_ticks=1))
            panel.xaxis.set_major_formatter(_SHORT)
    return figure


def checkpoint_spread(
    curves: pd.DataFrame, means: pd.DataFrame, columns: Sequence[Column], styles: Styles, notes: Sequence[str]
) -> Figure:
    """Draw every evaluation of every seed, with a cross at their mean, as in Figure 2 of Mueller et al. (2022)."""
    models = list(curves["model"].unique())
    names, spacing, left = _row_labels(models)
    figure, panels = canvas(
        [*map(" ".join, columns)], "score", {}, notes, height=spacing * len(models), left=left
    )
    wanted = pd.DataFrame(columns, columns=["split", "metric"])
    points = groups_of(curves.merge(wanted), "split", "metric", "model")
    crosses = {(each.split, each.metric, each.model): each.mean for each in rows_of(means.merge(wanted))}
    for panel, column in zip(panels, columns, strict=True):
        for row, model in enumerate(models):
            if (found := points.get((*column, model))) is not None:
                heights = row + 0.5 * ((np.arange(len(found)) * 0.618 + 0.5) % 1 - 0.5)
                style = {**styles[model], "linestyle": "none", "alpha": 0.6}
                panel.plot(found["value"].to_numpy(), heights, **style)
                panel.plot(crosses[*column, model], row, "x", color="black", markersize=6)
        panel.set(xlim=(-0.06, 1.06), ylim=(len(models) - 0.5, -0.5))
        panel.set_xticks((0, 0.5, 1), ("0", "0.5", "1"))
        panel.set_yticks(range(len(models)), names)
    return figure


def layer_weights(
    mixes: Sequence[tuple[str, Sequence[float]]], styles: Styles, notes: Sequence[str]
) -> Figure:
    """Draw the learned share of each frozen layer, given each run's model and shares."""
    legend = {model: styles[model] for model, _ in mixes}
    figure, (panel,) = canvas(["share in the scalar mix"], "layer, from the lowest", legend, notes)
    for model, weights in mixes:
        panel.plot(range(1, len(weights) + 1), weights, alpha=0.8, **styles[model])
    panel.set_ylim(0, None)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    panel.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))
    return figure


def sweep(scores: pd.DataFrame, factor: str, styles: Styles, notes: Sequence[str]) -> Figure:
    """Draw scores against a swept setting. A model that does not sweep it is a level line."""
    if steps := _pretraining_steps(factor, set(scores["level"].dropna())):
        scores, factor = scores.assign(level=scores["level"].map(steps)), "steps of pre-training"
    levels = list(dict.fromkeys(scores["level"].dropna()))
    numeric = not any(isinstance(level, str) for level in levels)
    levels = sorted(levels) if numeric else levels
    places = {level: level if numeric else at for at, level in enumerate(levels)}
    least = levels[1] if steps and levels[0] == 0 else levels[0]  # step 0 stands left of the logarithmic part
    logarithmic = numeric and least > 0 and (factor == SIZE or levels[-1] >= 8 * least)
    labels = [] if numeric else [wrapped(str(level), 110) for level in levels]

    legend = styles_for(scores["line"], styles)
    level_lines = set(scores.loc[scores["level"].isna(), "line"])
    legend = {
        name: {**style, "marker": ""} if name in level_lines else style for name, style in legend.items()
    }
    columns = groups_of(scores, "split", "metric")
    upright = sum(text_width(label) + 6 for label in labels) > (180 if len(columns) < 3 else 90)
    below = max(map(text_width, labels)) if upright else LINE
    axis = ("training examples" if factor == SIZE else factor) + " (log scale)" * logarithmic
    figure, panels = canvas([*map(" ".join, columns)], axis, legend, notes, below=below)
    for panel, frame in zip(panels, columns.values(), strict=True):
        for name, line in groups_of(frame, "line").items():
            if name in level_lines:
                panel.axhline(line["mean"].iloc[0], alpha=0.8, **legend[name])
            else:
                line = line.assign(place=[places[level] for level in line["level"]]).sort_values("place")
                band(panel, line["place"].to_numpy(), line, legend[name], 1)
        unit_axis(panel)
        if not numeric:
            panel.set_xticks(range(len(levels)), labels, rotation=90 * upright)
            panel.set_xlim(-0.4, len(levels) - 0.6)
        else:
            panel.set_xscale("log" if logarithmic else "linear")
            if logarithmic and levels[0] == 0:
                panel.set_xscale("symlog", linthresh=least, linscale=0.5)
                panel.set_xlim(-0.3 * least, 1.4 * levels[-1])
            ticks = _spaced(levels, logarithmic, 6 if len(columns) < 3 else 3)
            panel.set_xticks(ticks, [_SHORT(tick) if abs(tick) >= 1000 else f"{tick:g}" for tick in ticks])
            panel.xaxis.set_minor_locator(NullLocator())
    return figure


def _row_labels(models: Iterable[str]) -> tuple[list[str], float, float]:
    """Models' names for the vertical axis, with the height of a row and the width that they need."""
    names = [wrapped(model, 120) for model in models]
    return (
        names,
        6 + LINE * max(name.count("\n") + 1 for name in names),
        max(30, 10 + max(map(text_width, names))),
    )


def _pretraining_steps(factor: str, levels: set[object]) -> dict[object, int]:
    """The number in each revision's name, such as Pythia's `step1000`. Empty unless each has one of its own."""
    if factor == "pretrain.step":
        return {level: int(str(level)) for level in levels}
    found = {level: int(match[1]) for level in levels if (match := re.search(r"step[-_]?(\d+)", str(level)))}
    return (
        found if factor.rpartition(".")[2] == "revision" and len(set(found.values())) == len(levels) else {}
    )


def _spaced(levels: Sequence[float], logarithmic: bool, most: int) -> list[float]:
    """The levels whose labels have room."""
    places = np.log([level or levels[1] / 4 for level in levels]) if logarithmic else np.array(levels)
    kept = [0]
    for at, place in enumerate(places):
        if place - places[kept[-1]] >= (places[-1] - places[0]) / (most + 0.01):
            kept.append(at)
    return [levels[at] for at in kept]


def band(panel: Axes, x: np.ndarray, line: pd.DataFrame, style: Mapping[str, Any], every: int) -> None:
    """Draw a line's `mean`, with a band from its `low` to its `high`."""
    mean, low, high = (line[column].to_numpy() for column in ("mean", "low", "high"))
    panel.plot(x, mean, markevery=every, **style)
    if (high > low).any() and len(x) > 1:
        panel.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)
    elif (high > low).any():
        panel.vlines(x, low, high, color=style["color"], alpha=0.3, linewidth=4)


def unit_axis(panel: Axes) -> None:
    """Make the vertical axis run from 0 to 1."""
    panel.set_ylim(*_UNIT)
    panel.set_yticks((0, 0.5, 1), ("0", "0.5", "1"))
    grid = [[(0, y), (1, y)] for y in (0.25, 0.5, 0.75, 1)]
    lines = LineCollection(
        grid, transform=panel.get_yaxis_transform(), colors="0.88", linewidths=0.5, zorder=0
    )
    panel.add_collection(lines, autolim=False)


def _loss_axis(panel: Axes, losses: pd.DataFrame) -> None:
    """Only the first panel has labels, so all get one range, in which the labels are short."""
    panel.set_ylim(np.floor(losses["low"].min()), np.floor(losses["high"].max()) + 1)
    panel.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5]))


def _log_axis(panel: Axes, span: float) -> None:
    panel.set_xscale("log")
    panel.xaxis.set_major_locator(LogLocator(subs=(1, 3) if span < 60 else (1,)))
    panel.xaxis.set_major_formatter(FuncFormatter(_SHORT))
    panel.xaxis.set_minor_locator(NullLocator())
