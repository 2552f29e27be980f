"""The arguments and the output that several commands share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headstart.infra.errors import InputError

if TYPE_CHECKING:
    from headstart.api.results import Results

TaskName = Annotated[str, typer.Argument(metavar="TASK", help="A built-in task, or file.py:function.")]
StudyOutput = Annotated[Path, typer.Argument(metavar="DIR", help="The folder that `run` wrote to.")]
RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder: DIR/runs/TASK/MODEL/seed-N.")]
Marker = Annotated[
    str | None, typer.Option(help="The marker of sources with none.  [default: the transformation]")
]
Code = Annotated[
    str | None, typer.Option(metavar="FILE.py:NAME", help="For a run of your own kind or function: its code.")
]
Device = Annotated[str, typer.Option(metavar="NAME", help="cpu, cuda or mps. auto is CUDA, else the CPU.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")
]
Columns = Annotated[
    str | None,
    typer.Option(metavar="ROLE=COLUMN,...", help="Columns by name or number from 1: source=NL,target=3."),
]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1250.  [default: detected]")]


def parse_columns(text: str | None) -> dict[str, str | int]:
    """Turn `source=NL,target=3` into the `columns` setting. A number in double quotes is a name."""
    columns: dict[str, str | int] = {}
    for part in re.split(r",(?=\s*\w+\s*=)", text) if text else ():
        role, equals, column = (each.strip() for each in part.partition("="))
        if not equals or role in columns:
            raise InputError(f"--columns {text} should give each role once, as in source=NL,target=3.")
        columns[role] = int(column) if re.fullmatch(r"[0-9]{1,9}", column) else column.strip('"')
    return columns


def overrides(texts: list[str] | None) -> dict[str, object]:
    """Turn the values of `--set` into settings by dotted key."""
    from headstart.study.file import parse_override

    return dict(map(parse_override, texts or ()))


def show_results(results: "Results", out: Path) -> None:
    """Print the results and the findings. Exit with status 1 if a run failed."""
    from headstart.infra.progress import say

    print(results)
    say(f"Report: {out / 'report.html'}")
    if results.failed:
        raise typer.Exit(1)
