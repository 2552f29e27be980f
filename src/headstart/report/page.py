"""report.html, one file that needs no network, and its figures and tables as files for a paper."""

import base64
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from headstart.analysis.conclusions import Conclusions
from headstart.analysis.frames import groups_of, rows_of
from headstart.analysis.sweeps import SIZE
from headstart.report import canvas, figures
from headstart.report.browser import ShownRows, browser_rows, marked
from headstart.report.head_start import head_start_tables
from headstart.report.spreadsheets import PAGE
from headstart.report.summary import findings_html
from headstart.report.table import Table
from headstart.report.tables import TaskTables

_RECORDED = {"settings", "origins", "data", "versions", "hardware"}
_SECTIONS = {
    "verdicts": "Verdicts",
    "results": "Results",
    "sweeps": "Sweeps and the head start",
    "training": "During training",
    "errors": "Errors and structures",
    "layers": "Frozen layers",
}
_BAND = "A line is the mean of the seeds, and a band runs from the lowest seed to the highest."


@dataclass(frozen=True)
class _Picture:
    address: str
    caption: str
    inches: float


@dataclass
class _Contents:
    """The files beside the page, and its blocks by section and by task."""

    files: dict[str, bytes] = field(default_factory=dict)
    sections: dict[str, dict[str, list[Table | _Picture]]] = field(default_factory=dict)

    def table(self, section: str, task: str, name: str, table: Table) -> None:
        if table.rows:
            self.files[f"tables/{task}.{name}.tex"] = table.latex().encode()
            self.files[f"tables/{task}.{name}.md"] = table.markdown().encode()
            self.sections.setdefault(section, {}).setdefault(task, []).append(table)

    def figure(self, section: str, task: str, name: str, figure: Figure, caption: str) -> None:
        self.files[f"figures/{task}.{name}.pdf"] = canvas.render(figure, "pdf")
        self.files[f"figures/{task}.{name}.svg"] = svg = canvas.render(figure, "svg")
        picture = _Picture(
            f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}", caption, figure.get_figwidth()
        )
        self.sections.setdefault(section, {}).setdefault(task, []).append(picture)


def page_files(conclusions: Conclusions, shown: ShownRows) -> dict[str, bytes]:
    """Return the page, its tables and its figures, by their paths in the output folder."""
    study, contents = conclusions.study, _Contents()
    styles = canvas.styles_for(study.runs["model"])
    tasks = [TaskTables(conclusions, task) for task in study.runs["task"].unique()]
    with canvas.drawing(_drawn_texts(conclusions)):
        for tables in tasks:
            _add_tables(contents, tables)
            _add_figures(contents, conclusions, tables, styles)
        _add_sweeps(contents, conclusions, styles)
    templates = Environment(
        loader=PackageLoader("headstart.report", ""), autoescape=True, undefined=StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    page = templates.get_template("page.html").render(
        study=study,
        missing=int((study.runs["state"] != "finished").sum()),
        findings=findings_html(conclusions),
        samples=_samples(conclusions),
        sections=[
            (key, title, contents.sections[key])
            for key, title in _SECTIONS.items()
            if key in contents.sections
        ],
        examples=browser_rows(shown),
        caveats=_caveats(conclusions.models),
        records=_records(conclusions),
        marked=marked,
    )
    return contents.files | {PAGE: page.encode()}


def _drawn_texts(conclusions: Conclusions) -> Iterable[str]:
    for column in ("split", "metric"):
        yield from conclusions.study.whole_curves[column].unique()
        yield from conclusions.columns[column]
    yield from (*conclusions.models["model"], *conclusions.models["caveat"])
    yield from map(str, (*conclusions.lines["factor"], *conclusions.lines["level"]))


def _caveats(models: pd.DataFrame) -> list[str]:
    return list(dict.fromkeys(f"{each.model} {each.caveat}." for each in rows_of(models) if each.caveat))


def _add_tables(contents: _Contents, tables: TaskTables) -> None:
    task = tables.task
    contents.table("verdicts", task, "verdicts", tables.verdicts())
    contents.table("verdicts", task, "rules", tables.rules())
    contents.table("results", task, "scores", tables.scores())
    contents.table("results", task, "comparisons", tables.comparisons())
    contents.table("results", task, "forced-choice", tables.forced_choice())
    contents.table("results", task, "published", tables.published())
    contents.table("results", task, "seeds", tables.seeds())
    for split in tables.splits:
        contents.table("errors", task, f"errors-{split}", tables.errors(split))
        contents.table("errors", task, f"tags-{split}", tables.tags(split))


def _add_figures(
    contents: _Contents, conclusions: Conclusions, tables: TaskTables, styles: canvas.Styles
) -> None:
    task = tables.task

    def of_task(frame: pd.DataFrame) -> pd.DataFrame:
        return frame[frame["task"] == task]

    def traced(rows: Sequence[Any]) -> list[figures.Column]:
        return [(each.split, each.metric) for each in rows if (each.split, each.metric) in found]

    notes = _caveats(of_task(conclusions.models))
    if mixing := [run for run in tables.rows(conclusions.study.runs) if run.layer_weights]:
        caption = "The learned share of each layer in the scalar mix, with one line for each seed."
        contents.figure("layers", task, "layers", figures.layer_weights(mixing, styles, notes), caption)
    curves = of_task(conclusions.mean_curves)
    if not curves["step"].any():  # nothing was trained
        return
    found, shown = set(zip(curves["split"], curves["metric"], strict=True)), tables.rows(conclusions.columns)
    on_dev = [("dev", each.metric) for each in shown[:1] if ("dev", each.metric) in found]
    if not (columns := traced(shown) or on_dev):
        return
    contents.figure(
        "training",
        task,
        "curves",
        figures.learning_curves(curves, columns, styles, notes),
        f"Learning curves. {_BAND}",
    )
    points, means = of_task(conclusions.study.whole_curves), of_task(conclusions.checkpoint_means)
    spread = figures.checkpoint_spread(
        points, means, traced([each for each in shown if not each.rival]) or columns, styles, notes
    )
    contents.figure(
        "training",
        task,
        "checkpoints",
        spread,
        "Every evaluated checkpoint of every seed. The cross is their mean.",
    )
    if details := traced(tables.rows(conclusions.diagnostics)):
        caption = f"The task's finer metrics, which show what went right and wrong. {_BAND}"
        contents.figure(
            "training", task, "details", figures.learning_curves(curves, details, styles, notes), caption
        )


def _add_sweeps(contents: _Contents, conclusions: Conclusions, styles: canvas.Styles) -> None:
    if conclusions.lines.empty:
        return
    for (sweep, factor), scores in groups_of(conclusions.sweeps, "sweep", "factor").items():
        notes = _caveats(
            conclusions.models.merge(scores[["task", "model", "line"]])
            .drop(columns="model")
            .rename(columns={"line": "model"})
        )
        caption = f"Scores against {factor}. {_BAND}"
        if (scores["line"] != scores["family"]).any():
            caption += " A name with a number marks runs that differ in other settings or in their test rows."
        name = "efficiency" if factor == SIZE else f"sweep-{factor}"
        contents.figure("sweeps", sweep, name, figures.sweep(scores, factor, styles, notes), caption)
    for sweep, table in head_start_tables(conclusions):
        contents.table("sweeps", sweep, "head-start", table)


def _samples(conclusions: Conclusions) -> dict[str, list[object]]:
    """Like the findings, only for the last variant of a swept task."""
    samples = groups_of(conclusions.samples, "task")
    last = {task.partition("+")[0]: task for task in samples}
    return {task: list(rows_of(samples[task])) for task in last.values()}


def _records(conclusions: Conclusions) -> dict[str, dict[str, object]]:
    return {
        task: {
            "signatures": sorted({run.signature for runs in models.values() for run in runs}),
            "models": {
                model: json.dumps(
                    runs[0].record.model_dump(mode="json", include=_RECORDED), indent=2, ensure_ascii=False
                )
                for model, runs in models.items()
            },
        }
        for task, models in conclusions.study.finished.items()
    }
