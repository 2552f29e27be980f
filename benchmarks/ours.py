"""headstart's side of each race, through the code that `headstart run` uses."""

import os
import re
from dataclasses import replace
from itertools import count
from pathlib import Path

from benchmarks.device import fastest_device
from headstart.models import matmul
from headstart.models.hardware import set_precision, tuned
from headstart.runs.finished import FinishedRun
from headstart.study.model_tables import model_spec
from headstart.training.optimizer import Optimizer
from headstart.training.settings import TrainSettings

READS_SOURCE = re.compile(r"encoder\.|(EncDecAttention|encoder_attn|attention)\.[kv]")
LOOKED_UP = re.compile("embed|shared|relative|bridge")


def precision():
    """Return what `--precision` asked for. Each program's process inherits it in the environment."""
    return os.environ.get("BENCHMARK_PRECISION", "auto")


def train(settings, batches, steps, rate, tick):
    """A turn is `steps` batches, and none is used twice while others are left."""
    device = fastest_device()
    with tuned(device):
        rows = [row for batch in batches for row in batch]
        model = model_spec(settings, "m", Path.cwd()).open().build({"train": rows, "dev": rows}, 0, device)
        set_precision(model.network, precision())
        optimizer = Optimizer(model, TrainSettings(learning_rate=rate, schedule="constant"), 0, total=1)
        encoded, size = model.encode(rows), len(batches[0])
        work = multiply_adds(model, rows) * steps / len(batches)
        for step in count():
            first = step % len(batches) * size
            optimizer.step(encoded.select(range(first, first + size)), step)
            if (step + 1) % steps == 0:
                tick(work)


def train_through(onednn, *arguments):
    """Train with the float32 matrix products forced through oneDNN, or through torch's default."""
    matmul.prefers_onednn = lambda: onednn
    os.environ["BENCHMARK_PRECISION"] = "fp32"
    train(*arguments)


def decode(folder, rows, width, tick):
    device = fastest_device()
    with tuned(device):
        model = FinishedRun(folder).kind.load(folder / "model", device)
        model.settings = model.settings.model_copy(update={"beam_size": width})
        texts = [output.text for output in model.generate(rows)]  # the warm-up
        work = multiply_adds(
            model, [replace(row, target=text) for row, text in zip(rows, texts, strict=True)]
        )
        while True:
            tick((texts, work))
            texts = [output.text for output in model.generate(rows)]


def prompted(settings, splits):
    return model_spec(settings, "m", Path.cwd()).open().build(splits, 0, fastest_device())


def prompt(settings, splits, tick):
    """The work counts the demonstrations once, and each row's own words and target."""
    with tuned(fastest_device()):
        model = prompted(settings, splits)
        set_precision(model.network, precision())
        rows = model.tokenizer.encode(splits["gen"])
        shared = len(os.path.commonprefix([row.source for row in rows]))  # noqa: RUF071
        tokens = shared + sum(len(row.source) + len(row.labels) - shared for row in rows)
        work = tokens * sum(weight.numel() for weight in model.network.parameters())
        while True:
            tick(([output.text for output in model.generate(splits["gen"])], work))


def multiply_adds(model, examples):
    """Of one forward pass through the weight matrices, without padding."""
    rows = model.tokenizer.encode(examples)
    sources, targets = sum(len(row.source) for row in rows), sum(len(row.labels) for row in rows)
    return sum(
        weight.numel() * (sources if READS_SOURCE.search(name) else targets)
        for name, weight in model.network.named_parameters(remove_duplicate=False)
        if weight.ndim == 2 and not LOOKED_UP.search(name)
    )
