"""The `headstart` command. Each subcommand calls one public function, which is imported when it runs."""

import os
import sys
from typing import Annotated

import typer

from headstart.cli.check import check
from headstart.cli.corpus import corpus
from headstart.cli.data import data
from headstart.cli.evaluate import evaluate
from headstart.cli.export import export
from headstart.cli.init import init
from headstart.cli.listing import listing
from headstart.cli.merge import merge
from headstart.cli.predict import predict
from headstart.cli.probe import probe
from headstart.cli.report import report
from headstart.cli.run import run
from headstart.cli.score import score
from headstart.cli.status import status
from headstart.cli.surprisal import surprisal
from headstart.cli.transform import transform
from headstart.infra.errors import HeadstartError, InputError
from headstart.infra.progress import say, show_log
from headstart.version import __version__

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command("list")(listing)
for command in (
    init,
    check,
    run,
    status,
    report,
    merge,
    predict,
    evaluate,
    surprisal,
    probe,
    export,
    data,
    transform,
    score,
    corpus,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"headstart {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Measure what pre-training gives a sequence-to-sequence model."""


def main() -> None:
    """Run the command line, and print expected errors as a message without a traceback.

    Exit status: 0 done, 1 a run or a check failed, 2 bad usage or input, 130 stopped on request.
    """
    show_log()
    try:
        app(prog_name="headstart")
    except HeadstartError as error:
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        full = error.errno is not None and "space" in os.strerror(error.errno)
        fix = "Free some space and run again." if full else "Check the path and its permissions."
        say(f"error: {error.filename or 'a file'}: {error.strerror or error}. {fix}")
        sys.exit(1 if full else 2)
    except Exception as error:
        from headstart.infra.executors import Interrupted

        if not isinstance(error, Interrupted):
            raise
        say("Stopped. Run the same command again to continue.")
        sys.exit(130)
