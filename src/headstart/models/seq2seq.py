"""The simplest way to write a network: one method that encodes, and one that decodes a step."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from headstart.infra.errors import InputError
from headstart.models.batch import Batch
from headstart.models.hooks import recording
from headstart.models.network import Decoder, Network

State = tuple[Tensor, ...]


class Seq2Seq(Network):
    """The base of a user's network. The loss, greedy search and beam search come from its two methods.

    A state is a tuple of tensors, each with the batch's rows along its first axis, so that search can
    reorder and drop rows.
    """

    supports_bf16 = False
    has_deterministic_kernels = False

    @abstractmethod
    def encode(self, source: Tensor, mask: Tensor) -> State:
        """Read the sources, and return the decoder's first state.

        Args:
            source: Word ids, padded on the right with 0: (rows, length).
            mask: True at words and False at padding: (rows, length).
        """

    @abstractmethod
    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        """Read the last word of each output, and return the next word's logits and the new state.

        `tokens` is (rows,), and the logits are (rows, target_size). The first token is the start symbol.
        """

    def start(self, batch: Batch) -> Decoder:
        """Encode the sources."""
        return _Steps(self, self.encode(*batch.source.padded(self.device)))

    def label_logits(self, batch: Batch) -> Tensor:
        """Step through the targets."""
        decoder, (inputs, _) = self.start(batch), batch.inputs.padded(self.device)
        return batch.inputs.unpad(torch.stack([decoder.step(each) for each in inputs.T], 1))

    def losses(self, batch: Batch) -> Tensor:
        """Return each row's loss. A subclass is free to give `forward` a meaning of its own."""
        return batch.losses(Network.forward(self, batch))

    def read_states(self, batch: Batch) -> list[Tensor]:
        """Return each (rows, length, width) that a layer returns during `encode`, and then any other in the state."""
        source, mask = batch.source.padded(self.device)
        with recording(_layers(self)) as outputs:
            state = self.encode(source, mask)
        found = [each[0] if isinstance(each, tuple) else each for each in outputs] + list(state)
        by_word = {
            id(each): each
            for each in found
            if isinstance(each, Tensor) and each.is_floating_point() and each.shape[:-1] == source.shape
        }
        return list(by_word.values()) or super().read_states(batch)


def _layers(module: nn.Module) -> Iterator[nn.Module]:
    for child in module.children():
        yield from _layers(child) if isinstance(child, nn.ModuleList | nn.ModuleDict) else [child]


@torch.no_grad()
def check_shapes(network: Seq2Seq, target_size: int) -> None:
    """Take one step on a small batch, and raise `InputError` unless the network returns what it should."""
    name, source = type(network).__name__, torch.ones(3, 2, dtype=torch.int64)

    def check_state(method: str, state: object) -> None:
        if not isinstance(state, tuple | list) or not all(isinstance(each, Tensor) for each in state):
            raise InputError(
                f"{name}.{method} must give the state as a flat tuple of tensors, such as (hidden,)."
            )
        if odd := [tuple(each.shape) for each in state if each.shape[:1] != (3,)]:
            raise InputError(
                f"For 3 rows, {name}.{method} gave a state of shape {odd[0]}. The rows must be its first axis."
            )

    check_state("encode", state := network.eval().encode(source, source > 0))
    result: Any = network.step(source[:, 0], state)
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[0], Tensor)):
        raise InputError(f"{name}.step must return two things: (logits, state).")
    if result[0].shape != (3, target_size):
        raise InputError(
            f"{name}.step returned logits of shape {tuple(result[0].shape)}. They must be (rows, target_size), "
            f"which is (3, {target_size}) here."
        )
    check_state("step", result[1])


class _Steps(Decoder):
    def __init__(self, network: Seq2Seq, state: State) -> None:
        self._network, self._state = network, state

    def step(self, tokens: Tensor) -> Tensor:
        logits, self._state = self._network.step(tokens, self._state)
        return logits

    def keep(self, rows: Tensor) -> None:
        self._state = tuple(each.index_select(0, rows) for each in self._state)
