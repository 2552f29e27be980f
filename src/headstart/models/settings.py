"""The settings of each kind of model. Reading them needs no torch."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from headstart.infra.settings import Settings
from headstart.models.features.settings import FeatureSettings

Size = Annotated[int, Field(gt=0)]
Rate = Annotated[float, Field(ge=0, lt=1)]


class _Common(Settings):
    beam_size: Size = 1
    max_output_tokens: Size | None = None


class RecurrentSettings(_Common):
    kind: Literal["lstm", "gru"]
    layers: Size = 1
    embedding_size: Size = 256
    hidden_size: Size = 256
    decoder_size: Size | None = None
    bidirectional: bool = False
    attention: Literal["none", "content", "bilinear", "location"] = "content"
    attend: Literal["after", "before"] = "after"
    teacher_forcing: float = Field(default=1.0, ge=0, le=1)
    source_dropout: Rate = 0.0
    encoder_dropout: Rate = 0.0
    target_dropout: Rate = 0.1
    decoder_dropout: Rate = 0.0
    embedding_init: Literal["normal", "xavier"] = "normal"
    source_boundaries: bool = False
    target_merges: int = Field(default=0, ge=0)
    copying: bool = False
    constrained: bool = False
    ensemble: Size = 1
    glove: str | None = None
    features: FeatureSettings | None = None

    @model_validator(mode="after")
    def _sampling_is_stepwise(self) -> Self:
        if self.teacher_forcing < 1 and self.attend != "before":
            raise ValueError('teacher_forcing below 1 needs the stepwise decoder: add attend = "before"')
        return self

    @model_validator(mode="after")
    def _copying_is_attention(self) -> Self:
        if self.copying and self.attention == "none":
            raise ValueError('copying attends to the source, which attention = "none" forbids: remove one')
        return self


class TransformerSettings(_Common):
    kind: Literal["transformer"]
    layers: Size = 1
    hidden_size: Size = 256
    feedforward_size: Size | None = None
    heads: Size = 4
    dropout: Rate = 0.1
    positions: Literal["sinusoidal", "learned"] = "sinusoidal"

    @model_validator(mode="after")
    def _heads_divide_the_width(self) -> Self:
        if self.hidden_size % self.heads:
            raise ValueError(f"hidden_size {self.hidden_size} must be a multiple of heads ({self.heads})")
        return self


class PretrainedSettings(_Common):
    kind: Literal["pretrained"]
    checkpoint: str = Field(min_length=1)
    weights: Literal["pretrained", "random"] = "pretrained"
    language: str | None = None
    shots: int | None = Field(default=None, ge=0)
    fast: bool = True


ModelSettings = RecurrentSettings | TransformerSettings | PretrainedSettings

KINDS: dict[str, type[ModelSettings]] = {
    "lstm": RecurrentSettings,
    "gru": RecurrentSettings,
    "transformer": TransformerSettings,
    "pretrained": PretrainedSettings,
}
