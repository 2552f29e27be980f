"""report.html: one file that needs no network."""

import base64
import json
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from headstart.analysis.results import Results
from headstart.analysis.summaries import grouped
from headstart.analysis.tables import Models, columns, error_table, score_table
from headstart.report.figures import layer_weights, learning_curves
from headstart.storage import write_text


def _embedded(svg: bytes | None) -> str | None:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}" if svg else None


def _section(task: str, models: Models) -> dict[str, object]:
    finished = {
        model: done for model, runs in models.items() if (done := [run for run in runs if run.scores])
    }
    shown = columns(models)
    parts = ("settings", "data", "versions", "hardware")
    return {
        "scores": score_table(task, models),
        "curves": _embedded(learning_curves(finished, shown)) if finished else None,
        "errors": [error_table(finished, split) for split in dict.fromkeys(split for split, _ in shown)],
        "mix": _embedded(layer_weights(finished)),
        "signatures": sorted({run.signature for runs in finished.values() for run in runs}),
        "records": {
            model: json.dumps({part: runs[0].record[part] for part in parts}, indent=2, ensure_ascii=False)
            for model, runs in finished.items()
        },
    }


def write_page(results: Results, path: Path) -> None:
    templates = Environment(
        loader=PackageLoader("headstart.report", ""), autoescape=True, undefined=StrictUndefined
    )
    sections = [_section(task, models) for task, models in grouped(results.runs).items()]
    write_text(path, templates.get_template("page.html").render(results=results, sections=sections))
