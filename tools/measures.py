"""What the manual records beside scores: the worth of pre-training, probes and curves."""

from matplotlib.figure import Figure

from headstart.analysis.probes import best_layers, layer_means
from headstart.report.canvas import drawing, render, styles_for
from headstart.report.probes import by_layer, sides_of
from headstart.report.table import Table
from headstart.report.wording import examples_estimate, examples_interval

_PAIR = ["task", "against", "split", "metric", "model"]
_START = ["size", "score", "goal", "needed", "low", "high", "limit", "smallest", "largest"]


def of(results, curve=None):
    """Return the frames to record, by the ending of their file's name."""
    found = results._conclusions
    gaps = found.comparisons[[*_PAIR, "difference", "low", "high", "p_corrected"]]
    worth = found.head_starts[_PAIR + _START].merge(gaps, on=_PAIR, suffixes=("", "_difference"))
    curves = results.frame("curves")
    curves = curves.loc[[f"{row.split} {row.metric}" == curve for row in curves.itertuples()]]
    return {"worth": worth, "probes": found.study.probes, "curves": curves}


def worth_table(rows, scores):
    def cells(each):
        gap = (100 * value for value in (each.difference, each.low_difference, each.high_difference))
        needed, interval = examples_estimate(each), examples_interval(each)
        return [
            each.task,
            f"{each.split} {each.metric}",
            "{:+.1f} [{:+.0f}, {:+.0f}]".format(*gap),
            f"({each.limit})" if each.limit else needed + f" [{interval}]" * (interval != needed),
        ]

    rows = rows[(rows["split"] + " " + rows["metric"]).isin(scores)]
    header = ["task", "score", "gain in points", "examples with which the baseline matches it"]
    return Table("", header, [cells(each) for each in rows.itertuples()], [], text_columns=2)


def probe_table(rows, splits):
    best = best_layers(rows).query("split in @splits")
    sides = sides_of(best)
    means = best.groupby(["task", "model"], sort=False)[list(sides)].mean()
    cells = [[*key, *(f"{value:.2f}" for value in values)] for key, values in means.iterrows()]
    return Table("", ["task", "model", *sides.values()], cells, [], text_columns=2)


@drawing(())
def layers_figure(rows, task, split):
    return render(by_layer(layer_means(rows[(rows["task"] == task) & (rows["split"] == split)]), []), "svg")


@drawing(())
def curves_figure(rows, score, *published):
    picture, styles, marks = Figure(figsize=(6, 3), layout="constrained"), styles_for(rows["model"]), {}
    axes = picture.add_subplot(xlabel="step", ylabel=score, ylim=(-0.02, 1.02))
    for (model, _), run in rows.groupby(["model", "seed"], sort=False):
        (marks[model],) = axes.plot(run["step"], run["value"], **styles[model])
    for each in published:
        (marks["published"],) = axes.plot(*map(float, each.split("=")), "x", color="black")
    picture.legend(marks.values(), marks, loc="outside lower center", ncols=len(marks), frameon=False)
    return render(picture, "svg")
