"""The structural probes in the report: a table, two figures and the findings."""

from collections.abc import Iterator, Sequence

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from headstart.analysis.frames import groups_of
from headstart.infra.text import counted
from headstart.report.canvas import Styles, canvas, styles_for
from headstart.report.figures import band, unit_axis
from headstart.report.table import Table

NO_CAUSE = "A probe shows what can be read from a model's states. It does not show that the model uses it."
CLEAR_GAIN = 0.1
"""The gain in UUAS, in every seed, from which the findings say that the states hold more of the tree."""
SIDE_NAMES = {
    "trained": "trained",
    "untrained": "before fine-tuning",
    "random": "random weights",
    "next_word": "each word to the next",
}


def _spread(values: pd.Series) -> str:
    return f"{values.mean():.2f}" + f" [{values.min():.2f}, {values.max():.2f}]" * (len(values) > 1)


def _floor(best: pd.DataFrame) -> pd.Series:
    return best[["random", "next_word"]].max(axis=1)


def sides_of(best: pd.DataFrame) -> dict[str, str]:
    """Return the `SIDE_NAMES` of a table's columns. Models from scratch have no scores of their own before training."""
    sides = {side: name for side, name in SIDE_NAMES.items() if side in best}
    if {"untrained", "random"} <= sides.keys() and best["untrained"].equals(best["random"]):
        del sides["untrained"]
    return sides


def probe_table(task: str, best: pd.DataFrame) -> Table:
    """Tabulate a task's rows of `best_layers`."""
    sides = sides_of(best)
    rows = [
        [
            model,
            split,
            ", ".join(map(str, sorted({*seeds["layer"]}))),
            str(len(seeds)),
            *(_spread(seeds[side]) for side in sides),
        ]
        for (model, split), seeds in groups_of(best, "model", "split").items()
    ]
    note = (
        "UUAS, the share of the true edges that the probe finds: the mean of the seeds, with the lowest and the "
        "highest. Each column has the layer that was best on held-out sentences. Layer 0 is the embeddings."
    )
    header = ["model", "split", "layer", "seeds", *sides.values()]
    return Table(f"{task}: structural probe", header, rows, [note], 3)


def probe_findings(best: pd.DataFrame) -> Iterator[str]:
    """Describe each model's rows of `best_layers` on the first split. They also have each seed's verdict."""
    for model, seeds in groups_of(best[best["split"].isin(best["split"][:1])], "model").items():
        floor, mean = _floor(seeds), seeds[list(SIDE_NAMES)].mean()
        total = int(seeds["seeds"].iloc[0])
        some = f" (only {len(seeds)} of its {total} seeds probed)" * (len(seeds) < total)
        text = (
            f"In {model}{some}, a probe finds {mean['trained']:.0%} of the edges of the trees of "
            f"{seeds['split'].iloc[0]}, against {mean['random']:.0%} with random weights and {mean['next_word']:.0%} "
            "for joining each word to the next."
        )
        if not seeds["untrained"].equals(seeds["random"]):
            clear = (seeds["untrained"] - floor).min() >= CLEAR_GAIN
            meaning = (
                "so pre-training supplied some of the tree" if clear else "which is no clear gain over both"
            )
            text += f" Before fine-tuning it finds {mean['untrained']:.0%}, {meaning}."
        if (linear := seeds["verdict"] == "linear").any():
            holding = int((seeds["trained"] - floor >= CLEAR_GAIN)[linear].sum())
            text += (
                f" {counted(holding, 'linear seed')} had clearly more of the tree than both, and did not choose by it."
                if holding
                else " No linear seed had clearly more of the tree than both."
            )
        yield text


def by_layer(means: pd.DataFrame, notes: Sequence[str]) -> Figure:
    """Draw a panel for each model and split, from `layer_means`."""
    groups, styles = groups_of(means, "model", "split"), styles_for(SIDE_NAMES.values())
    figure, panels = canvas([f"{model}, {split}" for model, split in groups], "layer", styles, notes)
    for panel, rows in zip(panels, groups.values(), strict=True):
        for side, line in groups_of(rows, "side").items():
            band(panel, line["layer"].to_numpy(), line, styles[SIDE_NAMES[side]], 1)
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        unit_axis(panel)
    return figure


def beside_choices(best: pd.DataFrame, styles: Styles, notes: Sequence[str]) -> Figure:
    """Draw a point for each seed: its share of hierarchical choices against its gain in UUAS."""
    splits = groups_of(best, "split")
    legend = {model: {**styles[model], "linestyle": ""} for model in best["model"].unique()}
    titles = [f"share of hierarchical choices, against UUAS on {split}" for split in splits]
    figure, panels = canvas(titles, "UUAS above the better baseline", legend, notes)
    for panel, rows in zip(panels, splits.values(), strict=True):
        for model, seeds in groups_of(rows, "model").items():
            panel.plot(seeds["trained"] - _floor(seeds), seeds["right_choice"], **legend[model])
        panel.axvline(CLEAR_GAIN, color="0.6", linewidth=0.8, linestyle=":")
        unit_axis(panel)
    return figure
