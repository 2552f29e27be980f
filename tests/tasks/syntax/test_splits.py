from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import repeat

import pytest

from headstart.infra.errors import InputError
from headstart.tasks.builtin import builtin_task
from headstart.tasks.example import Example
from headstart.tasks.syntax.splits import _new_rows
from headstart.tasks.task import DataSettings

MONOLINGUAL = ["question-en", "question-de", "passive-en", "passive-de", "tense-en"]
ZERO_SHOT = ["question-en-de", "passive-en-de"]
SMALL = {"train_size": 600, "dev_size": 100, "test_size": 200, "gen_size": 300}


@cache
def splits(name, **changes):
    return builtin_task(name).splits(DataSettings(**SMALL | changes))


@pytest.mark.parametrize("name", MONOLINGUAL + ZERO_SHOT)
@pytest.mark.parametrize("seed", [0, 1])
def test_training_rows_fit_both_rules_and_generalisation_rows_separate_them(name, seed):
    task, drawn = builtin_task(name), splits(name, seed=seed)
    _, word_metric, rival_metric = task.headline
    sizes = SMALL | {"challenge_size": SMALL["gen_size"]}
    assert {f"{split}_size": len(rows) for split, rows in drawn.items()} == sizes
    assert len({row.source for rows in drawn.values() for row in rows}) == sum(sizes.values())
    for row in [*drawn["train"], *drawn["dev"], *drawn["test"]]:
        if row.marker == task.markers[0]:
            assert (row.target, row.rivals) == (row.source, {})
        else:
            assert list(row.rivals.values()) == [row.target]
    for row in drawn["gen"]:
        (linear,) = row.rivals.values()
        wrong, right = task.judge(row, linear), task.judge(row, row.target)
        assert (wrong.scores[word_metric], wrong.scores[rival_metric]) == (0, 1)
        assert (right.scores[word_metric], right.scores[rival_metric]) == (1, 0)
        assert (wrong.category, right.category) == (*row.rivals, "correct")


@pytest.mark.parametrize("name", [*MONOLINGUAL, *ZERO_SHOT, "passive-rc-en"])
def test_parsing_a_generated_row_gives_the_same_row(name):
    task = builtin_task(name)
    for rows in splits(name, seed=0).values():
        for row in rows:
            read = task.annotate(replace(row, language="", tags=(), rivals={}))
            assert replace(read, rivals=row.rivals) == row
            assert task.rival_outputs(read) == task.rival_outputs(row)
            assert task.transform(f"{row.source} {row.marker}") == row.target


@pytest.mark.parametrize("name", ["passive-en", "passive-de"])
def test_the_second_noun_is_never_the_object_noun(name):
    for row in splits(name, seed=0)["gen"]:
        words = row.source.split()
        assert words[4] != words[7]


@pytest.mark.parametrize(
    "change", [{"train_size": 50}, {"identity_share": 0.2}, {"disambiguating": 30}, {"identity_share": 0.0}]
)
@pytest.mark.parametrize("name", ["question-en", "passive-en-de"])
def test_training_settings_leave_the_evaluation_splits_alone(name, change):
    for split in ["gen", "challenge"] + ["dev", "test"] * (change != {"identity_share": 0}):
        assert splits(name, **change)[split] == splits(name)[split]


def test_a_smaller_train_is_a_prefix():
    assert splits("question-en", train_size=50)["train"] == splits("question-en")["train"][:50]


@pytest.mark.parametrize(("share", "train", "dev"), [(None, 300, 50), (0.25, 150, 50), (0.0, 0, 0)])
def test_identity_share(share, train, dev):
    drawn = splits("question-en", identity_share=share)
    assert [sum(row.marker == "decl" for row in drawn[split]) for split in ("train", "dev")] == [train, dev]


def test_disambiguating_rows_are_inside_train_and_not_from_gen():
    drawn = splits("question-en", disambiguating=30)
    telling = [row for row in drawn["train"] if row.marker == "quest" and "rc-on-subject" in row.tags]
    assert (len(drawn["train"]), len(telling)) == (600, 30)
    assert telling == [row for row in drawn["train"] if "disambiguating" in row.tags]
    assert not {row.source for row in telling} & {row.source for row in drawn["gen"]}
    with pytest.raises(InputError, match="disambiguating = 601"):
        splits("question-en", disambiguating=601)


@pytest.mark.parametrize(("name", "modifier"), [("question-en-de", "rc"), ("passive-en-de", "pp")])
def test_zero_shot_training_has_no_german_transformation(name, modifier):
    drawn = splits(name, disambiguating=30)
    for split in ("train", "dev"):
        kinds = {(row.language, row.marker == "decl") for row in drawn[split]}
        assert kinds == {("en", True), ("en", False), ("de", True)}
    for split, role in (("test", "object"), ("gen", "subject")):
        for row in drawn[split]:
            assert (row.language, row.marker == "decl") == ("de", False)
            assert f"{modifier}-on-{role}" in row.tags
    assert {row.language for row in drawn["challenge"]} == {"de"}


@pytest.mark.parametrize("name", ZERO_SHOT)
def test_zero_shot_training_is_an_english_set_and_as_many_german_copies(name):
    kinds = Counter((row.language, row.marker == "decl") for row in splits(name)["train"])
    assert kinds == {("de", True): 300, ("en", True): 150, ("en", False): 150}
    assert builtin_task(name).version == "3"


def test_zero_shot_training_has_the_authors_size(monkeypatch):
    """One row of each kind stands for all of them, as drawing 200,000 takes a quarter of a minute."""
    monkeypatch.setattr(
        "headstart.tasks.syntax.splits._new_rows", lambda *kind: repeat(next(_new_rows(*kind)))
    )
    drawn = builtin_task("passive-en-de").splits(DataSettings(dev_size=1, test_size=1, gen_size=1))
    assert Counter(row.language for row in drawn["train"]) == {"en": 100_000, "de": 100_000}


def test_zero_shot_test_rows_have_the_authors_proportions():
    questions = splits("question-en-de")["test"]
    for row in questions:
        auxiliaries = sorted(w for w in row.source.split() if w in ("hat", "haben", "kann", "können"))
        assert auxiliaries in (["hat", "kann"], ["haben", "können"])
    assert sum("pp-on-subject" in row.tags for row in questions) == pytest.approx(100, abs=20)
    assert not any("pp-on-subject" in row.tags for row in splits("passive-en-de")["test"])


def test_a_row_that_only_version_1_of_a_zero_shot_task_had_is_still_judged():
    target = "hat der Hund den Esel , der gelacht hat , genervt ?"
    source, tags = "der Hund hat den Esel , der gelacht hat , genervt .", ("transformed", "rc-on-object")
    row = Example(source, target, "quest", "de", tags, {"move-first": target})
    scores = builtin_task("question-en-de").judge(row, target).scores
    assert [scores[m] for m in ("exact_match", "main_aux", "move_first", "move_first_exact")] == [1, 1, 1, 1]


def test_seeds_differ():
    assert splits("question-en", seed=0)["gen"] != splits("question-en", seed=1)["gen"]
