"""The output folder and the folder of each run: the one place that knows their format."""

import csv
import io
import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from headstart.errors import InputError
from headstart.storage import PARTIAL, write_json, write_text

FORMAT = 1

RunState = Literal["pending", "running", "interrupted", "failed", "finished"]
Record = dict[str, Any]
_CURVE_COLUMNS = ("step", "split", "metric", "tag", "value", "n")


def _read(path: Path) -> Record:
    """A JSON file of ours, or nothing if it is absent."""
    try:
        record: Record = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}. Restore it, or move its folder away.") from None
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
        self.checkpoints, self.model, self.predictions = (
            path / "checkpoint",
            path / "model",
            path / "predictions",
        )
        self._lock = path / ".lock"

    def record(self) -> Record:
        """Settings, data hashes, versions and hardware."""
        return _read(self.path / "run.json")

    def result(self) -> Record:
        """Written last, so a run that has one is finished."""
        return _read(self.path / "result.json")

    def has_work(self) -> bool:
        return (self.path / "result.json").exists() or any(self.checkpoints.glob("*.safetensors"))

    def begin(self, record: Record) -> None:
        for leftover in self.path.rglob(f"*{PARTIAL}"):
            leftover.unlink()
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
        if not (self.path / "curve.csv").exists():
            return []
        with (self.path / "curve.csv").open(encoding="utf-8", newline="") as file:
            _, *rows = csv.reader(file)
        return [
            (int(step), split, metric, tag, float(value), int(n))
            for step, split, metric, tag, value, n in rows
        ]

    @contextmanager
    def claim(self) -> Iterator[bool]:
        """Yield whether this process now has the run. The system frees the claim of one that dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._lock)
        with suppress(Timeout):
            lock.acquire(timeout=0.2)  # long enough to outlast a look by `status`
        try:
            yield lock.is_locked
        finally:
            lock.release()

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
            with FileLock(self._lock, timeout=0):
                return False
        except Timeout:
            return True
        except OSError:  # a folder that is only readable
            return False


class StudyFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{path} is a file. Name a folder.")

    def run(self, task: str, model: str, seed: int) -> RunFolder:
        return RunFolder(self.path / "runs" / task / model / f"seed-{seed}")

    def index(self) -> Record:
        """The study's `name`, `baseline` and `runs`, or nothing in a new folder."""
        return _read(self.path / "study.json")

    def statuses(self) -> list[RunStatus]:
        if not (index := self.index()):
            raise InputError(
                f"{self.path} has no study.json. Name the folder that `headstart run` wrote to (--out)."
            )
        return [self.run(*key).status(*key) for key in index["runs"]]

    def register(self, name: str, baseline: str | None, runs: Sequence[tuple[str, str, int]]) -> None:
        """List these runs, and the earlier ones that have work to show, so that no result disappears."""
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / ".lock"):
            earlier = [tuple(key) for key in self.index().get("runs", []) if self.run(*key).has_work()]
            listed = list(dict.fromkeys([*runs, *earlier]))
            write_json(
                self.path / "study.json",
                {"format": FORMAT, "name": name, "baseline": baseline, "runs": listed},
            )
