"""The races against `Seq2SeqTrainer`, `generate`, CTranslate2 and Joey NMT, on English questions."""

import json
import os
import platform
import random
import re
import tempfile
import time
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import torch

import headstart
from benchmarks import ours, theirs
from benchmarks.race import fastest, race
from headstart.models.hardware import choose_device, has_bf16
from headstart.models.hub import HubCheckpoint
from headstart.models.packed.linear import multiply
from headstart.tasks.builtin import builtin_task
from headstart.tasks.task import DataSettings
from headstart.tasks.text import tokens

FINE_TUNED = """
tasks.questions = { use = "question-en", train_size = 4000, dev_size = 32, test_size = 1, gen_size = 1 }
train = { max_steps = 60, learning_rate = 3e-4, schedule = "constant" }
models.t5 = { kind = "pretrained", checkpoint = "google-t5/t5-small", max_output_tokens = 64 }
"""


@cache
def rows():
    return builtin_task("question-en").splits(DataSettings(train_size=6400, test_size=1, gen_size=384))


@cache
def product_limit(bf16):
    """GFLOP/s of the fastest of several large products."""
    device = choose_device()
    size = 2048 if device.type == "cpu" else 8192
    matrix = torch.randn(size, size, device=device, dtype=torch.bfloat16 if bf16 else torch.float32)
    seconds = []
    for product in (multiply, torch.mm) * 10:
        began = time.perf_counter()
        product(matrix, matrix)[0, 0].item()
        seconds.append(time.perf_counter() - began)
    return 2 * size**3 / min(seconds) / 1e9


def use_bf16():
    return has_bf16(choose_device())


def hardware():
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": name[1] if name else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "device": choose_device().type,
        "precision": "bf16" if use_bf16() else "fp32 (this hardware has no bf16)",
        "product limit, GFLOP/s": round(product_limit(use_bf16())),
        **{package: version(package) for package in ("torch", "transformers")},
    }


def table(finishes, count, flops, bf16):
    """Ratios are headstart's speed over the program's."""
    return [
        {
            "program": name,
            "rows/s": count / finish.seconds,
            "ratio": finish.seconds / finishes["headstart"].seconds,
            "peak MiB": round(finish.peak_mib),
            "share of limit": flops / finish.seconds / 1e9 / product_limit(bf16),
        }
        for name, finish in finishes.items()
    ]


def fine_tune(checkpoint, rounds):
    # Grouping a real training set by length leaves almost no padding. So that one batch does the same for
    # the peer, it holds 32 rows from the middle of each quarter of the lengths.
    tokenizer = HubCheckpoint(checkpoint).tokenizer
    ordered = sorted(rows()["train"], key=lambda row: len(tokenizer(theirs.prefixed(row))["input_ids"]))
    batch = [row for eighth in (1, 3, 5, 7) for row in ordered[eighth * len(ordered) // 8 :][:32]]
    random.Random(0).shuffle(batch)
    tuned = checkpoint, batch, True, use_bf16()
    micro = fastest(theirs.trainer, tuned, (16, 32, 64))
    programs = {
        "headstart": (
            ours.train,
            {"kind": "pretrained", "checkpoint": checkpoint},
            [batch],
            5e-5,
        ),
        f"Seq2SeqTrainer, tuned (micro-batch {micro})": (theirs.trainer, *tuned, micro),
        "Seq2SeqTrainer, as in the paper": (theirs.trainer, checkpoint, batch, False, False, 32),
    }
    finishes = race(programs, rounds)
    return table(finishes, len(batch), 6 * finishes["headstart"].output, use_bf16())


def decode(rounds):
    gen, out = rows()["gen"], Path("results/benchmark-t5")  # trained once, and kept
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "study.toml").write_text(FINE_TUNED)
        headstart.run(scratch / "study.toml", out)
        model, exported = out / "runs/questions/t5/seed-0", headstart.export(out, scratch / "export")
        theirs.convert(exported, scratch / "int8")
        stock = exported, gen, use_bf16()
        int8 = exported, scratch / "int8", gen, json.loads((model / "model.json").read_text())["limit"]
        batch, int8_batch = (
            fastest(theirs.generate, stock, (64, 128, 256)),
            fastest(theirs.translate, int8, (64, 128, 256)),
        )
        programs = {
            "headstart": (ours.decode, model, gen, "auto"),
            f"generate, tuned (batch {batch})": (theirs.generate, *stock, batch),
            f"CTranslate2 int8 (batch {int8_batch})": (theirs.translate, *int8, int8_batch),
        }
        if use_bf16():
            programs["headstart in fp32"] = (ours.decode, model, gen, "fp32")
        finishes = race(programs, rounds)
    exact, work = finishes.get("headstart in fp32", finishes["headstart"]).output
    lines = table(finishes, len(gen), 2 * work, use_bf16())
    for line, finish in zip(lines, finishes.values(), strict=True):
        line["rows unlike fp32"] = sum(
            tokens(a) != tokens(b) for a, b in zip(exact, finish.output[0], strict=True)
        )
    return lines


def lstm(rounds):
    batches = [rows()["train"][at : at + 32] for at in range(0, 1600, 32)]
    settings = {"kind": "lstm", "bidirectional": True, "decoder_size": 256, "attention": "bilinear"}
    finishes = race(
        {
            "headstart": (ours.train, settings, batches, 1e-3),
            "Joey NMT, with its default input feeding": (theirs.joey, batches, 256, True),
            "Joey NMT, without, as in ours": (theirs.joey, batches, 256, False),
        },
        rounds,
    )
    return table(finishes, 1600, 6 * finishes["headstart"].output, bf16=False)


BENCHMARKS = {
    "t5-small": partial(fine_tune, "google-t5/t5-small"),
    "bart-base": partial(fine_tune, "facebook/bart-base"),
    "decoding": decode,
    "lstm": lstm,
}
