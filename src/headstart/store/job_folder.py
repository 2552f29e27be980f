"""The folder of one job: its record, its state, its model and its lock."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from headstart.infra.errors import InputError
from headstart.infra.locks import file_lock
from headstart.infra.seals import SEAL, damaged_file
from headstart.infra.storage import reading, remove_partial_files, write_json
from headstart.store.older import upgraded
from headstart.store.records import FORMAT, Inputs, JobRecord, ProgressRecord, Record, ResultRecord
from headstart.training.curve import CurveFile, CurvePoint

R = TypeVar("R", bound=Record)
J = TypeVar("J", bound=JobRecord)


def read_record(path: Path, kind: type[R]) -> R:
    """Return the record in a file, or raise `InputError` if it is missing, damaged or of a later format."""
    with reading(path):
        record: R = _parsed(path.read_bytes(), kind, path)
    return record


@lru_cache(maxsize=8192)  # a plan asks for each record many times
def _parsed(data: bytes, kind: type[Record], path: Path) -> Any:
    saved = dict(json.loads(data))
    if saved.get("format", FORMAT) > FORMAT:
        raise InputError(
            f"{path} has format {saved['format']}, and this headstart reads {FORMAT}. Upgrade headstart."
        )
    return kind.model_validate(upgraded(kind, saved))


def write_record(path: Path, record: Record) -> None:
    """Write a record atomically."""
    write_json(path, record.model_dump(mode="json"))


class JobFolder(Generic[J]):
    """Reads and writes the files of one job, whose record is of this `kind`. Nothing in them can make code run."""

    def __init__(self, path: Path, kind: type[J]) -> None:
        self.path, self._kind = path, kind
        self.checkpoints, self.model, self.steps = path / "checkpoint", path / "model", path / "steps"
        self.curve_path, self.saved_outputs = path / "curve.csv", path / "outputs-so-far"
        self._record, self._result = path / kind.FILE, path / "result.json"
        self._progress, self._reopened = path / "progress.json", path / "going-on"
        self._began: float | None = None  # as if all its sittings had been one

    def record(self) -> J:
        """Return what the job is."""
        return read_record(self._record, self._kind)

    def inputs(self) -> Inputs:
        """Return all that its work was made from."""
        return self.record().inputs()

    def result(self) -> ResultRecord | None:
        """Return how the job ended, or None if it is unfinished."""
        finished = self._result.exists() and not self._reopened.exists()
        return read_record(self._result, ResultRecord) if finished else None

    def progress(self) -> ProgressRecord | None:
        """Return how far it has come, or None if it has not begun."""
        return read_record(self._progress, ProgressRecord) if self._progress.exists() else None

    def curve(self) -> list[CurvePoint]:
        """Return the learning curves. Those of a finished run must be whole."""
        result, file = self.result(), CurveFile(self.curve_path)
        return file.read(result.steps, result.curve_bytes) if result else file.read()

    def has_work(self) -> bool:
        """Return whether the job has a result or a checkpoint."""
        return self._result.exists() or any(self.checkpoints.glob("*.safetensors"))

    def check_model(self) -> None:
        """Raise `InputError` if its model is not as it was saved. Older folders do not say how that was."""
        if (self.model / SEAL).exists() and (path := damaged_file(self.model)):
            with reading(path):
                path.stat()
                raise ValueError("it is not as it was saved")

    def write(self, record: J) -> None:
        """Write the record."""
        remove_partial_files(self.path)
        write_record(self._record, record)

    def note(self, **progress: object) -> None:
        """Update `step`, `steps` or `failure` in `progress.json`."""
        if self._began is not None:
            progress["seconds"] = round(time.monotonic() - self._began, 2)
        write_record(self._progress, (self.progress() or ProgressRecord()).model_copy(update=progress))

    @contextmanager
    def timed(self) -> Iterator[None]:
        """Add the block's time to the job's `seconds`. They stay unknown for work that an earlier release began."""
        earlier = (self.progress() or ProgressRecord()).seconds
        if earlier is not None or not self.has_work():
            self._began = time.monotonic() - (earlier or 0)
        try:
            yield
        finally:
            with suppress(OSError):  # a full disk
                self.note()
            self._began = None

    def reopen(self, record: J) -> None:
        """Make the job unfinished, to go on from its last checkpoint. Each file stays until its successor exists."""
        if result := self.result():
            self.note(step=result.steps, steps=None)
            self._reopened.touch()
        self.write(record)

    def finish(self, result: ResultRecord) -> None:
        """Mark the job as finished."""
        write_record(self._result, result)
        self._reopened.unlink(missing_ok=True)
        self.tidy()

    def tidy(self) -> None:
        """Delete what only an unfinished job needs."""
        shutil.rmtree(self.saved_outputs, ignore_errors=True)
        if self.checkpoints.exists() and not self.record().keeps_checkpoint:
            shutil.rmtree(self.checkpoints, ignore_errors=True)

    @contextmanager
    def claim(self, timeout: float = 0.2) -> Iterator[bool]:  # long enough to outlast a look by `status`
        """Yield whether this process now has the job. The system frees the claim of one that dies."""
        with file_lock(self.path / ".lock", timeout=timeout) as claimed:
            yield claimed
