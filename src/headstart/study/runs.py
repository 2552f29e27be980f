"""A study after it has been read: one `RunSpec` for each task, model and seed."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from headstart.infra import user_code
from headstart.infra.downloads import file_sha256
from headstart.infra.executors import SlurmSettings
from headstart.infra.fingerprints import fingerprint
from headstart.infra.reads import data_files
from headstart.infra.seals import digest
from headstart.infra.validation import Table
from headstart.models.kinds import Kind, kind_class
from headstart.store.records import Factors, TuningRecord
from headstart.study.pretraining import PretrainSpec
from headstart.tasks.loading import TaskSource
from headstart.training.settings import TrainSettings

READ_FILE = "the file "
"""Among a run's origins, this stands before the name of a file that its code read."""


@dataclass(frozen=True)
class ModelSpec:
    """One model's kind and settings, in a form that can be sent to another process.

    Attributes:
        kind: A built-in's name, `file.py:Name` with an absolute path, or a class.
        settings: With absolute paths.
        written: With all defaults, and with paths as the study has them, so that a study may move.
        controls: By role, the `written` settings of the models that it is compared with.
        code: By setting, the user's code that it runs: a reference, a function or a class.
        pretrain: The pre-training that it starts from, if any.
        init: The folder of the finished run that it starts from, if any.
    """

    kind: object
    settings: Table
    written: Table
    controls: dict[str, Table]
    code: dict[str, object]
    pretrain: PretrainSpec | None = None
    init: Path | None = None

    def open(self) -> Kind:
        """Return the kind with these settings. For a user's kind, this runs its file."""
        found = kind_class(self.kind)
        return found(found.Settings.model_validate(self.settings))

    def code_origins(self, *, only_files: bool = False) -> dict[str, str]:
        """Return the hashes of the user's code that it runs. Older records have only the first of each two."""
        return {
            f"{key} and what it registers" if registered else key: fingerprint(code, registered=registered)
            for key, code in self.code.items()
            for registered in (False, True)
            if isinstance(code, str) or not only_files
        }

    def file_origins(self, read: Iterable[Path] = (), recorded: Iterable[str] = ()) -> dict[str, str]:
        """Return the hashes of that code's data files: those that it has `read`, and those among `recorded` origins."""
        found: dict[str, str] = {}
        for code in self.code.values():
            home, paths = user_code.home(code), {*read, *data_files(user_code.read_on_loading(code))}
            names = {os.path.relpath(path, home) for path in paths}
            names |= {key.removeprefix(READ_FILE) for key in recorded if key.startswith(READ_FILE)}
            found |= {
                READ_FILE + name: file_sha256(home / name)[:16]
                for name in sorted(names)
                if (home / name).is_file()
            }
        return found

    def paths_are_local(self) -> list[bool]:
        """Return for each setting that may name a file or folder whether it does, and so needs no download."""

        def names(table: Table) -> Iterator[str]:
            for key, value in table.items():
                yield from names(value) if isinstance(value, dict) else [str(value)] * (key in keys)

        keys = kind_class(self.kind).path_settings
        return [Path(name).is_absolute() or name.startswith((".", "~")) for name in names(self.settings)]


@dataclass(frozen=True)
class RunSpec:
    """One run. `task` and `model` are names, with any swept values added.

    `seeded` is False if no seed could change its result, so that it runs once. An ensemble's `members` name the
    models whose runs it uses, on the same task and with the same seed. An `init` inside the folder `ran_in` is
    looked for in the output folder instead. Until `tuning` has chosen among its `candidates`, it has the settings
    of the first.
    """

    task: str
    model: str
    seed: int
    factors: Factors
    source: TaskSource
    model_spec: ModelSpec
    train: TrainSettings
    seeded: bool = True
    members: tuple[str, ...] = ()
    ran_in: Path | None = None
    tuning: TuningRecord | None = None
    candidates: tuple["RunSpec", ...] = ()

    @property
    def key(self) -> tuple[str, str, int]:
        """Its task, model and seed."""
        return self.task, self.model, self.seed

    @property
    def variant(self) -> tuple[str, str]:
        """Its model's name and a hash of its settings, which tells a tuned model's candidates apart."""
        return self.model, digest(self.model_spec.written)

    @property
    def label(self) -> str:
        """Its name in messages, which is also the path of its folder."""
        return f"{self.task}/{self.model}/seed-{self.seed}"


@dataclass(frozen=True)
class Study:
    """The runs of a study, and what its report needs.

    Attributes:
        published: Task -> model -> `split metric` -> score.
        document: Its tables, with the overrides applied.
        base: The folder to which their paths are relative.
    """

    name: str
    runs: Sequence[RunSpec]
    baseline: str | dict[str, str] | None
    slurm: SlurmSettings
    published: dict[str, dict[str, dict[str, float]]]
    document: Table
    base: Path

    def by_task(self) -> dict[str, list[RunSpec]]:
        """Return the runs of each task, in order."""
        groups: dict[str, list[RunSpec]] = {}
        for run in self.runs:
            groups.setdefault(run.task, []).append(run)
        return groups
