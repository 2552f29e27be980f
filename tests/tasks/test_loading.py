from collections import Counter

import pytest

from headstart.infra.errors import InputError
from headstart.study.task_tables import check_name, task_variants_of
from headstart.tasks.example import Example
from headstart.tasks.loading import load_splits, open_task, sample


@pytest.fixture
def load(tmp_path):
    """Load the splits of a study's task table, after writing the given files."""

    def call(table, **files):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        ((_, source, _),) = task_variants_of("mine", table, tmp_path)
        return load_splits(open_task(source.use), source)

    return call


def numbered(count):
    return "".join(f"s{at}\tt{at}\n" for at in range(count))


def test_a_repeated_source_stays_in_train_and_exactly_dev_size_rows_leave(load):
    rows = numbered(30) + "jump\tJUMP\n" * 30
    splits = load({"train": "a", "dev_size": 20}, a=rows)
    assert (len(splits["train"]), len(splits["dev"])) == (40, 20)
    assert sum(row.source == "jump" for row in splits["train"]) == 30
    assert not {row.source for row in splits["dev"]} & {row.source for row in splits["train"]}
    with pytest.raises(InputError, match="only 30 of the 60 train rows"):
        load({"train": "a", "dev_size": 31}, a=rows)


def test_the_held_out_rows_are_those_of_the_first_release(load):
    splits = load({"train": "a", "dev_size": 3, "train_size": 2}, a=numbered(20))
    assert [row.source for name in ("dev", "train") for row in splits[name]] == [
        "s2",
        "s16",
        "s19",
        "s5",
        "s7",
    ]


def test_files_without_train_are_added_to_the_tasks_own_splits(load):
    sizes = {f"{split}_size": 10 for split in ("train", "dev", "test", "gen")}
    own = load({"use": "question-en", **sizes})
    row = "the yak has eaten . quest\thas the yak eaten ?\n"
    splits = load({"use": "question-en", "splits": {"mine": "a"}, **sizes}, a=row)
    assert [example.target for example in splits.pop("mine")] == ["has the yak eaten ?"]
    assert splits == own
    assert list(load({"use": "question-en", "train": "a"})) == ["train"]


def test_a_study_gives_columns_and_encoding(load):
    table = {"train": "a.csv", "columns": {"source": "NL", "target": 3}, "encoding": "cp1254"}
    assert load(table, **{"a.csv": "ID,NL,MR\n1,ağaç,x\n".encode("cp1254")}) == {
        "train": [Example("ağaç", "x")]
    }
    with pytest.raises(InputError, match=r"tasks\.mine: There is no encoding 'cp9'"):
        load(table | {"encoding": "cp9"})
    with pytest.raises(InputError, match=r"tasks\.mine\.encoding is about files"):
        load({"use": "geo", "encoding": "utf-8"})


def test_names():
    for name in ("काल", "हिन्दी", "a.b-c_d", "_", "x" * 200):
        check_name(name, "tasks")
    for name in ("", "..", "a/b", "a b", "-a", "a.", "a\n"):
        with pytest.raises(InputError, match="Use letters"):
            check_name(name, "tasks")
    for name in ("x" * 230, "क" * 80):
        with pytest.raises(InputError, match="the limit is 200"):
            check_name(name, "tasks")


def test_a_sample_by_tag_keeps_the_shares_and_is_part_of_a_larger_one():
    rows = [
        Example(f"{tag}{at}", "", tags=(tag,))
        for tag, n in {"a": 60, "b": 30, "c": 10}.items()
        for at in range(n)
    ]
    samples = [sample(rows, size, "gen", 0, by_tag=True) for size in range(101)]
    for tens in range(1, 11):
        assert Counter(row.tags[0] for row in samples[10 * tens]) == {"a": 6 * tens, "b": 3 * tens, "c": tens}
    assert all(set(samples[size]) < set(samples[size + 1]) for size in range(100))
    assert samples[50] != sample(rows, 50, "gen", 1, by_tag=True)
