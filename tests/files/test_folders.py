import pytest

from headstart.files import find_splits
from headstart.infra.errors import InputError

CLUTTER = ["README.md", "README", "LICENSE.txt", ".DS_Store", "~$train.xlsx", "make_test.py", "notes.txt"]


@pytest.mark.parametrize(
    "expected",
    [
        {"train": "train.tsv", "dev": "val.tsv", "test": "Test.TSV", "long": "long.tsv"},
        {"train": "my.data.train", "dev": "my.data.valid", "gen": "my.data.gen", "hard": "my.data.hard"},
        {"train": "x_train.csv", "dev": "x_validation.csv", "test": "x_test.csv", "test-b": "x_test_b.csv"},
        {"train": "train_100k.txt", "gen-deep": "gen_deep.txt", "gen-long": "gen_long.txt"},
    ],
)
def test_usual_names(save, tmp_path, expected):
    for name in [*expected.values(), *CLUTTER]:
        save(name, "a\tb\n")
    assert list(find_splits(tmp_path).items()) == [(s, (tmp_path / n, None)) for s, n in expected.items()]


def test_parallel_files(save, tmp_path):
    train = save("train.src", "a\n"), save("train.tgt", "b\n")
    dev = save("src-val.txt", "a\n"), save("tgt-val.txt", "b\n")
    assert find_splits(tmp_path) == {"train": train, "dev": dev}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["dev.tsv", "val.tsv"], "dev.tsv and val.tsv could each be the dev split"),
        (["a.train", "b.train"], "a.train and b.train could each be the train split"),
        (["train-00000-of-00002.tsv", "train-00001-of-00002.tsv"], "Join them if they are its parts"),
        (["train.src"], "the other is missing"),
        (["pairs.tsv"], "no file is named for a split"),
    ],
)
def test_refusals(save, tmp_path, names, message):
    for name in names:
        save(name, f"{name}\tb\n")
    with pytest.raises(InputError, match=message):
        find_splits(tmp_path)


def test_twins_with_the_same_rows_are_one_split(shared):
    folder = shared / "syntax/question-de"
    assert find_splits(folder) == {
        split: (folder / f"question_have_can.de.{split}", None) for split in ("dev", "test", "gen")
    }


def test_a_second_training_set_and_notes_are_left_out_with_a_notice(save, tmp_path, caplog):
    for name in ["train.tsv", "train_100.tsv", "dev.tsv", "test.tsv", "case_notes.json", "test_stats.csv"]:
        save(name, "a\tb\n")
    assert list(find_splits(tmp_path)) == ["train", "dev", "test"]
    assert "left out case_notes.json, test_stats.csv, train_100.tsv" in caplog.text


def test_the_names_that_hugging_face_gives(save, tmp_path):
    files = [save(f"{split}-00000-of-00001.parquet", "") for split in ("train", "validation")]
    assert find_splits(tmp_path) == {"train": (files[0], None), "dev": (files[1], None)}
