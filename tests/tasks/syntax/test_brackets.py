"""The expected trees follow the constituency of McCoy, Frank and Linzen (2020)."""

import pytest

from headstart.infra.errors import InputError
from headstart.tasks.builtin import builtin_task
from headstart.tasks.example import Example
from headstart.tasks.task import DataSettings


def written(tree):
    return tree if isinstance(tree, str) else f"[{written(tree[0])} {written(tree[1])}]"


def unbracketed(text):
    return text.replace("[", "").replace("]", "")


@pytest.mark.parametrize(
    ("name", "source", "target"),
    [
        (
            "question-en",
            "[[[[the yak] [that [hasn't [amused [my newt]]]]] [has eaten]] .]",
            "[has [[[[the yak] [that [hasn't [amused [my newt]]]]] eaten] ?]]",
        ),
        (
            "question-en",
            "[[[[the yak] [by [a newt]]] [has [amused [[my yak] [who [[our newts] [have admired]]]]]]] .]",
            "[has [[[[the yak] [by [a newt]]] [amused [[my yak] [who [[our newts] [have admired]]]]]] ?]]",
        ),
        ("question-en", "[[[the yak] [has eaten]] .]", "[[[the yak] [has eaten]] .]"),
        ("question-en", "[[The yak] [has eaten.]]", "[Has [[the yak] eaten?]]"),
        ("question-en", "[[the yak] [has eaten]]", "[has [[[the yak] eaten] ?]]"),
        (
            "tense-en",
            "[[[[the yak] [that [[my newts] amused]]] [admired [our quail]]] .]",
            "[[[[the yak] [that [[my newts] amuse]]] [admires [our quail]]] .]",
        ),
    ],
)
def test_trees(name, source, target):
    trees = builtin_task(name).trees(Example(unbracketed(source), unbracketed(target)))
    assert tuple(map(written, trees)) == (source, target)


@pytest.mark.parametrize("name", ["question-en", "tense-en"])
def test_every_generated_row_has_trees_over_its_words(name):
    task = builtin_task(name)
    for split, rows in task.splits(
        DataSettings(train_size=100, dev_size=1, test_size=1, gen_size=100)
    ).items():
        for row in rows:
            source, target = task.trees(row)
            assert (unbracketed(written(source)), unbracketed(written(target))) == (row.source, row.target)
            if row.marker == "quest":
                assert source[0][1][0] == target[0], split


def test_a_target_that_does_not_fit_its_tree():
    with pytest.raises(InputError, match="has 2 words, but its tree has 5"):
        builtin_task("question-en").trees(Example("the yak has eaten .", "has eaten", "quest"))


def test_other_tasks_have_no_trees():
    row = Example("the yak amused my newt .", "my newt was amused by the yak .")
    assert builtin_task("passive-en").trees(row) is None
