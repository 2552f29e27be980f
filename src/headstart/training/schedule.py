"""Each step's learning rate, batch and random state, as functions of the seed and the step alone.

Nothing here has a history, so a resumed run needs only the number of its step.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
import torch

from headstart.training.settings import TrainSettings

_ORDER, _NOISE = 0, 1


def learning_rate(settings: TrainSettings, done: int, total: int) -> float:
    """Return the rate of the update that follows `done` of `total`."""
    step, warmup = done + 1, settings.warmup_steps
    if step <= warmup:
        factor = step / warmup
    elif settings.schedule == "noam":
        factor = math.sqrt(warmup / step)
    elif settings.schedule == "linear":
        end = settings.schedule_steps or total
        factor = (end - done) / (end - warmup)
    else:
        factor = 1.0
    return settings.learning_rate * factor


def batches(lengths: Sequence[int], settings: TrainSettings, seed: int, done: int) -> Iterator[list[int]]:
    """Yield the rows of each batch after the first `done`, without end. Each epoch shows every row once."""
    size, per_epoch = settings.batch_size, settings.steps_per_epoch(len(lengths))
    for epoch in count(done // per_epoch):
        # NumPy keeps RandomState's stream the same in every version.
        shuffle = np.random.RandomState([_ORDER, seed, epoch]).permutation
        if settings.batching == "length":
            rows, places = np.argsort(lengths, kind="stable"), shuffle(per_epoch)
        else:
            rows, places = shuffle(len(lengths)), np.arange(per_epoch)
        for place in places[max(done - epoch * per_epoch, 0) :]:
            yield rows[place * size : (place + 1) * size].tolist()


def seed_step(seed: int, done: int, device: torch.device) -> None:
    """Seed torch for the update that follows `done` others."""
    value = int(np.random.SeedSequence([_NOISE, seed, done]).generate_state(1)[0])
    torch.default_generator.manual_seed(value)
    if device.type in ("cuda", "mps"):  # `torch.manual_seed` would spend a millisecond on absent devices
        torch.get_device_module(device).manual_seed(value)
