"""The stage that trains a run's model, from the start or from its last checkpoint."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from headstart.evaluation.progress import Monitor
from headstart.infra.executors import Interrupted
from headstart.models.hardware import choose_precision, describe_hardware, set_precision
from headstart.models.kinds import Kind
from headstart.models.neural import NeuralModel
from headstart.runs.assignment import Assignment
from headstart.store.changes import refuse
from headstart.store.records import HardwareRecord, ResultRecord
from headstart.tasks.loading import open_task
from headstart.tasks.scoring import Predicted
from headstart.training.curve import CurveFile
from headstart.training.loop import Trainer
from headstart.training.objectives import Supervised
from headstart.training.settings import TrainSettings

if TYPE_CHECKING:
    import torch

_SECONDS_BETWEEN_NOTES = 5


@dataclass(frozen=True)
class Trained:
    """A model with its selected weights, and the predictions that they made when they were selected."""

    model: NeuralModel
    result: ResultRecord
    predictions: Mapping[str, list[Predicted]]


def untrained_model(assignment: Assignment, kind: Kind, device: "torch.device") -> NeuralModel:
    """Return the run's model as it is before it learns the task. A run that has begun keeps its precision."""
    spec, run = assignment.spec, assignment.folder
    splits, start = assignment.rows(kind, assignment.building_splits()), assignment.start
    model = kind.start_from(start, splits, device) if start else kind.build(splits, spec.seed, device)
    recorded = run.record().hardware.precision if run.has_work() else None
    set_precision(model.network, recorded or choose_precision(model.network, spec.train.precision))
    return model


def begin(assignment: Assignment, kind: Kind, device: "torch.device") -> NeuralModel:
    """Build the run's model, and write the run's record."""
    run, model = assignment.folder, untrained_model(assignment, kind, device)
    features = model.network.feature_identity()
    if run.has_work() and run.record().features != features:
        refuse(run, ["the frozen encoder has changed since this run was trained"])
    record = assignment.record(
        kind, HardwareRecord.model_validate(describe_hardware(model.network)), features
    )
    prompts = {} if assignment.spec.source.minimal_pairs else kind.prompts(model)
    run.begin(record.model_copy(update={"prompts": prompts}))
    if assignment.pretraining:  # the copy keeps the report whole if `pretrained/` is deleted
        CurveFile(run.pretraining_curve_path).write(
            CurveFile(assignment.pretraining_folder.curve_path).read()
        )
    return model


def curve_file(path: Path, settings: TrainSettings) -> CurveFile:
    """Return the file of curves, with a TensorBoard log beside it if the settings ask for one."""
    if not settings.tensorboard:
        return CurveFile(path)
    from headstart.training.tensorboard import TensorBoardCurve

    return TensorBoardCurve(path, path.with_name("tensorboard"))


def train_with_notes(trainer: Trainer, note: Callable[..., None]) -> None:
    """Train to the end, and call `note(step=..., steps=...)` every few seconds for `headstart status`."""
    noted = -float("inf")

    def note_step(step: int) -> None:
        nonlocal noted
        if time.monotonic() - noted > _SECONDS_BETWEEN_NOTES:
            noted = time.monotonic()
            note(step=step, steps=trainer.total)

    try:
        trainer.train(note_step)
    except Interrupted:
        note(step=trainer.state.step, steps=trainer.total)
        raise


def train(assignment: Assignment, kind: Kind, model: NeuralModel, monitor: Monitor) -> Trained:
    """Train the model. It is left with the weights that were selected on dev."""
    spec, run = assignment.spec, assignment.folder
    splits = assignment.rows(kind, assignment.first_splits())
    objective = Supervised(model, open_task(spec.source.use), splits, spec.train)
    curve = curve_file(run.curve_path, spec.train)
    trainer = Trainer(model, objective, spec.train, spec.seed, run.checkpoints, curve, monitor)
    train_with_notes(trainer, run.note)
    state = trainer.state
    result = ResultRecord(
        steps=state.step,
        selected_step=state.selected or 0,
        layer_weights=model.network.layer_weights(),
        curve_bytes=state.curve_bytes,
    )
    return Trained(model, result, trainer.predictions)
