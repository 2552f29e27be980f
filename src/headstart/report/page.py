"""report.html, one file that needs no network, and its figures and tables as files for a paper."""

import base64
import json
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from headstart.analysis.efficiency import Curves, size_sweeps
from headstart.analysis.results import Results
from headstart.analysis.summaries import Models, columns, deciding_columns, finished, grouped
from headstart.infra.storage import replacing, write_text
from headstart.report import figures, tables
from headstart.report.browser import browser_rows
from headstart.report.table import Table

_RECORDED = ("settings", "origins", "data", "versions", "hardware")


class _Report:
    def __init__(self, results: Results, folder: Path) -> None:
        self._results, self._folder = results, folder
        self._styles = figures.styles_for(run.model for run in results.runs)

    def _table(self, name: str, table: Table) -> Table | None:
        if not table.rows:
            return None
        write_text(self._folder / "tables" / f"{name}.tex", table.latex())
        write_text(self._folder / "tables" / f"{name}.md", table.markdown())
        return table

    def _figure(self, name: str, figure: Figure | None) -> str | None:
        """Write the figure, and return it as an address that holds it."""
        if figure is None:
            return None
        drawings = {form: figures.render(figure, form) for form in ("svg", "pdf")}
        for form, drawing in drawings.items():
            with replacing(self._folder / "figures" / f"{name}.{form}") as temporary:
                temporary.write_bytes(drawing)
        return f"data:image/svg+xml;base64,{base64.b64encode(drawings['svg']).decode()}"

    def task(self, task: str, models: Models) -> dict[str, object]:
        done, shown, styles = finished(models), columns(models), self._styles
        splits = dict.fromkeys(split for split, _ in shown)
        details = {f"errors-{split}": tables.error_table(models, split) for split in splits}
        details |= {f"tags-{split}": tables.tag_table(models, split) for split in splits}
        drawn = {
            "curves": figures.learning_curves(done, shown, styles) if done else None,
            "checkpoints": figures.checkpoint_spread(done, deciding_columns(done), styles) if done else None,
            "layers": figures.layer_weights(done, styles),
        }
        summaries = {
            "verdicts": tables.verdict_table(models),
            "scores": tables.score_table(task, models, self._results),
            "comparisons": tables.comparison_table(models, self._results.baseline),
            "seeds": tables.seed_table(models),
        }
        return {
            "name": task,
            **{name: self._table(f"{task}.{name}", table) for name, table in summaries.items()},
            **{name: self._figure(f"{task}.{name}", figure) for name, figure in drawn.items()},
            "details": list(
                filter(None, (self._table(f"{task}.{name}", table) for name, table in details.items()))
            ),
            "signatures": sorted({run.signature for runs in done.values() for run in runs}),
            "records": {
                model: json.dumps(
                    {part: runs[0].record[part] for part in _RECORDED}, indent=2, ensure_ascii=False
                )
                for model, runs in done.items()
            },
        }

    def sweep(self, task: str, curves: Curves) -> dict[str, object]:
        figure = figures.data_efficiency(curves, tables.efficiency_splits(curves), self._styles)
        return {
            "name": task,
            "figure": self._figure(f"{task}.efficiency", figure),
            "table": self._table(
                f"{task}.head-start", tables.head_start_table(task, curves, self._results.baseline)
            ),
        }


def write_page(results: Results, folder: Path) -> None:
    report = _Report(results, folder)
    templates = Environment(
        loader=PackageLoader("headstart.report", ""), autoescape=True, undefined=StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    page = templates.get_template("page.html").render(
        results=results,
        missing=[run for run in results.runs if run.state != "finished"],
        tasks=[report.task(task, models) for task, models in grouped(results.runs).items()],
        sweeps=[report.sweep(task, curves) for task, curves in size_sweeps(results.runs).items()],
        examples=browser_rows(results),
    )
    write_text(folder / "report.html", page)
