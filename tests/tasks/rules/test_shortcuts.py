"""What `check` says of rules with no syntax."""

from random import Random

import pytest

from headstart.tasks.builtin import builtin_task
from headstart.tasks.checks import check_data
from headstart.tasks.example import Example
from headstart.tasks.task import DataSettings, Task


def finding(task, splits):
    (found,) = (each for each in check_data(task, splits) if each.check == "shortcut")
    return f"{found.status}: {found.message}"


def builtin(name, size=150, seed=0, without=""):
    task = builtin_task(name)
    splits = task.splits(DataSettings(train_size=2, dev_size=100, test_size=2, gen_size=size, seed=seed))
    return finding(task, {split: rows for split, rows in splits.items() if split != without})


@pytest.mark.parametrize("name", ["question-en", "passive-rc-en", "tense-en"])
def test_the_english_challenges_leave_no_shortcut(name):
    assert builtin(name).startswith("pass: No short rule")
    assert builtin(name, seed=1).startswith("pass: No short rule")


@pytest.mark.parametrize("name", ["question-en", "passive-rc-en"])
def test_gen_alone_leaves_one(name):
    assert builtin(name, without="challenge").startswith("warn")


def test_a_subject_that_is_always_the_first_noun_is_found():
    task = builtin_task("tense-en")
    drawn = task.splits(DataSettings(train_size=2, dev_size=2, test_size=900, gen_size=600))
    simple = {
        split: [row for row in drawn[split] if not any(tag.startswith("rc") for tag in row.tags)]
        for split in ("test", "gen")
    }
    assert "agree with the second word." in finding(task, simple)


def test_german_commas_mark_the_clause():
    assert 'act on the first Aux that is not directly before ","' in builtin("question-de")


@pytest.mark.parametrize("name", ["passive-en", "passive-de"])
def test_a_sentence_with_one_verb_needs_no_syntax(name):
    assert builtin(name).startswith("warn")


def negated(words, at):
    return " ".join([*words[:at], words[at] + "nai", *words[at + 1 :]])


def rows_negating(choose):
    """Strings of random words, of which the one that `choose` picks is negated. The rival negates the first."""
    random, rows = Random(0), []
    for _ in range(200):
        words = random.sample([f"w{number}" for number in range(30)], random.randint(4, 9))
        rows.append(
            Example(
                " ".join(words), negated(words, choose(words, random)), rivals={"first": negated(words, 0)}
            )
        )
    return {"gen": rows}


def test_a_position_from_the_end_is_found_in_plain_rows():
    assert "act on the second-last word." in finding(Task(), rows_negating(lambda words, _: len(words) - 2))


def test_a_place_that_the_surface_does_not_predict_has_no_shortcut():
    rows = rows_negating(lambda words, random: random.randrange(1, len(words)))
    assert finding(Task(), rows).startswith("pass: No short rule")
