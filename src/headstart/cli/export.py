"""`headstart export`: write a trained model for transformers."""

from pathlib import Path
from typing import Annotated

import typer

import headstart
from headstart.cli.options import Device, RunPath


def export(
    run: RunPath,
    out: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    step: Annotated[int | None, typer.Option(help="A step whose weights were kept.")] = None,
    device: Device = "cpu",
) -> None:
    """Write a trained or pre-trained model as a folder that plain transformers loads."""
    print(headstart.export(run, out, step=step, device=device))
