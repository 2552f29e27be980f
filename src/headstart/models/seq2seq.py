"""The simplest way to write a network: one method that encodes, and one that decodes a step."""

from abc import abstractmethod

import torch
from torch import Tensor

from headstart.models.batch import Batch
from headstart.models.network import Decoder, Network

State = tuple[Tensor, ...]


class Seq2Seq(Network):
    """The base of a user's network. The loss, greedy search and beam search come from its two methods.

    A state is a tuple of tensors, each with the batch's rows along its first axis, so that search can
    reorder and drop rows.
    """

    supports_bf16 = False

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
