"""`headstart evaluate`: score a finished run on new rows."""

import json
from pathlib import Path
from typing import Annotated

import typer

import headstart
from headstart.cli.options import Code, Columns, Device, Encoding, Marker, RunPath, parse_columns
from headstart.cli.score import scores_text


def evaluate(
    run: RunPath,
    file: Annotated[Path, typer.Argument(help="The sources with their targets.")],
    task: Annotated[
        str | None, typer.Option(help="The task whose metrics apply.  [default: the run's]")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with scores by tag.")] = False,
    marker: Marker = None,
    code: Code = None,
    columns: Columns = None,
    encoding: Encoding = None,
    device: Device = "auto",
) -> None:
    """Score a trained model on new rows."""
    scores = headstart.evaluate(
        run,
        file,
        task=task,
        marker=marker,
        code=code,
        columns=parse_columns(columns),
        encoding=encoding,
        device=device,
    )
    print(json.dumps(scores, indent=2) if as_json else scores_text(scores))
