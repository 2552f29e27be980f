"""The arguments and the output that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from headstart.analysis.results import Results

TaskName = Annotated[str, typer.Argument(metavar="TASK", help="A built-in task, or file.py:function.")]
StudyOutput = Annotated[Path, typer.Argument(metavar="DIR", help="The folder that `run` wrote to.")]
RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder: DIR/runs/TASK/MODEL/seed-N.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")
]


def overrides(texts: list[str] | None) -> dict[str, object]:
    from headstart.spec.file import parse_override

    return dict(map(parse_override, texts or ()))


def show_results(results: "Results", out: Path) -> None:
    from headstart.infra.progress import say

    print(results)
    say(f"Report: {out / 'report.html'}")
    if results.failed:
        raise typer.Exit(1)
