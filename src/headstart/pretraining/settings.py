"""The `[corpora.NAME]` tables and a model's `pretrain` table. docs/pretraining.md describes each setting."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from headstart.corpus.reading import Format
from headstart.infra.downloads import file_sha256
from headstart.infra.settings import Settings
from headstart.infra.validation import Table
from headstart.tasks.task import Task
from headstart.training.settings import FREE, Count, TrainSettings

_NOT_FOR_TEXT = frozenset({"loss_on", "curve_splits", "forced_choice", "keep_weights", "keep_checkpoint"})
_FROM_THE_RUN = ("device", "threads")


class CorpusSettings(Settings):
    """Where a corpus's sentences come from, and the controls that change them."""

    files: list[str] = Field(default_factory=list)
    format: Format = "auto"
    encoding: str | None = None
    use: str | None = None
    only: list[str] = Field(default_factory=list)
    without: list[str] = Field(default_factory=list)

    size: Count | None = None
    shuffle: bool = False
    disambiguating: int = Field(default=0, ge=0)
    remove_disambiguating: bool = False
    seed: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _settings_fit_the_source(self) -> Self:
        given = self.model_fields_set
        if not self.files and not self.use:
            raise ValueError('it has no text. Add files = ["PATH"], or use = "question-en"')
        if self.files and self.use and "disambiguating" not in given:
            raise ValueError("beside files, use only supplies the disambiguating examples. Add their number")
        if self.disambiguating and not self.use:
            raise ValueError('disambiguating examples come from a task. Add use = "question-en"')
        if self.files and (idle := given & {"only", "without"}):
            raise ValueError(
                f"{min(idle)} chooses among a grammar's sentences, not those of files. Remove it"
            )
        if not self.files and (idle := given & {"format", "encoding", "remove_disambiguating"}):
            raise ValueError(f"{min(idle)} is about files, and the corpus names none. Remove it")
        return self


@dataclass(frozen=True)
class Corpus:
    """A corpus of a study. `files` and `use` are those of its settings, with absolute paths."""

    name: str
    settings: CorpusSettings
    files: tuple[Path, ...] = ()
    use: str | Task | None = None

    @cached_property
    def file_hashes(self) -> list[str]:
        """The SHA-256 of each file."""
        return list(map(file_sha256, self.files))


class PretrainSettings(TrainSettings):
    """How a model is pre-trained. It has the settings of `[train]`, but not a study's values for them."""

    corpus: str
    objective: Literal["span", "denoise", "causal"]
    noise_rate: float | None = Field(default=None, gt=0, lt=1)
    span_length: float = Field(default=3.0, ge=1)
    sentences_per_row: Count = 1
    max_length: int = Field(default=128, ge=2)
    vocabulary_size: int | None = Field(default=None, gt=256)
    select_by: Literal["last", "loss"] = "last"

    @model_validator(mode="after")
    def _every_setting_has_an_effect(self) -> Self:
        if idle := self.model_fields_set & _NOT_FOR_TEXT:
            raise ValueError(f"{min(idle)} is about fine-tuning, and has no effect here. Move it to `train`")
        if self.objective == "causal" and (idle := self.model_fields_set & {"noise_rate", "span_length"}):
            raise ValueError(f'objective = "causal" adds no noise, so {min(idle)} has no effect. Remove it')
        return self

    def on_the_hardware_of(self, train: TrainSettings) -> Self:
        """Return these settings with a run's device and threads, where they name none."""
        missing = [key for key in _FROM_THE_RUN if key not in self.model_fields_set]
        return self.model_copy(update={key: getattr(train, key) for key in missing})


@dataclass(frozen=True)
class PretrainSpec:
    """A model's pre-training: its settings and its corpus."""

    settings: PretrainSettings
    corpus: Corpus

    def written(self) -> Table:
        """Return the table that a run records: all that can change the result, with the corpus's settings."""
        corpus = {"name": self.corpus.name} | self.corpus.settings.model_dump(mode="json")
        return self.settings.model_dump(mode="json", exclude={*FREE, *_NOT_FOR_TEXT}) | {"corpus": corpus}


def effective_settings(model: Table, file_hashes: list[str]) -> Table:
    """Return a model's recorded settings without those that have no effect on it.

    A corpus is known by the hashes of its files, where they were recorded, and not by its name or paths. A
    pre-training of no steps gives only the vocabulary, so one twin serves every objective and control.
    """
    if not (pretrain := model.get("pretrain")):
        return model
    corpus = pretrain["corpus"] | {"name": None}
    if corpus["files"]:
        corpus |= {"files": file_hashes or corpus["files"], "use": corpus["disambiguating"] and corpus["use"]}
    if pretrain["max_steps"] != 0:
        return model | {"pretrain": pretrain | {"corpus": corpus}}
    source = [corpus[key] for key in (("files", "format", "encoding") if corpus["files"] else ("use",))]
    return model | {"pretrain": [source, pretrain["vocabulary_size"], pretrain["max_length"]]}
