"""The CSV files of a study."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from headstart.analysis.results import Results, RunResult
from headstart.analysis.summaries import over_checkpoints
from headstart.infra.storage import write_text

Rows = Callable[[RunResult], Iterable[Sequence[object]]]

# File -> its columns after task, model and seed, and one run's rows.
FILES: dict[str, tuple[str, Rows]] = {
    "results.csv": (
        "split,metric,value,n",
        lambda run: (
            (split, s.metric, s.value, s.n) for split in run.scores for s in run.scores[split] if not s.tag
        ),
    ),
    "results_by_tag.csv": (
        "split,metric,tag,value,n",
        lambda run: ((split, *score) for split in run.scores for score in run.scores[split] if score.tag),
    ),
    "curves.csv": (
        "step,split,metric,value,n",
        lambda run: (
            (step, split, metric, value, n) for step, split, metric, tag, value, n in run.curve if not tag
        ),
    ),
    "curves_by_tag.csv": (
        "step,split,metric,tag,value,n",
        lambda run: (point for point in run.curve if point[3]),
    ),
    "checkpoints.csv": ("split,metric,mean,max,checkpoints", over_checkpoints),
    "errors.csv": (
        "split,category,count,n",
        lambda run: (
            (split, category, count, sum(counts.values()))
            for split, counts in run.categories.items()
            for category, count in sorted(counts.items())
        ),
    ),
}


def _as_text(value: object) -> object:
    """A spreadsheet would take a tag such as `=1+1` or `-past` for a formula."""
    return (
        f"'{value}"
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        else value
    )


def write_spreadsheets(results: Results, folder: Path) -> None:
    for name, (columns, rows) in FILES.items():
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["task", "model", "seed", *columns.split(",")])
        for run in results.runs:
            writer.writerows(map(_as_text, (run.task, run.model, run.seed, *row)) for row in rows(run))
        write_text(folder / name, text.getvalue())
