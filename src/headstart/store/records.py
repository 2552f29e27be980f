"""The typed records of an output folder.

Format 1 grows only by added files and keys. Every key that the first release did not write has a default.
"""

import hashlib
import json
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, model_validator

from headstart.models.kinds import builtin_kind
from headstart.store.factors import Factors
from headstart.training.settings import TrainSettings

FORMAT = 1


class Record(BaseModel):
    """The base of the records. Keys from a later version of headstart are kept."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class SplitRecord(Record):
    """The size of a split, and the SHA-256 of its rows in `data/`."""

    rows: int
    sha256: str


class DataRecord(Record):
    """A task and its rows.

    Attributes:
        judge: The built-in task that scores the rows, `plain` for bare pairs, or `own` for a user's code.
        copy_markers: The markers that only ever ask for the source unchanged, such as `decl`.
        style: How the training sources are written.
        signature: Of the code that scored the saved predictions.
        headline: The metrics of the results table.
        rule: The name of the correct rule, if the task has one.
        rivals: The names of its rival rules.
        settings: The sizes and the seed that chose the rows.
        chosen_by: The version of headstart that chose them.
        splits: The splits that the task had when the run began.
    """

    name: str
    version: str
    judge: str
    markers: list[str]
    copy_markers: list[str]
    languages: list[str]
    style: dict[str, bool]
    signature: str
    headline: list[str]
    rule: str = ""
    rivals: list[str] = []
    settings: dict[str, Any]
    chosen_by: str = "0.1.0"
    splits: dict[str, SplitRecord]


class SettingsRecord(Record):
    """A run's settings. Those of the model are a plain table, since a user's kind defines its own."""

    model: dict[str, Any]
    train: TrainSettings


class HardwareRecord(Record):
    """Where a run was computed."""

    device: str
    platform: str
    threads: int
    precision: Literal["fp32", "bf16"]


class RunRecord(Record):
    """What a run is: `run.json`.

    Attributes:
        origins: The hub commit or hash behind each setting that names weights or code.
        features: The identity of the frozen encoder, if there is one.
        controls: By role, such as `random twin`, the model settings of each model to compare this one with.
        caveat: What every table that shows the model must say of it, such as "is given the target's tree".
        seeded: False for a system that has no seed, and so runs once.
        members: For an ensemble, each member's name and the `digest` of its result.
        pretraining: The folder in `pretrained/` that it started from, if any.
        corpus_files: The SHA-256 of each file of that pre-training's corpus.
        prompts: By marker, the exact text that a prompted model reads, with `{source}` for the row's source.
    """

    format: int = FORMAT
    task: str
    model: str
    seed: int
    factors: Factors
    settings: SettingsRecord
    data: DataRecord
    origins: dict[str, str]
    features: Any = None
    controls: dict[str, dict[str, Any]] = {}
    caveat: str = ""
    seeded: bool = True
    members: dict[str, str] = {}
    pretraining: str | None = None
    corpus_files: list[str] = []
    prompts: dict[str, str] = {}
    versions: dict[str, str]
    hardware: HardwareRecord

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, saved: dict[str, Any]) -> dict[str, Any]:
        """Add what an earlier version did not write, so that old runs and new ones describe themselves alike."""
        saved = {"factors": Factors.from_names(saved["task"], saved["model"])} | saved
        if kind := builtin_kind(dict(saved["settings"])["model"]):
            saved["settings"] = dict(saved["settings"]) | {"model": kind.settings.model_dump(mode="json")}
            saved["controls"] = {
                role: each.model_dump(mode="json") for role, each in kind.all_controls().items()
            }
        return saved


class PretrainingRecord(Record):
    """What a pre-training is: `pretraining.json`. `model` has the settings of a model that starts from it.

    Its `origins` include `corpus`, the folder in `corpora/` that has the text.
    """

    format: int = FORMAT
    seed: int
    model: dict[str, Any]
    origins: dict[str, str]
    versions: dict[str, str]
    hardware: HardwareRecord


class ResultRecord(Record):
    """How a run ended: `result.json`.

    Attributes:
        layer_weights: The learned share of each frozen layer, for a model with features.
        predictions: The SHA-256 of each split's predictions file.
        curve_bytes: The size of `curve.csv`.
    """

    steps: int
    selected_step: int
    layer_weights: list[float] | None = None
    predictions: dict[str, str] = {}
    curve_bytes: int | None = None

    def digest(self) -> str:
        """Return a hash of its steps and predictions, by which a run that was trained again is recognised."""
        return hashlib.sha256(
            json.dumps([self.steps, sorted(self.predictions.items())]).encode()
        ).hexdigest()[:16]


class EvalRecord(Record):
    """One evaluation of a finished run on one set of rows.

    Attributes:
        signature: Of the code that scored the predictions.
        predictions: The SHA-256 of the predictions file as it was written, if that is known.
        seen: The numbers, from 0, of the rows that the model met at any stage. None in older folders.
        unreadable: Likewise, the rows with a word that it cannot read or write.
    """

    data: SplitRecord
    signature: str
    predictions: str | None
    seen: list[int] | None = None
    unreadable: list[int] | None = None


class StudyRecord(Record):
    """The latest study that ran in a folder: `study.json`.

    Attributes:
        published: Task -> model -> `split metric` -> the figure of a publication.
        runs: Task, model and seed of each run.
    """

    format: int = FORMAT
    name: str
    baseline: str | dict[str, str] | None
    published: dict[str, dict[str, dict[str, float]]] = {}
    runs: list[tuple[str, str, int]]


class ProgressRecord(Record):
    """How far an unfinished run has come, and why it failed if it did: `progress.json`."""

    step: int = 0
    steps: int | None = None
    failure: str | None = None
