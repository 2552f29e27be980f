"""Grammar and lexicon files, as the author of a new grammar meets them."""

from collections import Counter
from random import Random
from time import process_time

import pytest

from headstart.infra.errors import InputError
from headstart.tasks.syntax import Grammar

AGREEMENT = "S -> N[num=?n] V[num=?n]"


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
    with pytest.raises(InputError, match="absent: there is no such file"):
        Grammar(tmp_path / "absent")


def test_recursion_that_outweighs_its_way_out(grammar):
    with pytest.raises(InputError, match=r"300 words or 100 levels at NP -> NP P NP\. Lower the weights"):
        shares(grammar("NP -> NP P NP [3] | N"), len)


NLTK = """
% start S
# A start symbol that is not the first rule's, features that are on or off, and words in the grammar.
NP[NUM=?n, -WH] -> Det[NUM=?n] N[NUM=?n]
NP[+WH, NUM='sg', ] -> 'who' | '#1'  # it's a comment
S -> NP[NUM=?n, WH=False] V[NUM=?n] '.' \\
   | NP[NUM=?n, +WH] V[NUM=?n] '?'
Det[] -> 'the'
Det[NUM=sg] -> 'every' [0]
N[NUM=sg]-> 'cat'
N[NUM=pl]->'cats'
V[NUM=sg] -> "naps"
V[NUM=pl] -> ‘nap’
"""


def test_nltks_notation(grammar):
    read = grammar(NLTK, "")
    assert set(shares(read, " ".join)) == {"the cat naps .", "the cats nap .", "who naps ?", "#1 naps ?"}
    assert read.parse("who naps ?").child("NP").features == {"NUM": "sg", "WH": "True"}
    assert read.try_parse("who naps .") is read.try_parse("the cat") is None


def test_a_start_symbol_with_a_feature(grammar):
    read = grammar("%start S[+Q]\nS[+Q] -> 'does' S[-Q]\nS[-Q] -> 'it' 'nap'")
    assert set(shares(read, " ".join)) == {"does it nap"}


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("S -> N V\nS[-INV]/?x -> N VP/?x", "line 2: slash categories .* not supported"),
        ("NP/NP ->", "slash categories"),
        ("S -> N[AGR=[NUM=sg, PER=3]] V", "nested features .* not supported"),
        ("S[SEM=<?subj(?vp)>] -> N[SEM=?subj] V[SEM=?vp]", "semantic values .* not supported"),
        ("S -> N[A=(1)[], B->(1)]", "shared structures .* not supported"),
        ("S -> N[CASE={nom, acc}]", "sets and tuples .* not supported"),
        ("S -> N Gap\nGap ->", "line 2: Gap has an empty alternative, which is not supported"),
        ("% start Sentence\nSentenc -> N V", "line 1: no rule defines 'Sentence'. Did you mean 'Sentenc'"),
        ("% start S[+Q]\nS -> N V", "line 1: no rule for S has Q=True"),
        ("% start S\n% start N\nS -> N V", "line 2: .* one line % start S"),
        ("% begin S\nS -> N V", "line 1: cannot read '% begin S'"),
        ("S -> N \\", "line 1: the rule ends in a backslash"),
    ],
)
def test_notation_that_is_not_supported_is_named(grammar, rules, message):
    with pytest.raises(InputError, match=message):
        grammar(rules)


def test_a_feature_with_no_written_value_takes_those_that_it_agrees_with(grammar):
    read = grammar("S -> A[x=?v] B[y=?v]\nA[x=?n] -> N[num=?n]\nB[y=?n] -> V[num=?n]")
    assert set(shares(read, " ".join)) == {"cat naps", "cats nap", "fish naps", "fish nap"}
    with pytest.raises(InputError, match=r"line 1: no rule or word gives a value for the variable \?v"):
        grammar("S -> A[x=?v] A[x=?v]\nA[x=?v] -> A[x=?v] 'a'")


@pytest.mark.parametrize(("encoding", "end"), [("utf-16", "\r\n"), ("cp1252", "\r\n"), ("utf-8-sig", "\r")])
def test_files_as_other_editors_save_them(tmp_path, encoding, end):
    (tmp_path / "g").write_bytes(f"# Sätze{end}S -> 'der' N 'lächelt'{end}".encode(encoding))
    (tmp_path / "l").write_bytes(f"N:{end}\tLöwe\xa0Bär{end}".encode(encoding))
    assert set(shares(Grammar(tmp_path / "g", tmp_path / "l"), " ".join)) == {
        "der Löwe lächelt",
        "der Bär lächelt",
    }


def chain(length, body="A{next}"):
    rules = [f"A{at} -> {body.format(next=at + 1)}" for at in range(1, length)]
    return "\n".join([*rules, f"A{length} -> 'end'"])


def variables(count):
    """One rule with variables that each have six values."""
    parts = " ".join(f"W[f=?v{at}] W[f=?v{at}]" for at in range(count))
    return f"S -> {parts}\n" + "\n".join(f"W[f=x{at}] -> 'w{at}'" for at in range(6))


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (chain(1200), "line 101: A101 -> A102 .* the limit is 100 levels"),
        (chain(1200).replace("'end'", "A1"), "the limit is 100 levels"),
        (chain(50, "A{next} A{next}"), "passed the limit of 300 words"),
        (variables(8), "line 1: .* the limit of 100,000 rules"),
        (variables(40), "the limit of 100,000 rules"),
        (variables(5).replace("S ->", "S -> " + "N " * 200), "500,000 parts"),
        ("S -> " + "N " * 400, "over 300 parts"),
    ],
    ids=["chain", "loop", "doubling", "eight variables", "forty variables", "many parts", "long rule"],
)
def test_a_grammar_beyond_a_limit_is_refused_at_once(grammar, rules, message):
    start = process_time()
    with pytest.raises(InputError, match=message):
        grammar(rules).sample(Random(0))
    assert process_time() - start < 2


def test_a_long_chain_with_short_cuts_is_refused_when_a_sentence_gets_too_deep(grammar):
    read = grammar("S -> A1 | " + " | ".join(f"A{at} [0]" for at in range(2, 1200)) + "\n" + chain(1200))
    with pytest.raises(InputError, match="100 levels"):
        read.sample(Random(0))


def test_a_sentence_with_too_many_trees_is_refused(grammar):
    ambiguous = grammar("S -> S S S S | S S S | S S | 'a' [9]")
    assert ambiguous.parse("a " * 20).words == ("a",) * 20
    with pytest.raises(InputError, match=r"300 words .* limit of 2,000,000 steps"):
        ambiguous.parse("a " * 300)


def test_grammars_within_the_limits(grammar):
    assert grammar(chain(100)).sample(Random(0)).words == ("end",)
    words = grammar(variables(4)).sample(Random(0)).words
    assert words[::2] == words[1::2]
