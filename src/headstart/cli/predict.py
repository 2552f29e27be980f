"""`headstart predict`: run a trained model on new sources."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from headstart.cli.options import Code, Device, Marker, RunPath
from headstart.infra.errors import InputError
from headstart.infra.progress import printable, say


def predict(
    run: RunPath,
    file: Annotated[
        Path | None, typer.Argument(help="A file of sources.  [default: standard input, or a prompt]")
    ] = None,
    marker: Marker = None,
    code: Code = None,
    device: Device = "auto",
) -> None:
    """Print a trained model's output for each source."""
    from headstart.api.models import Predictor
    from headstart.files import read_sources

    predictor = Predictor(run, marker, code, device)
    if file or not sys.stdin.isatty():
        for output in predictor(read_sources(file, markers=predictor.markers)):
            print(printable(output))
        return
    say("Type a sentence and press Enter. Ctrl-D exits.")
    with suppress(EOFError):
        while True:
            try:
                print(printable(predictor([input("> ")])[0]))
            except InputError as error:
                say(f"error: {error}")
