"""Figures as SVG."""

import io
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from headstart.analysis.tables import Models

# Okabe and Ito's colours, which stay apart under colour blindness.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
_LINES: list[tuple[str, Any]] = [(colour, dashes) for dashes in ("-", "--", ":") for colour in _COLOURS]
_PANELS_A_ROW = 4


def _figure(panels: int) -> tuple[Figure, list[Axes]]:
    across, down = min(panels, _PANELS_A_ROW), -(-panels // _PANELS_A_ROW)
    figure = Figure(figsize=(max(2.7 * across, 6), 2.6 * down + 0.5), layout="constrained")
    axes = [figure.add_subplot(down, across, at + 1) for at in range(panels)]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _svg(figure: Figure, styles: dict[str, tuple[str, Any]]) -> bytes:
    handles = [Line2D([], [], color=colour, linestyle=dashes) for colour, dashes in styles.values()]
    figure.legend(handles, list(styles), loc="outside lower center", ncols=min(len(styles), 4), frameon=False)
    drawing = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "headstart"}):
        figure.savefig(drawing, format="svg", metadata={"Date": None})
    return drawing.getvalue()


def learning_curves(models: Models, columns: Sequence[tuple[str, str]]) -> bytes:
    """One panel for each split and metric that has a curve, and one line a seed."""
    traced = {(point[1], point[2]) for runs in models.values() for run in runs for point in run.curve}
    panels = [column for column in columns if column in traced] or [("dev", "exact_match")]
    figure, axes = _figure(len(panels))
    styles = dict(zip(models, cycle(_LINES)))
    steps = [point[0] for runs in models.values() for run in runs for point in run.curve]
    for panel, (split, metric) in zip(axes, panels, strict=True):
        for model, runs in models.items():
            for run in runs:
                points = [(point[0], point[4]) for point in run.curve if point[1:4] == (split, metric, "")]
                colour, dashes = styles[model]
                panel.plot(*zip(*points, strict=True), color=colour, linestyle=dashes, marker=".", alpha=0.8)
        panel.set_title(f"{split} {metric}", fontsize=10, parse_math=False)
        panel.set(xlabel="step", ylim=(-0.03, 1.03))
        if min(steps) > 0 and max(steps) > 20 * min(steps):
            panel.set_xscale("log")
        else:
            panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return _svg(figure, styles)


def layer_weights(models: Models) -> bytes | None:
    """The scalar mix of each run that has frozen features."""
    mixes = [(run.model, run.record.get("layer_weights")) for runs in models.values() for run in runs]
    if not any(weights for _, weights in mixes):
        return None
    figure, (panel,) = _figure(1)
    styles = dict(zip(models, cycle(_LINES)))
    for model, weights in mixes:
        if weights:
            colour, dashes = styles[model]
            panel.plot(range(1, len(weights) + 1), weights, color=colour, linestyle=dashes, marker=".")
    panel.set(xlabel="mixed layer, from the lowest", ylabel="share", ylim=(0, None))
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _svg(figure, {model: styles[model] for model, weights in mixes if weights})
