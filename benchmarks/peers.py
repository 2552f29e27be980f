"""The races against `Seq2SeqTrainer`, `generate`, CTranslate2 and Joey NMT, on English questions."""

import dataclasses
import os
import platform
import random
import re
import tempfile
import time
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import torch
import transformers as hf

import headstart
from benchmarks import ours, theirs
from benchmarks.device import fastest_device
from benchmarks.race import fastest, race
from headstart.infra.executors.hardware import thread_limits
from headstart.infra.text import tokens
from headstart.models.hardware import has_bf16
from headstart.models.matmul import multiply
from headstart.tasks.builtin import builtin_task
from headstart.tasks.task import DataSettings

T5_SMALL = {"kind": "pretrained", "checkpoint": "google-t5/t5-small"}
BILSTM = {"kind": "lstm", "bidirectional": True, "decoder_size": 256, "attention": "bilinear"}
FINE_TUNED = {
    "tasks": {
        "questions": {"use": "question-en", "train_size": 4000, "dev_size": 32, "test_size": 1, "gen_size": 1}
    },
    "train": {"max_steps": 60, "learning_rate": 3e-4, "schedule": "constant"},
    "models": {"t5": T5_SMALL | {"max_output_tokens": 64}},
}


@cache
def rows():
    return builtin_task("question-en").splits(DataSettings(train_size=6400, test_size=1, gen_size=384))


@cache
def product_limit(bf16):
    """GFLOP/s of the fastest of several large products."""
    device = fastest_device()
    size = 2048 if device.type == "cpu" else 8192
    matrix = torch.randn(size, size, device=device, dtype=torch.bfloat16 if bf16 else torch.float32)
    seconds = []
    for product in (multiply, torch.mm) * 10:
        began = time.perf_counter()
        product(matrix, matrix)[0, 0].item()
        seconds.append(time.perf_counter() - began)
    return 2 * size**3 / min(seconds) / 1e9


def use_bf16():
    return ours.precision() == "auto" and has_bf16(fastest_device())


def hardware():
    info, device = Path("/proc/cpuinfo"), fastest_device()
    name = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return {
        "processor": name[1] if name else platform.machine(),
        "cores": os.cpu_count(),
        "device": torch.cuda.get_device_name() if device.type == "cuda" else device.type,
        "precision": "bf16" if use_bf16() else "fp32",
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


def fresh_batches(checkpoint, count, size, groups):
    """Return different batches, each made of `groups` runs of rows of about one length.

    Grouping a real training set by length leaves a peer almost no padding, and these batches do the same.
    """
    tokenizer, chance = hf.AutoTokenizer.from_pretrained(checkpoint), random.Random(0)
    ordered = sorted(rows()["train"], key=lambda row: len(tokenizer(theirs.prefixed(row))["input_ids"]))
    span, run = len(ordered) // groups, size // groups
    starts = [[group * span + chance.randrange(span - run) for group in range(groups)] for _ in range(count)]
    return [chance.sample([row for at in each for row in ordered[at : at + run]], size) for each in starts]


def fine_tune(checkpoint, rounds):
    """A turn is one update, on a batch of 128 rows that no earlier turn had."""
    batches = fresh_batches(checkpoint, rounds + 1, 128, groups=4)
    tuned = checkpoint, batches, 1, True, use_bf16()
    micro = fastest(theirs.trainer, tuned, (16, 32, 64))
    programs = {
        "headstart": (ours.train, {"kind": "pretrained", "checkpoint": checkpoint}, batches, 1, 5e-5),
        f"Seq2SeqTrainer, tuned (micro-batch {micro})": (theirs.trainer, *tuned, micro),
        "Seq2SeqTrainer, as in the paper": (theirs.trainer, checkpoint, batches, 1, False, False, 32),
    }
    finishes = race(programs, rounds)
    return table(finishes, 128, 6 * finishes["headstart"].output, use_bf16())


def memory(rounds, settings=T5_SMALL):
    """Peak memory after 20 and after 200 fresh batches of 8 rows, on each path for matrix products."""
    batches = [rows()["train"][at : at + 8] for at in range(0, 1600, 8)]
    paths = {"oneDNN": True, "torch's default": False}
    programs = {name: (ours.train_through, on, settings, batches, 10, 5e-5) for name, on in paths.items()}
    if use_bf16():
        programs["bf16"] = (ours.train, settings, batches, 10, 5e-5)
    return [
        {
            "products": name,
            "peak MiB at step 20": round(finish.first_peak_mib),
            "at 200": round(finish.peak_mib),
        }
        for name, finish in race(programs, rounds=19).items()
    ]


def decode(rounds, width=1, out=Path("results/benchmark-t5")):
    """The model is trained once, and kept in `out`. No program but the one that says so gets the targets."""
    headstart.run(FINE_TUNED, out)
    run, gen = out / "runs/questions/t5/seed-0", rows()["gen"]
    blank, sizes = [dataclasses.replace(row, target="") for row in gen], [n // width for n in (64, 128, 256)]
    with tempfile.TemporaryDirectory() as scratch:
        exported, converted = headstart.export(run, Path(scratch) / "export"), Path(scratch) / "converted"
        stock = exported, gen, use_bf16(), width
        batch = fastest(theirs.generate, stock, sizes)
        programs = {
            "headstart": (ours.decode, run, blank, width),
            f"generate, tuned (batch {batch})": (theirs.generate, *stock, batch),
        }
        if width == 1:
            programs["headstart, with targets as drafts"] = (ours.decode, run, gen, width)
            theirs.convert(exported, converted)
            for precision in ("float32", "int8"):
                given = exported, converted, gen, FINE_TUNED["models"]["t5"]["max_output_tokens"], precision
                batch = fastest(theirs.translate, given, sizes)
                programs[f"CTranslate2 {precision} (batch {batch})"] = (theirs.translate, *given, batch)
        finishes = race(programs, rounds)
    return compared(finishes, table(finishes, len(gen), 2 * finishes["headstart"].output[1], use_bf16()))


def compared(finishes, lines):
    """Add to each program's line how many of its outputs differ from headstart's."""
    exact = finishes.get("headstart in fp32", finishes["headstart"]).output[0]
    for line, finish in zip(lines, finishes.values(), strict=True):
        line["rows unlike fp32"] = sum(
            tokens(a) != tokens(b) for a, b in zip(exact, finish.output[0], strict=True)
        )
    return lines


def few_shot(rounds):
    settings = {"kind": "pretrained", "checkpoint": "HuggingFaceTB/SmolLM2-135M", "shots": 8}
    splits = {"train": rows()["train"][:200], "gen": rows()["gen"][:48]}
    model = ours.prompted(settings, splits)
    prompts = [[*row.source, row.start] for row in model.tokenizer.encode(splits["gen"])]
    ends = sorted(model.tokenizer.end_ids | model.tokenizer.last_ids)
    stock = settings["checkpoint"], prompts, ends, model.limit, use_bf16()
    batch = fastest(theirs.complete, stock, (8, 24))
    finishes = race(
        {
            "headstart": (ours.prompt, settings, splits),
            f"generate, tuned (batch {batch})": (theirs.complete, *stock, batch),
        },
        rounds,
    )
    return compared(finishes, table(finishes, 48, 2 * finishes["headstart"].output[1], use_bf16()))


def lstm(rounds):
    batches = [rows()["train"][at : at + 32] for at in range(0, 1600, 32)]
    finishes = race(
        {
            "headstart": (ours.train, BILSTM, batches, len(batches), 1e-3),
            "Joey NMT, with its default input feeding": (theirs.joey, batches, 256, True),
            "Joey NMT, without, as in ours": (theirs.joey, batches, 256, False),
        },
        rounds,
    )
    return table(finishes, 1600, 6 * finishes["headstart"].output, bf16=False)


def transformer(rounds):
    """On one thread, as `--jobs auto` runs it. A turn is 320 rows."""
    lines, threads = [], torch.get_num_threads()
    for size in (5, 32):
        batches = [rows()["train"][at : at + size] for at in range(0, 1600, size)]
        programs = {
            "headstart": (ours.train, {"kind": "transformer"}, batches, 320 // size, 1e-3),
            "nn.Transformer": (theirs.plain_transformer, batches, 320 // size),
        }
        with patch.dict(os.environ, thread_limits(1)):
            finishes = race(programs, rounds)
        flops = 6 * finishes["headstart"].output * threads  # against one thread's share of the limit
        lines += [{"batch": size} | line for line in table(finishes, 320, flops, use_bf16())]
    return lines


BENCHMARKS = {
    "t5-small": partial(fine_tune, T5_SMALL["checkpoint"]),
    "bart-base": partial(fine_tune, "facebook/bart-base"),
    "decoding": decode,
    "beam": partial(decode, width=5),
    "few-shot": few_shot,
    "lstm": lstm,
    "transformer": transformer,
    "memory": memory,
}
