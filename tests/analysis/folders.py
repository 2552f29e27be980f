"""Output folders whose predictions are made up, written as the first release wrote them."""

import csv
import hashlib
import json
from functools import cache
from pathlib import Path

from headstart.api.results import read_results
from headstart.tasks.example import Example
from headstart.tasks.loading import open_task
from headstart.tasks.scoring import Predicted, judge, prediction_line, signature
from headstart.tasks.task import DataSettings

TEMPLATE = Path(__file__).parents[1] / "promises/format-1-files/out/runs/q/m/seed-0/run.json"


@cache
def drawn(task, **sizes):
    """A built-in task's splits."""
    sizes = {"train_size": 4, "dev_size": 60, "test_size": 20, "gen_size": 60} | sizes
    return open_task(task).splits(DataSettings(**sizes))


def plain_rows(**sizes):
    """Splits of bare pairs. Each source ends in its row's number."""
    sizes = sizes or {"train": 4, "dev": 100, "test": 100}
    return {split: [Example(f"{split} {at}", "yes") for at in range(size)] for split, size in sizes.items()}


def right_on(share, dev=1.0, rows=100):
    """A system that is right on that share of the first `rows` of `plain_rows`."""

    def answer(example):
        split, at = example.source.split()
        return example.target if int(at) < round(rows * (dev if split == "dev" else share)) else "no"

    return answer


class Folder:
    def __init__(self, path, use=None, splits=None, **study):
        self.path, self.use, self.splits = Path(path), use, splits or (drawn(use) if use else plain_rows())
        self.study = {"format": 1, "name": "study", "baseline": None, "runs": []} | study

    def add(
        self, model, answer, seed=0, *, task="q", splits=None, curve=(), steps=100, scores=None, **record
    ):
        """`record` replaces keys of run.json. Its `settings`, `train` and `data` are merged into the template's."""
        kind, splits = open_task(self.use), splits or self.splits
        run = self.path / "runs" / task / model / f"seed-{seed}"
        (run / "predictions").mkdir(parents=True, exist_ok=True)
        saved, hashes = json.loads(TEMPLATE.read_text()), {}
        for split in splits.keys() - {"train"}:
            predicted = [Predicted(example, answer(example)) for example in splits[split]]
            rows = [json.loads(prediction_line(each, judge(kind, each))) for each in predicted]
            text = "".join(
                json.dumps(row | {"scores": row["scores"] | (scores or {})}) + "\n" for row in rows
            )
            (run / f"predictions/{split}.jsonl").write_text(text)
            hashes[split] = hashlib.sha256(text.encode()).hexdigest()
        saved["settings"]["model"] |= record.pop("settings", {})
        saved["settings"]["train"] |= record.pop("train", {})
        saved["data"] |= {
            "name": kind.name,
            "judge": self.use or "plain",
            "signature": signature(kind),
            "headline": kind.headline,
            "rivals": kind.rivals,
            "splits": {
                name: {"rows": len(rows), "sha256": hashlib.sha256(repr(rows).encode()).hexdigest()}
                for name, rows in splits.items()
            },
        } | record.pop("data", {})
        (run / "run.json").write_text(
            json.dumps(saved | {"task": task, "model": model, "seed": seed} | record)
        )
        with (run / "curve.csv").open("w", newline="") as file:
            points = curve or [(0, "dev", "exact_match", "", 0.0, 1)]
            loss = [(steps, "train", "loss", "", 0.1, steps)] * bool(steps)
            csv.writer(file).writerows([("step", "split", "metric", "tag", "value", "n"), *points, *loss])
        result = {"steps": steps, "selected_step": steps, "layer_weights": None, "predictions": hashes}
        (run / "result.json").write_text(json.dumps(result))
        return self.plan(model, seed, task)

    def add_seeds(self, model, shares, **more):
        for seed, share in enumerate(shares):
            self.add(model, right_on(share), seed, **more)
        return self

    def plan(self, model, seed, task="q"):
        if [task, model, seed] not in self.study["runs"]:
            self.study["runs"].append([task, model, seed])
        (self.path / "study.json").write_text(json.dumps(self.study))
        return self

    def results(self):
        return read_results(self.path)

    def rows(self, frame):
        return self.results().frame(frame).to_dict("records")


def curve_of(gen, dev=None, n=200, metric="exact_match"):
    """Evaluations up to step 100."""
    return [
        (100 * (at + 1) // len(gen), split, name, "", value, n)
        for at, values in enumerate(zip(dev or [1.0] * len(gen), gen, strict=True))
        for split, name, value in zip(("dev", "gen"), ("exact_match", metric), values, strict=True)
    ]
