"""A toy task in two languages, and studies small enough for tests."""

import json
from pathlib import Path

import torch
from safetensors.numpy import load_file

from headstart.study.model_tables import model_spec
from headstart.testing import TOY, build
from headstart.testing import fit as fit
from headstart.testing import gradients as gradients
from headstart.testing import texts as texts

CPU = torch.device("cpu")
LSTM = {"kind": "lstm", "hidden_size": 24, "embedding_size": 16}
TRANSFORMER = {"kind": "transformer", "hidden_size": 32, "feedforward_size": 32}


def kind_of(settings):
    return model_spec(settings, "m", Path.cwd()).open()


def make(settings, rows=TOY, seed=0):
    return build(kind_of(settings), rows, seed)


def reloaded(model, folder):
    kind = kind_of(model.settings.model_dump(exclude_none=True))
    kind.save(model, folder)
    return kind.load(folder, CPU)


def _toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{json.dumps(key)} = {_toml(each)}" for key, each in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False, default=str)


def write_study(folder, **tables):
    """A study of a tiny LSTM on a few English questions, unless `tables` say otherwise."""
    task = {"use": "question-en", "train_size": 40, "dev_size": 8, "test_size": 8, "gen_size": 8}
    train = {"batch_size": 16, "max_steps": 8, "eval_every": 3, "threads": 1, "device": "cpu"}
    study = (
        {"tasks": {"q": task}, "models": {"m": LSTM}} | tables | {"train": train | tables.get("train", {})}
    )
    folder.mkdir(exist_ok=True)
    (folder / "study.toml").write_text("".join(f"{key} = {_toml(value)}\n" for key, value in study.items()))
    return folder / "study.toml"


def outputs(out):
    """Everything that must be the same, bit for bit, however a study was carried out."""
    files = [*out.glob("*.csv")]
    files += (
        path
        for name in ("predictions/*", "curve.csv", "result.json")
        for path in out.glob(f"runs/*/*/*/{name}")
    )
    found = {str(path.relative_to(out)): path.read_bytes() for path in files}
    for path in out.glob("runs/*/*/*/model/weights.safetensors"):
        found |= {f"{path.relative_to(out)} {name}": each.tobytes() for name, each in load_file(path).items()}
    return found
