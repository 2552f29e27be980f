"""The part of `make gpu` that runs a study on the device, and then opens its models there and on the CPU."""

import shutil
import tempfile

import numpy as np
import torch
import transformers as hf

import headstart
from tests.checkpoints import write_checkpoint

SOURCES = ["the yak has eaten .", "the newt has eaten the yak ."]
TARGETS = ["has the yak eaten ?", "has the newt eaten the yak ?"]
TOLERANCE, PROBE_TOLERANCE = 1e-3, 0.05


def _gpt2(folder, dtype):
    """Return a tiny checkpoint with enough positions for the task's rows, which it reads byte by byte."""
    config = hf.AutoConfig.from_pretrained(write_checkpoint("gpt2", folder), n_positions=512)
    hf.GPT2LMHeadModel(config).to(dtype).save_pretrained(folder)
    return str(folder)


def _study(scratch):
    gpt2, halved = (_gpt2(scratch / str(dtype), dtype) for dtype in (torch.float32, torch.bfloat16))
    sizes = {"train_size": 200, "dev_size": 20, "test_size": 20, "gen_size": 20, "challenge_size": 20}
    return {
        "seeds": [0],
        "tasks": {"questions": {"use": "question-en", **sizes}},
        "train": {"max_steps": 10},
        "models": {
            "lstm": {"kind": "lstm", "hidden_size": 32},
            "tree-loss": {"kind": "decoder", "layers": 2, "hidden_size": 32, "train": {"tree_loss": 1.0}},
            "lora": {"kind": "pretrained", "checkpoint": gpt2, "lora": {"rank": 2}},
            "bf16-lora": {"kind": "pretrained", "checkpoint": halved, "lora": {"rank": 2}},
        },
    }


def _log_probs(run, device):
    return torch.cat(headstart.load(run, device=device).log_probs(SOURCES, TARGETS)).detach().cpu().numpy()


def _hidden_states(run, device):
    return np.concatenate(headstart.load(run, device=device).hidden_states(SOURCES), axis=1)


def _surprisals(checkpoint, device):
    return headstart.surprisal(checkpoint, SOURCES, by="sentence", device=device)["surprisal"].to_numpy()


def _probes(out, device):
    """Probe a copy, because `probe` saves its scores and would give the next device the same ones."""
    copy = shutil.copytree(out, tempfile.mkdtemp(dir=out.parent), dirs_exist_ok=True)
    return headstart.probe(copy, device=device)["value"].to_numpy()


def checks(device, scratch):
    """Yield a line for the study, and one for each measure with its relative error against the CPU."""
    checkpoints = {name: write_checkpoint(name, scratch / f"scored-{name}") for name in ("gpt2", "bart")}
    out = scratch / "study"
    failed = headstart.run(_study(scratch), out, jobs="auto", device=device.type).failed
    yield {
        "work": "a study with --jobs auto",
        "error": None,
        "result": f"FAILED: {failed}" if failed else "ok",
    }
    measures = [
        (f"surprisal, {name}", _surprisals, folder, TOLERANCE) for name, folder in checkpoints.items()
    ]
    for model in ("lstm", "tree-loss", "lora"):
        run = out / "runs/questions" / model / "seed-0"
        measures.append((f"log_probs, {model}", _log_probs, run, TOLERANCE))
        measures.append((f"hidden_states, {model}", _hidden_states, run, TOLERANCE))
    for work, measure, folder, tolerance in [*measures, ("probe", _probes, out, PROBE_TOLERANCE)]:
        try:
            found, expected = measure(folder, device.type), measure(folder, "cpu")
            error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
            yield {"work": work, "error": error, "result": "ok" if error < tolerance else "FAILED"}
        except Exception as fault:  # the other measures are still worth knowing about
            yield {"work": work, "result": f"FAILED: {type(fault).__name__}: {fault}"[:200]}
