"""The folder of one pre-training, which all the runs that start from it share."""

import shutil
from pathlib import Path

from headstart.infra.storage import remove_partial_files
from headstart.store.files import read_record, write_record
from headstart.store.records import PretrainingRecord, ProgressRecord, ResultRecord


class PretrainingFolder:
    """Reads and writes the files of one pre-training."""

    def __init__(self, path: Path) -> None:
        self.path, self.lock = path, path / ".lock"
        self.checkpoints, self.model, self.curve_path = (
            path / "checkpoint",
            path / "model",
            path / "curve.csv",
        )
        self._record, self._result = path / "pretraining.json", path / "result.json"
        self._progress = path / "progress.json"

    def is_finished(self) -> bool:
        """Return whether its model is ready."""
        return self._result.exists()

    def resumable(self) -> PretrainingRecord | None:
        """Return the record of an earlier attempt that left a checkpoint, or None."""
        saved = any(self.checkpoints.glob("*.safetensors"))
        return read_record(self._record, PretrainingRecord) if saved else None

    def begin(self, record: PretrainingRecord) -> None:
        """Write the record of a pre-training that starts or resumes."""
        remove_partial_files(self.path)
        write_record(self._record, record)

    def note(self, step: int, steps: int) -> None:
        """Write how far it has come."""
        write_record(self._progress, ProgressRecord(step=step, steps=steps))

    def progress(self) -> ProgressRecord | None:
        """Return how far it has come, or None if it is finished or has taken no step."""
        under_way = self._progress.exists() and not self.is_finished()
        return read_record(self._progress, ProgressRecord) if under_way else None

    def finish(self, result: ResultRecord) -> None:
        """Mark it as finished, and delete its checkpoints."""
        write_record(self._result, result)
        shutil.rmtree(self.checkpoints, ignore_errors=True)
