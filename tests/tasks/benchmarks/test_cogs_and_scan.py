from collections import Counter

import pytest

import headstart
from headstart.tasks.benchmarks import cogs, scan
from headstart.tasks.loading import TaskSource, load_splits, locate, open_task, read_split
from headstart.tasks.task import DataSettings
from tests.tasks.parsing.loopback import serving


@pytest.fixture
def load(shared, monkeypatch):
    monkeypatch.setenv("HEADSTART_DATA", str(shared))
    return lambda name, **sizes: load_splits(
        open_task(name), TaskSource(name, settings=DataSettings(**sizes))
    )


def sizes(splits):
    return {name: len(rows) for name, rows in splits.items()}


def test_cogs_has_its_published_shape_as_a_task_and_as_a_folder(load, shared):
    splits, folder = load("cogs"), load_splits(open_task(None), locate("./cogs", shared))
    assert sizes(splits) == sizes(folder) == {"train": 24155, "dev": 3000, "test": 3000, "gen": 21000}
    tags = Counter(tag for row in splits["gen"] for tag in row.tags)
    assert (tags.pop("lexical"), tags.pop("structural")) == (18000, 3000)
    assert list(tags.values()) == [1000] * 21


def test_a_sample_of_cogs_has_each_case_equally_often(load):
    assert list(Counter(row.tags for row in load("cogs", gen_size=210)["gen"]).values()) == [10] * 21


@pytest.mark.parametrize(
    ("name", "train", "test", "jumps"),
    [
        ("scan-simple", 16728, 4182, None),
        ("scan-length", 16990, 3920, None),
        ("scan-jump", 14670, 7706, 1467),
    ],
)
def test_scan_has_its_published_shape_and_a_dev_split_from_train(load, name, train, test, jumps):
    splits = load(name)
    assert sizes(splits) == {"train": train - 1000, "dev": 1000, "test": test}
    assert not {row.source for row in splits["dev"]} & {row.source for row in splits["train"]}
    if jumps:
        assert sum(row.source == "jump" for row in splits["train"]) == jumps


@pytest.mark.parametrize(
    ("name", "module", "address"),
    [
        ("cogs", cogs, "/"),
        ("scan-simple", scan, "/simple_split/"),
        ("scan-length", scan, "/length_split/"),
        ("scan-jump", scan, "/add_prim_split/"),
    ],
)
def test_a_download_fills_the_cache(shared, tmp_path, monkeypatch, name, module, address):
    folder = name.partition("-")[0]
    monkeypatch.setenv("HEADSTART_DATA", str(tmp_path))
    monkeypatch.setattr(module, "read_examples", lambda path, **options: path.read_bytes())
    with serving({address + path.name: path.read_bytes() for path in (shared / folder).iterdir()}) as server:
        monkeypatch.setattr(module, "BASE_URL", server.url)
        splits = open_task(name).splits(DataSettings())
    assert set(splits.values()) == {server.files[path] for path in server.sent}
    assert {path.name for path in (tmp_path / folder).glob("[!.]*")} <= module.SHA256.keys()


def test_any_systems_output_is_scored_by_case_and_by_kind(tmp_path):
    gold, pred = tmp_path / "gen.tsv", tmp_path / "out.txt"
    gold.write_text("A b c .\tb ( x _ 1 )\tpp_recursion\nA d e .\td . agent ( x _ 1 )\tactive_to_passive\n")
    pred.write_text("wrong\nd.agent ( x _ 1 )\n")
    by_tag = headstart.score(gold, pred, task="cogs")["systems"][0]["by_tag"]
    assert {tag: scores["exact_match"]["value"] for tag, scores in by_tag.items()} == {
        "pp_recursion": 0,
        "structural": 0,
        "active_to_passive": 1,
        "lexical": 1,
    }


@pytest.mark.parametrize("form", ["tsv", "jsonl"])
def test_written_rows_of_cogs_keep_their_cases(load, tmp_path, form):
    headstart.write_data("cogs", tmp_path, format=form, settings={"train_size": 9, "gen_size": 21})
    assert read_split(open_task("cogs"), tmp_path / f"gen.{form}") == load("cogs", gen_size=21)["gen"]
