"""The simplest way to write a network: one method that encodes, and one that decodes a step."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor

from headstart.infra.errors import InputError
from headstart.models.batch import Batch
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

    def losses(self, batch: Batch) -> Tensor:
        """Return each row's loss under teacher forcing."""
        return teacher_forced_losses(self, batch)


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


def teacher_forced_losses(network: Network, batch: Batch) -> Tensor:
    """Return each row's loss by stepping the network's decoder through the target."""
    decoder, (inputs, _) = network.start(batch), batch.inputs.padded(network.device)
    return batch.losses(batch.inputs.unpad(torch.stack([decoder.step(each) for each in inputs.T], 1)))


class _Steps(Decoder):
    def __init__(self, network: Seq2Seq, state: State) -> None:
        self._network, self._state = network, state

    def step(self, tokens: Tensor) -> Tensor:
        logits, self._state = self._network.step(tokens, self._state)
        return logits

    def keep(self, rows: Tensor) -> None:
        self._state = tuple(each.index_select(0, rows) for each in self._state)
