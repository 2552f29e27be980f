"""The typed records of an output folder.

Format 1 grows only by added files and keys. A key that an earlier release did not write has a default, or
gets its value in older.py.
"""

import platform
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from itertools import product
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from headstart.infra.seals import digest
from headstart.tasks.loading import open_task
from headstart.tasks.task import Task
from headstart.training.settings import EXECUTION_SETTINGS, TrainSettings
from headstart.version import __version__

FORMAT = 1
STEPS = "the effective max_steps"
IDLE_SETTINGS = EXECUTION_SETTINGS | {"curve_rows", "curve_splits", "forced_choice", "keep_steps"}
"""The training settings that have no say in what a model learns."""
_CORPUS = "the sentences of its corpus (generated ones avoid the evaluated rows of its tasks)"

Inputs = dict[str, Any]
"""What a job is made from, by the words that a refusal uses. A tuple holds hashes that are not worth showing."""


class Record(BaseModel):
    """The base of the records. Keys from a later version of headstart are kept."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


@dataclass(frozen=True)
class Factors:
    """The task and model tables that a run comes from, and the value of each setting that they sweep.

    A setting is named as in the run's folder: `train_size`, `learning_rate`, `features.weights`.
    """

    task: str
    model: str
    task_values: dict[str, Any]
    model_values: dict[str, Any]


class SplitRecord(Record):
    """The size of a split, and the SHA-256 of its rows in `data/`."""

    rows: int
    sha256: str


class DataRecord(Record):
    """A task and its rows.

    Attributes:
        judge: The built-in task that scores the rows, `plain` for bare pairs, or `own` for a user's code.
        trains: Whether models are trained to answer its sources.
        copy_markers: The markers that only ever ask for the source unchanged, such as `decl`.
        style: How the training sources are written. Likewise `target_style`, which older folders lack.
        signature: Of the code that scored the saved predictions.
        headline: The metrics of the results table.
        rule: The name of the correct rule, if the task has one.
        rivals: The names of its rival rules.
        settings: The sizes and the seed that chose the rows.
        chosen_by: The version of headstart that chose them.
        splits: The splits that the task had when the run began.
        from_files: The splits that the user's files supplied. None in older folders.
        code: The hash of the user's file that scored the saved predictions, if one did and that is known.
    """

    name: str
    version: str
    judge: str
    trains: bool
    markers: list[str]
    copy_markers: list[str]
    languages: list[str]
    style: dict[str, bool]
    target_style: dict[str, bool] = {}
    signature: str
    headline: list[str]
    rule: str = ""
    rivals: list[str] = []
    settings: dict[str, Any]
    chosen_by: str = "0.1.0"
    splits: dict[str, SplitRecord]
    from_files: list[str] | None = None
    code: str | None = None

    def task(self) -> Task | None:
        """Return the task that scores the rows, or None for a user's own: a folder never runs code."""
        return None if self.judge == "own" else open_task(None if self.judge == "plain" else self.judge)

    def inputs(self) -> Inputs:
        """Return the task and its rows."""
        return {"the task's name": self.name, "the task's version": self.version} | rows_inputs(self.splits)


def rows_inputs(splits: Mapping[str, SplitRecord]) -> Inputs:
    """Return the hash of each split."""
    return {f"the rows of {split}": (each.sha256,) for split, each in splits.items()}


class SettingsRecord(Record):
    """A run's settings. Those of the model are a plain table, since a user's kind defines its own.

    `sweep_steps` is the number of steps that a sweep gave a run with neither `max_steps` nor `epochs`.
    """

    model: dict[str, Any]
    train: TrainSettings
    sweep_steps: int | None = None

    def steps(self, data: DataRecord) -> int:
        """Return the most steps that a run on these rows takes."""
        return self.sweep_steps or self.train.total_steps(
            data.splits["train"].rows if "train" in data.splits else 0
        )


class TrialScore(Record):
    """A candidate's values, and its dev score and dev loss, which are None if it diverged."""

    settings: dict[str, Any]
    metric: str = ""
    dev: float | None = None
    loss: float | None = None


class TuningRecord(Record):
    """A model's `tune` on one task. Until its trials have ended, it has only `candidates` and their `seed`."""

    candidates: dict[str, list[Any]]
    seed: int
    metric: str = ""
    trials: list[TrialScore] = []
    chosen: dict[str, Any] = {}

    def combinations(self) -> list[dict[str, Any]]:
        """Return the values of each trial."""
        return [dict(zip(self.candidates, each, strict=True)) for each in product(*self.candidates.values())]


class HardwareRecord(Record):
    """Where a run was computed."""

    device: str = "cpu"
    platform: str = Field(default_factory=platform.platform)
    threads: int = 1
    precision: Literal["fp32", "bf16"] = "fp32"


@cache
def _versions() -> dict[str, str]:
    own = {"headstart": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in ("torch", "transformers")}


class JobRecord(Record):
    """What a job is. `origins` has the hub commit or hash of each piece of weights, text or code that it uses."""

    FILE: ClassVar[str]

    format: int = FORMAT
    seed: int
    origins: dict[str, str]
    versions: dict[str, str] = Field(default_factory=_versions)
    hardware: HardwareRecord = Field(default_factory=HardwareRecord)

    @property
    def keeps_checkpoint(self) -> bool:
        """Whether its last checkpoint stays when it is finished."""
        return False

    def inputs(self) -> Inputs:
        """Return what it is made from."""
        return dict(
            (_CORPUS, (value,)) if key == "corpus" else (f"the version of {key}", value)
            for key, value in self.origins.items()
        )


class RunRecord(JobRecord):
    """What a run is.

    Attributes:
        features: The identity of the frozen encoder, if there is one.
        controls: By role, such as `random twin`, the model settings of each model to compare this one with.
        caveat: What every table that shows the model must say of it, such as "is given the target's tree".
        seeded: False for a system that has no seed, and so runs once.
        members: For an ensemble, each member's name and the `digest` of its result.
        pretraining: The folder in `pretrained/` that it started from, if any.
        corpus_files: The SHA-256 of each file of that pre-training's corpus.
        met: The files of rows and of sentences that any stage learned from, relative to the run's folder.
        prompts: By marker, the exact text that a prompted model reads, with `{source}` for the row's source.
        tuning: How its `settings` were chosen, if the model has `tune`.
        scoring: How a finished run scored sentences, if its task is of that kind: a key of `METHODS`.
    """

    FILE = "run.json"

    task: str
    model: str
    factors: Factors
    settings: SettingsRecord
    data: DataRecord
    features: Any = None
    controls: dict[str, dict[str, Any]] = {}
    caveat: str = ""
    seeded: bool = True
    members: dict[str, str] = {}
    pretraining: str | None = None
    corpus_files: list[str] = []
    met: list[str]
    prompts: dict[str, str] = {}
    tuning: TuningRecord | None = None
    scoring: str = ""

    @property
    def keeps_checkpoint(self) -> bool:
        """Whether its last checkpoint stays when it is finished."""
        return self.settings.train.keep_checkpoint

    @property
    def tuned(self) -> dict[str, list[Any]]:
        """The candidates of each setting that `tune` chose."""
        return self.tuning.candidates if self.tuning else {}

    @property
    def trainings(self) -> list[dict[str, Any]]:
        """The training settings that can change its result: its own, or those of each run that it is made of.

        A tuned setting, of training or of the model, has its candidates as its value.
        """
        members = self.settings.model["members"].values() if self.members else ()
        settings = [(TrainSettings(**each["train"]), each.get("tune", {})) for each in members]
        return [
            train.model_dump(exclude=set(IDLE_SETTINGS)) | tuned
            for train, tuned in settings or [(self.settings.train, self.tuned)]
        ]

    def inputs(self) -> Inputs:
        """Return what it is made from."""
        train = self.settings.train.model_dump(exclude={*EXECUTION_SETTINGS, "max_steps", "epochs"})
        model = _without_init_paths(self.settings.model)
        settings = {"model": model, "train": train, STEPS: self.settings.steps(self.data)}
        if_any = {"the files of its corpus": (*self.corpus_files,), "the frozen encoder": self.features}
        known = {key: value for key, value in if_any.items() if value}
        members = {"members": list(self.members)} | member_inputs(self.members, self.seed)
        # Longer trials may have another winner, so a tuned run cannot go on for more steps.
        length = self.settings.train.model_dump(include={"max_steps", "epochs"})
        trials = {"trials": {"first seed": self.tuning.seed} | length} if self.tuning else {}
        return (
            settings | {"tune": self.tuned} | trials | self.data.inputs() | super().inputs() | known | members
        )


def _without_init_paths(table: dict[str, Any]) -> dict[str, Any]:
    """A first stage is known by the hash of its weights, wherever its folder is. A member may have one too."""
    inner = {key: _without_init_paths(each) for key, each in table.items() if isinstance(each, dict)}
    return table | inner | ({"init": "a run"} if "kind" in table and table.get("init") else {})


def member_inputs(digests: Mapping[str, str], seed: int) -> Inputs:
    """Return the results of the runs that a run is made of, which no other seed shares."""
    return {f"the results of {name} with seed {seed}": (each,) for name, each in digests.items()}


class PretrainingRecord(JobRecord):
    """What a pre-training is. `model` has the settings of a model that starts from it.

    Its `origins` include `corpus`, the folder in `corpora/` that has the text.
    """

    FILE = "pretraining.json"

    model: dict[str, Any]


class ResultRecord(Record):
    """How a run ended: `result.json`.

    Attributes:
        layer_weights: The learned share of each frozen layer, for a model with features.
        predictions: The SHA-256 of each split's predictions file.
        curve_bytes: The size of `curve.csv`.
        seen: By split, as in `EvalRecord`. Likewise `unreadable`.
    """

    steps: int
    selected_step: int
    layer_weights: list[float] | None = None
    predictions: dict[str, str] = {}
    curve_bytes: int | None = None
    seen: dict[str, list[int]] = {}
    unreadable: dict[str, list[int]] = {}

    def digest(self) -> str:
        """Return a hash of its steps and predictions, by which a run that was trained again is recognised."""
        return digest([self.steps, sorted(self.predictions.items())])


class EvalRecord(Record):
    """One evaluation of a finished run on one set of rows.

    Attributes:
        signature: Of the code that scored the predictions.
        predictions: The SHA-256 of the predictions file as it was written, if that is known.
        seen: The numbers, from 0, of the rows that the model met at any stage. None in older folders.
        unreadable: Likewise, the rows with a word that it cannot read or write.
        incomplete: Whether it lacks forced choice, because its rows have gained rivals since.
    """

    data: SplitRecord
    signature: str
    predictions: str | None
    seen: list[int] | None = None
    unreadable: list[int] | None = None
    incomplete: bool = False


class StudyRecord(Record):
    """The latest study that ran in a folder: `study.json`.

    Attributes:
        published: Task -> model -> `split metric` -> the figure of a publication.
        runs: Task, model and seed of each run.
        factors: By `TASK/MODEL`.
    """

    format: int = FORMAT
    name: str
    baseline: str | dict[str, str] | None
    published: dict[str, dict[str, dict[str, float]]] = {}
    runs: list[tuple[str, str, int]]
    factors: dict[str, Factors] = {}


class ProgressRecord(Record):
    """How far a job has come, why it failed if it did, and how long it has worked if that is known: `progress.json`."""

    step: int = 0
    steps: int | None = None
    failure: str | None = None
    seconds: float | None = None
