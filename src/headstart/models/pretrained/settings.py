"""The settings of the kind `pretrained`."""

from typing import Literal

from pydantic import Field

from headstart.models.settings import ModelSettings


class PretrainedSettings(ModelSettings):
    """The settings of a Hugging Face model. docs/pretrained.md describes each."""

    kind: Literal["pretrained"]
    checkpoint: str = Field(min_length=1)
    revision: str | None = Field(default=None, min_length=1)
    weights: Literal["pretrained", "random"] = "pretrained"
    language: str | None = None
    shots: int | None = Field(default=None, ge=0)
    fast: bool = True
