"""The weights of a Transformer encoder-decoder trained from scratch."""

from torch import nn

from headstart.models.layers import Layers
from headstart.models.packed.architecture import Architecture
from headstart.models.packed.network import PackedNetwork
from headstart.models.settings import TransformerShape


class _Transformer(nn.Module):
    def __init__(self, settings: TransformerShape, sources: int, targets: int, positions: int) -> None:
        super().__init__()
        self.encoder = Layers(settings, sources, positions, cross_attention=False)
        self.decoder = Layers(settings, targets, positions, cross_attention=True)
        self.head = nn.Linear(settings.hidden_size, targets)

    def describe(self) -> Architecture:
        return Architecture(self.encoder.describe(), self.decoder.describe(), self.head)


def transformer(settings: TransformerShape, sources: int, targets: int, positions: int) -> PackedNetwork:
    """Build the network for vocabularies of these sizes."""
    return PackedNetwork(_Transformer(settings, sources, targets, positions), _Transformer.describe)
