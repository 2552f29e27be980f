"""A piece of a study's work: its settings, its folder, and the jobs that it needs."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headstart.evaluation.progress import Monitor
from headstart.infra.executors import Interrupted
from headstart.infra.executors.hardware import cores
from headstart.infra.progress import say
from headstart.infra.reads import files_read
from headstart.models.kinds import Kind
from headstart.store.job_folder import JobFolder
from headstart.store.provenance import refuse_changes
from headstart.store.records import HardwareRecord, JobRecord, ResultRecord
from headstart.study.runs import RunSpec
from headstart.training.curve import CurveFile
from headstart.training.settings import TrainSettings

if TYPE_CHECKING:
    import torch

    from headstart.models.neural import NeuralModel
    from headstart.training.objectives import Objective

_SECONDS_BETWEEN_NOTES = 5


class Job(ABC):
    """All that another process needs in order to do the work. `str` gives its name in messages.

    Attributes:
        spec: The run that it is, or that it was made for.
        out: The study's output folder.
        origins: The hub commit or hash of each piece of weights, text or code that it uses.
        needs: The jobs that must be done before it begins.
        new_threads: Its threads if it names none and has not begun. By default, all that the process may use.
        kept_steps: The steps whose weights other jobs start from.
    """

    folder: JobFolder[Any]
    settings: TrainSettings
    new_threads: int | None = None
    kept_steps: frozenset[int] = frozenset()

    def __init__(self, spec: RunSpec, out: Path, origins: dict[str, str]) -> None:
        self.spec, self.out, self.origins = spec, out, origins
        self.needs: Sequence[Job] = ()

    @abstractmethod
    def record(self) -> JobRecord:
        """Return what its folder should say of it, as far as that is known before its model is built."""

    @abstractmethod
    def carry_out(self, monitor: Monitor) -> None:
        """Do what is left. The folder has been claimed, and the jobs that it needs are done."""

    @abstractmethod
    def disk_bytes(self) -> tuple[int, int] | None:
        """Estimate the bytes that it keeps when finished and takes at most, or return None if that is unknown."""

    def is_done(self) -> bool:
        """Return whether nothing is left to do."""
        return self.folder.result() is not None

    @property
    def kind(self) -> Kind:
        """Its kind of model, set to load the hub commits among its origins."""
        return _kind_of(self, *self.origins.items())

    def threads(self) -> int | None:
        """Return its number of threads. A job that has begun keeps its own, on which its last bits depend."""
        begun = self.folder.has_work() or self.folder.saved_outputs.exists()
        return self.settings.threads or (self.folder.record().hardware.threads if begun else self.new_threads)

    @contextmanager
    def on_device(self) -> Iterator["torch.device"]:
        """Yield the device to compute on, with torch set up for it."""
        from headstart.models.hardware import choose_device, tuned

        device = choose_device(self.settings.device)
        with tuned(device, self.threads()):
            yield device

    def with_precision(self, model: "NeuralModel") -> "NeuralModel":
        """Set the model's precision. A job that has begun keeps its own."""
        from headstart.models.hardware import choose_precision, set_precision

        recorded = self.folder.record().hardware.precision if self.folder.has_work() else None
        set_precision(model.network, recorded or choose_precision(model.network, self.settings.precision))
        return model

    def write_record(self, **found: object) -> None:
        """Write the record, with the fields that have been `found` since and the files that a user's code has read."""
        record, out = self.record(), self.out.resolve()
        read = self.spec.model_spec.file_origins(each for each in files_read() if out not in each.parents)
        record = record.model_copy(update=found | {"origins": record.origins | read})
        refuse_changes(self.folder, record.inputs())
        self.folder.write(record)

    def train(self, model: "NeuralModel", objective: "Objective", monitor: Monitor) -> ResultRecord:
        """Train to the end, from the last checkpoint if there is one. The model is left with the selected weights."""
        from headstart.training.checkpoint import keep_step
        from headstart.training.loop import Trainer

        folder, curve, noted = self.folder, CurveFile(self.folder.curve_path), -float("inf")
        if self.settings.tensorboard:
            from headstart.training.tensorboard import TensorBoardCurve

            curve = TensorBoardCurve(folder.curve_path, folder.path / "tensorboard")
        steps = folder.steps if self.settings.keep_steps else None
        trainer = Trainer(
            model, objective, self.settings, self.spec.seed, folder.checkpoints, curve, monitor, steps
        )

        def note(step: int) -> None:
            nonlocal noted
            if step in self.kept_steps:
                keep_step(model.network, folder.steps, step)
            if time.monotonic() - noted > _SECONDS_BETWEEN_NOTES:
                noted = time.monotonic()
                folder.note(step=step, steps=trainer.total)

        if self.kept_steps and not trainer.state.step:
            keep_step(model.network, folder.steps, 0)
        try:
            trainer.train(note)
        except Interrupted:
            folder.note(step=trainer.state.step, steps=trainer.total)
            raise
        state, shares = trainer.state, model.network.layer_weights()
        return ResultRecord(
            steps=state.step,
            selected_step=state.selected or 0,
            layer_weights=shares,
            curve_bytes=state.curve_bytes,
        )

    def hardware_of(self, model: "NeuralModel") -> HardwareRecord:
        """Say where and how the model computes, and return that."""
        from headstart.models.hardware import describe_hardware

        found = HardwareRecord.model_validate(describe_hardware(model.network))
        say(f"{self}: on {found.device}, {found.precision}, {found.threads} thread(s)")
        if found.threads > cores() and not self.settings.threads:
            say(f"{self}: it keeps the threads that it began with. To go faster here, set train.threads.")
        return found


# A kind keeps what it has read of its checkpoint, but a job must stay small and picklable.
@lru_cache(maxsize=4)
def _kind_of(job: Job, *origins: tuple[str, str]) -> Kind:
    return job.spec.model_spec.open().pinned_to(dict(origins))
