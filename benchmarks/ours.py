"""headstart's side of each race, through the code that `headstart run` uses."""

import re
from itertools import count
from pathlib import Path

from headstart.models.hardware import choose_device, set_precision, tuned
from headstart.pipeline.finished import FinishedRun
from headstart.spec.model_tables import model_spec
from headstart.training.optimizer import Optimizer
from headstart.training.settings import TrainSettings

READS_SOURCE = re.compile(r"encoder\.|(EncDecAttention|encoder_attn|attention)\.[kv]")
LOOKED_UP = re.compile("embed|shared|relative|bridge")


def train(settings, batches, rate, tick):
    device = choose_device()
    with tuned(device):
        rows = [row for batch in batches for row in batch]
        model = model_spec(settings, "m", Path.cwd()).open().build({"train": rows, "dev": rows}, 0, device)
        set_precision(model.network, "auto")
        optimizer = Optimizer(model, TrainSettings(learning_rate=rate, schedule="constant"), 0, total=1)
        steps, work = count(), multiply_adds(model, rows)
        encoded = [model.encode(batch) for batch in batches]
        while True:
            for batch in encoded:
                optimizer.step(batch, next(steps))
            tick(work)


def decode(folder, rows, precision, tick):
    device = choose_device()
    with tuned(device):
        model = FinishedRun(folder).kind.load(folder / "model", device)
        set_precision(model.network, precision)
        work = multiply_adds(model, rows)
        while True:
            tick(([output.text for output in model.generate(rows)], work))


def multiply_adds(model, examples):
    """Of one forward pass through the weight matrices, without padding."""
    rows = model.tokenizer.encode(examples)
    sources, targets = sum(len(row.source) for row in rows), sum(len(row.labels) for row in rows)
    return sum(
        weight.numel() * (sources if READS_SOURCE.search(name) else targets)
        for name, weight in model.network.named_parameters(remove_duplicate=False)
        if weight.ndim == 2 and not LOOKED_UP.search(name)
    )
