import random

import pytest

from headstart.tasks.builtin import builtin_task
from headstart.tasks.example import Example
from headstart.tasks.parsing.datasets import ParsingTask

FORM = "( lambda $0 e ( and ( state:t $0 ) ( next_to:t $0 s0 ) ) )"
GOALS = r"job ( ANS ) , \+ ( loc ( ANS , locid0 ) , req_exp ( ANS ) )"


def judge(target, prediction):
    task = ParsingTask("geo" if target.startswith("(") else "jobs")
    return task.judge(Example("a question", target), prediction)


@pytest.mark.parametrize(
    ("target", "prediction"),
    [
        (FORM, FORM),
        (FORM, "( lambda $ 0 e ( and ( state : t $ 0 ) ( next_to : t $ 0 s0 ) ) )"),
        (FORM, " (lambda$0 e (and (state :t $0)\n(next_to: t $0 s0)))"),
        (GOALS, r"job(ANS),\+(loc(ANS,locid0),req_exp(ANS))"),
        ("ci0", "ci0"),
    ],
)
def test_spacing_does_not_matter(target, prediction):
    judgement = judge(target, prediction)
    assert judgement.scores == {"exact_match": 1, "tree_match": 1, "well_formed": 1}
    assert judgement.category == "correct"


@pytest.mark.parametrize(
    ("target", "prediction"),
    [
        (FORM, "( lambda $0 e ( and ( next_to:t $0 s0 ) ( state:t $0 ) ) )"),
        ("( or ( f ( and a b c ) ) ( and d e ) )", "( or ( and e d ) ( f ( and c a b ) ) )"),
        ("( and ( or a d ) ( or b c ) )", "( and ( or c b ) ( or d a ) )"),
        (GOALS, r"\+ ( req_exp ( ANS ) , loc ( ANS , locid0 ) ) , job ( ANS )"),
        ("a , b ; c , d", "b , a ; d , c"),
        ("f ( X , ( a , b ) )", "f ( X , ( b , a ) )"),
    ],
)
def test_tree_match_ignores_the_order_of_conjuncts_at_every_depth(target, prediction):
    judgement = judge(target, prediction)
    assert judgement.scores == {"exact_match": 0, "tree_match": 1, "well_formed": 1}
    assert judgement.category == "order"


@pytest.mark.parametrize(
    ("target", "prediction", "category"),
    [
        (FORM, FORM.replace("$0", "$1"), "variable"),
        (FORM, FORM.replace("s0", "s1"), "entity"),
        (FORM, FORM.replace("state", "city"), "symbol"),
        (FORM, FORM.replace("state", "State"), "symbol"),
        (FORM, FORM.replace("and", "or"), "symbol"),
        (FORM, FORM.replace("$0 s0", "s0 $0"), "structure"),
        (FORM, FORM.replace("( state:t $0 )", ""), "missing"),
        ("( and a b )", "( and a b a )", "extra"),
        ("( and a b c )", "( and a ( and b c ) )", "extra"),
        ("( and a b )", "( a and b )", "structure"),
        (GOALS, GOALS.replace("ANS", "X"), "variable"),
        (GOALS, GOALS.replace("ANS , locid0", "locid0 , ANS"), "structure"),
        (GOALS, GOALS.replace(r"\+", ""), "missing"),
        ("a ; b", "b ; a", "structure"),
        ("a , b ; c", "a , c ; b", "structure"),
        ("a , b", "( a , b )", "structure"),
        (r"\+ a , b", r"\+ b , a", "structure"),
        ("a , b", "a , b , a", "extra"),
    ],
)
def test_tree_match_ignores_nothing_else(target, prediction, category):
    judgement = judge(target, prediction)
    assert judgement.scores == {"exact_match": 0, "tree_match": 0, "well_formed": 1}
    assert judgement.category == category


@pytest.mark.parametrize(
    ("target", "prediction"),
    [(FORM, text) for text in ("", FORM[:-1], FORM + " )", FORM + FORM, ") (", "( )", "a b", "( f $ )", ":t")]
    + [
        (GOALS, text)
        for text in ("", GOALS[:-1], GOALS + " )", "a ,", ", a", "a b", "f ( )", r"\+", "a ( b ) ( c )")
    ],
)
def test_malformed_outputs_score_nothing(target, prediction):
    judgement = judge(target, prediction)
    assert judgement.scores == {"exact_match": 0, "tree_match": 0, "well_formed": 0}
    assert judgement.category == "malformed"


def test_a_bare_word_is_a_form_only_where_the_target_is_bare():
    assert [judge(target, "sorry").scores["well_formed"] for target in (FORM, GOALS, "ci0")] == [0, 0, 1]


def test_a_malformed_target_matches_only_itself():
    assert judge("( a", "( a").scores == {"exact_match": 1, "tree_match": 1, "well_formed": 0}
    assert judge("( a", "( b").scores["tree_match"] == 0
    assert judge("( a", "( a )").scores["tree_match"] == 0


def test_borrowed_metrics_read_the_other_notation():
    assert ParsingTask("geo").judge(Example("", "a ( X ) , b"), "b , a ( X )").category == "order"
    assert ParsingTask("jobs").judge(Example("", "( and a b )"), "( and b a )").category == "order"


@pytest.mark.parametrize(
    ("opening", "one", "other"), [("( f ", "( and a b )", "( and b a )"), ("f ( ", "( a , b )", "( b , a )")]
)
def test_any_depth_of_nesting(opening, one, other):
    depth = 5000
    assert (
        judge(opening * depth + one + " )" * depth, opening * depth + other + " )" * depth).category
        == "order"
    )
    assert judge(opening + one + " )", opening * depth).category == "malformed"


def test_garbage_is_judged():
    draw = random.Random(0)
    alphabet = ["(", ")", ",", ";", r"\+", "$", ":", "and", "a", "X", "\0", "\ud800", "<unk>"]
    for _ in range(2000):
        target, prediction = (" ".join(draw.choices(alphabet, k=draw.randrange(7))) for _ in range(2))
        scores = judge(target, prediction).scores
        assert scores["exact_match"] <= scores["tree_match"]


@pytest.mark.parametrize(
    ("task", "template", "first", "second"),
    [
        ("jobs", "{} , {}", "job ( ANS )", "loc ( ANS , 'north haven' )"),
        ("jobs", "answer(A,({},{}))", "job(A)", "title(A,'a (b), c; it''s')"),
        ("jobs", "{}, {}", "job(A)", 'loc(A, "new york")'),
        ("geo", "( _lambda $0 e ( _and {} {} ) )", "( _state $0 )", "( _loc $0 c0 )"),
        ("geo", "(lambda $0:e (and:<t*,t> {} {}))", "(state:<s,t> $0)", "(loc:<lo,<lo,t>> $0 usa:co)"),
        ("geo", "answer(and({},{}))", "city(all)", "major(all)"),
        ("jobs", "{},{}.", "job(A)", "big(A)"),
        ("jobs", "f ( A ) , {} , {}.", "a", "b"),
        ("atis", "( or:<> {} {} )", "( a:<> $0 )", "( b:<> $0 )"),
    ],
)
def test_other_notations(task, template, first, second):
    task, gold = builtin_task(task), Example("q", template.format(first, second))
    swapped = task.judge(gold, template.format(second, first))
    assert swapped.scores == {"exact_match": 0, "tree_match": 1, "well_formed": 1}
    assert task.judge(gold, template.format(first, first)).scores["tree_match"] == 0
    assert task.warnings([gold]) == []


def test_gold_forms_that_are_not_understood_are_counted(tmp_path, cli):
    gold, pred = tmp_path / "gold.tsv", tmp_path / "pred.txt"
    pred.write_text("a\nb\n")
    gold.write_text("q\t( and a b )\nr\t\\x.(a(x) & b(x))\n")
    assert "1 of 2 gold forms are neither" in cli("score", "--task", "geo", "--gold", gold, "--pred", pred)[2]
    gold.write_text("q\tanswer(conj(a,b))\nr\tanswer(c)\n")
    assert "none of the 2 gold forms" in cli("score", "--task", "geo", "--gold", gold, "--pred", pred)[2]
    gold.write_text("q\t( conj a b )\nr\t( conj a c )\n")
    assert "none of the 2 gold forms" in cli("score", "--task", "geo", "--gold", gold, "--pred", pred)[2]
