"""One update of a model's weights.

It calls the functions behind torch's optimizers. Their classes import torch's compiler, which takes over a second.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from headstart.models.neural import NeuralModel
from headstart.tasks.example import Example
from headstart.training.schedule import learning_rate, seed_step
from headstart.training.settings import TrainSettings

_SGD: dict[str, Any] = {"momentum": 0.0, "dampening": 0.0, "nesterov": False}
_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False}


def _norm(gradients: Sequence[Tensor]) -> Tensor:
    if gradients[0].is_cuda:  # one kernel for them all
        return torch.nn.utils.get_total_norm(gradients)
    return torch.stack([flat.dot(flat) for flat in map(torch.flatten, gradients)]).sum().sqrt()


class Optimizer:
    """Computes the gradient, clips it and updates the weights. Its whole state is `tensors()`."""

    def __init__(self, model: NeuralModel, settings: TrainSettings, seed: int, total: int) -> None:
        self._model, self._settings, self._seed, self._total = model, settings, seed, total
        self._parameters = {
            name: each for name, each in model.network.named_parameters() if each.requires_grad
        }
        self._state: dict[str, Tensor] = {}
        self._began = False

    def step(
        self, batch: Sequence[Example], done: int, regularise: Callable[[Any], None] = lambda batch: None
    ) -> Tensor:
        """Make the update that follows `done` others. Return the loss and the gradient's norm, on the device.

        The norm is 0 if nothing clips it.
        """
        settings, network = self._settings, self._model.network
        seed_step(self._seed, done, network.device)
        if not (self._began and network.training):  # it visits every module
            network.train()
        self._began = True
        loss = self._model.backward(batch, settings.loss, settings.micro_batch_size)
        regularise(batch)
        gradients = {name: each.grad for name, each in self._parameters.items() if each.grad is not None}
        norm = _norm([*gradients.values()]) if settings.clip_norm else torch.zeros_like(loss)
        # On the CPU, looking at the norm costs nothing and can save a pass over the gradients.
        if settings.clip_norm and (not norm.is_cpu or float(norm) > settings.clip_norm):
            nn.utils.clip_grads_with_norm_(self._parameters.values(), settings.clip_norm, norm)
        rate = learning_rate(settings, done, self._total)
        # Biases and the gains of norms do not decay.
        for decay in {settings.weight_decay, 0.0}:
            group = {
                name: each
                for name, each in gradients.items()
                if decay == settings.weight_decay * (each.ndim > 1)
            }
            self._update(group, rate, decay)
        for each in self._parameters.values():
            each.grad = None
        return torch.stack([loss, norm])

    @torch.no_grad()
    def _update(self, named: dict[str, Tensor], rate: float, decay: float) -> None:
        weights: list[Tensor] = [self._parameters[name] for name in named]
        common: dict[str, Any] = {"lr": rate, "weight_decay": decay, "maximize": False, "fused": True}
        if self._settings.optimizer == "sgd":
            sgd(weights, [*named.values()], [None] * len(named), **_SGD, **common)
            return
        for name, weight in zip(named, weights, strict=True):
            if f"{name}/step" not in self._state:
                self._state[f"{name}/step"] = weight.new_zeros((), dtype=torch.float32)
                self._state |= {
                    f"{name}/{key}": torch.zeros_like(weight) for key in ("exp_avg", "exp_avg_sq")
                }
        means, squares, steps = (
            [self._state[f"{name}/{key}"] for name in named] for key in ("exp_avg", "exp_avg_sq", "step")
        )
        common["decoupled_weight_decay"] = self._settings.optimizer == "adamw"
        adam(weights, [*named.values()], means, squares, [], steps, **_ADAM, **common)

    def tensors(self) -> dict[str, Tensor]:
        """Return the optimizer's state by name."""
        return dict(self._state)

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        """Take up the state that `tensors` returned."""
        self._state = {path: each.to(self._model.network.device, copy=True) for path, each in tensors.items()}
