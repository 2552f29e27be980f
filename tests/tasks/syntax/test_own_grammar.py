"""The public API, as the author of a new grammar meets it."""

import runpy
from collections import Counter
from pathlib import Path
from random import Random

import pytest

from headstart.infra.errors import InputError
from headstart.tasks.syntax import Grammar, GrammarTask
from headstart.tasks.task import DataSettings

ROOT = Path(__file__).parents[3]
LEXICON = """
N: [num=sg] [num=pl]
   cat      cats
   fish     fish/fishes  [3]
   -        scissors     [0]
V: [num=sg] [num=pl]
   naps     nap
P:
   by near  # two lexemes
"""
AGREEMENT = "S -> N[num=?n] V[num=?n]"
TINY = DataSettings(train_size=4, dev_size=2, test_size=2, gen_size=20)


@pytest.fixture
def grammar(tmp_path):
    def read(rules, lexicon=LEXICON):
        (tmp_path / "my.grammar").write_text(rules, encoding="utf-8")
        (tmp_path / "my.lexicon").write_text(lexicon, encoding="utf-8")
        return Grammar(tmp_path / "my.grammar", tmp_path / "my.lexicon")

    return read


def shares(grammar, key):
    random = Random(0)
    counts = Counter(key(grammar.sample(random).words) for _ in range(5000))
    return {name: count / 5000 for name, count in counts.items()}


def test_weights_and_agreement(grammar):
    drawn = shares(grammar(f"\ufeff{AGREEMENT} [4]\n  | 'hush' | 'never' [0]"), " ".join)
    expected = {"cat naps": 0.1, "cats nap": 0.1, "fish naps": 0.3, "fish nap": 0.3, "hush": 0.2}
    assert drawn == pytest.approx(expected, abs=0.02)


def test_forms_that_are_read_but_not_generated(grammar):
    small = grammar(AGREEMENT)
    assert repr(small.parse("Fishes nap")) == "(S (N fishes) (V nap))"
    assert small.parse("scissors nap").child("N").features == {"num": "pl"}
    assert small.words("N", num="sg") == ["cat", "fish"]


def test_left_recursion_parses_and_has_geometric_lengths(grammar):
    recursive = grammar("NP -> NP P N | N [3]")
    assert repr(recursive.parse("cat by cats near cat")).startswith("(NP (NP (NP (N cat)) (P by) (N cats))")
    lengths = shares(recursive, len)
    assert [lengths[1], lengths[3], lengths[5]] == pytest.approx([3 / 4, 3 / 16, 3 / 64], abs=0.02)


def test_trees_tell_equal_words_apart(grammar):
    tree = grammar("S -> N PP '.'\nPP -> P N").parse("cat by cat")
    first, second = tree.find_all("N")
    assert (first.start, second.start, tree.has("PP"), tree.has("P")) == (0, 2, True, False)
    assert tree.without(second) == ["cat", "by", "."]
    assert tree.child("PP").without(second) == ["by"]
    assert second.inflect(num="pl") == "cats"
    for mistake, message in [
        (lambda: tree.child("P"), "has no child 'P'"),
        (lambda: tree.child("PP").without(first), "is not inside"),
        (lambda: tree.inflect(num="pl"), "not a word"),
        (lambda: first.inflect(num="dual"), r"no form for N\[num=dual\]"),
        (lambda: first.inflect(number="pl"), "no feature 'number'. Did you mean 'num'"),
    ]:
        with pytest.raises(InputError, match=message):
            mistake()


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("# nothing", "has no rules"),
        ("S = N V", r"my.grammar, line 1: cannot read 'S = N V'"),
        ("S -> N V .", "cannot read '.'"),
        ("S -> N[sg] V", r"cannot read '\[sg\] V'"),
        ("S -> N [2] V", "at most one weight"),
        ("S -> N V [-1]", "cannot read"),
        ("S -> N V |", "empty alternative"),
        ("S -> N 'a b'", "not one word"),
        ("S -> Subj V\n\nSubject -> N", "line 1: .* defines 'Subj'. Did you mean 'Subject'"),
        ("S -> N[nun=?n] V[num=?n]", "feature 'nun'. Did you mean 'num'"),
        ("S -> N[num=?n] V[num=?m]", r"variable \?n occurs once"),
        ("S -> NP V\nNP -> N[num=plural]", r"line 2: no rule or word fits N\[num=plural\]"),
        ("S -> NP V\nNP -> N PP\nPP -> P NP", "line 2: NP -> N PP never ends in words"),
        ("S -> N V\nPP -> P N", "line 2: no sentence uses PP -> P N"),
        ("S -> N V [0]", "weight 0"),
    ],
)
def test_mistakes_in_a_grammar(grammar, rules, message):
    with pytest.raises(InputError, match=message):
        grammar(rules)


@pytest.mark.parametrize(
    ("lexicon", "message"),
    [
        ("cat cats", "my.lexicon, line 1: cannot read"),
        ("N: cat cats", "words follow on lines of their own"),
        ("N: [num=sg] [num=pl]\ncat", "line 2: .* 2 columns, but this row has 1"),
        ("N: [sg] [pl]", "cannot read the feature 'sg'"),
        ("N[num=?n]:", "no variables"),
        ("N:\nMr.", "not one word"),
    ],
)
def test_mistakes_in_a_lexicon(grammar, lexicon, message):
    with pytest.raises(InputError, match=message):
        grammar("S -> N", lexicon)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent"):
        Grammar(tmp_path / "absent")


def test_recursion_that_outweighs_its_way_out(grammar):
    with pytest.raises(InputError, match=r"300 words or 100 levels at NP -> NP P NP\. Lower the weights"):
        shares(grammar("NP -> NP P NP [3] | N"), len)


def first_noun(tree):
    return tree.find_all("N")[0].words


def last_noun(tree):
    return tree.find_all("N")[-1].words


@pytest.mark.parametrize(
    ("rules", "correct", "message"),
    [
        ("S -> N P N", first_noun, "too small to fill gen: it ran out of .* after 12"),
        ("S -> N P N", lambda tree: tree.child("VP").words, "for right failed on .* has no child 'VP'"),
        ("S -> N P N", lambda tree: tree.words[9], "for right failed on .* IndexError"),
        ("S -> N P N", lambda tree: "cat", "must return a list of words"),
        ("S -> N P N\nGen -> N N N", first_noun, "Gen must make only ordinary sentences"),
        ("S -> A N | N B\nA -> N N N\nB -> N N N", lambda tree: tree.children[0].words, "has two trees"),
    ],
)
def test_mistakes_in_a_task(grammar, rules, correct, message):
    functions = {"right": correct, "last": last_noun}
    task = GrammarTask("mine", grammar(rules), rules=functions, marker="go", word_metric="n", word_position=0)
    with pytest.raises(InputError, match=message):
        task.splits(TINY)


def test_the_tutorial_is_short_quoted_in_the_docs_and_makes_a_task():
    folder = ROOT / "examples" / "do-questions"
    sources = [
        (folder / name).read_text(encoding="utf-8") for name in ("do.grammar", "task.py", "do.lexicon")
    ]
    assert sum(len(text.splitlines()) for text in sources) < 100
    manual = (ROOT / "docs" / "grammars.md").read_text(encoding="utf-8")
    assert all(text in manual for text in sources[:2])

    task = runpy.run_path(str(folder / "task.py"))["do_questions"]()
    assert task.transform("The yak that doesn't read does swim.") == "does the yak that doesn't read swim ?"
    for row in task.splits(TINY)["gen"]:
        assert "rc-on-subject" in row.tags
        assert {row.target.split()[0], row.rivals["move-first"].split()[0]} in (
            {"do", "don't"},
            {"does", "doesn't"},
        )
