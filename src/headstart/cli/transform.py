"""`headstart transform`: apply a task's rule to sentences."""

from typing import Annotated

import typer

import headstart
from headstart.cli.options import TaskName


def transform(
    task: TaskName,
    rule: Annotated[str | None, typer.Option(help="A rival rule, such as move-first.")] = None,
) -> None:
    """Apply a task's rule to each sentence on standard input."""
    from headstart.files import read_lines

    for output in headstart.transform(task, read_lines(None), rule=rule):
        print(output)
