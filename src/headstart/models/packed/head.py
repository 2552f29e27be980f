"""The output layer over the full vocabulary, a slice of tokens at a time, so no whole logits tensor exists."""

import torch
from torch import Tensor
from torch.nn import functional

from headstart.models.matmul import multiply
from headstart.models.packed.architecture import Architecture
from headstart.models.packed.linear import LinearLayers, add_gradients

_TOKENS = 512


def _argmax(logits: Tensor) -> Tensor:
    if logits.device.type != "cpu":
        return logits.argmax(-1)
    return torch.from_numpy(logits.float().numpy().argmax(-1))  # vectorised, unlike torch's


class Head:
    """The output layer. `hidden` is the decoder's output, (tokens, width). Autograd records nothing here."""

    def __init__(self, architecture: Architecture, linear: LinearLayers) -> None:
        self._layer, self._scale, self._dtype = architecture.head, architecture.head_scale, linear.dtype
        self._weight, self._bias = linear.operands(architecture.head)
        if architecture.logit_bias is not None:
            self._bias = architecture.logit_bias.to(linear.dtype)

    def _inputs(self, hidden: Tensor) -> Tensor:
        return (hidden.detach() * self._scale).to(self._dtype)

    def logits(self, hidden: Tensor) -> Tensor:
        """Return the logits: (tokens, vocabulary)."""
        return multiply(self._inputs(hidden), self._weight, self._bias)

    def best(self, hidden: Tensor) -> Tensor:
        """Return the likeliest token at each position."""
        return torch.cat([_argmax(self.logits(part)) for part in hidden.split(_TOKENS)])

    def losses(self, hidden: Tensor, labels: Tensor) -> Tensor:
        """Return the negative log-likelihood of each label."""
        parts = zip(hidden.split(_TOKENS), labels.split(_TOKENS), strict=True)
        return torch.cat(
            [
                functional.cross_entropy(self.logits(part).float(), ids, reduction="none")
                for part, ids in parts
            ]
        )

    @torch.no_grad()
    def backward(self, hidden: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Add the layer's gradient. Return the weighted loss, and its gradient at `hidden`."""
        count = -(-len(hidden) // _TOKENS)
        loss, gradients = hidden.new_zeros(()), []
        for part, ids, weight in zip(
            *(each.tensor_split(count) for each in (hidden, labels, weights)), strict=True
        ):
            inputs, at = self._inputs(part), (torch.arange(len(ids), device=ids.device), ids)
            scores = multiply(inputs, self._weight, self._bias).float()
            torch.log_softmax(scores, -1, out=scores)
            loss -= (scores[at] * weight).sum()
            # The gradient at the logits is the softmax minus one at the label. Tiny probabilities are held
            # at e^-60, because products of subnormal numbers are many times slower.
            scores.clamp_(min=-60).exp_()
            scores[at] -= 1
            errors = scores.mul_(weight[:, None]).to(self._dtype)
            add_gradients(self._layer, inputs, errors)
            gradients.append(multiply(errors, self._weight.T))
        return loss, torch.cat(gradients).float() * self._scale
