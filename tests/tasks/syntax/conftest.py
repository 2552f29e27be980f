import pytest

from headstart.tasks.syntax import Grammar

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


@pytest.fixture
def grammar(tmp_path):
    """Makes a `Grammar` from the text of its two files."""

    def read(rules, lexicon=LEXICON):
        (tmp_path / "my.grammar").write_text(rules, encoding="utf-8")
        (tmp_path / "my.lexicon").write_text(lexicon, encoding="utf-8")
        return Grammar(tmp_path / "my.grammar", tmp_path / "my.lexicon")

    return read
