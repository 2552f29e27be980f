"""The tables and figures of the report: where each stands on the page, and its files for a paper."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import matplotlib
from matplotlib.figure import Figure

from headstart.analysis.conclusions import Conclusions
from headstart.analysis.frames import groups_of, rows_of
from headstart.analysis.probes import layer_means
from headstart.analysis.sweeps import SIZE
from headstart.infra.text import listed
from headstart.report import canvas, figures, probes
from headstart.report.factors import suite_blocks, tag_table
from headstart.report.head_start import head_start_tables
from headstart.report.rule_tables import RuleTables
from headstart.report.table import Table
from headstart.report.tables import TaskTables
from headstart.report.tuning import trials_table
from headstart.report.wording import caveats
from headstart.version import __version__

SECTIONS = {
    "sweeps": "Sweeps and the head start",
    "verdicts": "Verdicts",
    "results": "Results",
    "training": "During training",
    "errors": "Errors and structures",
    "surprisal": "Surprisal by region",
    "probes": "Structural probes",
    "layers": "Frozen layers",
}
OPENING = "findings"
"""The section of the pictures that open the page."""
_BAND = "A line is the mean of the seeds, and a band runs from the lowest seed to the highest."


@dataclass(frozen=True)
class Picture:
    """A figure on the page. Its address holds the drawing."""

    address: str
    caption: str


class Contents:
    """Makes every table and figure.

    Args:
        earlier: The figures that the last report wrote, by path. One is drawn again only if it would differ.

    Attributes:
        files: By path in the output folder.
        sections: Section -> task -> its tables and pictures.
    """

    def __init__(self, conclusions: Conclusions, earlier: Mapping[str, bytes]) -> None:
        self.files: dict[str, bytes] = {}
        self.sections: dict[str, dict[str, list[Table | Picture]]] = {}
        self._all, self._earlier = conclusions, earlier
        self._styles = canvas.styles_for(conclusions.models["model"])
        with canvas.drawing(self._drawn_texts()):
            for task in conclusions.models["task"].unique():
                tables = RuleTables(conclusions, task)
                self._add_tables(tables)
                self._add_figures(tables)
                for name, caption, draw, table in suite_blocks(conclusions, tables):
                    self._figure("surprisal", f"{task}.regions-{name}", task, caption, draw)
                    self._table("surprisal", f"{task}.regions-{name}", task, table)
            self._add_sweeps()
            self._add_probes()

    def _drawn_texts(self) -> Iterable[str]:
        found = self._all
        for column in ("split", "metric"):
            yield from (*found.study.whole_curves[column].unique(), *found.columns[column])
        yield from (*found.models["model"], *found.models["caveat"])
        yield from found.region_means[["suite", "condition", "region", "text"]].to_numpy().flat
        yield from map(str, (*found.lines["factor"], *found.lines["level"]))

    def _add_tables(self, tables: RuleTables) -> None:
        task = tables.task
        self._table("verdicts", f"{task}.verdicts", task, tables.verdicts())
        self._table("verdicts", f"{task}.rules", task, tables.rules())
        for split in tables.splits:
            self._table("verdicts", f"{task}.edits-{split}", task, tables.edits(split))
        self._table("verdicts", f"{task}.descriptions", task, tables.descriptions())
        self._table("results", f"{task}.scores", task, tables.scores())
        self._table("results", f"{task}.factors", task, tag_table(self._all, tables))
        self._table("results", f"{task}.comparisons", task, tables.comparisons())
        self._table("results", f"{task}.forced-choice", task, tables.forced_choice())
        self._table("results", f"{task}.published", task, tables.published())
        self._table("results", f"{task}.seeds", task, tables.seeds())
        self._table("results", f"{task}.tuning", task, trials_table(self._all, tables))
        for split in tables.splits:
            self._table("errors", f"{task}.errors-{split}", task, tables.errors(split))
            self._table("errors", f"{task}.tags-{split}", task, tables.tags(split))

    def _add_figures(self, tables: TaskTables) -> None:
        found, task = self._all, tables.task
        curves, points, means, models = (
            frame[frame["task"] == task]
            for frame in (found.mean_curves, found.study.whole_curves, found.checkpoint_means, found.models)
        )
        look = self._styles, caveats(rows_of(models))
        if any(run.splits for run in tables.rows(found.verdicts)):
            runs = found.verdicts.loc[
                found.verdicts["task"] == task, ["model", "verdict", "right", "right_choice", "rival_choice"]
            ]
            shares = tables.rows(found.rule_shares)
            caption = (
                "Each bar is one seed, on the sentences where the rules differ. Hierarchical is the choice of "
                f"{shares[0].rule}, and linear that of {listed((each.rival for each in shares if each.n), 'or')}. "
                "Each model below has a typical output, with wrong words marked and missing ones struck out."
            )
            self._figure(OPENING, f"{task}.choices", task, caption, partial(figures.choices, runs, look[1]))
        mixes = [(run.model, run.layer_weights) for run in tables.rows(found.study.runs) if run.layer_weights]
        if mixes:
            caption = "The learned share of each layer in the scalar mix, with one line for each seed."
            self._figure(
                "layers", f"{task}.layers", task, caption, partial(figures.layer_weights, mixes, *look)
            )
        if (found.study.pretraining["task"] == task).any():
            losses = found.pretraining_curves[found.pretraining_curves["task"] == task]
            caption = (
                "The loss per predicted token during pre-training. Only models with the same text, vocabulary "
                f"and objective can be ranked by it. {_BAND}"
            )
            draw = partial(figures.learning_curves, losses, [("held-out", "loss"), ("train", "loss")], *look)
            self._figure("training", f"{task}.pretraining", task, caption, draw)
        if not curves["step"].any():  # nothing was trained
            return
        traced = set(zip(curves["split"], curves["metric"], strict=True))

        def among(columns: Iterable[figures.Column]) -> list[figures.Column]:
            return [column for column in columns if column in traced]

        shown = tables.rows(found.columns)
        on_dev = among(("dev", each.metric) for each in shown[:1])
        if columns := among((each.split, each.metric) for each in shown) or on_dev:
            draw = partial(figures.learning_curves, curves, columns, *look)
            self._figure("training", f"{task}.curves", task, f"Learning curves. {_BAND}", draw)
            own = among((each.split, each.metric) for each in shown if not each.rival) or columns
            caption = "Every evaluated checkpoint of every seed. The cross is their mean."
            draw = partial(figures.checkpoint_spread, points, means, own, *look)
            self._figure("training", f"{task}.checkpoints", task, caption, draw)
        if details := [(each.split, each.metric) for each in tables.rows(found.diagnostics)]:
            caption = f"The task's finer metrics, which show what went right and wrong. {_BAND}"
            draw = partial(figures.learning_curves, curves, details, *look)
            self._figure("training", f"{task}.details", task, caption, draw)

    def _add_sweeps(self) -> None:
        if self._all.lines.empty:
            return
        for (sweep, factor), scores in groups_of(self._all.sweeps, "sweep", "factor").items():
            drawn = self._all.models.merge(scores[["task", "model", "line"]])
            notes = caveats(rows_of(drawn.assign(model=drawn["line"])))
            caption = f"Scores against {factor}. {_BAND}"
            if (scores["line"] != scores["family"]).any():
                caption += (
                    " A name with a number marks runs that differ in other settings or in their test rows."
                )
            name = f"{sweep}.efficiency" if factor == SIZE else f"{sweep}.sweep-{factor}"
            self._figure(
                "sweeps", name, sweep, caption, partial(figures.sweep, scores, factor, self._styles, notes)
            )
        for sweep, table in head_start_tables(self._all):
            self._table("sweeps", f"{sweep}.head-start", sweep, table)

    def _add_probes(self) -> None:
        for task, best in groups_of(self._all.probed, "task").items():
            scores, models = (
                each[each["task"] == task] for each in (self._all.study.probes, self._all.models)
            )
            notes = caveats(rows_of(models[models["model"].isin(best["model"])]))
            draw = partial(probes.by_layer, layer_means(scores), notes)
            self._figure("probes", f"{task}.probes", task, f"UUAS by layer. {_BAND} {probes.NO_CAUSE}", draw)
            if best["right_choice"].notna().any():
                caption = (
                    "Each point is one seed. Right of the dotted line, it holds clearly more of the tree than random "
                    "weights or joining each word to the next. If it is also low, it does not choose by that tree."
                )
                draw = partial(probes.beside_choices, best, self._styles, notes)
                self._figure("probes", f"{task}.probes-and-choices", task, caption, draw)
            self._table("probes", f"{task}.probes", task, probes.probe_table(task, best))

    def _table(self, section: str, name: str, task: str, table: Table) -> None:
        if table.rows:
            self.files[f"tables/{name}.tex"] = table.latex().encode()
            self.files[f"tables/{name}.md"] = table.markdown().encode()
            self.sections.setdefault(section, {}).setdefault(task, []).append(table)

    def _figure(self, section: str, name: str, task: str, caption: str, draw: partial[Figure]) -> None:
        svg, pdf = f"figures/{name}.svg", f"figures/{name}.pdf"
        stamp = _stamp(draw.func, draw.args)
        if pdf in self._earlier and self._earlier.get(svg, b"").endswith(stamp):
            self.files |= {svg: self._earlier[svg], pdf: self._earlier[pdf]}
        else:
            figure = draw()
            self.files |= {svg: canvas.render(figure, "svg") + stamp, pdf: canvas.render(figure, "pdf")}
        picture = Picture(f"data:image/svg+xml;base64,{base64.b64encode(self.files[svg]).decode()}", caption)
        self.sections.setdefault(section, {}).setdefault(task, []).append(picture)


def _stamp(function: Callable[..., Figure], arguments: Sequence[object]) -> bytes:
    """An XML comment with the hash of what decides a drawing: its data, the versions and the fonts."""
    inputs = [
        function.__name__,
        arguments,
        __version__,
        matplotlib.__version__,
        matplotlib.rcParams["font.family"],
    ]
    digest = hashlib.sha256(json.dumps(inputs, default=lambda frame: frame.to_json(orient="values")).encode())
    return f"<!-- {digest.hexdigest()} -->\n".encode()
