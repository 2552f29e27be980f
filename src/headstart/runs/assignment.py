"""What a process is given in order to carry out one run."""

import platform
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from headstart.evaluation.predictions import with_trees
from headstart.models.kinds import Kind
from headstart.runs.continuing import settings_record
from headstart.store.folder import StudyFolder
from headstart.store.pretraining_folder import PretrainingFolder
from headstart.store.records import DataRecord, HardwareRecord, RunRecord
from headstart.store.rows import stored_rows
from headstart.store.run_folder import RunFolder
from headstart.study.runs import RunSpec
from headstart.tasks.loading import open_task
from headstart.tasks.task import Splits
from headstart.version import __version__


def versions() -> dict[str, str]:
    """Return the versions of the software that decides a result."""
    own = {"headstart": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in ("torch", "transformers")}


@dataclass(frozen=True)
class Assignment:
    """One run, with the stored rows and the origins that the study was checked against.

    Attributes:
        out: The study's output folder.
        wait: Whether to wait for the run if another process holds it, rather than pass it by.
        bar: Whether progress may be shown as a bar.
        pretraining: The name of the pre-training that the run starts from, if any.
        caveat: What the report must say of that pre-training.
    """

    spec: RunSpec
    out: Path
    data: DataRecord
    origins: dict[str, str]
    wait: bool = False
    bar: bool = True
    pretraining: str = ""
    caveat: str = ""

    @property
    def folder(self) -> RunFolder:
        """The run's folder."""
        return StudyFolder(self.out).run(*self.spec.key)

    @property
    def pretraining_folder(self) -> PretrainingFolder:
        """The folder of the run's pre-training."""
        return StudyFolder(self.out).pretraining(self.pretraining)

    @property
    def member_folders(self) -> dict[str, RunFolder]:
        """By name, the runs that an ensemble is made of."""
        study, spec = StudyFolder(self.out), self.spec
        return {name: study.run(spec.task, name, spec.seed) for name in spec.members}

    @property
    def start(self) -> Path | None:
        """The folder of the saved model that the run starts from, if any."""
        if init := self.spec.model_spec.init:
            return RunFolder(init).model
        return self.pretraining_folder.model if self.pretraining else None

    def rows(self, kind: Kind, names: list[str]) -> Splits:
        """Read these splits from the output folder, with trees if the kind needs them."""
        splits = {name: stored_rows(self.out, self.data.splits[name].sha256) for name in names}
        if not kind.needs_trees:
            return splits
        return {name: with_trees(open_task(self.spec.source.use), rows) for name, rows in splits.items()}

    def first_splits(self) -> list[str]:
        """Return the splits that the run began with. A split added since has no effect on its training."""
        return list((self.folder.record().data if self.folder.has_work() else self.data).splits)

    def building_splits(self) -> list[str]:
        """Return the splits whose lengths size the model. Generated `challenge` rows never change a model."""
        return [name for name in self.first_splits() if name != "challenge" or name in self.spec.source.files]

    def record(self, kind: Kind, hardware: HardwareRecord, features: object = None) -> RunRecord:
        """Return the run's record."""
        spec, splits = self.spec, {name: self.data.splits[name] for name in self.first_splits()}
        return RunRecord(
            task=spec.task,
            model=spec.model,
            seed=spec.seed,
            factors=spec.factors,
            settings=settings_record(spec),
            data=self.data.model_copy(update={"splits": splits}),
            origins=self.origins,
            features=features,
            controls=spec.model_spec.controls,
            caveat=", and ".join(filter(None, [kind.caveat, self.caveat])),
            seeded=spec.seeded,
            pretraining=self.pretraining or None,
            corpus_files=pretrain.corpus.file_hashes if (pretrain := spec.model_spec.pretrain) else [],
            versions=versions(),
            hardware=hardware,
        )
