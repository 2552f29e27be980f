"""The kind `decoder`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from headstart.models.kind import ModelKind, Splits
from headstart.models.methods import shape_in_words
from headstart.models.settings import TransformerShape

if TYPE_CHECKING:
    import torch

    from headstart.models.network import Network
    from headstart.models.words.tokenizer import WordTokenizer

_WORDS = 1000  # a guess, for the estimate of disk space


class DecoderSettings(TransformerShape):
    """The settings of a decoder-only Transformer from scratch."""

    kind: Literal["decoder"]


class DecoderKind(ModelKind[DecoderSettings]):
    """A causal language model over `source marker target`, as in Murty et al. (2023)."""

    Settings = DecoderSettings
    description = "A decoder-only Transformer from scratch"
    decoder_only = True

    def in_words(self, origins: Mapping[str, str]) -> str:
        """Describe it for a paper."""
        return f"a decoder-only Transformer [@vaswani2017] with {shape_in_words(self.settings)}"

    def weight_bytes(self) -> int:
        """Estimate the size of the weights from the settings."""
        size = self.settings.hidden_size
        layer = 4 * size**2 + 2 * size * (self.settings.feedforward_size or 4 * size)
        return 4 * (self.settings.layers * layer + 2 * _WORDS * size)

    def fit_tokenizer(self, splits: Splits) -> "WordTokenizer":
        """Build one vocabulary for the sources and the targets."""
        from headstart.models.words.tokenizer import Vocabulary, WordTokenizer

        apart = WordTokenizer.fit(splits["train"])
        joint = Vocabulary([*apart.source.known, *apart.target.known])
        return WordTokenizer(joint, joint, decoder_only=True)

    def new_network(
        self, tokenizer: "WordTokenizer", positions: int, seed: int, device: "torch.device"
    ) -> "Network":
        """Return a network with random weights, and with positions for a source and its target together."""
        from headstart.models.decoder.network import DecoderOnlyNetwork

        return DecoderOnlyNetwork(self.settings, len(tokenizer.target), 2 * positions)

    def export(self, folder: Path, out: Path, languages: Sequence[str], device: str = "cpu") -> None:
        """Write the model saved in `folder` for plain transformers."""
        from headstart.models.decoder.export import write_export
        from headstart.models.hardware import choose_device

        write_export(self.load(folder, choose_device("cpu")), out)
