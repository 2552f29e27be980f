"""Running a study: check everything, train what is unfinished, report."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from headstart.infra.errors import InputError
from headstart.infra.executors import execute
from headstart.infra.progress import say
from headstart.infra.storage import remove_partial_files
from headstart.pipeline.audit import audit, by_task, open_for_training
from headstart.pipeline.collect import rebuild_report
from headstart.pipeline.results import Results
from headstart.pipeline.train import Job, work
from headstart.report.spreadsheets import FILES
from headstart.spec.study import Cell, load_study
from headstart.store.changes import refuse_changes, refuse_other_metrics
from headstart.store.folder import Record, RunFolder, StudyFolder
from headstart.store.rows import store_rows
from headstart.tasks.builtin import BUILTIN
from headstart.tasks.example import Example
from headstart.tasks.scoring import signature
from headstart.tasks.style import style_of


def run(
    study: str | Path,
    out: str | Path,
    *,
    overrides: Mapping[str, object] | None = None,
    jobs: int = 1,
    slurm: bool = False,
) -> Results:
    """Train the study's unfinished runs in `out`, and write the results and the report there.

    A run that fails does not stop the others: it is listed in `Results.failed`.

    Args:
        study: A study file, or the name of a shipped study.
        out: The folder to write to, or to continue in.
        overrides: Settings by dotted key, such as `{"train.max_steps": 100}`.
        jobs: How many runs train at once, each in its own process.
        slurm: Submit the runs as a job array, and wait for it.
    """
    grid, folder = load_study(study, overrides), StudyFolder(Path(out))
    if slurm and jobs > 1:
        raise InputError(
            "--jobs and --slurm exclude each other. The [slurm] table limits the jobs of an array."
        )
    if not folder.index() and (taken := [name for name in FILES if (folder.path / name).exists()]):
        raise InputError(f"{folder.path} has a {taken[0]} that no study wrote. Choose another --out.")
    refuse_changes(folder, grid.cells)
    remove_partial_files(folder.path)

    def home(cell: Cell) -> RunFolder:
        return folder.run(cell.task, cell.model, cell.seed)

    unfinished = [cell for cell in grid.cells if not home(cell).result()]
    if not slurm:
        _check_devices(unfinished)
    data = {
        name: _prepare(folder, cells[0], by_task(unfinished).get(name, []))
        for name, cells in by_task(grid.cells).items()
    }
    from headstart.models.origins import origins  # the hub's client is slow to import

    models = {cell.model: cell.model_settings for cell in unfinished}
    sources = {model: origins(settings) for model, settings in models.items()}
    expected: dict[tuple[str, str | None], Record] = {
        (task, None): {"data": each} for task, each in data.items()
    }
    expected |= {(cell.task, cell.model): {"origins": sources[cell.model]} for cell in unfinished}
    refuse_changes(folder, grid.cells, expected)
    keys = [(cell.task, cell.model, cell.seed) for cell in grid.cells]
    folder.register(keys, name=grid.name, baseline=grid.baseline, published=grid.published)
    for cell in grid.cells:
        if home(cell).result():
            home(cell).drop_checkpoints()  # left by a kill in a run's last moment

    # The second round is for the runs that another process held in the first.
    for wait in (False, True):
        reasons = execute(
            work,
            [
                Job(cell, folder.path, data[cell.task], sources[cell.model], wait, bar=jobs == 1)
                for cell in unfinished
            ],
            jobs=jobs,
            slurm=grid.slurm if slurm else None,
            log_folder=folder.path / "logs",
        )
        for cell, reason in zip(unfinished, reasons, strict=True):
            if reason:
                say(f"{cell.label} failed: {reason}")
                with suppress(OSError), home(cell).claim() as claimed:
                    if claimed:
                        home(cell).note(failure=reason)
        unfinished = [
            cell
            for cell, reason in zip(unfinished, reasons, strict=True)
            if not reason and not home(cell).result()
        ]
    return rebuild_report(folder.path)


def _check_devices(cells: Sequence[Cell]) -> None:
    for name in {cell.train.device for cell in cells} - {"auto", "cpu"}:
        from headstart.training.hardware import choose_device

        choose_device(name)


def _prepare(folder: StudyFolder, first: Cell, unfinished: Sequence[Cell]) -> Record:
    """Load and check one task, store its rows, and describe them."""
    task, splits = open_for_training(first.task, first.source)
    for finding in audit(first.task, task, splits, unfinished) if unfinished else ():
        if finding.status == "fail":
            raise InputError(f"{finding.check}: {finding.message}")
        if finding.status == "warn":
            say(f"warning: {finding.check}: {finding.message}")
    use = first.source.use
    if use in BUILTIN and "challenge" in splits and not first.source.files:
        # A task that was begun without this split goes on with its stored rows.
        for run in (folder.run(*key) for key in folder.begun() if key[0] == first.task):
            if run.has_work() and "challenge" not in (stored := run.record()["data"])["splits"]:
                settings = first.source.settings
                if stored["name"] == task.name and settings.model_validate(stored["settings"]) == settings:
                    return dict(stored)
    if use and use not in BUILTIN:
        refuse_other_metrics(folder, first.task, task)
    return {
        "name": task.name,
        "version": task.version,
        "judge": use if use in BUILTIN else "own" if use else "plain",
        "markers": sorted({row.marker for rows in splits.values() for row in rows} - {""}),
        "copy_markers": sorted(_copy_markers(splits["train"])),
        "languages": sorted({row.language for rows in splits.values() for row in rows} - {""}),
        "style": style_of(splits["train"]),
        "signature": signature(task),
        "headline": list(task.headline),
        "settings": first.source.settings.model_dump(),
        "splits": {
            name: {"rows": len(rows), "sha256": store_rows(folder.path, rows)}
            for name, rows in splits.items()
        },
    }


def _copy_markers(rows: Sequence[Example]) -> set[str]:
    """The markers that only ever ask for the source unchanged, such as `decl`."""
    return {row.marker for row in rows} - {row.marker for row in rows if row.source != row.target} - {""}
