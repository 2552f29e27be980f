"""The output folder and the folder of each run: the one place that knows their format."""

import csv
import hashlib
import io
import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from headstart.infra.errors import InputError
from headstart.infra.locks import LockError, file_lock
from headstart.infra.storage import reading, remove_partial_files, write_json, write_text
from headstart.tasks.scoring import Predicted, parse_prediction_line, prediction_line
from headstart.tasks.task import Judgement

FORMAT = 1

RunState = Literal["pending", "running", "interrupted", "failed", "finished"]
Record = dict[str, Any]
_CURVE_COLUMNS = ("step", "split", "metric", "tag", "value", "n")


def _read(path: Path) -> Record:
    """A JSON file of ours, or nothing if it is absent."""
    if not path.exists():
        return {}
    with reading(path):
        record: Record = json.loads(path.read_bytes())
    if record.get("format", FORMAT) > FORMAT:
        raise InputError(
            f"{path} has format {record['format']}, and this headstart reads {FORMAT}. Upgrade headstart."
        )
    return record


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
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoints, self.model = path / "checkpoint", path / "model"
        self._predictions = path / "predictions"
        self._lock = path / ".lock"

    def record(self) -> Record:
        """Settings, data hashes, versions and hardware."""
        with reading(path := self.path / "run.json"):
            path.stat()
        return _read(path)

    def result(self) -> Record:
        """Written last, so a run that has one is finished."""
        return _read(self.path / "result.json")

    def has_work(self) -> bool:
        return (self.path / "result.json").exists() or any(self.checkpoints.glob("*.safetensors"))

    def begin(self, record: Record) -> None:
        remove_partial_files(self.path)
        write_json(self.path / "run.json", {"format": FORMAT} | record)

    def note(self, **progress: object) -> None:
        """Update `progress.json`: `step`, `steps` and `failure`."""
        write_json(self.path / "progress.json", _read(self.path / "progress.json") | progress)

    def finish(self, result: Record) -> None:
        write_json(self.path / "result.json", result)
        self.drop_checkpoints()

    def drop_checkpoints(self) -> None:
        shutil.rmtree(self.checkpoints, ignore_errors=True)

    def write_curve(self, points: Iterable[Sequence[object]]) -> None:
        text = io.StringIO()
        csv.writer(text).writerows([_CURVE_COLUMNS, *points])
        write_text(self.path / "curve.csv", text.getvalue())

    def curve(self) -> list[tuple[int, str, str, str, float, int]]:
        path = self.path / "curve.csv"
        with reading(path), path.open(encoding="utf-8", newline="") as file:
            _, first, *more = csv.reader(file)
            return [
                (int(step), split, metric, tag, float(value), int(n))
                for step, split, metric, tag, value, n in (first, *more)
            ]

    def write_predictions(self, split: str, judged: Iterable[tuple[Predicted, Judgement]]) -> None:
        write_text(self._predictions / f"{split}.jsonl", "".join(prediction_line(*each) for each in judged))

    def predictions_hash(self, split: str) -> str:
        return hashlib.sha256((self._predictions / f"{split}.jsonl").read_bytes()).hexdigest()

    def read_predictions(self, split: str) -> list[tuple[Predicted, Judgement]]:
        path, rows = self._predictions / f"{split}.jsonl", self.record()["data"]["splits"][split]["rows"]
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
        if result := self.result():
            return RunStatus(task, model, seed, "finished", result["steps"], result["steps"])
        progress = _read(self.path / "progress.json")
        state: RunState = "pending"
        if progress:
            state = (
                "running" if self._is_claimed() else "failed" if progress.get("failure") else "interrupted"
            )
        reason = progress["failure"] if state == "failed" else ""
        return RunStatus(task, model, seed, state, progress.get("step", 0), progress.get("steps"), reason)

    def _is_claimed(self) -> bool:
        try:
            with file_lock(self._lock, timeout=0) as free:
                return not free
        except (OSError, LockError):  # a folder that is only readable, or has no locks
            return False


class StudyFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{path} is a file. Name a folder.")

    def run(self, task: str, model: str, seed: int) -> RunFolder:
        return RunFolder(self.path / "runs" / task / model / f"seed-{seed}")

    def index(self) -> Record:
        """The study's `name`, `baseline`, `published` and `runs`, or nothing in a new folder."""
        return _read(self.path / "study.json")

    def begun(self) -> list[tuple[str, str, int]]:
        """Task, model and seed of every run on disk, whichever study or process began it."""
        found = (path.parts[-4:-1] for path in self.path.glob("runs/*/*/seed-*/run.json"))
        return sorted((task, model, int(seed[5:])) for task, model, seed in found if seed[5:].isdecimal())

    def statuses(self) -> list[RunStatus]:
        """The latest study's runs, then the others that are finished, so that no result disappears."""
        if not (index := self.index()):
            raise InputError(
                f"{self.path} has no study.json. Name the folder that `headstart run` wrote to (--out)."
            )
        listed = dict.fromkeys(map(tuple, index["runs"]))
        others = [key for key in self.begun() if key not in listed and self.run(*key).result()]
        return [self.run(*key).status(*key) for key in (*listed, *others)]

    def register(self, runs: Sequence[tuple[str, str, int]], **about: object) -> None:
        write_json(self.path / "study.json", {"format": FORMAT, **about, "runs": runs})
