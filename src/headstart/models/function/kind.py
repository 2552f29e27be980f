"""The kind `function`: a rule, another toolkit or a hosted model, behind one Python function."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import field_serializer, model_validator

from headstart.infra import user_code
from headstart.infra.errors import HeadstartError, InputError
from headstart.infra.validation import Table
from headstart.models.kind import ModelKind
from headstart.models.model import Generation, Model, OnProgress, no_progress
from headstart.models.settings import ModelSettings
from headstart.tasks.example import Example


class FunctionSettings(ModelSettings):
    """`function` is `file.py:name`, or the function itself in a study that is a dict."""

    kind: Literal["function"]
    function: str | Callable[..., Any]

    @field_serializer("function")
    def _name(self, function: object) -> str:
        return user_code.name_of(function)

    @model_validator(mode="after")
    def _refuse_settings_without_effect(self) -> Self:
        if self.beam_size != 1 or self.max_output_tokens:
            raise ValueError("a function does its own decoding, so leave out beam_size and max_output_tokens")
        return self


class FunctionKind(ModelKind[FunctionSettings]):
    """A function from a list of sources to a list of outputs."""

    Settings = FunctionSettings
    description = "Any text-to-text system, as a Python function from a list of sources to a list of outputs"
    neural = needs_training_rows = starts_at_random = False
    code_setting = "function"

    def training_settings(self, given: Table) -> Table:
        """Ignore the study's training settings, so that changing them never concerns a function."""
        return {"max_steps": 0, "forced_choice": False}

    def open(self) -> Model:
        """Load the function."""
        function = self.settings.function
        return _Function(user_code.load(function) if isinstance(function, str) else function, function)


class _Function(Model):
    def __init__(self, function: Callable[..., Any], reference: object) -> None:
        self._function, self._reference, self._name = function, reference, user_code.name_of(reference)

    def generate(
        self, examples: Sequence[Example], batch_size: int | None = None, done: OnProgress = no_progress
    ) -> list[Generation]:
        sources = [f"{example.source} {example.marker}".rstrip() for example in examples]
        try:
            with user_code.errors_in(self._reference):
                outputs = self._function(sources)
                if isinstance(outputs, Iterable) and not isinstance(outputs, str | bytes | Mapping | set):
                    outputs = list(outputs)
        except InputError as error:
            raise HeadstartError(f"The function {self._name} failed: {error}") from error
        except (Exception, SystemExit) as error:
            raise HeadstartError(
                f"The function {self._name} failed: {type(error).__name__}: {error}"
            ) from error
        self._check(outputs, examples)
        done(len(examples))
        return [Generation(" ".join(output.split()), truncated=None) for output in outputs]

    def _check(self, outputs: object, examples: Sequence[Example]) -> None:
        if not isinstance(outputs, list):
            problem = f"a value of type {type(outputs).__name__}"
        elif len(outputs) != len(examples):
            problem = f"{len(outputs):,} outputs for {len(examples):,} sources"
        elif odd := [at for at, output in enumerate(outputs) if not isinstance(output, str)]:
            problem = f"{outputs[odd[0]]!r:.80} for {examples[odd[0]].source!r}"
        else:
            return
        raise HeadstartError(
            f"The function {self._name} returned {problem}. It must return a list with one string for each source."
        )
