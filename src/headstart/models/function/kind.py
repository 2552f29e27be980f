"""The kind `function`: a rule, another toolkit or a hosted model, behind one Python function."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, Literal, Self

from pydantic import field_serializer, model_validator

from headstart.infra import user_code
from headstart.infra.errors import HeadstartError, InputError
from headstart.infra.text import code_span
from headstart.infra.validation import Table
from headstart.models.kind import ModelKind
from headstart.models.model import Generation, Model, OnProgress, no_progress
from headstart.models.scoring.scores import ScoredSentence, Token
from headstart.models.settings import ModelSettings
from headstart.tasks.example import Example

_ROUNDING = 1e-3  # how far above 0 the log-probability of a certain token may come out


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
    """A function from a list of sources to a list of outputs, or from sentences to their scores."""

    Settings = FunctionSettings
    description = "Any text-to-text system, as a Python function from a list of sources to a list of outputs"
    neural = needs_training_rows = starts_at_random = False
    code_setting = "function"
    scoring_method = "function"

    def in_words(self, origins: Mapping[str, str]) -> str:
        """Name the function."""
        name = user_code.name_of(self.settings.function).rpartition(":")[2]
        return f"a Python function of our own ({code_span(name)})"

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
        sources = [f"{example.prompted} {example.marker}".rstrip() for example in examples]
        rule = "It must return a list with one string for each source."
        outputs = self._call(sources, "sources", rule)
        for example, output in zip(examples, outputs, strict=True):
            if not isinstance(output, str):
                raise self._returned(f"{output!r:.80} for {example.source!r}", rule)
        done(len(examples))
        return [Generation(" ".join(output.split()), truncated=None) for output in outputs]

    def score_sentences(
        self,
        sentences: Iterable[str],
        done: OnProgress = no_progress,
        *,
        spaces: bool = True,
        start: bool = True,
    ) -> Iterator[ScoredSentence]:
        rule = (
            "To score sentences, it must return a list that has for each its log-probability in nats, or a list "
            "of (token, log-probability) whose tokens spell the sentence. A log-probability is finite, and not "
            "above 0 as a surprisal is."
        )
        texts = list(sentences)
        outputs = self._call(list(texts), "sentences", rule)
        done(len(texts))
        for text, output in zip(texts, outputs, strict=True):
            if not (tokens := _tokens(text, output)):
                raise self._returned(f"{output!r:.80} for {text!r}", rule)
            yield ScoredSentence(text, "function", tokens)

    def _call(self, texts: list[str], what: str, rule: str) -> list[Any]:
        count = len(texts)
        try:
            with user_code.errors_in(self._reference):
                outputs = self._function(texts)
                if isinstance(outputs, Iterable) and not isinstance(outputs, str | bytes | Mapping | set):
                    outputs = list(outputs)
        except InputError as error:
            raise HeadstartError(f"The function {self._name} failed: {error}") from error
        except (Exception, SystemExit) as error:
            raise HeadstartError(
                f"The function {self._name} failed: {type(error).__name__}: {error}"
            ) from error
        if not isinstance(outputs, list):
            raise self._returned(f"a value of type {type(outputs).__name__}", rule)
        if len(outputs) != count:
            raise self._returned(f"{len(outputs):,} outputs for {count:,} {what}", rule)
        return outputs

    def _returned(self, problem: str, rule: str) -> HeadstartError:
        return HeadstartError(f"The function {self._name} returned {problem}. {rule}")


def _tokens(text: str, output: Any) -> list[Token]:
    """Return the tokens of a function's score, or none if it is not one. A lone number is a single token."""
    tokens, end = [], 0
    for pair in output if isinstance(output, list | tuple) else [(text, output)]:
        if not (isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)):
            return []
        token, score = pair[0].strip(), pair[1].item() if getattr(pair[1], "ndim", None) == 0 else pair[1]
        start = len(text) - len(text[end:].lstrip()) if token else end
        if not (
            isinstance(score, Real)
            and -math.inf < float(score) <= _ROUNDING
            and text.startswith(token, start)
        ):
            return []
        tokens.append(Token(token or pair[0], start, end := start + len(token), float(score)))
    return [] if text[end:].strip() else tokens
