"""Using a task without a study: writing its rows, and applying its rules."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from headstart.infra.errors import InputError, at_place
from headstart.infra.storage import write_text
from headstart.infra.user_code import errors_in
from headstart.infra.validation import validate
from headstart.tasks.loading import TaskSource, load_splits, locate, open_task
from headstart.tasks.task import DataSettings
from headstart.tasks.writing import file_text


def write_data(
    task: str,
    out: str | Path,
    *,
    format: Literal["tsv", "jsonl"] = "tsv",
    overwrite: bool = False,
    settings: Mapping[str, object] | None = None,
) -> list[Path]:
    """Write one file for each split, in the tab or JSON form of Mueller et al. 2022.

    `settings` are those of a study's task table, such as `seed` and `train_size`. A file that exists with
    other contents is replaced only if `overwrite` is true.
    """
    if format not in ("tsv", "jsonl"):
        raise InputError(f"There is no format {format!r}. Choose tsv or jsonl.")
    found = locate(task, Path.cwd())
    if not (opened := open_task(found.use)).trains:
        raise InputError(
            f"{task} has text to score, which these forms cannot hold. Name it in a study instead."
        )
    splits = load_splits(
        opened, TaskSource(found.use, found.files, validate(DataSettings, settings or {}, task))
    )
    mixed = len({row.language for rows in splits.values() for row in rows}) > 1
    texts = {
        Path(out) / f"{name}.{format}": file_text(rows, format, languages=mixed, tags=opened.sample_by_tag)
        for name, rows in splits.items()
    }
    for path, text in texts.items():
        if not overwrite and path.exists() and path.read_bytes() != text.encode():
            raise InputError(f"{path} exists and holds other rows. Choose another --out, or add --overwrite.")
    for path, text in texts.items():
        write_text(path, text)
    return list(texts)


def transform(task: str, sentences: Iterable[str], *, rule: str | None = None) -> list[str]:
    """Apply the task's correct rule, or the named rival, to each sentence. An empty one stays empty."""
    use = locate(task, Path.cwd()).use
    kind = open_task(use)
    outputs = []
    for line, sentence in enumerate([sentences] if isinstance(sentences, str) else sentences, 1):
        source = sentence.strip().partition("\t")[0]  # a row of a tab file is welcome too
        with at_place(f"Line {line}"), errors_in(use):
            outputs.append(kind.transform(source, rule) if source else "")
    return outputs
