"""The `[corpora.NAME]` tables and a model's `pretrain` table. docs/pretraining.md describes each setting."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from headstart.files.corpus import Format
from headstart.infra.downloads import file_sha256
from headstart.infra.errors import InputError, at_place, suggest
from headstart.infra.settings import Settings
from headstart.infra.validation import Table, as_table, validate
from headstart.models.kinds import Kind
from headstart.study.sweeps import suffix, variants
from headstart.tasks.loading import locate
from headstart.tasks.task import Task
from headstart.training.settings import EXECUTION_SETTINGS, NOT_FOR_TEXT, Count, PretrainSettings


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
    label: str = ""
    """Its name with its swept values."""

    @cached_property
    def file_hashes(self) -> list[str]:
        """The SHA-256 of each file."""
        return list(map(file_sha256, self.files))


@dataclass(frozen=True)
class PretrainSpec:
    """A model's pre-training: its settings and its corpus."""

    settings: PretrainSettings
    corpus: Corpus

    def written(self) -> Table:
        """Return the table that a run records: all that can change the result, with the corpus's settings."""
        corpus = {"name": self.corpus.name} | self.corpus.settings.model_dump(mode="json")
        unwritten = {*EXECUTION_SETTINGS, *NOT_FOR_TEXT, *(["step"] if self.settings.step is None else [])}
        unwritten |= set() if self.settings.tree_loss else {"tree_loss", "tree_source"}
        return self.settings.model_dump(mode="json", exclude=unwritten) | {"corpus": corpus}


def effective_settings(model: Table, file_hashes: list[str]) -> Table:
    """Return a model's recorded settings without those that have no effect on it.

    A corpus is known by the hashes of its files or grammar, where they were recorded, and not by its name or paths. A
    pre-training of no steps gives only the vocabulary, so one twin serves every objective and control.
    """
    if not (pretrain := model.get("pretrain")):
        return model
    corpus = pretrain["corpus"] | {"name": None}
    if corpus["files"]:
        corpus |= {"files": file_hashes or corpus["files"], "use": corpus["disambiguating"] and corpus["use"]}
    else:
        corpus |= {"use": file_hashes or corpus["use"]}
    if 0 not in (pretrain["max_steps"], pretrain.get("step")):
        return model | {"pretrain": pretrain | {"corpus": corpus}}
    source = [corpus[key] for key in (("files", "format", "encoding") if corpus["files"] else ("use",))]
    return model | {"pretrain": [source, pretrain["vocabulary_size"], pretrain["max_length"]]}


Corpora = Mapping[str, Sequence[tuple[Table, Corpus]]]
"""Each corpus's variants, with their swept values."""


def read_corpora(tables: object, base: Path) -> Corpora:
    """Validate the corpora. A list in one of their settings sweeps every model that uses the corpus."""
    return {
        name: list(_variants(name, as_table(table, f"corpora.{name}"), base))
        for name, table in as_table(tables, "corpora").items()
    }


def _variants(name: str, table: Table, base: Path) -> Iterator[tuple[Table, Corpus]]:
    place = f"corpora.{name}"
    for values, variant in variants(table, place, ("files", "only", "without"), "pretrain.corpus."):
        use = variant.get("use")
        settings = validate(
            CorpusSettings, variant | ({"use": use.name} if isinstance(use, Task) else {}), place
        )
        if isinstance(use, str):
            with at_place(f"{place}.use"):
                use = locate(use, base).use
        files = tuple((base / Path(file).expanduser()).resolve() for file in settings.files)
        label = name + suffix(values).replace("+pretrain.corpus.", "+")
        yield values, Corpus(name, settings, files, use, label)


def pretrainings(
    table: object, kind: Kind, corpora: Corpora, place: str
) -> Iterator[tuple[Table, PretrainSpec]]:
    """Yield a model's pre-training on each variant of its corpus, with that variant's swept values."""
    rate = {key: value for key, value in kind.training_settings({}).items() if key == "learning_rate"}
    given = as_table(table, place)
    if misplaced := given.keys() & CorpusSettings.model_fields.keys():
        raise InputError(f"{place} has no setting {min(misplaced)!r}. It belongs in the corpus's table.")
    settings = validate(PretrainSettings, rate | given, place)
    if settings.tree_loss and not kind.settings.has_heads:
        raise InputError(f"{place}.tree_loss is for Transformers. Remove it.")
    if settings.corpus not in corpora:
        fix = suggest(settings.corpus, corpora) if corpora else f"Add a table [corpora.{settings.corpus}]."
        raise InputError(f"{place}.corpus is {settings.corpus!r}, which is no corpus. {fix}")
    for values, corpus in corpora[settings.corpus]:
        if settings.tree_loss and (corpus.files or corpus.settings.shuffle):
            raise InputError(
                f"{place}.tree_loss needs trees, which only a grammar's unshuffled sentences have. Give "
                f"corpora.{corpus.name} `use` in place of `files`, and no shuffle."
            )
        yield values, PretrainSpec(settings, corpus)
