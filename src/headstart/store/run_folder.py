"""The folder of one run: that of a job, with predictions."""

import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from headstart.infra.downloads import file_sha256
from headstart.infra.locks import LockError
from headstart.infra.storage import reading, write_text
from headstart.store.job_folder import JobFolder, read_record, write_record
from headstart.store.records import (
    EvalRecord,
    Inputs,
    ResultRecord,
    RunRecord,
    SplitRecord,
    rows_inputs,
)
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


class RunFolder(JobFolder[RunRecord]):
    """Reads and writes the files of one run."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, RunRecord)
        self.pretraining_curve_path = path / "pretraining-curve.csv"
        self._predictions, self._added = path / "predictions", path / "evaluations"

    @property
    def out(self) -> Path:
        """The output folder of its study."""
        return self.path.resolve().parents[3]

    def inputs(self) -> Inputs:
        """Return all that its work was made from, with the rows that it was evaluated on later."""
        return self.record().inputs() | rows_inputs(self.splits())

    def splits(self) -> dict[str, SplitRecord]:
        """Return the splits that it began with, and those that it was evaluated on later."""
        return self.record().data.splits | {split: each.data for split, each in self.evaluations().items()}

    def evaluations(self) -> dict[str, EvalRecord]:
        """Return a finished run's evaluations by split: those that it began with, then those added later."""
        if not (result := self.result()):
            return {}
        data = self.record().data
        first = {
            split: EvalRecord(
                data=rows,
                signature=data.signature,
                predictions=result.predictions.get(split),
                seen=result.seen.get(split),
                unreadable=result.unreadable.get(split),
            )
            for split, rows in data.splits.items()
            if split != "train"
        }
        return first | {
            path.stem: read_record(path, EvalRecord) for path in sorted(self._added.glob("*.json"))
        }

    def add_evaluation(self, split: str, record: EvalRecord) -> None:
        """Record an evaluation that `result.json` does not have, or that replaces the one there."""
        write_record(self._added / f"{split}.json", record)

    def finish_with(self, found: Mapping[str, EvalRecord], result: ResultRecord) -> None:
        """Mark the run as finished, with these evaluations."""
        shutil.rmtree(self._added, ignore_errors=True)  # those of its weights before it went on
        first = [split for split in self.record().data.splits if split in found]
        for split in found.keys() - set(first):
            self.add_evaluation(split, found[split])
        keys = "predictions", "seen", "unreadable"
        self.finish(
            result.model_copy(
                update={key: {each: getattr(found[each], key) for each in first} for key in keys}
            )
        )

    def weights_hash(self) -> str | None:
        """Return the hash by which a run that starts from its weights knows them, or None if it has none."""
        path = self.model / "weights.safetensors"
        return _hash_of(path, path.stat().st_mtime_ns) if path.exists() else None

    def pretraining_curve(self) -> list[CurvePoint]:
        """Return the run's copy of its pre-training's curves, if it had one."""
        return CurveFile(self.pretraining_curve_path).read() if self.record().pretraining else []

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

    def status(self, task: str, model: str, seed: int) -> RunStatus:
        """Return where the run stands."""
        if result := self.result():
            return RunStatus(task, model, seed, "finished", result.steps, result.steps)
        if not (progress := self.progress()):
            return RunStatus(task, model, seed, "pending")
        if self._is_claimed():
            return RunStatus(task, model, seed, "running", progress.step, progress.steps)
        state: RunState = "failed" if progress.failure else "interrupted"
        return RunStatus(task, model, seed, state, progress.step, progress.steps, progress.failure or "")

    def _is_claimed(self) -> bool:
        try:
            with self.claim(timeout=0) as free:
                return not free
        except (OSError, LockError):  # a folder that is only readable, or has no locks
            return False


@lru_cache
def _hash_of(path: Path, modified: int) -> str:
    return file_sha256(path)[:16]
