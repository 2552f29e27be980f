"""`make gpu`: check every kind of model on a GPU against the CPU, then time it. It needs no network.

Paste its output into a bug report. With no GPU it runs the same code on the CPU, at a small size.
"""

import dataclasses
import io
import sys
import tempfile
from contextlib import redirect_stderr
from pathlib import Path

import torch
import transformers as hf
from tabulate import tabulate

from benchmarks import gpu_study, ours, peers, theirs
from benchmarks.device import fastest_device
from benchmarks.race import race
from headstart.evaluation.progress import Monitor
from headstart.infra.executors import Interrupted
from headstart.models.hardware import set_precision, tuned
from headstart.tasks.task import Task
from headstart.training.curve import CurveFile
from headstart.training.loop import Trainer
from headstart.training.objectives import Supervised
from headstart.training.optimizer import Optimizer
from headstart.training.settings import TrainSettings
from tests.checkpoints import write_checkpoint
from tests.toys import CPU, LSTM, TOY, TRANSFORMER, fit, gradients, kind_of, texts

SPLITS = {"train": TOY, "dev": TOY[:2]}
TOLERANCE, BF16_TOLERANCE = 1e-4, 0.1
NAN_WIDTH = 192  # of a padded batch, at which cuDNN's attention spoils GPT-2's gradient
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
        "decoder": TRANSFORMER | {"kind": "decoder"},
        "tree": {"kind": "tree", "hidden_size": 32},
        "on-lstm": {"kind": f"{Path(__file__).parents[1]}/examples/on-lstm/on_lstm.py:ONLSTM", "chunks": 4},
    } | {name: {"kind": "pretrained", "checkpoint": folder} for name, folder in checkpoints.items()}


def full_size_kinds(scratch):
    """Toys are too small for the kernels that race, and for cuDNN's attention."""
    t5, gpt2 = (write_checkpoint(name, scratch / f"wide-{name}") for name in ("t5", "gpt2"))
    hf.T5ForConditionalGeneration(hf.T5Config(num_layers=2, decoder_start_token_id=0)).save_pretrained(t5)
    shape = {"n_layer": 2, "vocab_size": 1000, "bos_token_id": 0, "eos_token_id": 0}
    hf.GPT2LMHeadModel(hf.GPT2Config(**shape)).save_pretrained(gpt2)
    return {
        "lstm, copying": {"kind": "lstm", "bidirectional": True, "copying": True},
        "transformer": {"kind": "transformer"},
        "t5-small's width": {"kind": "pretrained", "checkpoint": t5},
        "gpt2's width": {"kind": "pretrained", "checkpoint": gpt2},
    }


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


def against_the_cpu(settings, device, folder):
    """Return the relative errors against the CPU in fp32, and the numbers of outputs that differ."""
    kind = kind_of(settings)
    here, there = (kind.build(SPLITS, 0, each) for each in (CPU, device))
    expected = loss_and_gradient(here)
    loss, gradient = map(distance, loss_and_gradient(there), expected)
    set_precision(there.network, "auto")
    lowered = there.network.precision != torch.float32
    bf16 = distance(loss_and_gradient(there)[1], expected[1]) if lowered else None
    kind.save(fit(here, steps=60), folder / "model")
    there = kind.load(folder / "model", device)
    greedy, beam = (sum(map(str.__ne__, outputs(here, width), outputs(there, width))) for width in (1, 3))
    resumed = distance(
        trained(kind, device, folder / "broken", stop_at=3), trained(kind, device, folder / "whole")
    )
    close = all(error < TOLERANCE for error in (loss, gradient, resumed)) and (bf16 or 0) < BF16_TOLERANCE
    found = {"loss": loss, "gradient": gradient, "bf16": bf16, "greedy": greedy, "beam": beam}
    return found | {"resumed": resumed}, close and not greedy + beam


def against_itself(settings, device, folder):
    """Return whether training twice gives the same bits, and whether fp32 stays fp32 if TF32 is allowed."""
    rows, weights = peers.rows()["train"][: 4 if device == CPU else 1024], []
    for _ in range(2):
        model = kind_of(settings).build({"train": rows, "dev": rows}, 0, device)
        set_precision(model.network, "auto")
        optimizer = Optimizer(model, TrainSettings(learning_rate=1e-4), 0, total=8)
        encoded = model.encode(rows)
        widths = (encoded.source.lengths + encoded.labels.lengths).tolist()
        edge = sorted((at for at, n in enumerate(widths) if n <= NAN_WIDTH), key=lambda at: -widths[at])[::64]
        for step, batch in enumerate([range(2), range(len(rows) // 32 + 1), edge, range(len(rows) // 4)] * 2):
            optimizer.step(encoded.select(batch), step)
        weights.append(flat(model.network.tensors()))
    set_precision(model.network, "fp32")
    scores = []
    for products in ("high", "highest"):
        torch.set_float32_matmul_precision(products)
        scores.append(model.score(rows[:64]))
    finite, same, exact = (
        bool(weights[0].isfinite().all()),
        weights[0].equal(weights[1]),
        scores[0] == scores[1],
    )
    found = {"finite": finite, "same bits twice": same, "no TF32": exact}
    return found, finite and (device.type == "mps" or (same and exact))


def checks(check, named, device, scratch):
    for name, settings in named.items():
        try:
            with tuned(device), redirect_stderr(io.StringIO()):
                found, passed = check(settings, device, Path(tempfile.mkdtemp(dir=scratch)))
            yield {"kind": name} | found | {"result": "ok" if passed else "FAILED"}
        except Exception as error:  # the other kinds are still worth knowing about
            yield {"kind": name, "result": f"FAILED: {type(error).__name__}: {error}"[:200]}


def timings(device, scratch):
    shape, steps = (T5_TINY, 2) if device == CPU else (T5_BASE, 20)
    folder = write_checkpoint("t5", scratch / "timed")  # for its tokenizer
    hf.T5ForConditionalGeneration(hf.T5Config(decoder_start_token_id=0, **shape)).save_pretrained(folder)
    batches = peers.fresh_batches(folder, 6 * steps, 32, groups=1)
    t5 = {
        "headstart": (ours.train, {"kind": "pretrained", "checkpoint": folder}, batches, steps, 5e-5),
        "Seq2SeqTrainer, tuned": (theirs.trainer, folder, batches, steps, True, peers.use_bf16(), 32),
    }
    lstm = {
        "headstart": (ours.train, peers.BILSTM, batches, steps, 1e-3),
        "plain torch": (theirs.plain_lstm, batches, steps, 256),
    }
    for work, programs in (("a tiny T5" if device == CPU else "t5-base's shape", t5), ("BiLSTM-256", lstm)):
        for name, finish in race(programs, rounds=5).items():
            yield {"training, batch 32": work, "program": name, "rows/s": 32 * steps / finish.seconds}


def main():
    device = fastest_device()
    print(tabulate(peers.hardware().items()))
    if device == CPU:
        print("No CUDA or MPS device was found. The same code runs on the CPU, and is compared with itself.")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        toys = list(checks(against_the_cpu, kinds(scratch), device, scratch))
        print(f"\n{tabulate(toys, 'keys', floatfmt='.0e')}")
        print(
            f"Relative errors, which pass under {TOLERANCE} ({BF16_TOLERANCE} in bf16), "
            f"and outputs of {len(TOY)} that differ."
        )
        wide = list(checks(against_itself, full_size_kinds(scratch), device, scratch))
        print(f"\n{tabulate(wide, 'keys')}", flush=True)
        print(f"\n{tabulate(timings(device, scratch), 'keys', floatfmt='.1f')}", flush=True)
        study = list(gpu_study.checks(device, scratch))
        print(f"\n{tabulate(study, 'keys', floatfmt='.0e')}")
    sys.exit(any(line["result"] != "ok" for line in toys + wide + study))


if __name__ == "__main__":
    main()
