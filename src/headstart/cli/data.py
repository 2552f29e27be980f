"""`headstart data`: write a task's rows as files."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import headstart
from headstart.cli.options import Overrides, TaskName, overrides


def data(
    task: TaskName,
    out: Annotated[Path, typer.Option(help="The folder to write to.")],
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same files.")] = 0,
    form: Annotated[
        Literal["tsv", "jsonl"], typer.Option("--format", help="The paper's tab or JSON form.")
    ] = "tsv",
    changes: Overrides = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files that hold other rows.")
    ] = False,
) -> None:
    """Write a task's splits as files."""
    settings = {"seed": seed} | overrides(changes)
    print(*headstart.write_data(task, out, format=form, overwrite=overwrite, settings=settings), sep="\n")
