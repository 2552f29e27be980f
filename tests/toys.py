"""A toy task in two languages, and studies small enough for tests."""

import json

import torch
from safetensors.numpy import load_file

from headstart.models.factory import new_model
from headstart.models.settings import KINDS
from headstart.tasks.example import Example
from headstart.training.optimizer import Optimizer
from headstart.training.settings import TrainSettings

CPU = torch.device("cpu")
TOY = [
    Example(" ".join(words), " ".join(words[::step]), marker, language)
    for language, vocabulary in (("en", ("the", "yak", "has")), ("de", ("der", "Hund", "hat")))
    for words in (vocabulary[:1], vocabulary[:2], vocabulary[1:], vocabulary[::2], vocabulary)
    for marker, step in (("copy", 1), ("flip", -1))
]
LSTM = {"kind": "lstm", "hidden_size": 24, "embedding_size": 16}
TRANSFORMER = {"kind": "transformer", "hidden_size": 32, "feedforward_size": 32}


def make(settings, rows=TOY, seed=0):
    return new_model(
        KINDS[settings["kind"]].model_validate(settings), {"train": rows, "dev": rows}, seed, CPU
    )


def fit(model, rows=TOY, steps=400):
    """Train until every row is right, or for `steps`."""
    optimizer = Optimizer(model, TrainSettings(learning_rate=8e-3), 0, steps)
    for step in range(steps):
        optimizer.step(rows, step)
        if step % 20 == 19 and texts(model, rows) == [row.target for row in rows]:
            break
    return model


def texts(model, rows, **options):
    return [output.text for output in model.generate(rows, **options)]


def gradients(model):
    found = {
        name: each.grad.clone() for name, each in model.network.named_parameters() if each.grad is not None
    }
    model.network.zero_grad()
    return found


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
    files = [*out.glob("*.csv"), *out.glob("runs/*/*/*/predictions/*"), *out.glob("runs/*/*/*/result.json")]
    found = {str(path.relative_to(out)): path.read_bytes() for path in files}
    for path in out.glob("runs/*/*/*/model/weights.safetensors"):
        found |= {f"{path.relative_to(out)} {name}": each.tobytes() for name, each in load_file(path).items()}
    return found
