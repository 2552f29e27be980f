"""`headstart probe`: look for the tree in a model's states."""

from pathlib import Path
from typing import Annotated

import typer

import headstart
from headstart.cli.options import Code, Device
from headstart.infra.progress import say


def probe(
    out: Annotated[
        str, typer.Argument(metavar="DIR", help="The folder that `run` wrote to, or a checkpoint.")
    ],
    treebank: Annotated[Path | None, typer.Argument(help="For a checkpoint: a CoNLL-U file.")] = None,
    task: Annotated[
        str | None, typer.Option(metavar="FILE.py:NAME", help="For runs on a task of your own: its code.")
    ] = None,
    code: Code = None,
    device: Device = "auto",
) -> None:
    """Fit the structural probe to each layer of each finished run."""
    from headstart.analysis.probes import best_layers
    from headstart.report.probes import NO_CAUSE, probe_table
    from headstart.report.spreadsheets import spreadsheet

    found = headstart.probe(out, treebank, task=task, code=code, device=device)
    best = best_layers(found)
    tables = "\n\n".join(str(probe_table(name, best[best["task"] == name])) for name in best["task"].unique())
    if treebank:
        print(spreadsheet(found).decode(), end="")
        say(f"{tables}\n{NO_CAUSE}")
    else:
        print(f"{tables}\n{NO_CAUSE}")
        say(f"Report: {Path(out) / 'report.html'}")
