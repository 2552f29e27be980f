"""The `[corpora.NAME]` tables of a study, and the `pretrain` tables that name them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from headstart.infra.errors import InputError, suggest
from headstart.infra.validation import Table, as_table, validate
from headstart.models.kinds import Kind
from headstart.pretraining.settings import Corpus, CorpusSettings, PretrainSettings, PretrainSpec
from headstart.study.sweeps import variants
from headstart.tasks.loading import locate
from headstart.tasks.task import Task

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
            try:
                use = locate(use, base).use
            except InputError as error:
                raise InputError(f"{place}.use: {error}") from None
        files = tuple((base / Path(file).expanduser()).resolve() for file in settings.files)
        yield values, Corpus(name, settings, files, use)


def pretrainings(
    table: object, kind: Kind, corpora: Corpora, place: str
) -> Iterator[tuple[Table, PretrainSpec]]:
    """Yield a model's pre-training on each variant of its corpus, with that variant's swept values."""
    rate = {key: value for key, value in kind.training_settings({}).items() if key == "learning_rate"}
    given = as_table(table, place)
    if misplaced := given.keys() & CorpusSettings.model_fields.keys():
        raise InputError(f"{place} has no setting {min(misplaced)!r}. It belongs in the corpus's table.")
    settings = validate(PretrainSettings, rate | given, place)
    if settings.corpus not in corpora:
        fix = suggest(settings.corpus, corpora) if corpora else f"Add a table [corpora.{settings.corpus}]."
        raise InputError(f"{place}.corpus is {settings.corpus!r}, which is no corpus. {fix}")
    for values, corpus in corpora[settings.corpus]:
        yield values, PretrainSpec(settings, corpus)
