"""Expected outputs are the paper's (Tables 2 and 6) or worked out from its definitions."""

import pytest

from headstart.infra.errors import InputError
from headstart.tasks.builtin import builtin_task
from headstart.tasks.example import Example


@pytest.mark.parametrize(
    ("name", "source", "correct", "rule", "linear"),
    [
        (
            "question-en",
            "My unicorn that hasn’t amused the yaks has eaten.",
            "has my unicorn that hasn't amused the yaks eaten ?",
            "move-first",
            "hasn't my unicorn that amused the yaks has eaten ?",
        ),
        (
            "question-de",
            "Die Hunde, die deine Löwen bewundern können, haben gewartet.",
            "haben die Hunde , die deine Löwen bewundern können , gewartet ?",
            "move-first",
            "können die Hunde , die deine Löwen bewundern , haben gewartet ?",
        ),
        (
            "passive-en",
            "Her walruses above my unicorns annoyed her quail.",
            "her quail was annoyed by her walruses above my unicorns .",
            "move-second",
            "my unicorns were annoyed by her walruses .",
        ),
        (
            "passive-de",
            "Unsere Papageie bei meinen Dinosauriern bedauerten unsere Esel.",
            "unsere Esel wurden von unseren Papageien bei meinen Dinosauriern bedauert .",
            "move-second",
            "meine Dinosaurier wurden von unseren Papageien bedauert .",
        ),
        (
            "passive-en-de",
            "Ein Hund bei einigen Papageien nervte die Pfauen",
            "die Pfauen wurden von einem Hund bei einigen Papageien genervt .",
            "move-second",
            "einige Papageie wurden von einem Hund genervt .",
        ),
        (
            "question-en-de",
            "the yak that has eaten has amused the newt that has eaten",
            "has the yak that has eaten amused the newt that has eaten ?",
            "move-first",
            "has the yak that eaten has amused the newt that has eaten ?",
        ),
        (
            "tense-en",
            "my zebra by the yaks amused the newts that some yak admired .",
            "my zebra by the yaks amuses the newts that some yak admires .",
            "agree-recent",
            "my zebra by the yaks amuse the newts that some yak admires .",
        ),
    ],
)
def test_both_rules(name, source, correct, rule, linear):
    assert builtin_task(name).transform(source) == correct
    assert builtin_task(name).transform(source, rule) == linear


@pytest.mark.parametrize(
    "sentence",
    ["The yak hasn’t eaten", "the yak hasn't eaten . quest", "quest: the yak  hasn't eaten.\n"],
)
def test_sentences_as_typed(sentence):
    assert builtin_task("question-en").transform(sentence) == "hasn't the yak eaten ?"


def test_the_identity_marker_copies():
    assert builtin_task("question-en").transform("The yak has eaten. decl") == "the yak has eaten ."


@pytest.mark.parametrize("noun", ["Papageie", "Papageien", "Pfaue", "Pfauen", "Kater", "Orang-Utans"])
def test_both_german_tasks_read_each_others_plurals(noun):
    question = builtin_task("question-de").transform(f"die {noun} haben die {noun} genervt .")
    assert question == f"haben die {noun} die {noun} genervt ?"
    passive = builtin_task("passive-de").transform(f"der Lo\u0308we nervte die {noun} .")
    assert passive == f"die {noun} wurden von dem Löwen genervt ."


def test_a_weak_noun_keeps_its_ending_as_in_the_published_files_and_is_tagged():
    task, source = builtin_task("passive-de"), "die Esel nervten den Raben ."
    assert task.transform(source) == "der Raben wurde von den Eseln genervt ."
    assert "weak-noun-object" in task.annotate(Example(source, source, "decl")).tags


@pytest.mark.parametrize(
    ("sentence", "message"),
    [
        ("the yack has eaten .", r"word 2, 'yack'.*Did you mean 'yak'"),
        ("the yak have eaten .", r"word 3, 'have', does not fit. Expected Aux\[num=sg\]"),
        ("the yak has amused", "ends too early, after word 4"),
        ("the yak has eaten . the", "word 6.*the end of the sentence"),
        ("has the yak eaten .", "word 1, 'has'"),
        ("", "empty"),
        ("the " * 1000, "limit is 300"),
    ],
)
def test_a_sentence_outside_the_grammar(sentence, message):
    with pytest.raises(InputError, match=message):
        builtin_task("question-en").transform(sentence)


def test_unknown_names():
    task = builtin_task("question-en-de")
    with pytest.raises(InputError, match="Did you mean 'move-first'"):
        task.transform("the yak has eaten .", "move-frist")
    with pytest.raises(InputError, match="no marker 'passiv'"):
        task.annotate(Example("the yak has eaten .", "x", "passiv"))
    with pytest.raises(InputError, match="no language 'fr'"):
        task.annotate(Example("the yak has eaten .", "x", "quest", "fr"))


def test_annotate_keeps_the_row_and_follows_its_capital():
    row = Example("The yak who has read hasn't eaten.", "Hasn't the yak who has read eaten?", tags=("mine",))
    assert builtin_task("question-en").annotate(row) == Example(
        row.source,
        row.target,
        language="en",
        tags=("mine", "transformed", "rc-on-subject"),
        rivals={"move-first": "Has the yak who read hasn't eaten ?"},
    )


@pytest.mark.parametrize(
    ("name", "source", "marker", "target", "message"),
    [
        (
            "question-en",
            "the yak that has read hasn't eaten .",
            "quest",
            "the yak that has read eaten hasn't ?",
            'move-main gives "hasn\'t the yak that has read eaten \\?". Correct the target',
        ),
        (
            "question-en-de",
            "the yak that has read hasn't eaten .",
            "",
            "Has the yak that read hasn't eaten?",
            "follows the rival rule move-first",
        ),
        ("question-en", "the yak has eaten .", "quest", "the yak has eaten .", "move-main gives"),
        ("question-en", "the yak has eaten .", "decl", "has the yak eaten ?", "decl asks for the copy"),
        ("tense-en", "the yak by my newts slept .", "", "the yak by my newts sleep .", "rule agree-recent"),
        ("passive-en", "the yak amused my newt .", "passiv", "my newt was amused .", "by the yak"),
        ("passive-de", "der Esel nervte den Pfau .", "", "den Pfau wurde von dem Esel genervt .", "der Pfau"),
    ],
)
def test_a_target_that_the_rule_does_not_give_is_refused(name, source, marker, target, message):
    with pytest.raises(InputError, match=message):
        builtin_task(name).annotate(Example(source, target, marker))


@pytest.mark.parametrize(
    ("name", "source", "target"),
    [
        ("question-en", "The yak hasn't eaten", "Hasn't the yak eaten"),
        ("question-de", "der Hund, der gelacht hat, kann lesen.", "Kann der Hund, der gelacht hat, lesen?"),
        ("passive-de", "der Esel nervte den Löwen .", "der Löwe wurde von dem Esel genervt ."),
        ("passive-de", "der Esel nervte die Pfaue .", "die Pfauen wurden von dem Esel genervt ."),
    ],
)
def test_a_target_that_is_only_spelt_otherwise_is_kept(name, source, target):
    task = builtin_task(name)
    row = task.annotate(Example(source, target))
    assert row.target == target
    assert task.rival_outputs(row)[task.rivals[-1]] == target  # The extra rival agrees on these rows.


def test_a_source_without_a_target_gets_its_language():
    row = Example("der Esel hat gelacht .", "", "quest")
    assert builtin_task("question-en-de").annotate(row).language == "de"
