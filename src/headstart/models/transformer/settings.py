"""The settings of the kind `transformer`."""

from typing import Literal, Self

from pydantic import model_validator

from headstart.models.settings import ModelSettings, Rate, Size


class TransformerSettings(ModelSettings):
    """The settings of a Transformer from scratch. docs/models.md describes each."""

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
