"""A tiny study of every kind of model, and the source of the first release to run it with.

`recorded.json` holds what that release gave for the study. To write it again, after a change to the study:

    python -m tests.promises.release
"""

import csv
import io
import json
import os
import random
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.checkpoints import write_checkpoint

RELEASE = "001c92f"
RECORD = Path(__file__).with_name("recorded.json")
SPLITS = ("dev", "test", "gen")

STUDY = """
[tasks.q]
use = "question-en"
train_size = 24
dev_size = 2
test_size = 2
gen_size = 3

[train]
learning_rate = 0.02
batch_size = 10  # an epoch ends with a smaller batch
max_steps = 5
eval_every = 3
curve_splits = ["gen"]
device = "cpu"
precision = "fp32"
threads = 1

[models.lstm]
kind = "lstm"
embedding_size = 8
hidden_size = 12
source_dropout = 0.1
encoder_dropout = 0.1
decoder_dropout = 0.1
max_output_tokens = 6

[models.before]
like = "lstm"
attend = "before"
teacher_forcing = 0.5
bidirectional = true
decoder_size = 10
layers = 2
train = { loss = "sequence", batching = "length", optimizer = "adam", schedule = "noam", warmup_steps = 2 }

[models.location]
like = "lstm"
attention = "location"
train = { micro_batch_size = 4, weight_decay = 0.1, ties = "earliest" }

[models.parser]
like = "lstm"
attention = "bilinear"
copying = true
constrained = true
ensemble = 2
target_merges = 4
beam_size = 3

[models.features]
like = "lstm"
source_boundaries = true
features = { checkpoint = "gpt2", layer_norm = true }

[models.glove]
like = "lstm"
glove = "glove.txt"
embedding_init = "xavier"

[models.gru]
like = "lstm"
kind = "gru"
attention = "none"
train = { optimizer = "sgd", loss = "sum", schedule = "constant" }

[models.sinusoidal]
kind = "transformer"
hidden_size = 16
max_output_tokens = 6

[models.learned]
like = "sinusoidal"
positions = "learned"
layers = 2
beam_size = 2

[models.t5]
kind = "pretrained"
checkpoint = "t5"
max_output_tokens = 6
train = { learning_rate = 0.003 }

[models.twin]
like = "t5"
weights = "random"

[models.bart]
like = "t5"
checkpoint = "bart"
beam_size = 2

[models.mbart]
like = "t5"
checkpoint = "mbart-cc25"

[models.pegasus]
like = "t5"
checkpoint = "pegasus"

[models.gpt2]
like = "t5"
checkpoint = "gpt2"
"""


def write_study(folder):
    for name in ("t5", "bart", "mbart-cc25", "pegasus", "gpt2"):
        write_checkpoint(name, folder / name)
    draw = random.Random(0).random
    words = ("the", "my", "your", "has", "have", "that", ".")
    (folder / "glove.txt").write_text(
        "".join(f"{word} {' '.join(f'{draw() - 0.5:.4f}' for _ in range(8))}\n" for word in words)
    )
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"


def extract_release(folder):
    """Return the folder of the release's source, or None where git does not have that commit."""
    try:
        command = ["git", "archive", RELEASE, "src"]
        archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    return folder / "src"


def run_release(source, study, out):
    """Run the study with the release's code, in its own process and with its own cache."""
    program = (
        "import sys, headstart; assert headstart.__file__.startswith(sys.argv[1]), headstart.__file__; "
        "assert not headstart.run(*sys.argv[2:]).failed"
    )
    environment = os.environ | {"PYTHONPATH": str(source), "HEADSTART_DATA": str(source.parent / "cache")}
    subprocess.run([sys.executable, "-c", program, source, study, out], env=environment, check=True)


def table(path, *values):
    """A CSV file of results: its format 1 key columns -> the numbers in the columns `values`."""
    keys = ("task", "model", "seed", "step", "split", "metric", "tag")
    with path.open(encoding="utf-8", newline="") as file:
        return {
            " ".join(filter(None, (row.get(key) for key in keys))) + f": {value}": float(row[value])
            for row in csv.DictReader(file)
            for value in values
        }


def predictions(run, split):
    return [json.loads(line) for line in (run / f"predictions/{split}.jsonl").read_bytes().splitlines()]


def summary(run):
    """A run's predictions, log-probabilities, losses and scores, as one flat dictionary."""
    curve = table(run / "curve.csv", "value")
    found = {key: value for key, value in curve.items() if " train loss" in key}
    for split in SPLITS:
        rows = predictions(run, split)
        found[f"{split} predictions"] = " | ".join(row["prediction"] for row in rows)
        for number, row in enumerate(rows):
            found |= {f"{split} {number} {rule}": value for rule, value in row["log_probs"].items()}
    for metric in ("exact_match", "main_aux", "move_first", "forced_choice", "truncated"):
        found[f"gen {metric}"] = sum(row["scores"][metric] for row in predictions(run, "gen"))
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_release(extract_release(folder), write_study(folder), folder / "out")
        record = {run.parent.name: summary(run) for run in sorted(folder.glob("out/runs/q/*/seed-0"))}
    lines = (f"{json.dumps(model)}: {json.dumps(each)}" for model, each in record.items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
