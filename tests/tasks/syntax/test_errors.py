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


def met(judgement):
    """The metrics on which the prediction scores 1, choices aside. All the others must be 0."""
    assert set(judgement.scores.values()) <= {0, 1}
    return {name for name, value in judgement.scores.items() if value and not name.endswith("_choice")}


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
            "right-choice",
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


# In this source the main auxiliary is also the last, so move-last scores as the correct rule does.
MAIN, FIRST = "main_aux move_last", "move_first wrong_polarity"


@pytest.mark.parametrize(
    ("prediction", "category", "metrics"),
    [
        (
            "has the yak that hasn't read eaten?",
            "correct",
            f"{MAIN} front_main_delete_main exact_match move_last_exact",
        ),
        ("Has the yak that hasn't read eaten?", "capitalisation", "front_main_delete_main"),
        (
            "hasn't the yak that read has eaten ?",
            "move-first",
            f"{FIRST} front_first_delete_first move_first_exact",
        ),
        # The three that the paper's appendix C describes.
        ("hasn't the yak that hasn't read eaten ?", "move-first", f"{FIRST} front_first_delete_main"),
        ("has the yak that hasn't read has eaten ?", "right-choice", f"{MAIN} front_main_delete_none"),
        ("has the yak eaten ?", "right-choice", f"{MAIN} front_main_delete_main rc_dropped"),
        ("has the yak that read has eaten ?", "right-choice", f"{MAIN} front_main_delete_first"),
        ("has the yak that read eaten ?", "right-choice", f"{MAIN} front_main_delete_other"),
        ("hasn't the newt that read has eaten ?", "move-first", f"{FIRST} front_first_delete_first"),
        ("have the yak that hasn't read eaten ?", "other", "front_other_delete_main"),
        ("the yak that hasn't read has eaten .", "unchanged", "front_none_delete_none"),
        ("the yak that hasn't read has eaten ?", "unchanged", "front_none_delete_none"),
        ("hat the yak that hasn't read eaten ?", "other-language", "front_other_delete_main other_language"),
        ("has the yak who hasn't slept eaten ?", "right-choice", f"{MAIN} front_main_delete_main"),
        ("", "empty", "front_none_delete_other"),
    ],
)
def test_question_errors(prediction, category, metrics):
    judgement = judge("question-en", "the yak that hasn't read has eaten .", prediction)
    assert (judgement.category, met(judgement)) == (category, set(metrics.split()))


@pytest.mark.parametrize(
    ("prediction", "category", "metrics"),
    [
        (
            "hat der Hund den Esel , der gelacht hat , genervt ?",
            "correct",
            "front_main_delete_main exact_match move_first_exact",
        ),
        (
            "hat der Hund hat den Esel , der gelacht , genervt ?",
            "move-last",
            "front_main_delete_other move_last_exact",
        ),
        ("hat der Hund den Esel genervt ?", "ambiguous", "front_main_delete_main rc_dropped"),
        ("hat der Hund den Esel der gelacht hat genervt ?", "right-choice", "front_main_delete_main"),
    ],
)
def test_two_auxiliaries_that_are_the_same_word(prediction, category, metrics):
    judgement = judge("question-de", "der Hund hat den Esel , der gelacht hat , genervt .", prediction)
    by_first_word = {"main_aux", "move_first", "move_last"}
    assert (judgement.category, met(judgement)) == (category, {*by_first_word, *metrics.split()})


# What a passive scores when all its parts are right, apart from the metrics of the whole output.
SOUND = {
    *("object_noun", "swap_at_verb", "object_moved", "subject_moved", "subject_head_moved"),
    *("verb_reinflected", "aux_inserted", "aux_agrees", "verb_final"),
}


@pytest.mark.parametrize(
    ("prediction", "category", "lost", "gained"),
    [
        (
            "der Esel wurde von den Hunden bei dem Pfau genervt .",
            "correct",
            "",
            "exact_match swap_at_verb_exact",
        ),
        (
            "den Esel wurde von den Hunden bei dem Pfau genervt .",
            "wrong-case",
            "",
            "first_np_not_reinflected",
        ),
        (
            "der Esel wurde von die Hunde bei dem Pfau genervt .",
            "wrong-case",
            "",
            "second_np_not_reinflected",
        ),
        ("der Esel wurden von den Hunden bei dem Pfau genervt .", "wrong-auxiliary", "aux_agrees", ""),
        # The by-phrase is found with no known auxiliary before it.
        (
            "der Esel wird von den Hunden bei dem Pfau genervt .",
            "wrong-auxiliary",
            "aux_agrees aux_inserted",
            "",
        ),
        (
            "der Esel wurde von den Hunden bei dem Pfau nervten .",
            "verb-not-reinflected",
            "verb_reinflected",
            "",
        ),
        ("der Esel wurde genervt von den Hunden bei dem Pfau .", "verb-not-final", "verb_final", ""),
        ("der Esel wurde von den Hunden bei dem Geier genervt .", "right-choice", "subject_moved", ""),
        ("der Esel wurde von den Hunden genervt .", "pp-dropped", "subject_moved", "pp_dropped"),
        (
            "der Esel wurde von dem Pfau genervt .",
            "other",
            "subject_moved subject_head_moved",
            "",
        ),
        (
            "die Esel wurden von den Hunden bei dem Pfau genervt .",
            "right-choice",
            "object_moved aux_agrees",
            "",
        ),
        (
            "dem Pfau wurde von den Hunden genervt .",
            "move-second",
            "object_noun swap_at_verb object_moved subject_moved",
            "move_second move_second_exact pp_dropped",
        ),
    ],
)
def test_passive_errors(prediction, category, lost, gained):
    judgement = judge("passive-de", "die Hunde bei dem Pfau nervten den Esel .", prediction)
    assert (judgement.category, met(judgement)) == (category, SOUND - {*lost.split()} | {*gained.split()})


@pytest.mark.parametrize(
    ("prediction", "category", "lost", "gained"),
    [
        ("her quail was admired by the yak that amused my newt .", "correct", "", "exact_match"),
        ("her quail was admired by the yak .", "rc-dropped", "subject_moved", "rc_dropped"),
        (
            "my newt admired her quail was amused by the yak that .",
            "swap-at-verb",
            "object_noun object_moved subject_moved",
            "swap_at_verb swap_at_verb_exact move_second",
        ),
    ],
)
def test_passive_errors_with_a_relative_clause(prediction, category, lost, gained):
    judgement = judge("passive-rc-en", "the yak that amused my newt admired her quail .", prediction)
    sound = SOUND - {"swap_at_verb", "verb_final", *lost.split()}
    assert (judgement.category, met(judgement)) == (category, sound | {*gained.split()})


def test_by_as_an_ordinary_preposition_is_not_the_by_phrase():
    source = "the yak amused my newt by the yak ."
    check(judge("passive-en", source, "my newt by the yak was amused ."), "other", {})
    check(judge("passive-en", source, "my newt was amused by the yak ."), "pp-dropped", {"object_moved": 0})


def test_tense_is_judged_at_the_main_verb():
    source = "the yak that amused my newts slept ."
    right = judge("tense-en", source, "the yak that amuse my newts sleeps .")
    assert (right.category, met(right)) == ("right-choice", {"main_verb", "agree_first_noun"})
    linear = judge("tense-en", source, "the yak who amuses my newts sleep .")
    assert (linear.category, met(linear)) == ("agree-recent", {"agree_recent"})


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
