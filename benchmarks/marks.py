"""Marks that have no peer: whole commands, timed from outside."""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import headstart
from benchmarks import ours
from benchmarks.race import race
from headstart.store.folder import StudyFolder
from headstart.store.records import SettingsRecord, StudyRecord
from headstart.study.study import load_study
from headstart.tasks.builtin import builtin_task
from headstart.tasks.example import Predicted
from headstart.tasks.scoring import judge, prediction_line
from headstart.tasks.task import DataSettings

# A child's own high-water mark, unlike getrusage's, does not inherit this process's.
MEASURED = """
import atexit, sys
from benchmarks.race import peak_mib
atexit.register(lambda: print(round(peak_mib())))
"""
COMMAND = "from headstart.cli import main; main()"
READ = "from pathlib import Path; from headstart.files import read_examples; read_examples(Path(sys.argv[1]))"


def command(label, *arguments, code=COMMAND):
    began = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", MEASURED + code, *map(str, arguments)], text=True)
    return {"work": label, "seconds": time.perf_counter() - began, "peak MiB": int(output.split()[-1])}


def study(scratch, text):
    path = Path(tempfile.mkdtemp(dir=scratch)) / "study.toml"
    path.write_text(text)
    return path, "--out", path.parent / "out"


def scaling(rounds):
    """One epoch, then the same number of predictions, at 1x and 10x the rows."""
    lines = []
    models = {
        "lstm": ('kind = "lstm"', 1000),
        "t5-small": ('kind = "pretrained", checkpoint = "google-t5/t5-small"', 64),
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, (model, base) in models.items():
            for rows in (base, 10 * base):
                sizes = f"train_size = {rows}, dev_size = 8, test_size = {rows // 2}, gen_size = {rows // 2}"
                text = f'tasks.q = {{ use = "question-en", {sizes} }}\nmodels.m = {{ {model} }}'
                lines.append(command(f"{name}, {rows} rows", "run", *study(scratch, text)))
    return lines


def jobs(rounds):
    text = """
    seeds = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    tasks.q = { use = "question-en", train_size = 6400, dev_size = 100, test_size = 100, gen_size = 100 }
    models.lstm = { kind = "lstm", hidden_size = 128, embedding_size = 128 }
    train = { max_steps = 400, learning_rate = 5e-3 }
    """
    with tempfile.TemporaryDirectory() as scratch:
        return [
            command(f"10 LSTM seeds, --jobs {count}", "run", *study(scratch, text), "--jobs", count)
            for count in (1, "auto")
        ]


def commands(rounds):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        lines = [command("--help", "--help")]
        for task in ("question-en", "question-de", "passive-en", "passive-de"):
            lines.append(command(f"data {task}", "data", task, "--out", scratch / task))
        gen = scratch / "question-en/gen.tsv"
        (scratch / "predictions.txt").write_text("".join(f"{line}\n" for line in _rival_outputs(gen)))
        lines.append(
            command(
                "score, 10,000 rows",
                "score",
                "--task",
                "question-en",
                "--gold",
                gen,
                "--pred",
                scratch / "predictions.txt",
            )
        )

        lines.append(command("check question-en", "check", "question-en"))

        text = f'seeds = {list(range(1000))}\ntasks.q.use = "question-en"\nmodels.lstm.kind = "lstm"'
        path, _, out = study(scratch, text)
        _pretend_started(path, out)
        lines.append(command("run --dry-run, 1,000 runs", "run", path, "--out", out, "--dry-run"))
        lines.append(command("status, 1,000 runs", "status", out))

        (scratch / "million.tsv").write_text((scratch / "question-en/train.tsv").read_text() * 10)
        lines.append(command("read 1,000,000 rows", scratch / "million.tsv", code=READ))
    return lines


def _rival_outputs(gen):
    return headstart.transform("question-en", gen.read_text().splitlines(), rule="move-first")


def _pretend_started(path, out):
    """Every run interrupted after a checkpoint, which is the state that takes longest to look at."""
    headstart.run(
        path, out, overrides={"seeds": [0], "train.max_steps": 0, "models.lstm.max_output_tokens": 1}
    )
    folder, specs = StudyFolder(out), load_study(path).runs
    record = folder.run(*specs[0].key).record()
    shutil.rmtree(out / "runs")
    folder.register(StudyRecord(name="benchmark", baseline=None, runs=[spec.key for spec in specs]))
    for spec in specs:
        run = folder.run(*spec.key)
        settings = SettingsRecord(model=spec.model_spec.written, train=spec.train)
        run.write(record.model_copy(update={"seed": spec.seed, "settings": settings}))
        run.note(step=1, steps=2)
        run.checkpoints.mkdir()
        (run.checkpoints / "last.safetensors").touch()


def report(rounds):
    with tempfile.TemporaryDirectory() as scratch:
        out = made_up_runs(scratch, tasks=4, models=10)
        return [command(f"report{when}, 200 runs", "report", out) for when in ("", " again")]


def made_up_runs(scratch, tasks, models):
    """Copy one real run under five seeds. Each copy draws its 10,000 predictions from five for each row."""
    text = """
    tasks.q = { use = "question-en", train_size = 3200, dev_size = 100, test_size = 3300, gen_size = 3300 }
    models.m = { kind = "lstm", hidden_size = 32, embedding_size = 32 }
    train = { max_steps = 100, eval_every = 5, curve_rows = 20, keep_weights = false, forced_choice = false }
    """
    path, _, out = study(scratch, text)
    headstart.run(path, out)
    real, task, chance = StudyFolder(out).run("q", "m", 0), builtin_task("question-en"), random.Random(0)

    def lines(row):
        words = row.target.split()
        texts = [
            row.target,
            *row.rivals.values(),
            *(" ".join(words[:at] + words[at + 1 :]) for at in range(4)),
        ]
        return [
            prediction_line(each, judge(task, each)) for each in (Predicted(row, text) for text in texts[:5])
        ]

    pools = {
        split: [lines(each.example) for each, _ in real.read_predictions(split)]
        for split in real.evaluations()
    }
    folder = StudyFolder(Path(scratch) / "copies")
    keys = [
        (f"task-{a}", f"model-{b}", seed) for a in range(tasks) for b in range(models) for seed in range(5)
    ]
    for key in keys:
        shutil.copytree(real.path, (run := folder.run(*key)).path)
        for split, pool in pools.items():
            (run.path / f"predictions/{split}.jsonl").write_text("".join(map(chance.choice, pool)))
        hashes = {split: run.predictions_hash(split) for split in pools}
        run.finish(real.result().model_copy(update={"predictions": hashes}))
    folder.register(StudyRecord(name="benchmark", baseline="model-0", runs=keys))
    return folder.path


def features(rounds):
    """A GEO epoch of the blog's model with and without BERT base features, from a warm cache."""
    train = sorted(
        builtin_task("geo").splits(DataSettings())["train"], key=lambda row: len(row.target.split())
    )
    batches = [train[at : at + 16] for at in range(0, len(train), 16)]
    settings = {spec.model: spec.model_spec.settings for spec in load_study("koch-2018-no-glove").runs}
    finishes = race(
        {name: (ours.train, settings[name], batches, len(batches), 1e-3) for name in ("lstm", "bert-base")},
        rounds,
    )
    return [
        {
            "model": name,
            "seconds an epoch": finish.seconds,
            "ratio": finish.seconds / finishes["lstm"].seconds,
        }
        for name, finish in finishes.items()
    ]


def quick(rounds):
    """The README's study, once its checkpoint is downloaded."""
    with tempfile.TemporaryDirectory() as scratch:
        return [command("quick", "run", "quick", "--out", scratch)]


BENCHMARKS = {
    "scaling": scaling,
    "jobs": jobs,
    "commands": commands,
    "report": report,
    "features": features,
    "quick": quick,
}
