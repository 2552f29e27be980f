"""The figures. They use no global state of Matplotlib's, and no label is read as mathematics."""

import io
from collections.abc import Iterable, Sequence
from itertools import cycle
from statistics import fmean
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator

from headstart.analysis.efficiency import Curves
from headstart.analysis.summaries import Column, Models, checkpoint_values, summarise

# Okabe and Ito's colours, which stay apart under colour blindness. Markers tell them apart in grey.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000")
_STYLES = [
    {"color": colour, "marker": marker, "linestyle": dashes, "markersize": 4, "linewidth": 1.3}
    for dashes in ("-", "--", ":")
    for colour, marker in zip(_COLOURS, "os^Dv<>", strict=True)
]
_PANELS_A_ROW = 4
_MOST_MARKERS = 15
_UNIT = (-0.03, 1.03)
Styles = dict[str, dict[str, Any]]


def styles_for(models: Iterable[str]) -> Styles:
    """A model looks the same in every figure of a report."""
    return dict(zip(dict.fromkeys(models), cycle(_STYLES)))


def render(figure: Figure, form: str) -> bytes:
    """`form` is `svg` or `pdf`. The same figure gives the same bytes, and a PDF has no Type 3 fonts."""
    drawing = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "headstart", "pdf.fonttype": 42}):
        figure.savefig(drawing, format=form, metadata={"Date" if form == "svg" else "CreationDate": None})
    return drawing.getvalue()


def _figure(titles: Sequence[str], height: float = 2.6) -> tuple[Figure, list[Axes]]:
    across, down = min(len(titles), _PANELS_A_ROW), -(-len(titles) // _PANELS_A_ROW)
    figure = Figure(figsize=(max(2.6 * across, 6.5), height * down + 0.4), layout="constrained")
    panels = [figure.add_subplot(down, across, at + 1) for at in range(len(titles))]
    for panel, title in zip(panels, titles, strict=True):
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_title(title, fontsize=10, parse_math=False)
    return figure, panels


def _with_legend(figure: Figure, models: Iterable[str], styles: Styles) -> Figure:
    names = list(models)
    across = max(1, min(len(names), int(figure.get_figwidth() / (0.7 + 0.08 * max(map(len, names))))))
    figure.set_figheight(figure.get_figheight() + 0.22 * (len(names) // across))
    handles = [Line2D([], [], **styles[name]) for name in names]
    figure.legend(handles, names, loc="outside lower center", ncols=across, frameon=False)
    return figure


def _traced(models: Models, columns: Sequence[Column]) -> list[Column]:
    found = {column for runs in models.values() for run in runs for column in checkpoint_values(run)}
    return [column for column in columns if column in found] or [("dev", "exact_match")]


def _log_steps(panel: Axes, span: float) -> None:
    """A logarithmic axis, so that short runs are readable beside long ones, with labels that fit."""
    panel.set(xscale="log", xlabel="step (log scale)")
    panel.xaxis.set_major_locator(LogLocator(subs=(1, 3) if span < 200 else (1,)))
    panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    panel.xaxis.set_minor_locator(NullLocator())


def learning_curves(models: Models, columns: Sequence[Column], styles: Styles) -> Figure:
    columns = _traced(models, columns)
    figure, panels = _figure([" ".join(column) for column in columns])
    steps = {point[0] for runs in models.values() for run in runs for point in run.curve}
    lengths = [run.record["steps"] for runs in models.values() for run in runs]
    for panel, column in zip(panels, columns, strict=True):
        for model, runs in models.items():
            for run in runs:
                if points := [(point[0], point[4]) for point in run.curve if point[1:4] == (*column, "")]:
                    every = -(-len(points) // _MOST_MARKERS)
                    panel.plot(*zip(*points, strict=True), alpha=0.8, markevery=every, **styles[model])
        panel.set(xlabel="step", ylim=_UNIT)
        if min(steps) > 0 and max(lengths) >= 5 * min(lengths):
            _log_steps(panel, max(steps) / min(steps))
        else:
            panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return _with_legend(figure, models, styles)


def checkpoint_spread(models: Models, columns: Sequence[Column], styles: Styles) -> Figure:
    """Every evaluation of every seed, with a cross at their mean, as in Figure 2 of Mueller et al. 2022."""
    columns = _traced(models, columns)
    figure, panels = _figure([" ".join(column) for column in columns], 0.5 + 0.35 * len(models))
    for at, (panel, column) in enumerate(zip(panels, columns, strict=True)):
        for row, (model, runs) in enumerate(models.items()):
            if values := [value for run in runs for value in checkpoint_values(run).get(column, ())]:
                heights = [row + 0.4 * (index * 0.618 % 1 - 0.5) for index in range(len(values))]
                style = styles[model]
                panel.plot(values, heights, style["marker"], color=style["color"], markersize=4, alpha=0.6)
                panel.plot(fmean(values), row, "x", color="black", markersize=8)
        panel.set(xlim=(-0.05, 1.05), ylim=(len(models) - 0.5, -0.5))
        panel.set_yticks(
            range(len(models)), [name * (at % _PANELS_A_ROW == 0) for name in models], parse_math=False
        )
    return figure


def layer_weights(models: Models, styles: Styles) -> Figure | None:
    mixes = [
        (run.model, weights)
        for runs in models.values()
        for run in runs
        if (weights := run.record["layer_weights"])
    ]
    if not mixes:
        return None
    figure, (panel,) = _figure([""])
    for model, weights in mixes:
        panel.plot(range(1, len(weights) + 1), weights, alpha=0.8, **styles[model])
    panel.set(xlabel="mixed layer, from the lowest", ylabel="share", ylim=(0, None))
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _with_legend(figure, dict(mixes), styles)


def data_efficiency(curves: Curves, splits: Sequence[str], styles: Styles) -> Figure:
    figure, panels = _figure([f"{split} exact_match" for split in splits], 3)
    sizes = sorted({size for curve in curves.values() for size in curve})
    for panel, split in zip(panels, splits, strict=True):
        for model, curve in curves.items():
            points = [
                (size, *found)
                for size, runs in curve.items()
                if (found := summarise(runs, split, "exact_match"))
            ]
            rows, means, lows, highs = zip(*points, strict=True)
            panel.plot(rows, means, **styles[model])
            panel.fill_between(rows, lows, highs, color=styles[model]["color"], alpha=0.15, linewidth=0)
        panel.set(xlabel="training examples", xscale="log", ylim=_UNIT)
        panel.set_xticks(sizes, [f"{size:,}" for size in sizes])
        panel.xaxis.set_minor_locator(NullLocator())
    return _with_legend(figure, curves, styles)
