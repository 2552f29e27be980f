"""The output folder of a study."""

from pathlib import Path

from headstart.infra.errors import InputError
from headstart.store.files import read_record, write_record
from headstart.store.pretraining_folder import PretrainingFolder
from headstart.store.records import ProgressRecord, StudyRecord
from headstart.store.run_folder import RunFolder, RunStatus

RunKey = tuple[str, str, int]
"""A run's task, model and seed."""


class StudyFolder:
    """Finds the runs in an output folder, and keeps the record of its latest study."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._record = self.path / "study.json"
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{path} is a file. Name a folder.")

    def run(self, task: str, model: str, seed: int) -> RunFolder:
        """Return a run's folder, which need not exist yet."""
        return RunFolder(self.path / "runs" / task / model / f"seed-{seed}")

    def pretraining(self, name: str) -> PretrainingFolder:
        """Return a pre-training's folder, which need not exist yet."""
        return PretrainingFolder(self.path / "pretrained" / name)

    def unfinished_pretrainings(self) -> dict[str, ProgressRecord]:
        """Return by name how far each pre-training has come that has begun and is not finished."""
        names = sorted(path.parent.name for path in self.path.glob("pretrained/*/progress.json"))
        return {name: progress for name in names if (progress := self.pretraining(name).progress())}

    def has_study(self) -> bool:
        """Return whether a study has run here."""
        return self._record.exists()

    def study(self) -> StudyRecord:
        """Return the record of the latest study."""
        if not self.has_study():
            raise InputError(
                f"{self.path} has no study.json. Name the folder that `headstart run` wrote to (--out)."
            )
        return read_record(self._record, StudyRecord)

    def register(self, study: StudyRecord) -> None:
        """Make this the latest study."""
        write_record(self._record, study)

    def begun(self, task: str = "*") -> list[RunKey]:
        """Return every run on disk, or those of one task, whichever study or process began them."""
        found = (path.parts[-4:-1] for path in self.path.glob(f"runs/{task}/*/seed-*/run.json"))
        return sorted((name, model, int(seed[5:])) for name, model, seed in found if seed[5:].isdecimal())

    def with_work(self, task: str) -> dict[RunKey, RunFolder]:
        """Return the runs of a task that have a result or a checkpoint."""
        return {key: run for key in self.begun(task) if (run := self.run(*key)).has_work()}

    def statuses(self) -> list[RunStatus]:
        """Return the latest study's runs, then the others that are finished, so that no result disappears."""
        listed = dict.fromkeys(self.study().runs)
        others = [key for key in self.begun() if key not in listed and self.run(*key).result()]
        return [self.run(*key).status(*key) for key in (*listed, *others)]
