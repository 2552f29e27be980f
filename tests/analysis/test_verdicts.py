"""Systems whose outputs are known must get the verdicts that those outputs earn."""

import re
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
        (front_first_delete_main, ("linear", "move-first")),
        (right_word_then_garble, ("hierarchical", "move-main")),
        (lambda row: row.target if move_first(row) == row.target else row.source, ("neither", "")),
    ],
)
def test_the_verdict_names_the_choice(tmp_path, system, expected):
    assert verdict(Folder(tmp_path, "question-en").add("m", system)) == expected


@pytest.mark.parametrize(
    ("right", "rows", "expected"),
    [
        (4, 5, "inconclusive"),
        (5, 5, "inconclusive"),
        (10, 10, "inconclusive"),  # the interval begins at 0.69
        (11, 11, "hierarchical"),  # and here at 0.72
        (160, 200, "hierarchical"),
        (159, 200, "mixed"),
        (120, 200, "mixed"),
        (20, 200, "linear"),
    ],
)
def test_a_rule_needs_four_rows_in_five_and_enough_rows(tmp_path, right, rows, expected):
    folder = Folder(tmp_path, splits=with_rivals(rows)).add("m", right_on(right / 1000, rows=1000))
    assert verdict(folder)[0] == expected


def described(folder):
    (row,) = folder.rows("verdicts")
    return row["description"]


def test_the_sentence_gives_the_choice_and_the_whole_outputs(tmp_path):
    def copy_first(row):
        return (
            row.target
            if move_first(row) == row.target
            else f"{move_first(row).split()[0]} {row.source[:-1]}?"
        )

    (row,) = Folder(tmp_path, "question-en").add("m", copy_first).rows("verdicts")
    assert list(row)[3:] == "verdict rule not_excluded caveat choice low high whole description".split()  # noqa: SIM905
    assert [row[key] for key in ("choice", "low", "high", "whole")] == pytest.approx(
        [1, 0.025 ** (1 / 120), 1, 0]
    )
    assert row["description"] == (
        "Linear. It fronts the first auxiliary in 100% [96, 100] of sentences, and 0% of its outputs are wholly "
        "right. Its commonest edit copies the first Aux to the front, deletes nothing (100% of gen)."
    )


@pytest.mark.parametrize(
    ("gen", "dev", "said"),
    [
        ([0, 0.05, 0.1, 0, 1], None, "held from step 100"),
        ([0.1, 1], None, "held from step 100"),
        ([0.1, 0.4, 0.9, 0.79, 1], None, "held from step 60"),
        ([1, 1, 1, 1, 1], [0, 0.2, 0.5, 0.95, 1], "held from step 80"),
        ([1, 0, 1, 1, 1], None, "held from step 60"),
        ([1, 0, 1, 0, 1], None, "Unstable, hierarchical"),
    ],
)
def test_a_rising_curve_gives_a_step_and_only_a_fall_is_unstable(tmp_path, gen, dev, said):
    curve = curve_of(gen, dev, metric="target_choice")
    folder = Folder(tmp_path, splits=with_rivals(100)).add("m", correct, curve=curve)
    assert said in described(folder)
    assert verdict(folder) == ("hierarchical" if "held" in said else "unstable", "target")


@pytest.mark.parametrize(("system", "metric"), [(move_first, "move_first"), (correct, "main_aux")])
def test_an_older_curve_is_read_by_its_one_word_metric(tmp_path, system, metric):
    curve = curve_of([0, 1, 1, 1], metric=metric)
    assert "held from step 50" in described(Folder(tmp_path, "question-en").add("m", system, curve=curve))


def test_choices_that_were_traced_only_after_an_upgrade_are_not_averaged(tmp_path):
    later = [(step, "gen", "move_first_choice", "", 1.0, 200) for step in (75, 100)]
    curve = [*curve_of([0, 1, 1, 1], metric="move_first"), *later]
    folder = Folder(tmp_path, "question-en").add("m", move_first, curve=curve)
    assert "held from step 50" in described(folder)
    assert "move_first_choice" not in {row["metric"] for row in folder.rows("curves")}


def test_a_mixed_run_names_its_leaning_and_its_exception(tmp_path):
    def first_unless_the_clause_is_intransitive(row):
        return row.target if re.match(r"\S+ \S+ (that|who) ha\S+ \S+ ha", row.source) else move_first(row)

    splits = {name: rows for name, rows in drawn("question-en", gen_size=200).items() if name != "challenge"}
    folder = Folder(tmp_path, "question-en", splits).add("m", first_unless_the_clause_is_intransitive)
    assert verdict(folder) == ("mixed", "move-first")
    assert described(folder).startswith("Mixed, leaning linear. It fronts the first auxiliary in 6")
    assert "On gen where the RC in the main NP is Rel Aux V, 0 of" in described(folder)


@pytest.mark.parametrize(("right", "expected"), [(0, "mixed"), (20, "mixed"), (21, "hierarchical")])
def test_most_rows_of_each_structure_need_the_right_choice(tmp_path, right, expected):
    deep = [Example(f"deeper {at}", "yes", tags=("deeper",), rivals={"say-no": "no"}) for at in range(40)]
    splits = with_rivals(400)
    folder = Folder(tmp_path, splits=splits | {"gen": splits["gen"] + deep})
    folder.add("m", lambda row: "no" if row in deep[right:] else "yes")
    assert verdict(folder) == (expected, "target")
    assert (f"On rows tagged deeper, {right} of 40" in described(folder)) == (expected == "mixed")


def test_training_rows_that_show_the_answer_are_named(tmp_path):
    data = {"settings": {"disambiguating": 400}}
    said = str(Folder(tmp_path, "question-en").add("m", correct, data=data).results())
    assert "Training on q showed the answer: 400 of its rows tell the rules apart" in said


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
    gen = [replace(each, rivals={"say-no": "no", "last": "yes"}) for each in with_rivals(500)["gen"]]
    folder = Folder(tmp_path, splits=with_rivals(1) | {"gen": gen, "challenge": hard})
    folder.add("last", lambda row: row.rivals.get("last", row.target))
    folder.add("shallow", lambda row: "" if row in hard[10:] else row.target)
    found = [(row["verdict"], row["rule"], row["not_excluded"]) for row in folder.rows("verdicts")]
    assert found == [("linear", "last", ""), ("mixed", "target", "")]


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
    assert "m: Its seeds split. Linear in 2 of 3 seeds. It makes the choice of say-no in 100% of" in text
    assert "Hierarchical in 1 of 3 seeds." in text


def test_without_a_challenge_split_the_newer_rivals_are_not_excluded(tmp_path):
    """As the first release wrote it: its rows, its signature, and no rivals in the record."""
    splits = {split: rows for split, rows in drawn("question-en").items() if split != "challenge"}
    data = {"rivals": [], "signature": "task:question-en|version:1|norm:nfc+punct+cased|headstart:0.1.0"}
    (row,) = Folder(tmp_path, "question-en", splits).add("m", correct, data=data).rows("verdicts")
    assert (row["verdict"], row["rule"]) == ("hierarchical", "move-main")
    assert row["not_excluded"].startswith("move-last;shortcut: act on the ")


@pytest.mark.parametrize(
    "sizes", [{"gen_size": 20, "challenge_size": 300}, {"gen_size": 200, "challenge_size": 8}]
)
def test_the_sizes_of_gen_and_challenge_do_not_decide(tmp_path, sizes):
    splits = drawn("question-en", **sizes)
    folder = Folder(tmp_path, "question-en", splits)
    folder.add("m", lambda row: move_first(row) if row in splits["gen"] else row.target)
    assert verdict(folder)[0] == "mixed"
    assert re.search(r"On (gen|challenge), 0 of \d+ outputs have that choice", described(folder))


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
    said = folder.rows("verdicts")[0]["description"]
    assert "100% of its outputs are wholly right. On test, 0% are right." in said


def test_a_model_that_did_not_transfer_is_said_to_do_what_it_does(tmp_path):
    folder = Folder(tmp_path, "question-en-de")
    folder.add("m", lambda row: row.source if row.language == "de" else row.target)
    (row,) = folder.rows("verdicts")
    assert (row["verdict"], float(row["choice"]), float(row["whole"])) == ("did not transfer", 0, 0)
    assert "Its commonest edit returns the input (100% of gen)." in row["description"]


def test_a_gap_in_the_choice_is_given_where_neither_model_gets_a_whole_output_right(tmp_path):
    folder = Folder(tmp_path, "question-en", baseline="first")
    text = str(folder.add("main", right_word_then_garble).add("first", move_first).results())
    assert "main scored +0.0 points of gen exact_match against first" in text
    assert "for these runs only. On gen main_aux, the gap is +100.0 points [" in text
