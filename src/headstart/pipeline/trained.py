"""Using a finished run's model, wherever its folder now is."""

import dataclasses
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from headstart.infra.errors import InputError, suggest
from headstart.infra.progress import progress, say
from headstart.pipeline.collect import recorded_task
from headstart.store.folder import RunFolder
from headstart.tasks.example import Example
from headstart.tasks.files import parse_source
from headstart.tasks.style import in_style


def _finished(run: str | Path) -> RunFolder:
    path = Path(run)
    found = (
        [path] if (path / "run.json").exists() else sorted(each.parent for each in path.glob("**/run.json"))
    )
    if len(found) != 1:
        example = found[0] if found else "OUT/runs/TASK/MODEL/seed-0"
        raise InputError(f"{path} holds {len(found)} runs. Name the folder of one, such as {example}.")
    folder = RunFolder(found[0])
    if not folder.result():
        raise InputError(f"The run in {folder.path} is not finished. Run its study again to continue it.")
    if not folder.model.is_dir():
        raise InputError(f"The run in {folder.path} has no weights. Train it with keep_weights = true.")
    return folder


class Predictor:
    """A run's model, which takes sentences as people type them."""

    def __init__(self, run: str | Path, marker: str | None = None) -> None:
        folder = _finished(run)
        record = folder.record()
        self._data, self._task = record["data"], recorded_task(record["data"])
        self.markers: list[str] = self._data["markers"]
        if marker and marker not in self.markers:
            fix = suggest(marker, self.markers) if self.markers else "Leave out --marker."
            raise InputError(f"This model knows no marker {marker!r}. {fix}")
        asking = [each for each in self.markers if each not in self._data["copy_markers"]] or self.markers
        self._marker = marker or (asking[0] if len(asking) == 1 else "")

        from headstart.models.factory import load_model
        from headstart.training.hardware import choose_device, set_precision

        self._model = load_model(folder.model, choose_device())
        set_precision(self._model, record["settings"]["train"]["precision"])

    def __call__(self, sources: Sequence[str | Example]) -> list[str]:
        typed = [each if isinstance(each, Example) else parse_source(each, self.markers) for each in sources]
        examples = [self._prepare(each) for each in typed if each.source]
        if unknown := self._model.codec.unknown(examples):
            say(
                f"warning: the model has never seen {', '.join(map(repr, unknown[:10]))}, and reads each as <unk>."
            )
        with progress("predict", len(examples)) as done:
            outputs = self._model.generate(examples, done=done)
        if cut := sum(output.truncated for output in outputs):
            say(f"warning: {cut} of the outputs reached the limit of {self._model.limit} tokens.")
        texts = (output.text for output in outputs)
        return [next(texts) if each.source else "" for each in typed]

    def _prepare(self, example: Example) -> Example:
        marker = example.marker or self._marker
        if self.markers and marker not in self.markers:
            raise InputError(
                f"{example.source!r} needs one of the markers {', '.join(self.markers)}. "
                f"Begin it with '{self.markers[0]}: ', or pass --marker."
            )
        source = in_style(example.source, self._data["style"])
        languages = self._data["languages"]
        example = Example(
            source, "", marker, example.language or (languages[0] if len(languages) == 1 else "")
        )
        if self._task and languages and not example.language:
            with suppress(InputError):  # outside the grammar, a sentence's language stays unknown
                example = dataclasses.replace(example, language=self._task.annotate(example).language)
        return example


def predict(run: str | Path, sources: Iterable[str | Example], *, marker: str | None = None) -> list[str]:
    """The output of the run's selected model for each source.

    A source may carry its marker, as in `quest: the yak has eaten .`. One that does not gets `marker`, or
    else the task's transformation.
    """
    return Predictor(run, marker)([sources] if isinstance(sources, str) else list(sources))


def export(run: str | Path, out: str | Path) -> Path:
    """Write a pre-trained model's run as a folder that plain transformers loads. Its README says how."""
    folder, out = _finished(run), Path(out)
    if (kind := folder.record()["settings"]["model"]["kind"]) != "pretrained":
        raise InputError(
            f"transformers has no class for a model of kind {kind!r}. Use it with `headstart predict`."
        )
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not an empty folder. Name another.")

    from headstart.models.pretrained.export import write_export

    if escaped := write_export(folder.model, out, folder.record()["data"]["languages"]):
        say(
            f"The characters {' '.join(escaped)} are escaped in this model's text. {out / 'README.md'} explains."
        )
    return out
