"""A Transformer encoder-decoder trained from scratch."""

from torch import Tensor, nn

from headstart.models.batch import Batch
from headstart.models.hooks import recording
from headstart.models.layers import Layers, initialise
from headstart.models.network import Decoder, Network, Rereading
from headstart.models.packed.architecture import Architecture
from headstart.models.packed.network import PackedNetwork
from headstart.models.settings import TransformerShape


class Transformer(Network):
    """The Transformer of Vaswani et al. (2017), through its own modules."""

    def __init__(self, settings: TransformerShape, sources: int, targets: int, positions: int) -> None:
        super().__init__()
        self.encoder = Layers(settings, sources, positions, cross_attention=False)
        self.decoder = Layers(settings, targets, positions, cross_attention=True)
        self.head = nn.Linear(settings.hidden_size, targets)
        initialise(self, settings)

    def label_logits(self, batch: Batch) -> Tensor:
        """Return the logits at each label."""
        source, real = batch.source.padded(self.device)
        return batch.inputs.unpad(
            self._decode(batch.inputs.padded(self.device)[0], real, self.encoder(source, real))
        )

    def start(self, batch: Batch) -> Decoder:
        """Encode the sources."""
        source, real = batch.source.padded(self.device)
        return Rereading(lambda *read: self._decode(*read)[:, -1], real, self.encoder(source, real))

    def read_states(self, batch: Batch) -> list[Tensor]:
        """Return the encoder's states."""
        return self.encoder.states(lambda: self.encoder(*batch.source.padded(self.device)))

    def read_attention(self, batch: Batch) -> dict[str, list[Tensor]]:
        """Return all three kinds of attention."""
        with (
            recording(self.encoder.softmaxes()) as encoder,
            recording(self.decoder.softmaxes()) as decoder,
            recording(self.decoder.softmaxes("cross_attention")) as cross,
        ):
            self(batch)
        return {"encoder": encoder, "decoder": decoder, "cross": cross}

    def describe(self) -> Architecture:
        """Point the packed Transformer at these weights."""
        return Architecture(self.encoder.describe(), self.decoder.describe(), self.head)

    def _decode(self, ids: Tensor, real: Tensor, memory: Tensor) -> Tensor:
        logits: Tensor = self.head(self.decoder(ids, real, memory, causal=True))
        return logits


def transformer(settings: TransformerShape, sources: int, targets: int, positions: int) -> PackedNetwork:
    """Build the network for vocabularies of these sizes."""
    module = Transformer(settings, sources, targets, positions)
    network = PackedNetwork(module, module, Transformer.describe)
    network.fewest_rows = 8
    return network
