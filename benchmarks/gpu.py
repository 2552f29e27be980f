"""`make gpu`: check every kind of model on a GPU against the CPU, then time it. It needs no network.

Paste its output into a bug report. With no GPU it runs the same code on the CPU, at a small size.
"""

import dataclasses
import sys
import tempfile
from pathlib import Path

import torch
import transformers as hf
from tabulate import tabulate

from benchmarks import ours, peers, theirs
from benchmarks.race import race
from headstart.evaluation.progress import Monitor
from headstart.infra.executors import Interrupted
from headstart.models.hardware import choose_device, tuned
from headstart.tasks.task import Task
from headstart.training.curve import CurveFile
from headstart.training.loop import Trainer
from headstart.training.objectives import Supervised
from headstart.training.settings import TrainSettings
from tests.checkpoints import write_checkpoint
from tests.toys import CPU, LSTM, TOY, TRANSFORMER, fit, gradients, kind_of, texts

SPLITS = {"train": TOY, "dev": TOY[:2]}
TOLERANCE = 1e-3
T5_BASE = {"d_model": 768, "d_kv": 64, "d_ff": 3072, "num_layers": 12, "num_heads": 12, "vocab_size": 32128}
T5_TINY = {"d_model": 64, "d_kv": 16, "d_ff": 128, "num_layers": 2, "num_heads": 4, "vocab_size": 512}


def kinds(scratch):
    checkpoints = {name: write_checkpoint(name, scratch / name) for name in ("t5", "bart", "pegasus", "gpt2")}
    return {
        "lstm": LSTM | {"bidirectional": True},
        "lstm, stepwise, copying": LSTM | {"attend": "before", "copying": True, "ensemble": 2},
        "lstm, frozen features": LSTM | {"features": {"checkpoint": checkpoints["gpt2"]}},
        "gru": LSTM | {"kind": "gru", "attention": "location"},
        "transformer": TRANSFORMER,
        "tree": {"kind": "tree", "hidden_size": 32},
        "on-lstm": {"kind": f"{Path(__file__).parents[1]}/examples/on-lstm/on_lstm.py:ONLSTM", "chunks": 4},
    } | {name: {"kind": "pretrained", "checkpoint": folder} for name, folder in checkpoints.items()}


def flat(tensors):
    return torch.cat([tensors[name].detach().flatten().float().cpu() for name in sorted(tensors)])


def distance(found, expected):
    return float((found - expected).norm() / expected.norm())


def loss_and_gradient(model):
    model.network.eval()  # no dropout, whose masks differ between devices
    for module in model.network.modules():
        if isinstance(module, torch.nn.RNNBase):
            module.train()  # cuDNN has no backward pass otherwise
    return model.backward(TOY).cpu(), flat(gradients(model))


def outputs(model, width):
    return texts(
        dataclasses.replace(model, settings=model.settings.model_copy(update={"beam_size": width})), TOY
    )


def trained(kind, device, folder, stop_at=None):
    settings, model, monitor = (
        TrainSettings(max_steps=6, batch_size=7),
        kind.build(SPLITS, 0, device),
        Monitor("check"),
    )
    objective = Supervised(model, Task(), SPLITS, settings)
    trainer = Trainer(model, objective, settings, 0, folder, CurveFile(folder / "curve.csv"), monitor)
    try:
        trainer.train(lambda step: setattr(monitor.stop, "requested", step == stop_at))
    except Interrupted:
        return trained(kind, device, folder)
    return flat(model.network.tensors())


def check(settings, device, folder):
    """Return the relative errors against the CPU, and the numbers of outputs that differ."""
    kind = kind_of(settings)
    here, there = (kind.build(SPLITS, 0, each) for each in (CPU, device))
    loss, gradient = map(distance, loss_and_gradient(there), loss_and_gradient(here))
    kind.save(fit(here, steps=60), folder / "model")
    there = kind.load(folder / "model", device)
    greedy, beam = (sum(map(str.__ne__, outputs(here, width), outputs(there, width))) for width in (1, 3))
    resumed = distance(
        trained(kind, device, folder / "broken", stop_at=3), trained(kind, device, folder / "whole")
    )
    passed = all(error < TOLERANCE for error in (loss, gradient, resumed)) and not greedy + beam
    found = {"loss": loss, "gradient": gradient, "greedy": greedy, "beam": beam, "resumed": resumed}
    return found | {"result": "ok" if passed else "FAILED"}


def checks(device, scratch):
    for at, (name, settings) in enumerate(kinds(scratch).items()):
        try:
            with tuned(device):
                yield {"kind": name} | check(settings, device, scratch / str(at))
        except Exception as error:  # the other kinds are still worth knowing about
            yield {"kind": name, "result": f"FAILED: {type(error).__name__}: {error}"[:200]}


def timings(device, scratch):
    shape, steps = (T5_TINY, 2) if device == CPU else (T5_BASE, 20)
    folder = write_checkpoint("t5", scratch / "timed")  # for its tokenizer
    hf.T5ForConditionalGeneration(hf.T5Config(decoder_start_token_id=0, **shape)).save_pretrained(folder)
    batches = peers.fresh_batches(folder, 4 * steps, 32, groups=1)
    t5 = {
        "headstart": (ours.train, {"kind": "pretrained", "checkpoint": folder}, batches, steps, 5e-5),
        "Seq2SeqTrainer, tuned": (theirs.trainer, folder, batches, steps, True, peers.use_bf16(), 32),
    }
    lstm = {
        "headstart": (ours.train, peers.BILSTM, batches, steps, 1e-3),
        "plain torch": (theirs.plain_lstm, batches, steps, 256),
    }
    for work, programs in (("a tiny T5" if device == CPU else "t5-base's shape", t5), ("BiLSTM-256", lstm)):
        for name, finish in race(programs, rounds=3).items():
            yield {"training, batch 32": work, "program": name, "rows/s": 32 * steps / finish.seconds}


def main():
    device = choose_device()
    with tempfile.TemporaryDirectory() as scratch:
        found = list(checks(device, Path(scratch)))
        print(tabulate(peers.hardware().items()))
        if device == CPU:
            print(
                "No CUDA or MPS device was found. The same code ran on the CPU, and was compared with itself."
            )
        print(f"\n{tabulate(found, 'keys', floatfmt='.0e')}")
        print(
            f"Relative errors, which pass under {TOLERANCE}, and outputs of {len(TOY)} that differ.",
            flush=True,
        )
        print(f"\n{tabulate(timings(device, Path(scratch)), 'keys', floatfmt='.1f')}")
    sys.exit(any(line["result"] != "ok" for line in found))


if __name__ == "__main__":
    main()
