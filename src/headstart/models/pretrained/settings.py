"""The settings of the kind `pretrained`."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from headstart.infra.settings import Settings
from headstart.models.settings import ModelSettings, Rate, Size, require_whole_heads

Part = Literal["embeddings", "encoder", "decoder", "output"]


class LoraSettings(Settings):
    """The settings of low-rank adapters (Hu et al. 2022).

    Attributes:
        alpha: An adapter's output is multiplied by `alpha / rank`. By default, twice the rank.
        modules: The last parts of the names of the layers to adapt. By default, all linear layers but the output.
    """

    rank: Size = 8
    alpha: float | None = Field(default=None, gt=0)
    dropout: Rate = 0.0
    modules: list[str] | None = Field(default=None, min_length=1)


class Shape(Settings):
    """Sizes for a random model, in place of its checkpoint's.

    Attributes:
        layers: In the encoder, and as many in the decoder.
    """

    layers: Size
    hidden_size: Size
    heads: Size
    feedforward_size: Size

    @model_validator(mode="after")
    def _heads_divide_the_width(self) -> Self:
        require_whole_heads(self.hidden_size, self.heads)
        return self


class PretrainedSettings(ModelSettings):
    """The settings of a Hugging Face model. docs/pretrained.md describes each."""

    has_heads = True

    kind: Literal["pretrained"]
    checkpoint: str = Field(min_length=1)
    revision: str | None = Field(default=None, min_length=1)
    weights: Literal["pretrained", "random"] = "pretrained"
    shape: Shape | None = None
    language: str | None = None
    prompt: str | dict[str, str] | None = None
    shots: int | None = Field(default=None, ge=0)
    lora: LoraSettings | None = None
    freeze: list[Part] | NonNegativeInt | None = None
    masking: Literal["within-word", "token"] | None = None
    fast: bool = True
    respell: bool = False
    constrained: bool = False

    @property
    def trains_all_weights(self) -> bool:
        """Whether this is full fine-tuning."""
        return not (self.lora or self.freeze) and self.shots is None

    @field_validator("freeze")
    @classmethod
    def _nothing_frozen_is_none(cls, freeze: list[Part] | int | None) -> list[Part] | int | None:
        """In a sweep such as [0, 2, 4], the first model is then the others' control."""
        return freeze or None

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if self.shape and self.weights != "random":
            raise ValueError('the checkpoint\'s weights fit only its own shape: add weights = "random"')
        if self.lora and self.freeze:
            raise ValueError("lora already freezes all the checkpoint's weights: remove freeze or lora")
        if self.shots is not None and (self.lora or self.freeze):
            raise ValueError(
                "a model with shots is not trained, so lora and freeze have no effect: remove them"
            )
        if self.constrained and not self.respell:
            raise ValueError("constrained needs one token for each word: add respell = true")
        if self.respell and (self.shots is not None or self.pretrain):
            raise ValueError("respell is learned in fine-tuning, so it cannot go with shots or pretrain")
        templates = self.prompt.values() if isinstance(self.prompt, dict) else [self.prompt]
        for template in templates:
            if template is not None and "{source}" not in template:
                raise ValueError(f"the prompt {template!r} needs {{source}}, where each row's source goes")
            if template and "{target}" in template:
                raise ValueError("the target always follows the prompt: remove {target}")
        return self
