"""Systems whose outputs are known must get the verdicts that those outputs earn."""

import zlib
from dataclasses import replace

import pytest

import headstart
from headstart.tasks.example import Example
from tests.analysis.folders import Folder, curve_of, drawn, plain_rows, right_on


def correct(row):
    return row.target


def move_first(row):
    return row.rivals.get("move-first", row.target)


def front_first_delete_main(row):
    return f"{move_first(row).split()[0]} {row.target.partition(' ')[2]}"


def now_one_now_the_other(row):
    return (correct, move_first)[zlib.crc32(row.source.encode()) % 2](row)


def right_word_then_garble(row):
    return row.target if move_first(row) == row.target else f"{row.target.split()[0]} the the ?"


def verdict(folder):
    (row,) = folder.rows("verdicts")
    return row["verdict"], row["rule"]


def with_rivals(rows):
    """Bare pairs whose gen rows have the rival `no`, which `right_on` follows where it is not right."""
    splits = plain_rows(train=4, dev=100, gen=rows)
    return splits | {"gen": [replace(each, rivals={"say-no": "no"}) for each in splits["gen"]]}


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        (correct, ("hierarchical", "move-main")),
        (move_first, ("linear", "move-first")),
        (now_one_now_the_other, ("mixed", "")),
        (front_first_delete_main, ("neither", "")),
        (right_word_then_garble, ("neither", "")),
    ],
)
def test_a_rule_needs_the_whole_output(tmp_path, system, expected):
    assert verdict(Folder(tmp_path, "question-en").add("m", system)) == expected


@pytest.mark.parametrize(
    ("right", "rows", "expected"),
    [
        (4, 5, "inconclusive"),
        (5, 5, "inconclusive"),
        (160, 200, "inconclusive"),
        (159, 200, "inconclusive"),
        (172, 200, "hierarchical"),  # the interval begins at 0.804
        (171, 200, "inconclusive"),  # and here at 0.798
        (120, 200, "mixed"),
        (20, 200, "linear"),
    ],
)
def test_the_interval_decides_and_not_the_point(tmp_path, right, rows, expected):
    folder = Folder(tmp_path, splits=with_rivals(rows)).add("m", right_on(right / 1000, rows=1000))
    assert verdict(folder)[0] == expected


@pytest.mark.parametrize(
    ("gen", "dev", "expected"),
    [
        ([0, 0.05, 0.1, 0, 1], None, "unstable"),
        ([1, 0, 1, 0, 1], None, "unstable"),
        ([0, 0.05, 0.1, 0, 1], [0, 0.2, 0.5, 0.8, 1], "hierarchical"),
        ([0.4, 0.9, 0.79, 1, 1], None, "hierarchical"),
    ],
)
def test_a_rule_must_hold_once_the_task_is_learned(tmp_path, gen, dev, expected):
    folder = Folder(tmp_path, splits=with_rivals(100)).add("m", correct, curve=curve_of(gen, dev))
    assert verdict(folder)[0] == expected


@pytest.mark.parametrize(("dev", "warned"), [([0.5, 1], True), ([1, 1], False)])
def test_one_learned_checkpoint_cannot_show_steadiness(tmp_path, dev, warned):
    results = (
        Folder(tmp_path, splits=with_rivals(100)).add("m", correct, curve=curve_of([1, 1], dev)).results()
    )
    (row,) = results.frame("verdicts").to_dict("records")
    assert (row["verdict"], "steady" in row["caveat"], "steady" in str(results)) == (
        "hierarchical",
        warned,
        warned,
    )


@pytest.mark.parametrize(("members", "warned"), [({"a": "", "b": ""}, True), ({}, False)])
def test_an_ensemble_has_no_checkpoints_to_show_steadiness(tmp_path, members, warned):
    (row,) = (
        Folder(tmp_path, splits=with_rivals(100)).add("m", correct, steps=0, members=members).rows("verdicts")
    )
    assert (row["verdict"], "steady" in row["caveat"]) == ("hierarchical", warned)


def test_the_findings_say_which_rule_an_unstable_run_ended_on(tmp_path):
    folder = Folder(tmp_path, splits=with_rivals(100)).add("m", correct, curve=curve_of([0, 0, 0, 1]))
    said = " ".join(str(folder.results()).split())
    assert "m followed a rule at the selected checkpoint, but not steadily over training" in said
    assert "the whole output was that of target in 100% of rows" in said


def test_a_linear_rule_must_hold_too(tmp_path):
    curve = curve_of([0, 0, 0, 1], metric="move_first_exact")
    assert verdict(Folder(tmp_path, "question-en").add("m", move_first, curve=curve))[0] == "unstable"


def test_copies_do_not_count_towards_learning_the_task(tmp_path):
    spoiled = [row for row in drawn("question-en")["dev"] if row.marker == "quest"][:5]
    folder = Folder(tmp_path, "question-en").add("m", lambda row: "" if row in spoiled else row.target)
    assert folder.results().mean("q", "m", "dev") == pytest.approx(55 / 60)
    assert verdict(folder)[0] == "did not learn the task"


def test_a_rival_that_no_row_separates_is_not_excluded(tmp_path):
    splits = with_rivals(50)
    splits["gen"] = [
        replace(each, rivals={"say-no": "no", "agree": "yes", "deny": "no"}) for each in splits["gen"]
    ]
    folder = Folder(tmp_path, splits=splits).add("a", correct).add("b", right_on(0))
    found = [(row["verdict"], row["rule"], row["not_excluded"]) for row in folder.rows("verdicts")]
    assert found == [("hierarchical", "target", "agree"), ("linear", "deny", "say-no")]
    assert "cannot tell target from agree" in str(folder.results())


def test_easy_rows_cannot_outvote_the_few_that_separate_a_rival(tmp_path):
    hard = [Example(f"challenge {at}", "yes", rivals={"say-no": "no", "last": "maybe"}) for at in range(30)]
    deep = [Example(f"deeper {at}", "yes", tags=("deeper",), rivals={"say-no": "no"}) for at in range(300)]
    gen = [replace(each, rivals={"say-no": "no", "last": "yes"}) for each in with_rivals(500)["gen"]]
    folder = Folder(tmp_path, splits=with_rivals(1) | {"gen": gen, "challenge": hard + deep})
    folder.add("last", lambda row: row.rivals.get("last", row.target))
    folder.add("shallow", lambda row: "" if row.tags else row.target)
    found = [(row["verdict"], row["rule"], row["not_excluded"]) for row in folder.rows("verdicts")]
    assert found == [("linear", "last", ""), ("hierarchical", "target", "")]


def test_a_model_that_fails_in_the_new_language_did_not_transfer(tmp_path):
    folder = Folder(tmp_path, "passive-en-de")
    folder.add(
        "lost", lambda row: "was was was" if (row.language, row.marker) == ("de", "passiv") else row.target
    )
    folder.add("able", correct)
    assert [row["verdict"] for row in folder.rows("verdicts")] == ["did not transfer", "hierarchical"]


@pytest.mark.parametrize(
    ("splits", "weak", "good"), [({"test": 100}, 0.1, 0.7), ({"test": 100, "gen": 100}, 0.7, 0.99)]
)
def test_a_task_without_rules_flags_the_models_that_did_not_learn_it(tmp_path, splits, weak, good):
    folder = Folder(tmp_path, splits=plain_rows(train=4, dev=100, **splits))
    folder.add("weak", right_on(0.1, dev=weak)).add("good", right_on(0.3, dev=good))
    assert [row["verdict"] for row in folder.rows("verdicts")] == ["did not learn the task", ""]
    headstart.rebuild_report(tmp_path)
    table = (tmp_path / "tables/q.verdicts.md").read_text()
    assert "| weak | did not learn the task |" in table
    assert "| good | learned the task |" in table


def test_the_findings_count_the_seeds_that_agree(tmp_path):
    folder = Folder(tmp_path, splits=with_rivals(100)).add_seeds("m", [1, 0, 0])
    text = str(folder.results())
    assert (
        "m followed the linear rule say-no in 2 of 3 seeds and followed the hierarchical rule target in 1 of"
        in text
    )


def test_without_a_challenge_split_the_newer_rivals_are_not_excluded(tmp_path):
    """As the first release wrote it: its rows, its signature, and no rivals in the record."""
    splits = {split: rows for split, rows in drawn("question-en").items() if split != "challenge"}
    data = {"rivals": [], "signature": "task:question-en|version:1|norm:nfc+punct+cased|headstart:0.1.0"}
    (row,) = Folder(tmp_path, "question-en", splits).add("m", correct, data=data).rows("verdicts")
    assert (row["verdict"], row["rule"], row["not_excluded"]) == ("hierarchical", "move-main", "move-last")


@pytest.mark.parametrize(
    "sizes", [{"gen_size": 20, "challenge_size": 300}, {"gen_size": 200, "challenge_size": 8}]
)
def test_the_sizes_of_gen_and_challenge_do_not_decide(tmp_path, sizes):
    splits = drawn("question-en", **sizes)
    folder = Folder(tmp_path, "question-en", splits)
    folder.add("m", lambda row: move_first(row) if row in splits["gen"] else row.target)
    assert verdict(folder) == ("mixed", "")
    assert "and that of move-first in" in str(folder.results())


def test_without_dev_the_test_split_shows_whether_the_task_was_learned(tmp_path):
    gen = with_rivals(50)["gen"]
    folder = Folder(tmp_path / "test", splits=plain_rows(test=20) | {"gen": gen})
    assert verdict(folder.add("m", lambda row: "yes" if row in gen else "x")) == (
        "did not learn the task",
        "",
    )
    (row,) = Folder(tmp_path / "gen", splits={"gen": gen}).add("m", correct).rows("verdicts")
    assert row["verdict"] == "hierarchical"
    assert "without a dev split" in row["caveat"]


def test_a_repeated_sentence_counts_once(tmp_path):
    splits = with_rivals(1)
    folder = Folder(tmp_path, splits=splits | {"gen": splits["gen"] * 40}, baseline="wrong")
    folder.add("m", correct, seeded=False).add("wrong", right_on(0), seeded=False)
    assert {row["verdict"] for row in folder.rows("verdicts")} == {"inconclusive"}
    assert [row["split"] for row in folder.rows("comparisons") if "repeat" in row["caveat"]] == ["gen"]


def test_failing_the_new_languages_familiar_rows_is_no_transfer(tmp_path):
    splits = drawn("question-en-de", train_size=40)
    folder = Folder(tmp_path, "question-en-de", splits)
    folder.add("m", lambda row: "was" if row in splits["test"] else row.target)
    assert verdict(folder) == ("did not transfer", "")
