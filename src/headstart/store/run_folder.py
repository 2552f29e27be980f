"""The folder of one run: its files, its state and its lock."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from safetensors import SafetensorError, safe_open

from headstart.infra.downloads import file_sha256
from headstart.infra.locks import LockError, file_lock
from headstart.infra.storage import reading, remove_partial_files, write_text
from headstart.store.files import read_record, write_record
from headstart.store.records import EvalRecord, ProgressRecord, ResultRecord, RunRecord, SettingsRecord
from headstart.tasks.scoring import Predicted, parse_prediction_line, prediction_line
from headstart.tasks.task import Judgement
from headstart.training.curve import CurveFile, CurvePoint

RunState = Literal["pending", "running", "interrupted", "failed", "finished"]


@dataclass(frozen=True)
class RunStatus:
    """Where a run stands. `steps` is the most it will take, and `reason` is why it failed."""

    task: str
    model: str
    seed: int
    state: RunState
    step: int = 0
    steps: int | None = None
    reason: str = ""


class RunFolder:
    """Reads and writes the files of one run. Nothing that it reads can make code run."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoints, self.model, self.curve_path = (
            path / "checkpoint",
            path / "model",
            path / "curve.csv",
        )
        self.pretraining_curve_path = path / "pretraining-curve.csv"
        self._record, self._result, self._progress = (
            path / f"{n}.json" for n in ("run", "result", "progress")
        )
        self._predictions, self._added, self._lock = (
            path / "predictions",
            path / "evaluations",
            path / ".lock",
        )

    def record(self) -> RunRecord:
        """Return what the run is."""
        return read_record(self._record, RunRecord)

    def result(self) -> ResultRecord | None:
        """Return how the run ended, or None if it is unfinished."""
        return read_record(self._result, ResultRecord) if self._result.exists() else None

    def evaluations(self) -> dict[str, EvalRecord]:
        """Return a finished run's evaluations by split: those that it began with, then those added later."""
        if not (result := self.result()):
            return {}
        data = self.record().data
        first = {
            split: EvalRecord(data=rows, signature=data.signature, predictions=result.predictions.get(split))
            for split, rows in data.splits.items()
            if split != "train"
        }
        return first | {
            path.stem: read_record(path, EvalRecord) for path in sorted(self._added.glob("*.json"))
        }

    def has_work(self) -> bool:
        """Return whether the run has a result or a checkpoint."""
        return self._result.exists() or any(self.checkpoints.glob("*.safetensors"))

    def begin(self, record: RunRecord) -> None:
        """Write the record of a run that starts or resumes."""
        remove_partial_files(self.path)
        shutil.rmtree(self._added, ignore_errors=True)
        write_record(self._record, record)

    def note(self, **progress: object) -> None:
        """Update `step`, `steps` or `failure` in `progress.json`."""
        write_record(self._progress, (self._read_progress() or ProgressRecord()).model_copy(update=progress))

    def finish(self, result: ResultRecord) -> None:
        """Mark the run as finished."""
        write_record(self._result, result)
        self.drop_checkpoints()

    def reopen(self, settings: SettingsRecord) -> None:
        """Make the run unfinished, so that it goes on from its last checkpoint with these settings."""
        if result := self.result():
            self.note(step=result.steps, steps=None)
            self._result.unlink()
        shutil.rmtree(self.model, ignore_errors=True)
        self.begin(self.record().model_copy(update={"settings": settings}))

    def checkpoint_step(self) -> int:
        """Return the step of the last checkpoint, without reading its tensors."""
        path = self.checkpoints / "last.safetensors"
        with reading(path):
            try:
                with safe_open(path, "numpy") as file:
                    return int(json.loads(file.metadata()["state"])["step"])
            except SafetensorError as error:
                raise ValueError(error) from error

    def drop_checkpoints(self) -> None:
        """Delete a finished run's checkpoints, unless it was asked to keep the last."""
        if self.checkpoints.exists() and not self.record().settings.train.keep_checkpoint:
            shutil.rmtree(self.checkpoints, ignore_errors=True)

    def add_evaluation(self, split: str, record: EvalRecord) -> None:
        """Record the evaluation of a split that the task did not have when the run began."""
        write_record(self._added / f"{split}.json", record)

    def curve(self) -> list[CurvePoint]:
        """Return the learning curves. Those of a finished run must be whole."""
        result, file = self.result(), CurveFile(self.curve_path)
        return file.read(result.steps, result.curve_bytes) if result else file.read()

    def pretraining_curve(self) -> list[CurvePoint]:
        """Return the run's copy of its pre-training's curves."""
        return CurveFile(self.pretraining_curve_path).read()

    def write_predictions(self, split: str, judged: Iterable[tuple[Predicted, Judgement]]) -> str:
        """Write a split's predictions with their scores, and return the file's SHA-256."""
        write_text(self._predictions / f"{split}.jsonl", "".join(prediction_line(*each) for each in judged))
        return self.predictions_hash(split)

    def predictions_hash(self, split: str) -> str:
        """Return the SHA-256 of a split's predictions as they are now."""
        with reading(path := self._predictions / f"{split}.jsonl"):
            return file_sha256(path)

    def read_predictions(self, split: str) -> list[tuple[Predicted, Judgement]]:
        """Return a split's predictions, with the scores that were saved beside them."""
        path, rows = self._predictions / f"{split}.jsonl", self.evaluations()[split].data.rows
        with reading(path):
            lines = path.read_bytes().splitlines()
            if len(lines) != rows:
                raise ValueError(f"it has {len(lines)} lines, but its split has {rows} rows")
            return [parse_prediction_line(line.decode()) for line in lines]

    @contextmanager
    def claim(self) -> Iterator[bool]:
        """Yield whether this process now has the run. The system frees the claim of one that dies."""
        with file_lock(self._lock, timeout=0.2) as claimed:  # long enough to outlast a look by `status`
            yield claimed

    def status(self, task: str, model: str, seed: int) -> RunStatus:
        """Return where the run stands."""
        if result := self.result():
            return RunStatus(task, model, seed, "finished", result.steps, result.steps)
        if not (progress := self._read_progress()):
            return RunStatus(task, model, seed, "pending")
        if self._is_claimed():
            return RunStatus(task, model, seed, "running", progress.step, progress.steps)
        state: RunState = "failed" if progress.failure else "interrupted"
        return RunStatus(task, model, seed, state, progress.step, progress.steps, progress.failure or "")

    def _read_progress(self) -> ProgressRecord | None:
        return read_record(self._progress, ProgressRecord) if self._progress.exists() else None

    def _is_claimed(self) -> bool:
        try:
            with file_lock(self._lock, timeout=0) as free:
                return not free
        except (OSError, LockError):  # a folder that is only readable, or has no locks
            return False
