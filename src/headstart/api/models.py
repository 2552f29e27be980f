"""Using a finished run's model, wherever its folder now is: `predict`, `evaluate` and `export`."""

import dataclasses
import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from headstart.evaluation.progress import Monitor, Resumable
from headstart.files import parse_source
from headstart.infra.errors import InputError, suggest
from headstart.infra.progress import say
from headstart.infra.text import tokens
from headstart.infra.user_code import errors_in
from headstart.runs.finished import FinishedRun, model_at
from headstart.runs.finished_pretraining import find_pretraining
from headstart.runs.met import rows_met
from headstart.runs.model_card import add_card
from headstart.tasks.checks import check_size
from headstart.tasks.example import Example
from headstart.tasks.loading import locate, open_task, read_split, with_trees
from headstart.tasks.style import in_style
from headstart.tasks.task import Task

_PLAIN = Task()
_log = logging.getLogger(__name__)


class Predictor:
    """A finished run's model, which gives each row the marker and the language that it was trained with."""

    def __init__(
        self, run: str | Path, marker: str | None = None, code: object = None, device: str = "auto"
    ) -> None:
        self.run = FinishedRun(run, code, device)
        self._data = self.run.record.data
        self.task, self.markers = self._data.task(), self._data.markers
        if marker and marker not in self.markers:
            fix = suggest(marker, self.markers) if self.markers else "Leave out --marker."
            raise InputError(f"This model knows no marker {marker!r}. {fix}")
        asking = [each for each in self.markers if each not in self._data.copy_markers] or self.markers
        self._marker = marker or (asking[0] if len(asking) == 1 else "")

    def __call__(self, sources: Sequence[str | Example]) -> list[str]:
        """Return the output for each source, which may be written as people type it."""
        if self.run.kind.reads_target:
            raise InputError(
                f"This model {self.run.kind.caveat}, so it cannot answer a source alone. "
                "Give sources and targets to `headstart evaluate`."
            )
        typed = list(map(self.read, sources))
        asked = [each for each in typed if each.source]
        texts = iter(self.outputs(asked) if asked else [])
        return [next(texts) if each.source else "" for each in typed]

    def read(self, source: str | Example) -> Example:
        """Return a typed source in the style of the training rows, with its marker and its language."""
        typed = source if isinstance(source, Example) else parse_source(source, self.markers)
        if not (text := " ".join(typed.source.split())):
            return Example("", "")
        return self.complete(
            Example(in_style(text, self._data.style), "", typed.marker, typed.language, layout=typed.layout)
        )

    def warn_of_unknown_words(self, examples: Sequence[Example]) -> None:
        """Name the source words that the model has no id for."""
        if unknown := self.run.model.unknown_words(examples):
            _log.warning(
                "the model has never seen %s, and reads each as <unk>.", ", ".join(map(repr, unknown[:10]))
            )

    def outputs(self, examples: Sequence[Example], task: Task = _PLAIN) -> list[str]:
        """Return the output for each example that `complete` gave, as the task evaluates it."""
        kind, model = self.run.kind, self.run.model
        task.check_model(kind)
        if self.run.record.seeded and (too_large := check_size({"the input": examples})):
            raise InputError(too_large[0].message)
        self.warn_of_unknown_words(examples)
        with errors_in(self.run.code):
            size = self.run.record.settings.train.eval_batch_size
            watched = Resumable(model, Monitor(self.run.record.model, part=size), 0, "predicting", size)
            outputs = task.evaluate(watched, with_trees(task, examples) if kind.needs_trees else examples)
        if cut := sum(bool(output.truncated) for output in outputs):
            _log.warning("%s of the outputs reached the length limit.", cut)
        return [output.text for output in outputs]

    @property
    def name(self) -> str:
        """The model's name in a table of scores, with what every table must say of it."""
        record = self.run.record
        return f"{record.model} ({record.caveat})" if record.caveat else record.model

    def complete(self, example: Example) -> Example:
        """Return the example with the marker and the language that the model expects."""
        copied = self._data.copy_markers[:1] if tokens(example.source) == tokens(example.target) else []
        marker = example.marker or next(iter(copied), self._marker)
        if self.markers and marker not in self.markers:
            raise InputError(
                f"{example.source!r} needs one of the markers {', '.join(self.markers)}. "
                f"Begin it with '{self.markers[0]}: ', or pass --marker."
            )
        languages = self._data.languages
        language = example.language or (languages[0] if len(languages) == 1 else "")
        if self.task and languages and not language:
            with suppress(InputError):  # outside the grammar, a sentence's language stays unknown
                language = self.task.annotate(Example(example.source, "", marker)).language
        return dataclasses.replace(example, marker=marker, language=language)


def predict(
    run: str | Path,
    sources: Iterable[str | Example],
    *,
    marker: str | None = None,
    code: object = None,
    device: str = "auto",
) -> list[str]:
    """Return the output of a finished run's model for each source.

    Args:
        run: The run's folder.
        sources: A source may carry its marker, as in `quest: the yak has eaten .`.
        marker: For sources without one. By default, the task's transformation.
        code: For a run of your own kind or function: its `file.py:name`, or the class or function itself.
        device: `cpu`, `cuda` or `mps`. `auto` is CUDA, else the CPU.
    """
    return Predictor(run, marker, code, device)([sources] if isinstance(sources, str) else list(sources))


def evaluate(
    run: str | Path,
    file: str | Path | Sequence[Example],
    *,
    task: str | Task | None = None,
    marker: str | None = None,
    code: object = None,
    columns: Mapping[str, str | int] | None = None,
    encoding: str | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Score a finished run's model on new rows, and return what `score` returns. Nothing is written.

    Args:
        run: The run's folder.
        file: The rows, in any form that a study reads, or a list of examples.
        task: The task whose metrics apply. By default the run's own, if that is built in.
        marker: For rows without one. By default, the task's transformation.
        code: For a run of your own kind or function: its `file.py:name`, or the class or function itself.
        columns: Role -> a column's name, or its number from 1.
        encoding: Of the file. It is detected if left out.
        device: `cpu`, `cuda` or `mps`. `auto` is CUDA, else the CPU.
    """
    from headstart.analysis.exposure import Exposure
    from headstart.analysis.systems import score_outputs

    predictor = Predictor(run, marker, code, device)

    def read(judge: Task) -> Sequence[Example]:
        if isinstance(file, str | Path):
            return read_split(judge, Path(file), columns=columns, encoding=encoding)
        if not file or not all(isinstance(row, Example) for row in file):
            raise InputError("evaluate needs a file, or a list of one or more headstart.Example.")
        return [judge.annotate(row) for row in file]

    plain = Task()
    plain.markers = tuple(predictor.markers)
    chosen = (
        open_task(locate(task, Path.cwd()).use) if isinstance(task, str) else task or predictor.task or plain
    )
    if chosen is plain:
        say("Only exact matches are counted. Add --task for the metrics of your own task.")
    elif type(chosen) is Task:
        chosen = plain
    try:
        examples = read(chosen)
    except InputError as error:
        if task or chosen is plain:
            raise
        examples = read(plain)
        _log.warning(
            "only exact matches are counted, because these are not rows of %s: %s", chosen.name, error
        )
        chosen = plain
    given = list(map(predictor.complete, examples)) if chosen.trains else examples
    outputs, finished = predictor.outputs(given, chosen), predictor.run
    exposure = Exposure(rows_met(finished.folder, given), finished.model.unreadable(given))
    return score_outputs(chosen, list(exposure.tagged(examples)), [(predictor.name, outputs)])


def export(run: str | Path, out: str | Path, *, step: int | None = None, device: str = "cpu") -> Path:
    """Write a Hugging Face model or a `decoder` as a folder that plain transformers loads. Its README says how.

    Args:
        run: The folder of a run, or of a pre-training. A run that only scored text gives its pre-training.
        step: A step whose weights were kept. By default, the weights that were evaluated.
    """
    if (out := Path(out)).exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not an empty folder. Name another.")
    if alone := find_pretraining(Path(run), step):
        alone.export(out, device)
    else:
        finished = FinishedRun(run)
        with model_at(finished.folder, step) as saved:
            finished.kind.export(saved, out, finished.record.data.languages, device)
        add_card(out / "README.md", finished.folder, step)
    return out
