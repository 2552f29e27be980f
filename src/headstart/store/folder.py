"""The output folder of a study."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from headstart.infra.errors import InputError
from headstart.store.job_folder import JobFolder, read_record, write_record
from headstart.store.records import PretrainingRecord, ProgressRecord, StudyRecord
from headstart.store.run_folder import RunFolder, RunStatus
from headstart.store.trial_folder import TrialFolder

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

    def trial(self, task: str, model: str, name: str) -> TrialFolder:
        """Return a trial's folder, which need not exist yet."""
        return TrialFolder(self.path / "trials" / task / model / name)

    def trials(self) -> list[TrialFolder]:
        """Return the trials on disk."""
        return [TrialFolder(path) for path in sorted(self.path.glob("trials/*/*/[!.]*/"))]

    def pretraining(self, name: str) -> JobFolder[PretrainingRecord]:
        """Return a pre-training's folder, which need not exist yet."""
        return JobFolder(self.path / "pretrained" / name, PretrainingRecord)

    def pretrainings(self) -> dict[str, JobFolder[PretrainingRecord]]:
        """Return the pre-trainings on disk by name."""
        return {
            path.name: self.pretraining(path.name) for path in sorted(self.path.glob("pretrained/[!.]*/"))
        }

    def other_jobs(self) -> dict[str, Sequence[JobFolder[Any]]]:
        """Return the jobs on disk that are no runs, by what they are called."""
        return {"pre-training": [*self.pretrainings().values()], "tuning trial": self.trials()}

    def unfinished_pretrainings(self) -> dict[str, ProgressRecord]:
        """Return by name how far each pre-training has come that has begun and is not finished."""
        begun = {name: each.progress() for name, each in self.pretrainings().items() if not each.result()}
        return {name: progress for name, progress in begun.items() if progress and progress.steps}

    def refuse_others_files(self, names: Iterable[str]) -> None:
        """Raise `InputError` if `study.json`, or one of the files that a report would write, is somebody else's."""
        try:
            self.study()
        except InputError as error:
            taken = [name for name in (self._record.name, *names) if (self.path / name).exists()]
            if taken and not self.begun():
                raise InputError(
                    f"{self.path} has a {taken[0]} that no study wrote. Choose another --out."
                ) from None
            if self._record.exists():
                raise InputError(f"{error} If the file is not your own, you may just delete it.") from None

    def study(self) -> StudyRecord:
        """Return the record of the latest study."""
        if not self._record.exists():
            raise InputError(
                f"{self.path} has no study.json. Name the folder that `headstart run` wrote to (--out)."
            )
        return read_record(self._record, StudyRecord)

    def register(self, study: StudyRecord) -> None:
        """Make this the latest study."""
        write_record(self._record, study)

    def begun(self) -> list[RunKey]:
        """Return every run on disk, whichever study or process began it."""
        found = (path.parts[-4:-1] for path in self.path.glob("runs/*/*/seed-*/run.json"))
        return sorted((name, model, int(seed[5:])) for name, model, seed in found if seed[5:].isdecimal())

    def statuses(self) -> list[RunStatus]:
        """Return the latest study's runs, then the others that are finished, so that no result disappears."""
        listed = dict.fromkeys(self.study().runs)
        others = [key for key in self.begun() if key not in listed and self.run(*key).result()]
        return [self.run(*key).status(*key) for key in (*listed, *others)]


def status(out: str | Path) -> list[RunStatus]:
    """Return where each run of the study in `out` stands."""
    return StudyFolder(Path(out)).statuses()
