"""The settings of the kinds `lstm` and `gru`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from headstart.models.features.settings import FeatureSettings
from headstart.models.settings import ModelSettings, Rate, Size


class RecurrentSettings(ModelSettings):
    """The settings of a recurrent encoder-decoder. docs/models.md describes each."""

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
    source_split_at: str = ""
    target_split_at: str = ""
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
    def _split_words_are_not_whole(self) -> Self:
        whole = [key for key in ("copying", "constrained", "target_merges") if getattr(self, key)]
        if whole and (self.source_split_at or self.target_split_at):
            raise ValueError(
                f"{whole[0]} needs whole words: remove it, or source_split_at and target_split_at"
            )
        return self

    @model_validator(mode="after")
    def _copying_is_attention(self) -> Self:
        if self.copying and self.attention == "none":
            raise ValueError('copying attends to the source, which attention = "none" forbids: remove one')
        return self
