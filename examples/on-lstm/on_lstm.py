"""An encoder-decoder with ordered neurons (Shen, Tan, Sordoni and Courville 2019), as a kind of model."""

import torch
from torch import Tensor, nn

import headstart


def cumax(scores: Tensor) -> Tensor:
    """Return a soft step from 0 to 1 along the last axis."""
    return scores.softmax(-1).cumsum(-1)


class Cell(nn.Module):
    """An LSTM cell that cannot erase a neuron without erasing all those below it."""

    def __init__(self, inputs: int, size: int, chunk_size: int) -> None:
        super().__init__()
        self.chunk_size = chunk_size
        self.gates = nn.Linear(inputs + size, 4 * size)
        self.master_gates = nn.Linear(inputs + size, 2 * (size // chunk_size))

    def forward(self, inputs: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        joined = torch.cat([inputs, hidden], -1)
        forget, write, output, candidate = self.gates(joined).chunk(4, -1)
        master_forget, master_write = (
            cumax(each).repeat_interleave(self.chunk_size, -1)
            for each in self.master_gates(joined).chunk(2, -1)
        )
        master_write = 1 - master_write
        overlap = master_forget * master_write
        forget = forget.sigmoid() * overlap + master_forget - overlap
        write = write.sigmoid() * overlap + master_write - overlap
        memory = forget * memory + write * candidate.tanh()
        return output.sigmoid() * memory.tanh(), memory


class Network(headstart.Seq2Seq):
    """One ON-LSTM layer on each side, with dot-product attention."""

    def __init__(
        self, source_size: int, target_size: int, size: int, chunk_size: int, dropout: float
    ) -> None:
        super().__init__()
        self.source_words, self.target_words = (
            nn.Embedding(source_size, size),
            nn.Embedding(target_size, size),
        )
        self.encoder, self.decoder = Cell(size, size, chunk_size), Cell(size, size, chunk_size)
        self.query, self.head = nn.Linear(size, size), nn.Linear(2 * size, target_size)
        self.dropout = nn.Dropout(dropout)

    def encode(self, source: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        words = self.source_words(source)
        hidden = memory = torch.zeros_like(words[:, 0])
        states = []
        for word, real in zip(words.unbind(1), mask[..., None].unbind(1), strict=True):
            new_hidden, new_memory = self.encoder(word, hidden, memory)
            # A row keeps its last state while it passes over padding.
            hidden, memory = new_hidden.where(real, hidden), new_memory.where(real, memory)
            states.append(hidden)
        return hidden, memory, torch.stack(states, 1), mask

    def step(self, tokens: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, tuple[Tensor, ...]]:
        hidden, memory, states, mask = state
        hidden, memory = self.decoder(self.dropout(self.target_words(tokens)), hidden, memory)
        scores = (states @ self.query(hidden)[..., None]).masked_fill(~mask[..., None], -torch.inf)
        context = (scores.softmax(1) * states).sum(1)
        return self.head(torch.cat([hidden, context], -1)), (hidden, memory, states, mask)


class ONLSTM(headstart.ModelKind):
    """What a study names: kind = "on_lstm.py:ONLSTM"."""

    class Settings(headstart.ModelSettings):
        chunks: int = 16
        chunk_size: int = 8  # the hidden size is chunks * chunk_size
        dropout: float = 0.1

    def network(self, source_size: int, target_size: int) -> Network:
        settings = self.settings
        size = settings.chunks * settings.chunk_size
        return Network(source_size, target_size, size, settings.chunk_size, settings.dropout)
