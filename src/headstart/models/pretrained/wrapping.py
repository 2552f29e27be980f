"""What the networks that call a transformers module have in common."""

from abc import abstractmethod
from typing import Any

from torch import Tensor, nn

from headstart.models.batch import Batch
from headstart.models.hub import quietly
from headstart.models.network import Network

_ATTENTION = {
    "attentions": "decoder",
    "decoder_attentions": "decoder",
    "encoder_attentions": "encoder",
    "cross_attentions": "cross",
}


class TransformersNetwork(Network):
    """A network whose weights are those of `module`."""

    def __init__(self, module: Any, max_positions: int | None) -> None:
        super().__init__()
        self.module, self.max_positions = module, max_positions

    @abstractmethod
    def _call(self, batch: Batch, **options: bool) -> Any:
        """Return the module's output for the sources and the inputs, padded on the right."""

    def read_attention(self, batch: Batch) -> dict[str, list[Tensor]]:
        """Return the attention that transformers reports. Only its slowest implementation keeps the weights."""
        configs: list[Any] = [each.config for each in self.modules() if hasattr(each, "config")]
        before = [config._attn_implementation for config in configs]
        try:
            for config in configs:  # `set_attn_implementation` would miss the copies that T5's stacks have
                config._attn_implementation = "eager"
            with quietly():
                output = self._call(batch, output_attentions=True)
        finally:
            for config, implementation in zip(configs, before, strict=True):
                config._attn_implementation = implementation
        found = {
            name: [layer for layer in output.get(key) or () if layer is not None and layer.ndim == 4]
            for key, name in _ATTENTION.items()
            if key in output
        }
        return {name: layers for name, layers in found.items() if layers} or super().read_attention(batch)

    def own_module(self) -> nn.Module:
        """Return the transformers module."""
        module: nn.Module = self.module
        return module
