"""The settings of frozen features. Importing this does not import torch."""

from typing import Literal, Self

from pydantic import Field, model_validator

from headstart.infra.settings import Settings

ELMO = "elmo"


class FeatureSettings(Settings):
    """A frozen encoder whose layers are mixed into the source words' embeddings.

    Attributes:
        checkpoint: A hub name, a folder, or `elmo`.
        revision: A branch, tag or commit of a hub name.
        weights: `random` is the control: the same architecture and tokenizer, untrained.
        piece: Which of a word's pieces stands for it. ELMo has no pieces.
        embedding_layer: Whether layer 0 is mixed. Left out, it is for left-to-right models and ELMo and
            is not for bidirectional Transformers, as in Koch (2018).
        layer_norm: Whether each vector is brought to mean 0 and variance 1 before it is mixed.
        dropout_draws: Train on this many copies of the features, each computed with the encoder's dropout on.
        elmo_options: Path or URL of ELMo's `options.json`. Left out, that of the original model.
        elmo_weights: Path or URL of ELMo's HDF5 weights. Left out, those of the original model.
    """

    checkpoint: str = Field(min_length=1)
    revision: str | None = Field(default=None, min_length=1)
    weights: Literal["pretrained", "random"] = "pretrained"
    piece: Literal["last", "first", "mean"] = "last"
    embedding_layer: bool | None = None
    layer_norm: bool = False
    dropout_draws: int = Field(default=0, ge=0)
    elmo_options: str | None = Field(None, min_length=1)
    elmo_weights: str | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _refuse_settings_without_effect(self) -> Self:
        if self.checkpoint != ELMO:
            if self.elmo_options or self.elmo_weights:
                raise ValueError(f'elmo_options and elmo_weights need checkpoint = "{ELMO}"')
        elif self.revision:
            raise ValueError("revision is for a name on the hub: leave it out")
        elif self.piece != "last":
            raise ValueError("ELMo reads whole words, so piece has no effect: leave it out")
        elif self.dropout_draws:
            raise ValueError("ELMo has no dropout of its own: use source_dropout in place of dropout_draws")
        elif self.elmo_weights and not self.elmo_options:
            raise ValueError("elmo_weights needs the elmo_options that describe them")
        elif self.elmo_options and not self.elmo_weights and self.weights == "pretrained":
            raise ValueError('elmo_options needs elmo_weights, or weights = "random"')
        return self
