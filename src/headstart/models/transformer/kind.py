"""The kind `transformer`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from headstart.models.kind import ModelKind
from headstart.models.methods import shape_in_words
from headstart.models.settings import TransformerShape

if TYPE_CHECKING:
    import torch

    from headstart.models.network import Network
    from headstart.models.words.tokenizer import WordTokenizer

_WORDS = 1000  # a guess, for the estimate of disk space


class TransformerSettings(TransformerShape):
    """The settings of a Transformer encoder-decoder from scratch."""

    kind: Literal["transformer"]


class TransformerKind(ModelKind[TransformerSettings]):
    """A Transformer encoder-decoder from scratch."""

    Settings = TransformerSettings
    description = "A Transformer encoder-decoder from scratch"

    def in_words(self, origins: Mapping[str, str]) -> str:
        """Describe it for a paper."""
        return f"a Transformer encoder-decoder [@vaswani2017] with {shape_in_words(self.settings)}"

    def weight_bytes(self) -> int:
        """Estimate the size of the weights from the settings."""
        size = self.settings.hidden_size
        layer = 12 * size**2 + 4 * size * (self.settings.feedforward_size or 4 * size)
        return 4 * (self.settings.layers * layer + 3 * _WORDS * size)

    def new_network(
        self, tokenizer: "WordTokenizer", positions: int, seed: int, device: "torch.device"
    ) -> "Network":
        """Return a Transformer with random weights."""
        from headstart.models.transformer.network import transformer

        return transformer(self.settings, len(tokenizer.source), len(tokenizer.target), positions)
