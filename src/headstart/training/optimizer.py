"""One update of a model's weights."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from headstart.models.neural import NeuralModel
from headstart.tasks.example import Example
from headstart.training.schedule import learning_rate, seed_step
from headstart.training.settings import TrainSettings

_OPTIMIZERS = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "sgd": torch.optim.SGD}


def _norm(gradients: Sequence[Tensor]) -> Tensor:
    if gradients[0].is_cuda:  # one kernel for them all
        return torch.nn.utils.get_total_norm(gradients)
    return torch.stack([each.reshape(-1) @ each.reshape(-1) for each in gradients]).sum().sqrt()


class Optimizer:
    """Computes the gradient, clips it and updates the weights. Its whole state is `tensors()`."""

    def __init__(self, model: NeuralModel, settings: TrainSettings, seed: int, total: int) -> None:
        self._model, self._settings, self._seed, self._total = model, settings, seed, total
        self._parameters = {
            name: each for name, each in model.network.named_parameters() if each.requires_grad
        }
        # Biases and the gains of norms do not decay.
        groups = [
            {
                "params": [each for each in self._parameters.values() if (each.ndim > 1) == matrices],
                "weight_decay": decay,
            }
            for matrices, decay in ((True, settings.weight_decay), (False, 0.0))
        ]
        fused = model.network.device.type != "meta"
        self._torch = _OPTIMIZERS[settings.optimizer](groups, lr=settings.learning_rate, fused=fused)

    def step(
        self, batch: Sequence[Example], done: int, regularise: Callable[[Any], None] = lambda batch: None
    ) -> Tensor:
        """Make the update that follows `done` others. Return the loss and the gradient's norm, on the device."""
        settings, network = self._settings, self._model.network
        seed_step(self._seed, done, network.device)
        network.train()
        loss = self._model.backward(batch, settings.loss, settings.micro_batch_size)
        regularise(batch)
        norm = _norm([each.grad for each in self._parameters.values() if each.grad is not None])
        # On the CPU, looking at the norm costs nothing and can save a pass over the gradients.
        if settings.clip_norm and (network.device.type != "cpu" or float(norm) > settings.clip_norm):
            torch.nn.utils.clip_grads_with_norm_(self._parameters.values(), settings.clip_norm, norm)
        for group in self._torch.param_groups:
            group["lr"] = learning_rate(settings, done, self._total)
        self._torch.step()
        self._torch.zero_grad()
        return torch.stack([loss, norm])

    def tensors(self) -> dict[str, Tensor]:
        """Return the optimizer's state by name."""
        return {
            f"{name}/{key}": value
            for name, parameter in self._parameters.items()
            for key, value in self._torch.state.get(parameter, {}).items()
            if value is not None
        }

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        """Take up the state that `tensors` returned."""
        for path, value in tensors.items():
            name, _, key = path.rpartition("/")
            parameter = self._parameters[name]
            self._torch.state[parameter][key] = value.to(parameter.device, copy=True)
