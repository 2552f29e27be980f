import json
from pathlib import Path

import pytest

from headstart.files import read_examples
from headstart.tasks.builtin import builtin_task
from headstart.tasks.example import Example
from headstart.tasks.parsing import datasets
from headstart.tasks.task import DataSettings
from tests.tasks.parsing.loopback import serving

EXAMPLES = Path(__file__).parents[3] / "examples" / "parsing"
SYSTEMS = ("seq2seq", "elmo_seq2seq", "openai_seq2seq", "bert_base_seq2seq", "bert_large_seq2seq")


@pytest.fixture
def load(shared, monkeypatch):
    monkeypatch.setenv("HEADSTART_DATA", str(shared))
    return lambda name: builtin_task(name).splits(DataSettings())


@pytest.mark.parametrize(
    ("name", "sizes", "seen", "malformed"),
    [("atis", [4434, 491, 448], 94, 0), ("geo", [480, 119, 280], 104, 1), ("jobs", [399, 100, 140], 65, 1)],
)
def test_the_corpora_have_their_published_shape(load, name, sizes, seen, malformed):
    task = builtin_task(name)
    splits = task.tag_splits(load(name))
    assert [len(splits[split]) for split in ("train", "dev", "test")] == sizes
    tags = [example.tags for example in splits["test"]]
    assert (tags.count(("seen",)), tags.count(("unseen",))) == (seen, sizes[2] - seen)
    for split, rows in splits.items():
        broken = sum(not task.judge(row, row.target).scores["well_formed"] for row in rows)
        assert broken == (malformed if split == "train" else 0)


@pytest.mark.parametrize(
    ("name", "counts"), [("geo", [193, 212, 215, 212, 205]), ("jobs", [100, 109, 117, 116, 113])]
)
def test_the_blogs_predictions_give_the_blogs_counts(load, shared, name, counts):
    task, rows = builtin_task(name), load(name)["test"]
    found = []
    for system in SYSTEMS:
        lines = (shared / "predictions" / name / f"{system}.jsonl").read_text().splitlines()
        predictions = [" ".join(json.loads(line)["predicted_tokens"]) for line in lines]
        found.append(
            sum(task.judge(*pair).scores["exact_match"] for pair in zip(rows, predictions, strict=True))
        )
    assert found == counts


@pytest.mark.parametrize(("name", "folder"), [("atis", "atis"), ("geo", "geoquery"), ("jobs", "jobqueries")])
def test_a_download_fills_the_cache(shared, tmp_path, monkeypatch, name, folder):
    files = {path.name: path.read_bytes() for path in (shared / name).iterdir()}
    monkeypatch.setenv("HEADSTART_DATA", str(tmp_path))
    with serving({f"/{folder}/{file}": content for file, content in files.items()}) as server:
        monkeypatch.setattr(datasets, "BASE_URL", server.url)
        assert list(builtin_task(name).splits(DataSettings())) == ["train", "dev", "test"]
    assert {file: (tmp_path / name / file).read_bytes() for file in files} == files


def test_tags_follow_the_training_rows_given():
    task = datasets.ParsingTask("geo")
    test = [Example("one", "a", tags=("short",)), Example("two", "b")]
    first = task.tag_splits({"train": [Example("one", "other")], "test": test})
    assert [row.tags for row in first["test"]] == [("short", "seen"), ("unseen",)]
    assert first["train"][0].tags == ()
    second = task.tag_splits({**first, "train": [Example("two", "b")]})
    assert [row.tags for row in second["test"]] == [("short", "unseen"), ("seen",)]
    assert task.tag_splits({"test": test}) == {"test": test}


def test_the_example_corpus_borrows_metrics_without_a_download(monkeypatch):
    monkeypatch.delattr(datasets, "fetch")
    task = datasets.ParsingTask("geo")
    splits = task.tag_splits(
        {name: read_examples(EXAMPLES / f"{name}.tsv") for name in ("train", "dev", "test")}
    )
    assert {row.tags for row in splits["test"]} == {("seen",), ("unseen",)}
    known = {symbol for row in splits["train"] for symbol in row.target.split()}
    for row in (row for rows in splits.values() for row in rows):
        assert task.judge(task.annotate(row), row.target).scores["well_formed"]
        assert known.issuperset(row.target.split())
