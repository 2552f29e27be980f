"""Carrying out one run, in whichever process it lands."""

import errno
import platform
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from headstart.infra.errors import HeadstartError
from headstart.infra.executors import Interrupted, Stop, stop_requests
from headstart.spec.study import Cell
from headstart.store.changes import differences, refuse, settings_record
from headstart.store.folder import Record, RunFolder, StudyFolder
from headstart.store.rows import stored_rows
from headstart.tasks.loading import open_task
from headstart.tasks.scoring import judge
from headstart.version import __version__

_SECONDS_BETWEEN_NOTES = 5


@dataclass(frozen=True)
class Job:
    """`wait` is for a run that another process holds: wait for it rather than pass it by."""

    cell: Cell
    out: Path
    data: Record
    origins: Record
    wait: bool = False
    bar: bool = True

    def record(self) -> Record:
        return {"settings": settings_record(self.cell), "data": self.data, "origins": self.origins}


def work(job: Job) -> None:
    cell = job.cell
    run = StudyFolder(job.out).run(cell.task, cell.model, cell.seed)
    with stop_requests() as stop:
        while not run.result():
            stop.check()
            with run.claim() as claimed:
                if claimed and not run.result():
                    _attempt(job, run, stop)
            if not job.wait:
                return


def _attempt(job: Job, run: RunFolder, stop: Stop) -> None:
    if run.has_work():  # another process may have begun it since the study was checked
        refuse(run, list(differences(run.record(), job.record())))
    try:
        run.note(failure=None)
        _train(job, run, stop)
    except Interrupted:
        raise
    except Exception as error:
        reason = _explain(error, run)
        with suppress(OSError):
            run.note(failure=reason or f"{type(error).__name__}: {error}")
        if reason:
            raise HeadstartError(reason) from error
        raise


def _explain(error: Exception, run: RunFolder) -> str | None:
    if isinstance(error, HeadstartError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk that holds {run.path} is full. The last checkpoint is kept: free some space and run again."
    if isinstance(error, MemoryError) or any(
        text in str(error) for text in ("out of memory", "can't allocate memory")
    ):
        return "Out of memory. Lower train.micro_batch_size or train.eval_batch_size, and run again."
    return None


def _train(job: Job, run: RunFolder, stop: Stop) -> None:
    from headstart.models.factory import feature_identity, layer_weights, new_model, save_model
    from headstart.training.checkpoint import State
    from headstart.training.hardware import choose_device, describe_hardware, set_precision, tuned
    from headstart.training.loop import Trainer, Watcher

    cell, settings = job.cell, job.cell.train
    task = open_task(cell.source.use)
    splits = {name: stored_rows(job.out, split["sha256"]) for name, split in job.data["splits"].items()}
    device = choose_device(settings.device)
    noted = 0.0

    def on_step(state: State, total: int) -> None:
        nonlocal noted
        if time.monotonic() - noted > _SECONDS_BETWEEN_NOTES:
            noted = time.monotonic()
            run.note(step=state.step, steps=total)

    def on_evaluation(state: State) -> None:
        run.write_curve(state.curve)
        if settings.tensorboard:
            from headstart.training.board import write_board

            write_board(run.path / "tensorboard", state.curve)

    with tuned(device, settings.threads):
        model = new_model(cell.model_settings, splits, cell.seed, device)
        set_precision(model, settings.precision)
        if run.has_work() and run.record()["features"] != feature_identity(model):
            refuse(run, ["the frozen encoder is another"])
        versions = {"headstart": __version__, "python": platform.python_version()}
        run.begin(
            {
                "task": cell.task,
                "model": cell.model,
                "seed": cell.seed,
                **job.record(),
                "features": feature_identity(model),
                "versions": versions | {name: version(name) for name in ("torch", "transformers")},
                "hardware": describe_hardware(device, model.network.precision),
            }
        )
        watcher = Watcher(cell.label, stop, on_step, on_evaluation, job.bar)
        trainer = Trainer(model, task, splits, settings, cell.seed, run.checkpoints, watcher)
        try:
            trainer.train()
        except Interrupted:
            run.note(step=trainer.state.step)
            raise
        on_evaluation(trainer.state)  # a kill may have come between the last checkpoint and its curve
        for split in list(splits)[1:]:
            run.write_predictions(split, ((each, judge(task, each)) for each in trainer.predictions(split)))
        if settings.keep_weights:
            save_model(model, cell.seed, run.model)
    state = trainer.state
    run.finish(
        {
            "steps": state.step,
            "selected_step": state.selected,
            "layer_weights": layer_weights(model),
            "predictions": {split: run.predictions_hash(split) for split in list(splits)[1:]},
        }
    )
