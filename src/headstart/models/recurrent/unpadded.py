"""A recurrent layer that spends no arithmetic on padding, which is over a third of a random batch.

torch's own packed sequences go through autograd step by step on a CPU, and so does its GRU on any input.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from headstart.models.batch import Sequences
from headstart.models.matmul import prefers_onednn
from headstart.models.recurrent.steps import GRUSteps, LSTMSteps

_FEWEST_ROWS, _MOST_FILLED = 24, 0.8


def repays(layer: nn.Module, rows: Sequences) -> bool:
    """Return whether `read_rows` is quicker than the layer's own call. For an LSTM, that is one kernel of oneDNN."""
    if not next(layer.parameters()).is_cpu:
        return False
    count = len(rows.lengths)
    padded = count >= _FEWEST_ROWS and len(rows.ids) < _MOST_FILLED * count * rows.width
    return isinstance(layer, nn.GRU) or (padded and not prefers_onednn())


def read_rows(
    layer: Any, inputs: Tensor, rows: Sequences, first: Tensor | None = None, *, backwards: bool = False
) -> Tensor:
    """Return the outputs of an `nn.LSTM` or `nn.GRU`, and zeros for padding: (rows, width, size).

    Args:
        inputs: (rows, width, any), or a table of embeddings for `rows.ids`: (words, any).
        first: The hidden states to start from: (layers, rows, size).
        backwards: Read each row from its last token to its first.
    """
    lengths = rows.lengths.numpy()
    order = np.argsort(-lengths, kind="stable")
    column, rank = np.nonzero(np.arange(rows.width)[:, None] < lengths[order])
    sizes, row = np.bincount(column).tolist(), order[rank]
    column = lengths[row] - 1 - column if backwards else column
    cells = torch.from_numpy(row * rows.width + column)
    places = cells if inputs.ndim == 3 else rows.ids[rows.starts.numpy()[row] + column]
    line = inputs.flatten(0, -2)
    first = (
        line.new_zeros(layer.num_layers, len(order), layer.hidden_size) if first is None else first[:, order]
    )
    for depth, (from_inputs, from_hidden, input_bias, hidden_bias) in enumerate(layer.all_weights):
        if len(line) < len(places):  # a small vocabulary has fewer words than the batch has tokens
            products = functional.linear(line, from_inputs, input_bias).index_select(0, places)
        else:
            products = functional.linear(
                line if depth else line.index_select(0, places), from_inputs, input_bias
            )
        kind = LSTMSteps if isinstance(layer, nn.LSTM) else GRUSteps
        line = _Recurrence.apply(products, first[depth], from_hidden, hidden_bias, kind, sizes)
    padded = line.new_zeros(len(order) * rows.width, line.shape[1])
    return padded.index_copy_(0, cells, line).view(len(order), rows.width, -1)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, products: Tensor, first: Tensor, weight: Tensor, bias: Tensor, kind: Any, sizes: list[int]
    ) -> Tensor:
        ctx.steps = steps = kind(products, bias, first, sizes)
        ctx.weight, transposed = weight, weight.T
        for step, (sums, before) in enumerate(zip(steps.sums, steps.before, strict=True)):
            sums.addmm_(before, transposed)
            steps.advance(step)
        outputs: Tensor = steps.outputs.detach()  # the same object would hold `ctx`, and never be freed
        return outputs

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        steps = vars(ctx).pop("steps")
        for errors, at_before in steps.backward(gradient):
            at_before.addmm_(errors, ctx.weight)
        at_weight = steps.at_sums.T @ torch.cat(steps.before)
        return steps.at_inputs(), steps.at_first, at_weight, steps.at_sums.sum(0), None, None
