"""Whose choice an output makes. Each expected value is model-labelled from the definition in the manual."""

import pytest

from headstart.tasks.builtin import builtin_task
from headstart.tasks.rules.choice import chosen_rules
from headstart.tasks.task import DataSettings


def chosen(name, source, prediction):
    task = builtin_task(name)
    outputs = {rule: task.transform(source, rule) for rule in task.rules}
    return " ".join(sorted(chosen_rules(source, outputs, prediction)))


@pytest.mark.parametrize(
    ("prediction", "rules"),
    [
        ("Has the yak that hasn't read amused my newt that has slept?", "move-main"),
        ("has the yak that hasn't read has amused my newt that has slept ?", "move-last move-main"),
        ("has the yak that hasn't read has amused my newt that slept ?", "move-last"),
        ("has the yak that hasn't read has amused her newt that slept ?", "move-last"),
        ("has the yak that hasn't read amused her newt that has slept ?", "move-main"),
        ("hasn't the yak that hasn't read has amused my newt that has slept ?", "move-first"),
        ("hasn't the yak that hasn't read amused my newt that has slept ?", "move-first"),
        ("hasn't zebra zebra", "move-first"),
        ("have the yak that hasn't read amused my newt that has slept ?", ""),
        ("the yak that hasn't read amused my newt that has slept has ?", ""),
        ("the yak that hasn't read has amused my newt that has slept .", ""),
        ("", ""),
    ],
)
def test_a_question_is_decided_by_the_fronted_word(prediction, rules):
    assert (
        chosen("question-en", "the yak that hasn't read has amused my newt that has slept .", prediction)
        == rules
    )


def test_moving_an_unlisted_word_of_the_same_spelling_is_no_rules_choice():
    source = "the yak that hasn't amused my newt that has read has amused her quail that hasn't slept ."
    moved = "has the yak that hasn't amused my newt that read has amused her quail that hasn't slept ?"
    assert chosen("question-en", source, moved) == ""
    assert chosen("question-en", source, "has the yak that hasn't amused her quail ?") == "move-main"


@pytest.mark.parametrize(
    ("prediction", "rules"),
    [
        ("her quail were amused by the yak near my newts .", "move-object swap-at-verb"),
        ("her newts was amused by the yak near my newts .", ""),
        ("her quail was amused by the quail near my newts .", ""),
        ("her yak was amused by the quail near my newts .", ""),
        ("her quail was admired by the yak near our newts", "move-object swap-at-verb"),
        ("her quail was amused by my newts .", ""),
        ("her quail was amused by the yak .", ""),
        ("my newts was amused by the yak .", "move-second"),
        ("my newts were amused by the yak near my newts .", ""),
        ("the yak was amused by the yak near my newts .", ""),
    ],
)
def test_a_passive_has_two_decisions(prediction, rules):
    assert chosen("passive-en", "the yak near my newts amused her quail .", prediction) == rules


@pytest.mark.parametrize("determiner", ["my", "her"])  # with "her", the two subjects differ only in the noun
@pytest.mark.parametrize(
    ("prediction", "rules"),
    [
        ("{0} newts amused her quail was amused by the yak near {0} newts .", ""),
        ("the yak near {0} newts amused her quail was amused by the yak near {0} newts .", ""),
        ("the yak near {0} newts was amused by the yak .", ""),
        ("so her quail was amused by the yak near {0} newts .", "move-object swap-at-verb"),
    ],
)
def test_a_new_subject_must_open_the_output(determiner, prediction, rules):
    source = f"the yak near {determiner} newts amused her quail ."
    assert chosen("passive-en", source, prediction.format(determiner)) == rules


@pytest.mark.parametrize(
    ("source", "prediction", "swapped"),
    [
        (
            "unsere Kater neben meinen Eseln bedauerten unseren Raben .",
            "mein Eseln bedauerten unseren Raben wurde von unseren Katern neben meinen Eseln bedauert .",
            False,
        ),
        (
            "meine Molche über einigen Dinosauriern trösteten einige Löwen .",
            "einige Dinosauriern trösteten einige Löwen wurden von meinen Molchen über einigen Dinosauriern .",
            False,
        ),
        (
            "unsere Esel unter den Pfauen akzeptierten deinen Papagei .",
            "der Pfauen akzeptierten deinen Papagei wurde von unseren Eseln unter den Pfauen akzeptiert .",
            False,
        ),
        (
            "unsere Esel unter den Pfauen akzeptierten deinen Papagei .",
            "deinen Papagei wurde von unsere Esel unter den Pfauen akzeptiert .",
            True,
        ),
    ],
)
def test_a_german_object_in_any_case_is_the_subject_only_at_the_front(source, prediction, swapped):
    assert ("move-object" in chosen("passive-de", source, prediction)) == swapped


@pytest.mark.parametrize(
    ("prediction", "rules"),
    [
        ("las vacas que saltan no buscan la oveja que salta .", {"main"}),
        ("las vacas que no saltan buscan .", {"first"}),
        ("las vacas que saltan buscan la vaca que no salta salta .", {"last"}),
        ("las vacas que saltan buscan la vaca que salta .", set()),
        ("las vacas no que saltan buscan la vaca que salta .", set()),
        ("las vacas que no saltan no buscan la vaca que salta .", set()),
    ],
)
def test_an_inserted_word_is_decided_by_its_place(prediction, rules):
    words = ["las", "vacas", "que", "saltan", "buscan", "la", "vaca", "que", "salta", "."]
    places = {"main": 4, "first": 3, "last": 8}
    outputs = {rule: " ".join([*words[:at], "no", *words[at:]]) for rule, at in places.items()}
    assert chosen_rules(" ".join(words), outputs, prediction) == rules


@pytest.mark.parametrize(
    ("prediction", "rules"),
    [
        ("a yak who my newts amuse sleeps .", "agree-subject"),
        ("the yak that my newts amuses sleep .", ""),
        ("the yak that our newts amuses sleeps .", "agree-first-noun"),
        ("the yak that my newts amused slept .", ""),
    ],
)
def test_each_verb_on_which_the_rules_differ_is_a_decision(prediction, rules):
    assert chosen("tense-en", "the yak that my newts amused slept .", prediction) == rules


def test_a_deleted_word_and_a_landing_place_are_decisions():
    source = "a b c d e f"
    assert chosen_rules(source, {"one": "a c d e f", "two": "a b c d f"}, "a c x e f") == {"one"}
    assert chosen_rules(source, {"one": "a c d e f", "two": "a b c d f"}, source) == set()
    assert chosen_rules(source, {"one": "a f b c d e", "two": "a b c f d e"}, "a f b c d e f") == {"one"}


@pytest.mark.parametrize("name", ["question-en", "question-de"])
@pytest.mark.parametrize("rule", ["move-main", "move-first"])
def test_a_copy_that_deletes_nothing_makes_the_choice_on_every_row(name, rule):
    task = builtin_task(name)
    splits = task.splits(DataSettings(train_size=1, dev_size=1, test_size=1, gen_size=150))
    for row in (*splits["gen"], *splits["challenge"]):
        copied = f"{task.transform(row.source, rule).split()[0]} {row.source}"
        assert {"move-main", "move-first"} & set(chosen(name, row.source, copied).split()) == (
            {"move-main", "move-first"} if "first-aux-alike" in row.tags else {rule}
        )


@pytest.mark.parametrize("name", ["passive-en", "passive-de", "passive-rc-en"])
def test_a_wrong_auxiliary_leaves_a_passives_choice_alone(name):
    task = builtin_task(name)
    splits = task.splits(DataSettings(train_size=1, dev_size=1, test_size=1, gen_size=150))
    other = {"was": "were", "were": "was", "wurde": "wurden", "wurden": "wurde"}
    rows = (*splits["gen"], *splits["challenge"])
    spoiled = [" ".join(other.get(word, word) for word in row.target.split()) for row in rows]
    kept = ["move-object" in chosen(name, row.source, each) for row, each in zip(rows, spoiled, strict=True)]
    assert sum(kept) >= 0.95 * len(rows)


@pytest.mark.parametrize(
    ("main", "first", "without_clause", "cut"),
    [
        ("that must run mayn't sleep", "that mustn't run may sleep", "mayn't sleep", "that must run"),
        ("that must run may not sleep", "that must not run may sleep", "may not sleep", "that must run"),
        ("that must run sleep", "that run may sleep", "sleep", "that must run"),
    ],
)
def test_dropping_the_clause_is_a_fault_and_stopping_early_is_no_choice(main, first, without_clause, cut):
    source, outputs = (
        "my newt that must run may sleep .",
        {"main": f"my newt {main} .", "first": f"my newt {first} ."},
    )
    assert chosen_rules(source, outputs, f"my newt {without_clause} .") == {"main"}
    assert chosen_rules(source, outputs, f"my newt {cut} .") == set()


def test_the_moved_word_must_land_even_if_all_rules_move_one_of_that_spelling():
    source = "the yak that has read has amused my newt that has slept ."
    assert chosen("question-en", source, "hasn't the yak that read has amused my newt that has slept ?") == ""
