"""A one-layer LSTM that attends before each step, with its gradient written by hand.

On a few rows, autograd's bookkeeping for hundreds of small operations takes longer than their arithmetic. Here the
steps record nothing, and all that does not depend on the state is computed once, for all steps together. That includes
the context's product, which is the weighted mean of the products of the source's states.

Shapes: R rows, T steps, L source positions, H the layer's size.
"""

from typing import Any

import torch
from torch import Tensor

from headstart.models.matmul import RepeatedProducts, multiply, through_onednn
from headstart.models.recurrent.attention import Attention, ContentAttention, Source
from headstart.models.recurrent.steps import LSTMSteps


class _Bilinear:
    """The scores of `BilinearAttention`. `backward` takes the steps from the last to the first."""

    def __init__(self, source: Source) -> None:
        self.leaves: tuple[Tensor, ...] = (source.keys,)
        self._padding, self._columns, self._errors = source.padding, source.keys.mT, list[Tensor]()

    def scores(self, hidden: Tensor) -> Tensor:
        return torch.baddbmm(self._padding, hidden.unsqueeze(1), self._columns)

    def backward(self, errors: Tensor, at_hidden: Tensor) -> None:
        self._errors.append(errors)
        at_hidden.unsqueeze(1).baddbmm_(errors, self.leaves[0])

    def gradients(self, queries: Tensor) -> tuple[Tensor, ...]:
        errors = torch.cat(self._errors[::-1], 1)
        return (torch.bmm(errors.mT, queries.unflatten(0, (-1, len(errors))).transpose(0, 1)),)


class _Content:
    """Likewise for `ContentAttention`, with the sigmoid of `ContentAttention.tuned_scores`."""

    def __init__(self, source: Source, attention: ContentAttention) -> None:
        keys, energy = 2 * (source.keys + attention.query.bias), 2 * attention.energy.weight[0]
        self.leaves = keys, attention.query.weight, energy
        self._padding, self._columns = source.padding, attention.query.weight.T
        self._activations, self._at_queries = list[Tensor](), list[Tensor]()
        self._at_keys, self._at_energy = torch.zeros_like(keys), torch.zeros_like(keys[:, :1])

    def scores(self, hidden: Tensor) -> Tensor:
        keys, _, energy = self.leaves
        self._activations.append(keys.add(hidden.mm(self._columns).unsqueeze(1), alpha=2).sigmoid_())
        return (self._activations[-1] @ energy).unsqueeze(1).add_(self._padding)

    def backward(self, errors: Tensor, at_hidden: Tensor) -> None:
        _, weight, energy = self.leaves
        activations = self._activations.pop()
        self._at_energy.baddbmm_(errors, activations)
        slopes = activations.addcmul_(activations, activations, value=-1)  # (R, L, H)
        self._at_keys.addcmul_(slopes, errors.mT)
        self._at_queries.append(torch.bmm(errors, slopes).squeeze(1).mul_(energy))
        at_hidden.addmm_(self._at_queries[-1], weight, alpha=2)

    def gradients(self, queries: Tensor) -> tuple[Tensor, ...]:
        errors = 2 * torch.cat(self._at_queries[::-1])
        return self._at_keys * self.leaves[2], errors.T @ queries, self._at_energy.sum((0, 1))


class Unrolled:
    """Call `read` until the last of `steps`, and then `outputs`, which can be differentiated once."""

    def __init__(self, lstm: Any, attention: Attention, source: Source, hidden: Tensor, steps: int) -> None:
        self._scorer = (
            _Content(source, attention) if isinstance(attention, ContentAttention) else _Bilinear(source)
        )
        self._leaves, self._weights = (source.states, hidden, *lstm.all_weights[0]), list[Tensor]()
        states, hidden, from_inputs, from_hidden, *biases = (each.detach() for each in self._leaves)
        parts = from_inputs.tensor_split([states.shape[2]], 1)
        from_context, self._from_tokens = (
            each.contiguous() if through_onednn(each) else each for each in parts
        )
        self._contexts = multiply(states, from_context)  # (R, L, 4H)
        self._products = RepeatedProducts(from_hidden)
        rows = len(hidden)
        self._steps = LSTMSteps(biases[0].expand(steps * rows, -1), biases[1], hidden, [rows] * steps)

    @torch.no_grad()
    def read(self, tokens: Tensor) -> Tensor:
        """Read the embeddings of some steps, (T, R, any), and return the last hidden state: (R, H)."""
        for step, given in enumerate(multiply(tokens, self._from_tokens).unsqueeze(2), len(self._weights)):
            sums, hidden = self._steps.sums[step], self._steps.before[step]
            self._weights.append(self._scorer.scores(hidden).softmax(-1))
            sums.add_(given.baddbmm_(self._weights[-1], self._contexts).squeeze(1))
            self._products.add_forward(sums, hidden)
            hidden = self._steps.advance(step)
        return hidden

    def outputs(self, tokens: Tensor, real: Tensor) -> Tensor:
        """Return all the hidden states, (T, R, H), given all the embeddings that were read.

        `real` has the places among T * R that are not padding. No others may receive a gradient.
        """
        self._real = real
        states: Tensor = _Outputs.apply(self, tokens, *self._leaves, *self._scorer.leaves)
        return states.view(*tokens.shape[:2], -1)

    def _gradients(self, at_outputs: Tensor, tokens: Tensor) -> tuple[Tensor, ...]:
        steps, columns, states = self._steps, self._contexts.mT, self._leaves[0]
        for (errors, at_hidden), weights in zip(steps.backward(at_outputs), self._weights[::-1], strict=True):
            self._products.add_backward(at_hidden, errors)
            weighted = torch.bmm(errors.unsqueeze(1), columns).mul_(weights)
            self._scorer.backward(weighted.addcmul_(weights, weighted.sum(2, True), value=-1), at_hidden)

        queries, weights = torch.cat(steps.before), torch.cat(self._weights, 1)
        cells = torch.cat([torch.bmm(weights, states).transpose(0, 1), tokens], 2)
        errors, inputs, hidden = (
            each.index_select(0, self._real) for each in (steps.at_sums, cells.flatten(0, 1), queries)
        )
        cells.zero_().flatten(0, 1).index_copy_(0, self._real, multiply(errors, self._leaves[2].T))
        at_contexts, at_tokens = cells.tensor_split([states.shape[2]], 2)
        return (
            at_tokens,
            torch.bmm(weights.mT, at_contexts.transpose(0, 1)),
            steps.at_first,
            multiply(errors.T, inputs.T),
            multiply(errors.T, hidden.T),
            at_bias := errors.sum(0),
            at_bias.clone(),
            *self._scorer.gradients(queries),
        )


class _Outputs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, loop: Unrolled, tokens: Tensor, *leaves: Tensor) -> Tensor:
        ctx.loop, ctx.tokens = loop, tokens
        return loop._steps.outputs.detach()  # the same object would hold `ctx`, and never be freed

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, *vars(ctx).pop("loop")._gradients(gradient, ctx.tokens)
