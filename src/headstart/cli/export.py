"""`headstart export`: write a fine-tuned model for transformers."""

from pathlib import Path
from typing import Annotated

import typer

import headstart
from headstart.cli.options import Device, RunPath


def export(
    run: RunPath,
    out: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    device: Device = "cpu",
) -> None:
    """Write a fine-tuned model as a folder that plain transformers loads."""
    print(headstart.export(run, out, device=device))
