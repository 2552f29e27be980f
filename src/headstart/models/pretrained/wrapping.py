"""What the networks that call a transformers module have in common."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation

from headstart.models.batch import Batch
from headstart.models.hub import quietly
from headstart.models.matmul import FasterProducts, multiply, through_onednn
from headstart.models.network import Network

_WORDS_AT_ONCE = 2048  # so that a slice of the logits stays in the cache of a processor
_ATTENTION = {
    "decoder_attentions": "decoder",
    "encoder_attentions": "encoder",
    "cross_attentions": "cross",
}


class TransformersNetwork(Network):
    """A network whose weights are those of `module`."""

    _attention = "decoder"
    """What the attention of a model with one stack is called."""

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
            for key, name in (_ATTENTION | {"attentions": self._attention}).items()
            if key in output
        }
        return {name: layers for name, layers in found.items() if layers} or super().read_attention(batch)

    def tokens_at_once(self, usual: int) -> int:
        """Return how many tokens to score in one pass."""
        return (
            usual
            if not self.module.config.is_encoder_decoder and self._slices()
            else super().tokens_at_once(usual)
        )

    def _scored_logits(
        self,
        inputs: dict[str, Any],
        cells: Tensor,
        around: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> Iterable[Tensor]:
        """Call the module inside `around`. Apply its output layer at the cells alone, where that is exact."""
        if not self._slices():
            with self._quicker(), around():
                return [self.module(**inputs).logits.flatten(0, 1)[cells]]
        head, read = self.module.get_output_embeddings(), []

        def intercept(_: object, given: tuple[Tensor]) -> Tensor:
            read.append(given[0].flatten(0, 1)[cells])
            return given[0][:, :0]

        with self._quicker(), head.register_forward_pre_hook(intercept), around():
            self.module(**inputs)
        size = _WORDS_AT_ONCE * (1 if self.device.type == "cpu" else 8)
        parts = (slice(at, at + size) for at in range(0, len(head.weight), size))
        states = read[0].to(head.weight.dtype)
        return (
            multiply(states, head.weight[at], None if head.bias is None else head.bias[at]) for at in parts
        )

    @contextmanager
    def _quicker(self) -> Iterator[None]:
        """Use the faster library for products, and one kernel in place of the eight of GPT-2's activation."""
        with ExitStack() as stack:
            plain = self.precision == torch.float32 and not self.has_narrow_weights
            if plain and through_onednn(next(self.parameters())):
                stack.enter_context(FasterProducts())
            for each in self.modules():
                if type(each) is NewGELUActivation and "forward" not in vars(each):
                    vars(each)["forward"] = partial(nn.functional.gelu, approximate="tanh")
                    stack.callback(vars(each).pop, "forward")
            yield

    def _slices(self) -> bool:
        return self.allows("output layer in slices", self._ends_with_linear_layer)

    def _ends_with_linear_layer(self) -> bool:
        """Some models scale or cap what their output layer returns, and a few never call it."""
        head, ids = self.module.get_output_embeddings(), torch.tensor([[10, 11]], device=self.device)
        marked = torch.linspace(-100, 100, len(head.weight), device=self.device).expand(1, 2, -1)
        with head.register_forward_hook(lambda *_: marked.clone()):
            return type(head) is nn.Linear and torch.equal(self.module(input_ids=ids).logits, marked)

    def own_module(self) -> nn.Module:
        """Return the transformers module."""
        module: nn.Module = self.module
        return module
