from itertools import product

import pytest

from headstart.models.words.constraints import Constraints
from headstart.tasks.example import Example
from tests.toys import LSTM, fit, make, reloaded, texts

ROWS = [
    Example("in c0", "( c0 )"),
    Example("c0", "c0"),
    Example("in c1", "( c1 )"),
    Example("c1 c0", "c1 c0"),
]


def test_words_are_bound_in_each_direction_by_the_training_rows():
    rows = [Example("fly to c0 not", "( to c0 not )"), Example("to c0 not", "( c0 not )")] * 20
    rows += [Example("fly to c0", "( to c0 )"), Example("never rare", "( not rare )"), Example("fly", "c0")]
    rows += [Example("never", "not")] * 2
    assert Constraints.fit(rows) == Constraints(grounded=["c0", "to"], required=["c0", "not"], balanced=True)


@pytest.mark.parametrize("target", ["1 ) go", "f( x )", ": (", ") ("])
def test_brackets_need_not_balance_where_the_training_targets_do_not(target):
    rows = [Example("a", target), Example("b", "( b )")]
    assert texts(fit(make(LSTM | {"constrained": True}, rows), rows), rows) == [target, "( b )"]


@pytest.mark.parametrize(("rows", "faulty"), [(29, 0), (30, 1), (199, 1), (400, 3)])
def test_a_rule_survives_a_few_faulty_rows_and_no_more(rows, faulty):
    def required(bad):
        return Constraints.fit([Example("a", "a")] * (rows - bad) + [Example("a", "b")] * bad).required

    assert (required(faulty), required(faulty + 1)) == (["a"], [])


def test_a_phrase_is_banned_by_the_words_inside_it():
    tokens = ["end", "( a", ")", ") ) (", "( ) )", "c0 )", "c1"]
    banned = Constraints(grounded=["c0", "c1"], required=["c0"], balanced=True).banned_tokens(
        dict(enumerate(tokens)), 0, [["c0"], ["c1"]]
    )
    assert set(banned(0, [])) == {0, 2, 3, 4, 5, 6}
    assert set(banned(0, [1])) == {0, 3, 6}
    assert set(banned(0, [1, 5])) == {2, 3, 4, 5, 6}
    assert set(banned(1, [1, 1])) == {0, 5}
    assert set(banned(1, [])) == {2, 3, 4, 5}


@pytest.mark.parametrize("width", [1, 3])
def test_even_an_untrained_model_keeps_the_constraints_after_saving(width, tmp_path):
    model = fit(make(LSTM | {"constrained": True, "beam_size": width}, ROWS), ROWS, steps=8)
    questions = [Example(source, "") for source in ("in", "in c1", "c0", "in c0 c1")]
    outputs = reloaded(model, tmp_path).generate(questions)
    assert outputs == model.generate(questions)
    for question, output in zip(questions, outputs, strict=True):
        names, words = set(question.source.split()) - {"in"}, output.text.split()
        assert {"c0", "c1"} & set(words) <= names
        assert output.truncated or (names <= set(words) and words.count("(") == words.count(")"))


def test_a_wide_beam_finds_the_likeliest_output_that_is_allowed():
    model = fit(make(LSTM | {"constrained": True, "beam_size": 500, "max_output_tokens": 5}, ROWS), ROWS, 40)
    allowed = [
        " ".join(words)
        for length in range(5)
        for words in product(("(", ")", "c0", "c1"), repeat=length)
        if {"c0", "c1"} <= set(words) and [word for word in words if word in "()"] in ([], ["(", ")"])
    ]
    scores = model.score([Example("in c0 c1", target) for target in allowed])
    assert texts(model, [Example("in c0 c1", "")]) == [allowed[scores.index(max(scores))]]
