"""`headstart check`: find problems in data and tokenizers before training."""

from typing import Annotated

import typer

import headstart
from headstart.cli.options import Columns, Encoding, Overrides, overrides, parse_columns
from headstart.infra.progress import printable


def check(
    target: Annotated[
        str, typer.Argument(metavar="TASK_OR_STUDY", help="A study, a task, a folder or a file.")
    ],
    task: Annotated[
        str | None, typer.Option(help="For a folder or a file: the task whose grammar and metrics apply.")
    ] = None,
    changes: Overrides = None,
    columns: Columns = None,
    encoding: Encoding = None,
) -> None:
    """Check the data and the models' tokenizers before training."""
    findings = headstart.check(
        target, task=task, overrides=overrides(changes), columns=parse_columns(columns), encoding=encoding
    )
    for finding in findings:
        print(printable(f"{finding.status}  {finding.check}: {finding.message}"))
    if any(finding.status == "fail" for finding in findings):
        raise typer.Exit(1)
