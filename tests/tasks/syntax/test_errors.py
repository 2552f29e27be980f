"""Outputs marked as the paper's are quoted or described there. The others' categories are model-labelled."""

from random import Random

import pytest

from headstart.tasks.builtin import builtin_task
from headstart.tasks.example import Example
from headstart.tasks.task import DataSettings


def judge(name, source, prediction):
    task = builtin_task(name)
    return task.judge(Example(source, task.transform(source), task.markers[1]), prediction)


def check(judgement, category, scores):
    assert judgement.category == category
    assert {name: judgement.scores.get(name) for name in scores} == scores


@pytest.mark.parametrize(
    ("name", "source", "prediction", "category", "scores"),
    [
        (
            "question-en",
            "The yak that your unicorns have amused hasn’t entertained a newt.",
            "Have the yak that your unicorns amused hasn’t entertained a newt?",
            "move-first",
            {"front_first_delete_first": 1},
        ),
        (
            "question-en",
            "My unicorn that hasn’t amused the yaks has eaten.",
            "Hasn’t my unicorn that amused the yaks has eaten?",
            "move-first",
            {"front_first_delete_first": 1, "rc_dropped": 0},
        ),
        (
            "question-de",
            "Die Hunde, die deine Löwen bewundern können, haben gewartet.",
            "Können die Hunde, die deine Löwen bewundern, haben gewartet?",
            "move-first",
            {"front_first_delete_first": 1, "wrong_polarity": None},
        ),
        (
            "question-en-de",
            "Ihr Hund, den ihr Geier nerven kann, hat einige Pfauen amüsiert.",
            "Hat ihr Hund, den ihr Geier nerven kann, hat einige Pfauen amüsiert.",
            "main-not-deleted",
            {"front_main_delete_none": 1},
        ),
        (
            "passive-en",
            "Her walruses above my unicorns annoyed her quail.",
            "My unicorns were annoyed by her walruses.",
            "move-second",
            {"object_moved": 0},
        ),
        (
            "passive-de",
            "Unsere Papageie bei meinen Dinosauriern bedauerten unsere Esel.",
            "Meine Dinosaurier wurden von unseren Papageien bedauert.",
            "move-second",
            {"object_moved": 0, "verb_final": 1},
        ),
        (
            "passive-en",
            "My yaks below the unicorns comforted the orangutans.",
            "The orangutans were comforted by my yaks.",
            "pp-dropped",
            {"object_moved": 1, "subject_head_moved": 1, "subject_moved": 0, "pp_dropped": 1},
        ),
        (
            "passive-en-de",
            "die Esel verwirrten meinen Kater bei ihrem Molch .",
            "Meinen Kater bei ihrem Molch was verwirrten by die Esel.",
            "other-language",
            {
                "object_moved": 1,
                "subject_moved": 1,
                "first_np_not_reinflected": 1,
                "second_np_not_reinflected": 1,
                "verb_reinflected": 0,
                "verb_final": 0,
                "aux_inserted": 0,
                "other_language": 1,
            },
        ),
    ],
)
def test_the_papers_wrong_outputs(name, source, prediction, category, scores):
    check(judge(name, source, prediction), category, scores)


@pytest.mark.parametrize(
    ("prediction", "category", "cell"),
    [
        ("has the yak that hasn't read eaten?", "correct", "front_main_delete_main"),
        ("Has the yak that hasn't read eaten?", "capitalisation", "front_main_delete_main"),
        # The three that the paper's appendix C describes.
        ("hasn't the yak that hasn't read eaten ?", "wrong-polarity", "front_first_delete_main"),
        ("has the yak that hasn't read has eaten ?", "main-not-deleted", "front_main_delete_none"),
        ("has the yak eaten ?", "rc-dropped", "front_main_delete_main"),
        ("has the yak that read has eaten ?", "wrong-deletion", "front_main_delete_first"),
        ("has the yak that read eaten ?", "wrong-deletion", "front_main_delete_other"),
        ("hasn't the newt that read has eaten ?", "move-first", "front_first_delete_first"),
        ("have the yak that hasn't read eaten ?", "wrong-auxiliary", "front_other_delete_main"),
        ("the yak that hasn't read has eaten .", "nothing-fronted", "front_none_delete_none"),
        ("hat the yak that hasn't read eaten ?", "other-language", "front_other_delete_main"),
        ("has the yak who hasn't slept eaten ?", "other", "front_main_delete_main"),
        ("", "empty", "front_none_delete_other"),
    ],
)
def test_question_errors(prediction, category, cell):
    judgement = judge("question-en", "the yak that hasn't read has eaten .", prediction)
    check(judgement, category, {"rc_dropped": category == "rc-dropped"})
    assert [name for name, value in judgement.scores.items() if name.startswith("front_") and value] == [cell]


@pytest.mark.parametrize(
    ("prediction", "category", "cell"),
    [
        ("hat der Hund den Esel , der gelacht hat , genervt ?", "correct", "front_main_delete_main"),
        ("hat der Hund hat den Esel , der gelacht , genervt ?", "wrong-deletion", "front_main_delete_other"),
        ("hat der Hund den Esel genervt ?", "rc-dropped", "front_main_delete_main"),
        ("hat der Hund den Esel der gelacht hat genervt ?", "other", "front_main_delete_main"),
    ],
)
def test_two_auxiliaries_that_are_the_same_word(prediction, category, cell):
    source = "der Hund hat den Esel , der gelacht hat , genervt ."
    check(judge("question-de", source, prediction), category, {cell: 1})


@pytest.mark.parametrize(
    ("prediction", "category", "scores"),
    [
        ("der Esel wurde von den Hunden bei dem Pfau genervt .", "correct", {"aux_agrees": 1}),
        ("den Esel wurde von den Hunden bei dem Pfau genervt .", "wrong-case", {"object_moved": 1}),
        ("der Esel wurde von die Hunde bei dem Pfau genervt .", "wrong-case", {"subject_moved": 1}),
        ("der Esel wurden von den Hunden bei dem Pfau genervt .", "wrong-auxiliary", {"aux_inserted": 1}),
        ("der Esel wurde von den Hunden bei dem Pfau nervten .", "verb-not-reinflected", {"verb_final": 1}),
        ("der Esel wurde genervt von den Hunden bei dem Pfau .", "verb-not-final", {"verb_reinflected": 1}),
        ("der Esel wurde von den Hunden bei dem Geier genervt .", "other", {"subject_moved": 0}),
        ("der Esel wurde von dem Pfau genervt .", "subject-not-moved", {"pp_dropped": 0}),
        ("die Esel wurden von den Hunden bei dem Pfau genervt .", "object-not-moved", {"object_noun": 1}),
        ("dem Pfau wurde von den Hunden genervt .", "move-second", {"move_second_exact": 1}),
    ],
)
def test_passive_errors(prediction, category, scores):
    check(judge("passive-de", "die Hunde bei dem Pfau nervten den Esel .", prediction), category, scores)


def test_by_as_an_ordinary_preposition_is_not_the_by_phrase():
    source = "the yak amused my newt by the yak ."
    check(judge("passive-en", source, "my newt by the yak was amused ."), "subject-not-moved", {})
    check(judge("passive-en", source, "my newt was amused by the yak ."), "pp-dropped", {"object_moved": 0})


def test_tense_is_judged_at_the_main_verb():
    source = "the yak that amused my newts slept ."
    right = judge("tense-en", source, "the yak that amuse my newts sleeps .")
    check(right, "other", {"main_verb": 1, "agree_recent": 0})
    linear = judge("tense-en", source, "the yak who amuses my newts sleep .")
    check(linear, "agree-recent", {"main_verb": 0, "agree_recent": 1, "agree_recent_exact": 0})


def test_identity_rows_have_only_the_two_plain_metrics():
    row = Example("the yak has eaten .", "the yak has eaten .", "decl")
    judgement = builtin_task("question-en").judge(row, "the newt has eaten .")
    assert (judgement.scores, judgement.category) == ({"exact_match": 0, "main_aux": 1}, "not-copied")


@pytest.mark.parametrize("name", ["question-en-de", "passive-en-de", "tense-en"])
def test_any_prediction_gets_the_metrics_of_its_row(name):
    task, random = builtin_task(name), Random(0)
    drawn = task.splits(DataSettings(train_size=40, dev_size=1, test_size=20, gen_size=20))
    for row in (row for rows in drawn.values() for row in rows):
        words = f"{row.source} {row.target} <unk> by von was hat".split()
        garbage = [" ".join(random.choices(words, k=length)) for length in (1, 2, 3, 5, 9, 14, 400)]
        cut = [row.target.rsplit(" ", length)[0] for length in range(1, 12)]
        metrics = task.judge(row, row.target).scores.keys()
        for prediction in ["", " \t", "?", "\u200b\x00 😀", *garbage, *cut]:
            judgement = task.judge(row, prediction)
            assert judgement.scores.keys() == metrics
            assert set(judgement.scores.values()) <= {0, 1}
            assert judgement.category != "correct"
