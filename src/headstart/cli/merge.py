"""`headstart merge`: make one results folder from several."""

from pathlib import Path
from typing import Annotated

import typer

import headstart
from headstart.cli.options import show_results


def merge(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Folders that `run` wrote to.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or a results folder to add to.")],
) -> None:
    """Join results folders, such as those of several machines, and write their report."""
    show_results(headstart.merge(folders, out), out)
