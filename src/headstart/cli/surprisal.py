"""`headstart surprisal`: a model's surprisal at each word, token or region, as CSV."""

import csv
import io
import re
import sys
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from headstart.cli.options import Code, Columns, Device, Encoding, parse_columns
from headstart.infra.progress import printable
from headstart.infra.text import spreadsheet_text

_HARMLESS = re.compile(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?|[-+=@]+")  # a number stays a number, and a dash a word


def surprisal(
    model: Annotated[str, typer.Argument(help="A checkpoint's name or folder, or a run's folder.")],
    file: Annotated[Path, typer.Argument(help="Plain sentences, a table or a suite.")],
    by: Annotated[str, typer.Option(metavar="UNIT", help="word, token, region or sentence.")] = "word",
    columns: Columns = None,
    encoding: Encoding = None,
    masking: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="For a masked model: within-word or token.  [default: within-word]"
        ),
    ] = None,
    step: Annotated[int | None, typer.Option(help="A step whose weights were kept.")] = None,
    code: Code = None,
    device: Device = "auto",
) -> None:
    """Print as CSV a language model's surprisal, in bits, beside your own columns."""
    from headstart.api.surprisal import SurprisalTable

    table = SurprisalTable(
        model,
        file,
        by,
        parse_columns(columns),
        encoding,
        masking=masking,
        step=step,
        code=code,
        device=device,
    )
    rows, writer = iter(table), csv.writer(sys.stdout, lineterminator="\n")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    shown = printable if sys.stdout.isatty() else str
    for row in chain([table.header, next(rows)], rows):
        cells = (f"{cell:.5f}" if isinstance(cell, float) else shown(str(cell)) for cell in row)
        writer.writerow(cell if _HARMLESS.fullmatch(cell) else spreadsheet_text(cell) for cell in cells)
