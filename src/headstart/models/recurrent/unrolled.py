"""A one-layer LSTM that attends before each step, with its gradient written by hand.

On a few rows, autograd's bookkeeping for hundreds of small operations takes longer than their arithmetic. Here the
steps record nothing, and all that does not depend on the state is computed once, for all steps together.

Shapes: R rows, T steps, L source positions, H the LSTM's size, W the width of the source's states.
"""

from typing import Any

import torch
from torch import Tensor

from headstart.models.matmul import RepeatedProducts, multiply
from headstart.models.recurrent.attention import Attention, ContentAttention, Source


class _Bilinear:
    """The scores of `BilinearAttention`. `backward` takes the steps from the last to the first."""

    def __init__(self, source: Source) -> None:
        self.leaves: tuple[Tensor, ...] = (source.keys,)
        self._source, self._errors = source, list[Tensor]()

    def scores(self, hidden: Tensor) -> Tensor:
        return torch.baddbmm(self._source.padding, hidden[:, None], self._source.keys.mT)

    def backward(self, errors: Tensor) -> Tensor:
        self._errors.append(errors)
        return torch.bmm(errors, self._source.keys)[:, 0]

    def gradients(self, queries: Tensor) -> tuple[Tensor, ...]:
        return (torch.bmm(torch.cat(self._errors[::-1], 1).mT, queries.transpose(0, 1)),)


class _Content:
    """Likewise for `ContentAttention`."""

    def __init__(self, source: Source, attention: ContentAttention) -> None:
        self.leaves = source.keys, attention.query.weight, attention.query.bias, attention.energy.weight
        self._padding, self._activations, self._at_queries = source.padding, list[Tensor](), list[Tensor]()
        self._at_keys, self._at_energy = torch.zeros_like(source.keys), torch.zeros_like(source.keys[:, :1])

    def scores(self, hidden: Tensor) -> Tensor:
        keys, weight, bias, energy = self.leaves
        self._activations.append((torch.addmm(bias, hidden, weight.T)[:, None] + keys).tanh_())
        return (self._activations[-1] @ energy[0])[:, None] + self._padding

    def backward(self, errors: Tensor) -> Tensor:
        _, weight, _, energy = self.leaves
        activations = self._activations.pop()
        self._at_energy.baddbmm_(errors, activations)
        inner = torch.addcmul(errors.mT, activations.square_(), errors.mT, value=-1)  # (R, L, H)
        self._at_keys += inner
        self._at_queries.append(inner.sum(1) * energy)
        return self._at_queries[-1] @ weight

    def gradients(self, queries: Tensor) -> tuple[Tensor, ...]:
        errors, energy = torch.cat(self._at_queries[::-1]), self.leaves[3]
        return self._at_keys * energy, errors.T @ queries.flatten(0, 1), errors.sum(0), self._at_energy.sum(0)


class Unrolled:
    """Call `read` until the last step, and then `outputs`, which can be differentiated once."""

    def __init__(self, lstm: Any, attention: Attention, source: Source, hidden: Tensor) -> None:
        self._scorer = (
            _Content(source, attention) if isinstance(attention, ContentAttention) else _Bilinear(source)
        )
        self._states, self._width = source.states, source.states.shape[2]
        self._leaves = (
            source.states,
            hidden,
            lstm.weight_ih_l0,
            lstm.weight_hh_l0,
            lstm.bias_ih_l0 + lstm.bias_hh_l0,
        )
        from_inputs, from_hidden, self._bias = (each.detach() for each in self._leaves[2:])
        self._from_tokens = from_inputs[:, self._width :].contiguous()
        self._products = RepeatedProducts(
            torch.cat([from_inputs[:, : self._width], from_hidden], 1), self._bias
        )
        self._hidden, self._memory = [hidden.detach()], [torch.zeros_like(hidden)]
        self._steps: list[tuple[Tensor, ...]] = []

    @torch.no_grad()
    def read(self, tokens: Tensor) -> Tensor:
        """Read the embeddings of some steps, (T, R, any), and return the last hidden state: (R, H)."""
        hidden, memory = self._hidden[-1], self._memory[-1]
        size = hidden.shape[1]
        for given in multiply(tokens, self._from_tokens).unbind():
            weights = self._scorer.scores(hidden).softmax(-1)
            joined = torch.cat([torch.bmm(weights, self._states)[:, 0], hidden], 1)
            gates = self._products.forward(joined).add_(given)
            candidate = gates[:, 2 * size : 3 * size].tanh()
            admit, forget, _, emit = gates.sigmoid_().chunk(4, 1)
            memory = torch.addcmul(forget * memory, admit, candidate)
            hidden = emit * (squashed := memory.tanh())
            self._hidden.append(hidden)
            self._memory.append(memory)
            self._steps.append((weights, joined, gates, candidate, squashed))
        return hidden

    def outputs(self, tokens: Tensor) -> Tensor:
        """Return all the hidden states, (T, R, H), given all the embeddings that were read."""
        states: Tensor = _Outputs.apply(self, tokens, *self._leaves, *self._scorer.leaves)
        return states

    def _gradients(self, at_outputs: Tensor, tokens: Tensor) -> tuple[Tensor, ...]:
        weights, joined, gates, candidate, squashed = map(torch.stack, zip(*self._steps, strict=True))
        admit, forget, _, emit = gates.chunk(4, 2)
        # Each gate's slope, which the loop turns into its gradient: (T, R, 4, H).
        errors = torch.addcmul(gates, gates, gates, value=-1).unflatten(2, (4, -1))
        errors[:, :, 0] *= candidate
        errors[:, :, 1] *= torch.stack(self._memory[:-1])
        errors[:, :, 2] = torch.addcmul(admit, admit * candidate, candidate, value=-1)
        errors[:, :, 3] *= squashed
        through = torch.addcmul(
            emit, emit * squashed, squashed, value=-1
        )  # from the hidden state to the memory

        at_hidden, at_memory, at_contexts = torch.zeros_like(emit[0]), torch.zeros_like(emit[0]), []
        steps = zip(at_outputs, errors, through, forget, weights, strict=True)
        for at_output, error, slope, kept, weight in reversed(list(steps)):
            at_hidden += at_output
            at_memory.addcmul_(at_hidden, slope)
            error *= torch.stack([at_memory, at_memory, at_memory, at_hidden], 1)
            at_memory *= kept
            at_joined = self._products.backward(error.flatten(1))
            at_contexts.append(at_joined[:, None, : self._width])
            weighted = torch.bmm(at_contexts[-1], self._states.mT).mul_(weight)
            at_scores = torch.addcmul(weighted, weight, weighted.sum(2, keepdim=True), value=-1)
            at_hidden = self._scorer.backward(at_scores).add_(at_joined[:, self._width :])

        errors, (contexts, queries) = errors.flatten(0, 1).flatten(1), joined.tensor_split([self._width], 2)
        inputs = torch.cat([contexts, tokens], 2)
        return (
            multiply(errors, self._from_tokens.T).view(tokens.shape),
            torch.bmm(weights[:, :, 0].permute(1, 2, 0), torch.cat(at_contexts[::-1], 1)),
            at_hidden,
            multiply(errors.T, inputs.flatten(0, 1).T),
            multiply(errors.T, queries.contiguous().flatten(0, 1).T),
            errors.sum(0),
            *self._scorer.gradients(queries),
        )


class _Outputs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, loop: Unrolled, tokens: Tensor, *leaves: Tensor) -> Tensor:
        ctx.loop, ctx.tokens = loop, tokens
        return torch.stack(loop._hidden[1:])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, *vars(ctx).pop("loop")._gradients(gradient, ctx.tokens)
