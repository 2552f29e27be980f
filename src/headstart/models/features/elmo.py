"""The ELMo network (Peters et al. 2018), computed directly on the arrays of the official weights file."""

from collections.abc import Mapping, Sequence
from typing import Literal

import torch
from pydantic import AliasPath, BaseModel, Field, PositiveInt
from torch import Tensor
from torch.nn.functional import conv1d
from torch.nn.utils.rnn import pad_sequence

# Character ids 0 to 255 are UTF-8 bytes.
_SENTENCE_START, _SENTENCE_END, _WORD_START, _WORD_END, _FILLER = range(256, 261)
_BOUNDARIES = {"<S>": [_SENTENCE_START], "</S>": [_SENTENCE_END]}
_WORDS_AT_ONCE = 256  # The widest official filter gives 180 kB for each word.

State = dict[tuple[int, int], tuple[Tensor, Tensor]]
"""(direction, layer) -> the LSTM's output [sentences, projection] and cell [sentences, cell_size]."""


class ElmoOptions(BaseModel, frozen=True):
    """The parts of `options.json` that decide the network."""

    character_size: PositiveInt = Field(validation_alias=AliasPath("char_cnn", "embedding", "dim"))
    filters: list[tuple[PositiveInt, PositiveInt]] = Field(validation_alias=AliasPath("char_cnn", "filters"))
    highways: int = Field(validation_alias=AliasPath("char_cnn", "n_highway"))
    activation: Literal["relu", "tanh"] = Field(validation_alias=AliasPath("char_cnn", "activation"))
    characters: PositiveInt = Field(validation_alias=AliasPath("char_cnn", "max_characters_per_token"))
    cell_size: PositiveInt = Field(validation_alias=AliasPath("lstm", "dim"))
    projection: PositiveInt = Field(validation_alias=AliasPath("lstm", "projection_dim"))
    layers: PositiveInt = Field(validation_alias=AliasPath("lstm", "n_layers"))
    cell_clip: float = Field(gt=0, validation_alias=AliasPath("lstm", "cell_clip"))
    projection_clip: float = Field(gt=0, validation_alias=AliasPath("lstm", "proj_clip"))
    skip_connections: bool = Field(validation_alias=AliasPath("lstm", "use_skip_connections"))


def _cell(direction: int, layer: int) -> str:
    return f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer}/LSTMCell"


def weight_shapes(options: ElmoOptions) -> dict[str, tuple[int, ...]]:
    """Return the shape of every array of the weights file, by name. Matrices are [input, output]."""
    found = sum(count for _, count in options.filters)
    projection, gates = options.projection, 4 * options.cell_size
    shapes: dict[str, tuple[int, ...]] = {"char_embed": (_FILLER + 1, options.character_size)}
    for index, (span, count) in enumerate(options.filters):
        shapes[f"CNN/W_cnn_{index}"] = (1, span, options.character_size, count)
        shapes[f"CNN/b_cnn_{index}"] = (count,)
    for index in range(options.highways):
        for branch in ("transform", "carry"):
            shapes[f"CNN_high_{index}/W_{branch}"] = (found, found)
            shapes[f"CNN_high_{index}/b_{branch}"] = (found,)
    shapes["CNN_proj/W_proj"] = (found, projection)
    shapes["CNN_proj/b_proj"] = (projection,)
    for direction in (0, 1):
        for layer in range(options.layers):
            shapes[f"{_cell(direction, layer)}/W_0"] = (2 * projection, gates)
            shapes[f"{_cell(direction, layer)}/B"] = (gates,)
            shapes[f"{_cell(direction, layer)}/W_P_0"] = (options.cell_size, projection)
    return shapes


def character_ids(word: str, length: int) -> list[int]:
    """Return the ids of a word's bytes between its boundary marks, cut or padded to `length`."""
    spelling = _BOUNDARIES.get(word) or list(word.encode("utf-8", "ignore")[: length - 2])
    return [_WORD_START, *spelling, _WORD_END] + [_FILLER] * (length - 2 - len(spelling))


class Elmo:
    """A character CNN under two separate LSTM stacks, one for each direction. It is never trained."""

    def __init__(self, options: ElmoOptions, weights: Mapping[str, Tensor]) -> None:
        self._options = options
        self._weights = weights

    def __call__(
        self, sentences: Sequence[Sequence[str]], state: State | None = None
    ) -> tuple[list[Tensor], State]:
        """Return each sentence's features, [words, LSTM layers + 1, 2 * projection], and the final state.

        Sentences start from zero state unless one is given, row for row.
        """
        wrapped = [("<S>", *sentence, "</S>") for sentence in sentences]
        rows = {word: row for row, word in enumerate(dict.fromkeys(w for words in wrapped for w in words))}
        table = self.embed(list(rows))
        embedded = [table[[rows[word] for word in words]] for words in wrapped]
        final: State = {}
        forward = self._stack(0, embedded, state or {}, final)
        backward = self._stack(1, [words.flip(0) for words in embedded], state or {}, final)
        both = zip(forward, backward, strict=True)
        return [torch.cat([ahead, behind.flip(0)], dim=2)[1:-1] for ahead, behind in both], final

    def embed(self, words: Sequence[str]) -> Tensor:
        """Return each word's vector without context: [words, projection]."""
        ids = torch.tensor([character_ids(word, self._options.characters) for word in words])
        return torch.cat([self._embed_ids(part) for part in ids.split(_WORDS_AT_ONCE)])

    def _embed_ids(self, ids: Tensor) -> Tensor:
        characters = self._weights["char_embed"][ids].transpose(1, 2)  # [words, character_size, characters]
        pooled = []
        for index in range(len(self._options.filters)):
            kernel = self._weights[f"CNN/W_cnn_{index}"][0].permute(2, 1, 0)
            pooled.append(conv1d(characters, kernel, self._weights[f"CNN/b_cnn_{index}"]).amax(dim=2))
        x = torch.cat(pooled, dim=1)
        x = x.relu() if self._options.activation == "relu" else x.tanh()
        for index in range(self._options.highways):
            # Despite its name, the carry gate weights the transformed branch.
            gate = self._affine(x, f"CNN_high_{index}", "carry").sigmoid()
            x = gate * self._affine(x, f"CNN_high_{index}", "transform").relu() + (1 - gate) * x
        return self._affine(x, "CNN_proj", "proj")

    def _affine(self, x: Tensor, group: str, name: str) -> Tensor:
        return x @ self._weights[f"{group}/W_{name}"] + self._weights[f"{group}/b_{name}"]

    def _stack(self, direction: int, sentences: list[Tensor], initial: State, final: State) -> list[Tensor]:
        """Run one direction's layers and note their states in `final`. Gives [words, layers, projection]."""
        x = pad_sequence(sentences)  # [steps, sentences, projection]
        lengths = torch.tensor([len(sentence) for sentence in sentences], device=x.device)
        layers = [x]
        for layer in range(self._options.layers):
            key = (direction, layer)
            output, final[key] = self._lstm(_cell(*key), x, lengths, initial.get(key))
            x = output + x if layer > 0 and self._options.skip_connections else output
            layers.append(x)
        stacked = torch.stack(layers, dim=2)
        return [stacked[: len(sentence), row] for row, sentence in enumerate(sentences)]

    def _lstm(
        self, name: str, x: Tensor, lengths: Tensor, state: tuple[Tensor, Tensor] | None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Run one LSTM layer step by step, because `nn.LSTM` cannot clip its cell and its projection."""
        options = self._options
        matrix, bias, projection = (self._weights[f"{name}/{part}"] for part in ("W_0", "B", "W_P_0"))
        h, c = state or (torch.zeros_like(x[0]), x.new_zeros(len(lengths), options.cell_size))
        outputs = []
        for step, inputs in enumerate(x):
            # TensorFlow's order of gates, and its forget bias of 1, which is not in the file.
            enter, candidate, forget, leave = (torch.cat([inputs, h], 1) @ matrix + bias).chunk(4, dim=1)
            new_c = (forget + 1).sigmoid() * c + enter.sigmoid() * candidate.tanh()
            new_c = new_c.clamp(-options.cell_clip, options.cell_clip)
            new_h = (leave.sigmoid() * new_c.tanh()) @ projection
            new_h = new_h.clamp(-options.projection_clip, options.projection_clip)
            running = (step < lengths)[:, None]
            h, c = torch.where(running, new_h, h), torch.where(running, new_c, c)
            outputs.append(h)
        return torch.stack(outputs), (h, c)
