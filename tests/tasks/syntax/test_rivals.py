"""The rival rules and the `challenge` split. The string rules here use no grammar and no tree."""

import re
from collections import Counter
from functools import cache

import pytest

from headstart.tasks.builtin import builtin_task
from headstart.tasks.checks import check_data
from headstart.tasks.example import Example
from headstart.tasks.task import DataSettings, Task

AUXILIARY = re.compile(r"(has|have)(n't)?|hat|haben|kann|können")
PAIRS = [("rc", "rc"), ("pp", "rc"), ("rc", "pp")]
TASKS = {
    "question-en": ("move-main", "move-first", "move-last"),
    "question-de": ("move-main", "move-first", "move-last"),
    "question-en-de": ("move-main", "move-first", "move-last"),
    "passive-en": ("move-object", "move-second", "swap-at-verb"),
    "passive-de": ("move-object", "move-second", "swap-at-verb"),
    "passive-en-de": ("move-object", "move-second", "swap-at-verb"),
    "passive-rc-en": ("move-object", "move-second", "swap-at-verb"),
    "tense-en": ("agree-subject", "agree-recent", "agree-first-noun"),
}


@cache
def splits(name, **changes):
    settings = {"train_size": 1500, "dev_size": 200, "test_size": 10, "gen_size": 200}
    return builtin_task(name).splits(DataSettings(**settings | changes))


def move_last(source):
    words = source.split()[:-1]
    last = max(at for at, word in enumerate(words) if AUXILIARY.fullmatch(word))
    return " ".join([words.pop(last), *words, "?"])


def swap_at_verb(source):
    before, verb, after = re.fullmatch(r"(.*?) (\w+ed) (.*) \.", source).groups()
    noun = re.search(r"(?:the|some|my|your|our|her) (\w+)", after)[1]
    plural = noun.endswith("s") and noun not in ("walrus", "tyrannosaurus")
    return f"{after} {'were' if plural else 'was'} {verb} by {before} ."


def mean(name, split, rule, metric):
    task, rows = builtin_task(name), [row for row in splits(name)[split] if "transformed" in row.tags]
    return sum(task.judge(row, rule(row.source)).scores[metric] for row in rows) / len(rows)


@pytest.mark.parametrize("name", TASKS)
def test_every_transformed_row_has_each_rivals_output_and_metrics(name):
    task = builtin_task(name)
    assert (task.rule, *task.rivals) == TASKS[name]
    for row in (row for rows in splits(name).values() for row in rows[:30]):
        outputs = task.rival_outputs(row)
        assert set(outputs) == (set() if "identity" in row.tags else set(task.rivals))
        for rule, output in outputs.items():
            scores, metric = task.judge(row, output).scores, rule.replace("-", "_")
            assert (scores[metric], scores[f"{metric}_exact"]) == (1, 1)
            assert task.judge(row, row.target).scores[f"{metric}_exact"] == (output == row.target)


@pytest.mark.parametrize("name", ["question-en", "question-de"])
def test_move_last_passes_gen_and_fails_challenge(name):
    assert mean(name, "gen", move_last, "exact_match") == 1
    assert 0.6 < mean(name, "dev", move_last, "exact_match") < 0.9
    assert mean(name, "challenge", move_last, "exact_match") < 0.3
    for split in ("dev", "gen", "challenge"):
        assert mean(name, split, move_last, "move_last_exact") == 1


@pytest.mark.parametrize(("name", "accuracy"), [("passive-en", 1), ("passive-rc-en", 0)])
def test_only_relative_clauses_expose_swap_at_verb(name, accuracy):
    assert mean(name, "dev", swap_at_verb, "exact_match") == 1
    for split in ("gen", "challenge"):
        assert mean(name, split, swap_at_verb, "exact_match") == accuracy
        assert mean(name, split, swap_at_verb, "object_noun") == accuracy
        assert mean(name, split, swap_at_verb, "swap_at_verb_exact") == 1


@pytest.mark.parametrize(
    ("source", "correct", "rival"),
    [
        (
            "near the yaks my zebra by our newts slept .",
            "near the yaks my zebra by our newts sleeps .",
            "near the yaks my zebra by our newts sleep .",
        ),
        (
            "the yak that my newts amused slept .",
            "the yak that my newts amuse sleeps .",
            "the yak that my newts amuses sleeps .",
        ),
    ],
)
def test_agree_first_noun(source, correct, rival):
    task = builtin_task("tense-en")
    assert (task.transform(source), task.transform(source, "agree-first-noun")) == (correct, rival)


@pytest.mark.parametrize("name", TASKS)
def test_challenge_separates_the_rivals_with_the_words_of_train(name):
    task, drawn = builtin_task(name), splits(name)
    sometimes_right = set(task.rivals[1:]) - {"swap-at-verb" * (name == "passive-rc-en")}
    known = {word for row in drawn["train"] for word in f"{row.source} {row.target}".split()}
    for row in drawn["challenge"]:
        assert set(row.rivals) == set(task.rivals)
        assert {rule for rule, output in row.rivals.items() if output == row.target} <= sometimes_right
        assert known.issuperset(row.source.split())
    if not name.endswith("en-de"):  # There, the German passive's own words are never trained on.
        assert {each.status for each in check_data(task, drawn) if each.check != "shortcut"} == {"pass"}


NESTED = {f"{inner}-in-{role}-{outer}" for role in ("subject", "object") for inner, outer in PAIRS}


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("question-en", NESTED),
        ("question-de", NESTED),
        ("passive-rc-en", NESTED),
        ("passive-en", {"pp-in-subject-pp", "pp-in-object-pp"}),
        ("tense-en", NESTED | {"pp-in-subject-pp", "subject-not-first"}),
    ],
)
def test_challenge_combines_the_grammars_modifiers(name, tags):
    drawn = splits(name)
    found = Counter(tag for row in drawn["challenge"] for tag in row.tags)
    assert min(found[tag] for tag in tags) >= 5
    assert all(("deeper" in row.tags) == any("-in-" in tag for tag in row.tags) for row in drawn["challenge"])
    assert not any("deeper" in row.tags for row in drawn["train"] + drawn["gen"])


def test_spelling_does_not_give_the_main_auxiliary_away():
    rows = splits("question-en")["challenge"]
    alone = [row.source.split().count(row.target.split()[0]) == 1 for row in rows]
    assert 0.2 < sum(alone) / len(rows) < 0.7
    like_first = [
        next(filter(AUXILIARY.fullmatch, row.source.split())) == row.target.split()[0] for row in rows
    ]
    assert like_first == ["first-aux-alike" in row.tags for row in rows]
    assert 0.1 < sum(like_first) / len(rows) < 0.35


def test_challenge_size_changes_no_other_split():
    usual, shorter = splits("question-en"), splits("question-en", challenge_size=7)
    assert shorter == usual | {"challenge": usual["challenge"][:7]}


def test_an_extra_rival_names_the_error():
    task = builtin_task("question-en")
    assert {
        task.judge(row, move_last(row.source)).category for row in splits("question-en")["challenge"]
    } == {"move-last", "correct"}
    row = Example(
        "the yak has amused my newt that hasn't read .", "has the yak amused my newt that hasn't read ?"
    )
    assert task.judge(task.annotate(row), move_last(row.source)).category == "move-last"
    row = Example("the yak that my newts amused slept .", "the yak that my newts amuse sleeps .")
    assert (
        builtin_task("tense-en").judge(row, "the yak that my newts amuses sleeps .").category
        == "agree-first-noun"
    )


@pytest.mark.parametrize(
    ("moved", "follows"),
    [("meine Hunde", 1), ("meine Hunden", 1), ("meinen Hunden", 1), ("deine Hunde", 0), ("meine Hund", 0)],
)
def test_german_move_second_counts_with_the_phrase_left_in_the_dative(moved, follows):
    row = Example(
        "der Esel bei meinen Hunden nervte den Pfau .",
        "der Pfau wurde von dem Esel bei meinen Hunden genervt .",
    )
    scores = builtin_task("passive-de").judge(row, f"{moved} wurden von dem Esel genervt .").scores
    assert (scores["move_second_exact"], scores["move_second"]) == (follows, moved != "meine Hund")


def test_an_object_left_in_the_accusative_follows_no_rule():
    row = Example("der Esel nervte den Pfau .", "der Pfau wurde von dem Esel genervt .")
    scores = builtin_task("passive-de").judge(row, "den Pfau wurde von dem Esel genervt .").scores
    assert (scores["exact_match"], scores["move_second_exact"], scores["swap_at_verb_exact"]) == (0, 0, 0)


def test_fronting_the_first_auxiliary_and_deleting_the_main_one_follows_no_rule():
    row = Example("the yak that hasn't read has eaten .", "has the yak that hasn't read eaten ?")
    scores = builtin_task("question-en").judge(row, "hasn't the yak that hasn't read eaten ?").scores
    assert (scores["exact_match"], scores["move_first_exact"], scores["move_last_exact"]) == (0, 0, 0)
    assert scores["move_first"] == 1


def test_a_plain_task_takes_its_rivals_from_the_row():
    row = Example("a b c", "c a b", rivals={"swap-two": "b a c"})
    assert (Task().rule, Task().rivals, Task().rival_outputs(row)) == ("", (), {"swap-two": "b a c"})
    assert Task().judge(row, "b a c").scores == {
        "exact_match": 0,
        "swap_two": 1,
        "swap_two_exact": 1,
        "swap_two_choice": 1,
        "target_choice": 0,
    }
