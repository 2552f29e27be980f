"""`headstart run`: train a study, or list what would be trained."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import headstart
from headstart.cli.options import Overrides, overrides, show_results

if TYPE_CHECKING:
    from headstart.api.studies import PlannedRun


def run(
    study: Annotated[str, typer.Argument(help="A study file, or a shipped study's name.")],
    out: Annotated[
        Path | None, typer.Option(help="The folder to write to.  [default: results/STUDY]")
    ] = None,
    changes: Overrides = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the runs and the disk they need.")] = False,
    jobs: Annotated[
        str, typer.Option(metavar="N", help="Runs to train at once. auto puts small models side by side.")
    ] = "auto",
    slurm: Annotated[bool, typer.Option("--slurm", help="Submit the runs as a Slurm job array.")] = False,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="auto, cpu, cuda or mps.  [default: the study's]")
    ] = None,
) -> None:
    """Train what is unfinished, then write the results and the report."""
    out = out or Path("results") / Path(study).stem
    if jobs != "auto" and not (jobs.isdecimal() and int(jobs)):
        raise typer.BadParameter(f"{jobs!r} is not auto or a number from 1.", param_hint="--jobs")
    count = None if jobs == "auto" else int(jobs)
    if dry_run:
        _show_plan(headstart.plan(study, out, overrides=overrides(changes)), count)
    else:
        show_results(
            headstart.run(
                study, out, overrides=overrides(changes), jobs=count or "auto", slurm=slurm, device=device
            ),
            out,
        )


def _show_plan(planned: Sequence["PlannedRun"], jobs: int | None) -> None:
    from rich.filesize import decimal

    from headstart.infra.executors.hardware import threads_each
    from headstart.report.table import Table

    rows = [
        [each.status.task, each.status.model, str(each.status.seed), each.status.state]
        + ["unknown" if size is None else decimal(size) for size in (each.kept_bytes, each.peak_bytes)]
        for each in planned
    ]
    left = [each for each in planned if each.status.state != "finished"]
    sizes = [(run.kept_bytes, run.peak_bytes, run.small) for run in left if run.kept_bytes and run.peak_bytes]
    kept = sum(size for size, _, _ in sizes)
    together = sorted((peak - size for size, peak, small in sizes if jobs or small), reverse=True)
    extra = max([sum(together[: jobs or threads_each()]), *(peak - size for size, peak, _ in sizes)])
    notes = [f"{len(left)} of {len(planned)} runs to train."]
    if trials := [each.trials for each in planned if each.trials]:
        notes.append(
            f"{sum(trials)} trial(s) come first. Their winners become {len(trials)} of those runs, and keep "
            "their weights on disk until all the trials have ended."
        )
    if shared := len({each.pretraining for each in left} - {""}):
        notes.append(
            f"They start from {shared} pre-training(s), each done once. The disk space below leaves out the "
            "corpora, each of which takes about twice the size of its text."
        )
    if sizes:
        notes.append(
            f"They need about {decimal(kept)} of disk when finished, and up to {decimal(kept + extra)} while training."
        )
    if unknown := dict.fromkeys(each.status.model for each in left if each.kept_bytes is None):
        notes.append(f"Not counted, because the size of their weights is not known: {', '.join(unknown)}.")
    print(Table("", ["task", "model", "seed", "state", "disk kept", "disk at most"], rows, notes))
