"""Reading an output folder as a user's program would, from the manual's description of its files."""

import csv
import json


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
