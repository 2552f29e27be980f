"""`load`: a finished run or a checkpoint, as a model to use and to look inside."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from headstart.api.models import Predictor
from headstart.files import parse_source
from headstart.files.lines import clean
from headstart.infra import user_code
from headstart.infra.errors import InputError
from headstart.infra.validation import validate
from headstart.models import inside
from headstart.models.hardware import choose_device
from headstart.models.kinds import Kind, kind_class
from headstart.models.model import Model
from headstart.runs.finished import FinishedRun
from headstart.runs.finished_pretraining import find_pretraining
from headstart.tasks.example import Example
from headstart.tasks.style import in_style
from headstart.tasks.task import Task
from headstart.training.checkpoint import load_step

if TYPE_CHECKING:
    import torch

Sources = Iterable[str | Example]

_CHECKPOINT_OUTPUT_TOKENS = 128


class LoadedModel:
    """What `load` returns. Each method takes sources as `predict` does, and runs any hooks that are on `module`."""

    def __init__(self, model: Model, predictor: Predictor | None = None) -> None:
        self._model, self._predictor = model, predictor

    @property
    def module(self) -> "torch.nn.Module":
        """Its torch module. That of a Hugging Face model is transformers' own."""
        return inside.module_of(self._model)

    def predict(self, sources: Sources) -> list[str]:
        """Return the output for each source. The tree model takes examples with targets, for their shapes."""
        given, predictor = _listed(sources), self._predictor
        if not predictor:
            typed = list(map(_as_typed, given))
            outputs = iter(self._model.generate([each for each in typed if each.source]))
            return [next(outputs).text if each.source else "" for each in typed]
        shaped = [predictor.complete(each) for each in given if isinstance(each, Example) and each.target]
        if predictor.run.kind.reads_target and len(shaped) == len(given):
            return predictor.outputs(shaped, predictor.task or Task())
        return predictor(given)

    def words(self, sources: Sources) -> list[list[str]]:
        """Return each source's words as the model reads them, without the marker."""
        return [each.source.split() for each in self._read(sources)]

    def hidden_states(self, sources: Sources) -> list[inside.Array]:
        """Return an array for each source: (layers, words, width).

        The states are the encoder's, or a decoder-only model's. Layer 0 is the embeddings. A word of several tokens
        has their mean. A layer that is narrower than the others is filled with zeros.
        """
        model, examples = inside.neural(self._model), self._read(sources)
        self._warn(examples)
        return inside.hidden_states(model, examples)

    def attention(self, sources: Sources) -> list[inside.Attention]:
        """Return for each source the attention between tokens, while the model reads it and writes its output."""
        model, examples = inside.neural(self._model), self._read(sources)
        if model.network.writes and not model.can_score:
            raise InputError("This model has no attention.")
        self._warn(examples)
        return inside.attention(model, examples)

    def log_probs(self, sources: Sources, targets: Iterable[str]) -> list["torch.Tensor"]:
        """Return for each target the natural logarithm of each token's probability, the end token's included.

        A typed target is rewritten in the style of the training targets, as a source is. They come from one pass
        over all the rows, and have gradients.
        """
        model, examples = inside.neural(self._model), self._read(sources)
        texts = [targets] if isinstance(targets, str) else list(targets)
        if model.network.writes and not model.can_score:
            raise InputError("This model is given the target's shape, so it gives no target a probability.")
        if len(texts) != len(examples):
            raise InputError(
                f"There are {len(examples)} sources and {len(texts)} targets. Give each source one."
            )
        examples = [
            dataclasses.replace(each, target=self._target(text))
            for each, text in zip(examples, texts, strict=True)
        ]
        if words := model.tokenizer.unwritable_words(examples):
            raise InputError(f"The model cannot write {words[0]!r}, so it has no probability for it.")
        self._warn(examples)
        return inside.log_probs(model, examples)

    def _read(self, sources: Sources) -> list[Example]:
        read: Callable[[str | Example], Example] = self._predictor.read if self._predictor else _as_typed
        examples = list(map(read, _listed(sources)))
        if empty := [at for at, each in enumerate(examples, 1) if not each.source]:
            raise InputError(f"Source {empty[0]} has no words. Leave it out.")
        return examples

    def _target(self, typed: str) -> str:
        if not isinstance(typed, str):
            raise InputError(f"A target must be text, but one is {typed!r}. Correct it or leave it out.")
        text, style = clean(typed), self._predictor and self._predictor.run.record.data.target_style
        return in_style(text, style) if text and style else text

    def _warn(self, examples: Sequence[Example]) -> None:
        if self._predictor:
            self._predictor.warn_of_unknown_words(examples)


def _listed(sources: Sources) -> list[str | Example]:
    return [sources] if isinstance(sources, str | Example) else list(sources)


def _as_typed(source: str | Example) -> Example:
    example = source if isinstance(source, Example) else parse_source(source, ())
    return Example(
        " ".join(example.source.split()), "", example.marker, example.language, layout=example.layout
    )


def load(
    run_or_checkpoint: str | Path,
    *,
    step: int | None = None,
    marker: str | None = None,
    code: object = None,
    device: str = "auto",
) -> LoadedModel:
    """Open a finished run's model, or a Hugging Face checkpoint.

    Args:
        run_or_checkpoint: A run's folder, or a checkpoint's name or folder. A checkpoint reads each source as it
            stands, with no prompt, and writes at most 128 tokens.
        step: A step whose weights the run kept, with `keep_steps = true`. By default, the selected one.
        marker: For sources without one. By default, the task's transformation.
        code: For a run of your own kind or function: its `file.py:name`, or the class or function itself.
        device: `cpu`, `cuda` or `mps`. `auto` is CUDA, else the CPU.
    """
    if _is_checkpoint(run_or_checkpoint, step=step, marker=marker, code=code):
        return LoadedModel(_checkpoint(str(run_or_checkpoint), device))
    predictor = Predictor(run_or_checkpoint, marker, code, device)
    return LoadedModel(_at_step(predictor.run, step), predictor)


def open_scorer(
    model: str | Path | Callable[..., object],
    *,
    masking: str | None = None,
    step: int | None = None,
    code: object = None,
    device: str = "auto",
) -> Model:
    """Open a checkpoint, a run or a function as a model that has `score_sentences`."""
    if callable(model) or user_code.is_reference(model):
        if masking or step is not None or code:
            raise InputError("masking, step and code have no effect on a function. Leave them out.")
        function = model if callable(model) else user_code.resolve(str(model), Path.cwd())
        kind = kind_class("function")
        return kind(kind.Settings.model_validate({"kind": "function", "function": function})).open()
    if _is_checkpoint(model, step=step, code=code):
        return _checkpoint(str(model), device, masking)
    if masking:
        raise InputError("A run is scored with the masking of its study. Leave it out.")
    if not code and (alone := find_pretraining(Path(model), step)):
        return alone.model(device)
    run = FinishedRun(model, code, device)
    run.kind.check_scoring()
    return _at_step(run, step)


def _is_checkpoint(name: str | Path, **for_runs: object) -> bool:
    path = Path(name).expanduser()
    # A hub's name has at most two parts, so any other missing path is a mistyped folder.
    named = isinstance(name, str) and not path.exists() and len(path.parts) <= 2
    found = named or (path / "config.json").is_file()
    if found and any(each is not None for each in for_runs.values()):
        *first, last = for_runs
        raise InputError(f"{', '.join(first)} and {last} are for a run, and {path} is no run's folder.")
    return found


def _at_step(run: FinishedRun, step: int | None) -> Model:
    result = run.folder.result()
    if step is not None and not (result and step == result.selected_step):
        load_step(inside.neural(run.model).network, run.folder.steps, step)
    return run.model


def _checkpoint(name: str, device: str, masking: str | None = None) -> Model:
    return checkpoint_kind(name, masking).build({}, 0, choose_device(device))


def checkpoint_kind(name: str, masking: str | None = None) -> Kind:
    """Return the kind of a checkpoint that reads each source as it stands."""
    kind = kind_class("pretrained")
    given = {"checkpoint": name, "prompt": "{source}", "max_output_tokens": _CHECKPOINT_OUTPUT_TOKENS}
    return kind(validate(kind.Settings, given | {"kind": "pretrained", "masking": masking}, "The model"))
