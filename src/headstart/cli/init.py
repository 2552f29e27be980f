"""`headstart init`: copy a shipped study."""

from pathlib import Path
from typing import Annotated

import typer

import headstart


def init(
    name: Annotated[str, typer.Argument(help="A shipped study.")],
    file: Annotated[Path | None, typer.Argument(help="Where to write it.  [default: NAME.toml]")] = None,
) -> None:
    """Copy a shipped study to edit."""
    print(headstart.init(name, file))
