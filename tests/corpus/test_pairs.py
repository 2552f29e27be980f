import pytest

from headstart.corpus.pairs import judge
from headstart.corpus.parsing import auxiliary_offsets, subject_relatives
from headstart.corpus.words import tokens
from tests.corpus.examples import DISAMBIGUATING, LINEAR, NOT_EQUIVALENT


def judged(first, second):
    return judge(first, second, auxiliary_offsets)


@pytest.mark.parametrize(("declarative", "question"), DISAMBIGUATING + LINEAR)
def test_equivalent_pairs_in_either_order(spacy_model, declarative, question):
    expected = (declarative, question) in DISAMBIGUATING
    for pair in (judged(declarative, question), judged(question, declarative)):
        assert (pair.equivalent, pair.disambiguating) == (True, expected)


@pytest.mark.parametrize(("first", "second"), NOT_EQUIVALENT)
def test_near_misses(first, second):
    pair = judged(first, second)
    assert not (pair.equivalent or pair.disambiguating or pair.single_auxiliary)


@pytest.mark.parametrize(("split", "disambiguating"), [("gen", True), ("test", False)])
def test_the_papers_own_questions(spacy_model, shared, split, disambiguating):
    """By design, move-first explains every question of the test set and none of the generalisation set."""
    lines = (shared / "syntax" / "question-en" / f"question_have.{split}").read_text().splitlines()
    pairs = [judged(*line.split(" quest\t")) for line in lines[:300] if " quest\t" in line]
    assert all(pair.equivalent or pair.single_auxiliary for pair in pairs)
    assert {pair.disambiguating for pair in pairs} == {disambiguating}


def test_one_auxiliary_is_counted_apart():
    pair = judged("The dog is hungry.", "Is the dog hungry?")
    assert (pair.equivalent, pair.single_auxiliary) == (False, True)


@pytest.mark.parametrize(
    ("middle", "jaccard", "candidate"),
    [
        # The, is and the full stop are in one only, and Is, the and the question mark in the other.
        ("boy who can swim", 5 / 11, False),
        ("a b c d e f g h i boy who can swim", 14 / 20, True),
        ("a b c d e f g h boy who can swim", 13 / 19, False),
        ("a b c d e f g h i j k boy who swims", 15 / 21, False),
    ],
)
def test_the_papers_criteria(middle, jaccard, candidate):
    pair = judge(f"The {middle} is here.", f"Is the {middle} here?", lambda sentence: set())
    assert (pair.jaccard, pair.candidate) == (jaccard, candidate)


def test_a_candidate_has_exactly_one_opening_auxiliary():
    question = "Is the tall boy who can swim across a lake here?"
    assert not judged(question, question).candidate


def test_tokens_are_spacys():
    assert tokens("It's 3.5, he can’t; I cannot...") == [
        *["It", "'s", "3.5", ",", "he", "ca", "n’t", ";", "I", "can", "not", "..."]
    ]


def test_relative_clauses_against_the_treebank(spacy_model, treebank):
    sentences = [sentence for document in treebank for sentence in document]
    flags = subject_relatives([sentence.text for sentence in sentences])
    gold = [sentence.subject_relative for sentence in sentences]
    right = sum(flag and truth for flag, truth in zip(flags, gold, strict=True))
    assert (len(gold), sum(gold), sum(flags), right) == (2001, 39, 27, 21)  # as docs/corpus.md reports
