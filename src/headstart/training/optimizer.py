"""One update of a model's weights."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from headstart.infra.errors import HeadstartError
from headstart.models.model import Model
from headstart.tasks.example import Example
from headstart.training.schedule import learning_rate, seed_step
from headstart.training.settings import TrainSettings

_OPTIMIZERS = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "sgd": torch.optim.SGD}


class Optimizer:
    """Gradient, clipping, schedule and update. Its whole state is `tensors()` and the number of the step."""

    def __init__(self, model: Model, settings: TrainSettings, seed: int, total: int) -> None:
        self._model, self._settings, self._seed, self._total = model, settings, seed, total
        self._parameters = dict(model.network.named_parameters())
        # Biases and the gains of norms do not decay.
        groups = [
            {
                "params": [each for each in self._parameters.values() if (each.ndim > 1) == matrices],
                "weight_decay": decay,
            }
            for matrices, decay in ((True, settings.weight_decay), (False, 0.0))
        ]
        self._torch = _OPTIMIZERS[settings.optimizer](groups, lr=settings.learning_rate, fused=True)

    def step(self, batch: Sequence[Example], done: int) -> float:
        """Make the update that follows `done` others, and return the batch's loss before it."""
        settings, network = self._settings, self._model.network
        seed_step(self._seed, done, network.device)
        network.train()
        loss = self._model.backward(batch, settings.loss, settings.micro_batch_size)
        gradients = [each.grad.reshape(-1) for each in self._parameters.values() if each.grad is not None]
        norm = float(torch.stack([each @ each for each in gradients]).sum().sqrt())
        if not math.isfinite(loss + norm):
            raise HeadstartError(
                f"The loss or its gradient is not finite at step {done + 1}. The last good checkpoint is kept. "
                "To try a lower learning_rate, delete this run's folder or give the model a new name."
            )
        if 0 < settings.clip_norm < norm:
            torch.nn.utils.clip_grads_with_norm_(
                self._parameters.values(), settings.clip_norm, torch.tensor(norm)
            )
        for group in self._torch.param_groups:
            group["lr"] = learning_rate(settings, done, self._total)
        self._torch.step()
        self._torch.zero_grad()
        return loss

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{name}/{key}": value
            for name, parameter in self._parameters.items()
            for key, value in self._torch.state.get(parameter, {}).items()
            if value is not None
        }

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        for path, value in tensors.items():
            name, _, key = path.rpartition("/")
            parameter = self._parameters[name]
            self._torch.state[parameter][key] = value.to(parameter.device, copy=True)
