"""The settings that every kind of model has. Reading settings needs no torch."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from headstart.infra.settings import Settings

Size = Annotated[int, Field(gt=0)]
Rate = Annotated[float, Field(ge=0, lt=1)]


class ModelSettings(Settings):
    """The base of a kind's settings. A subclass adds its own as annotated attributes with defaults.

    Attributes:
        beam_size: The width of the beam search. 1 is greedy search.
        max_output_tokens: The most tokens in an output. By default, a quarter more than the longest target.
        kind: The kind's name in the study.
        pretrain: The study's `pretrain` table, already validated, with its defaults and its corpus.
        init: The finished run that it starts from, as the study names it.
    """

    has_heads: ClassVar[bool] = False
    """Whether the model is a Transformer, whose attention heads `tree_loss` can train."""

    beam_size: Size = 1
    max_output_tokens: Size | None = None
    kind: str
    pretrain: dict[str, Any] | None = None
    init: str | None = None


class TransformerShape(ModelSettings):
    """The settings that the Transformers from scratch share. docs/models.md describes each."""

    has_heads = True

    layers: Size = 1
    hidden_size: Size = 256
    feedforward_size: Size | None = None
    heads: Size = 4
    dropout: Rate = 0.1
    positions: Literal["sinusoidal", "learned", "none"] = "sinusoidal"
    norm: Literal["pre", "post"] = "pre"
    weight_init: Literal["default", "xavier"] = "default"

    @model_validator(mode="after")
    def _heads_divide_the_width(self) -> Self:
        require_whole_heads(self.hidden_size, self.heads)
        return self


def require_whole_heads(hidden_size: int, heads: int) -> None:
    """Refuse a width that cannot be divided equally among the attention heads."""
    if hidden_size % heads:
        raise ValueError(f"hidden_size {hidden_size} must be a multiple of heads ({heads})")
