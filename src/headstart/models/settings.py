"""The settings that every kind of model has. Reading settings needs no torch."""

from typing import Annotated

from pydantic import Field

from headstart.infra.settings import Settings

Size = Annotated[int, Field(gt=0)]
Rate = Annotated[float, Field(ge=0, lt=1)]


class ModelSettings(Settings):
    """The base of a kind's settings. A subclass adds its own as annotated attributes with defaults.

    Attributes:
        beam_size: The width of the beam search. 1 is greedy search.
        max_output_tokens: The most tokens in an output. By default, a quarter more than the longest target.
        kind: The kind's name in the study.
    """

    beam_size: Size = 1
    max_output_tokens: Size | None = None
    kind: str
