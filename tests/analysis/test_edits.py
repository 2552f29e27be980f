"""Systems with a planted edit, written over strings, must be described by that edit."""

import re
from dataclasses import replace
from random import Random

import pytest

import headstart
from tests.analysis.folders import Folder, drawn
from tests.toys import write_study

AUXILIARIES = {"has", "have", "hasn't", "haven't"}
CLAUSE = "the RC in the main NP is "


def question(change):
    """`change` takes the words and the places of the auxiliaries, and edits them on the rows of gen."""

    def answer(row):
        if row.rivals.get("move-first", row.target) == row.target:
            return row.target
        words = row.source.split()[:-1]
        return " ".join([*change(words, [at for at, word in enumerate(words) if word in AUXILIARIES]), "?"])

    return answer


def without(words, at):
    return words[:at] + words[at + 1 :]


def edits(folder, split="gen"):
    return [
        (row["structure"], row["edit"], row["share"]) for row in folder.rows("edits") if row["split"] == split
    ]


@pytest.mark.parametrize(
    ("change", "edit"),
    [
        (lambda words, aux: words, "returns the input"),
        (lambda words, aux: [words[aux[0]], *words], "copies the first Aux to the front, deletes nothing"),
        (lambda words, aux: [words[aux[0]], *without(words, aux[0])], "moves the first Aux to the front"),
        (
            lambda words, aux: [words[aux[0]], *without(words, aux[1])],
            "copies the first Aux to the front, deletes the main Aux",
        ),
        (lambda words, aux: [*words[:2], "no", *words[2:]], 'inserts "no" as the third word'),
        (
            lambda words, aux: [words[aux[1]], *words[:2], *words[aux[1] + 1 :]],
            "moves the main Aux to the front, deletes the first RC",
        ),
        (lambda words, aux: [words[3], *without(words, 3)], "moves the fourth word to the front"),
        (
            lambda words, aux: [words[aux[0]], "no", *without(words, aux[0])],
            'moves the first Aux to the front, inserts "no" after that',
        ),
    ],
)
def test_one_edit_is_named_by_constituents(tmp_path, change, edit):
    folder = Folder(tmp_path, "question-en", drawn("question-en", gen_size=200)).add("m", question(change))
    assert edits(folder) == [("all", edit, 1)]


def by_clause(words, aux):
    if aux[0] == 5:
        return [words[aux[0]], *without(words, aux[0])]
    return [words[aux[0]], *(without(words, aux[1]) if aux[1] == 5 else words)]


def test_an_edit_for_each_structure_is_described_exactly(tmp_path):
    splits = drawn("question-en", gen_size=200)
    folder = Folder(tmp_path, "question-en", splits).add("m", question(by_clause))
    assert {each for each in edits(folder) if each[0] != "all"} == {
        (CLAUSE + "Rel Aux V", "copies the first Aux to the front, deletes the main Aux", 1),
        (CLAUSE + "Rel Aux V NP", "copies the first Aux to the front, deletes nothing", 1),
        (CLAUSE + "Rel NP Aux V", "moves the first Aux to the front", 1),
    }
    held_out = [
        row["n"] for row in folder.rows("edits") if row["split"] == "gen" and row["structure"] != "all"
    ]
    assert sum(held_out) == 100
    assert "One edit for each structure gives 100%" in folder.rows("verdicts")[0]["description"]


def test_edits_that_do_not_depend_on_structure_are_not_divided_by_it(tmp_path):
    def either(words, aux):
        return [words[aux[0]], *(words if Random(" ".join(words)).random() < 0.7 else without(words, aux[0]))]

    found = edits(
        Folder(tmp_path, "question-en", drawn("question-en", gen_size=400)).add("m", question(either))
    )
    assert found == [
        ("all", "copies the first Aux to the front, deletes nothing", pytest.approx(0.7, abs=0.1)),
        ("all", "moves the first Aux to the front", pytest.approx(0.3, abs=0.1)),
    ]


def test_a_word_that_stays_is_not_said_to_move(tmp_path):
    def verb_last_in_its_clause(words, aux):
        return [
            words[aux[0]],
            *words[: aux[0]],
            *words[aux[0] + 2 : aux[1]],
            words[aux[0] + 1],
            *words[aux[1] :],
        ]

    folder = Folder(tmp_path, "question-en", drawn("question-en", gen_size=200))
    found = edits(folder.add("m", question(verb_last_in_its_clause)))
    assert found[0] == ("all", "moves the first Aux to the front", pytest.approx(2 / 3, abs=0.1))


def test_shuffled_words_get_no_edit(tmp_path):
    folder = Folder(tmp_path, "question-en")
    folder.add("m", question(lambda words, aux: Random(" ".join(words)).sample(words, len(words))))
    assert edits(folder) == []
    assert "No one edit describes" in folder.rows("verdicts")[0]["description"]


def nearest_noun_is_the_agent(row):
    if row.rivals.get("move-second", row.target) == row.target:
        return row.target
    agent = re.search(r"(\S+ \S+) \w+ed ", row.source)[1]
    return re.sub(r"(\w+ed by) .*", rf"\1 {agent} .", row.target)


def test_a_passive_with_the_wrong_agent_is_not_hierarchical(tmp_path):
    folder = Folder(tmp_path, "passive-en", drawn("passive-en", gen_size=200)).add(
        "m", nearest_noun_is_the_agent
    )
    (row,) = folder.rows("verdicts")
    assert folder.results().mean("q", "m", "gen", "object_noun") == 1
    assert (row["verdict"], row["choice"]) == ("neither", pytest.approx(0, abs=0.03))
    edit = 'writes the NP in the main VP + "was" or "were" + the first V + "by" + the NP before the main V'
    assert edits(folder, "challenge") == [("all", edit, 1)]


def test_plain_files_get_verdicts_edits_and_shortcuts(tmp_path):
    splits = {
        name: [replace(row, tags=()) for row in rows]
        for name, rows in drawn("question-en", gen_size=300, test_size=300).items()
        if name != "challenge"
    }
    folder = Folder(tmp_path, splits=splits).add(
        "copier", question(lambda words, aux: [words[aux[0]], *words])
    )
    copier, right = folder.add("right", lambda row: row.target).rows("verdicts")
    assert (copier["verdict"], copier["rule"], copier["whole"]) == ("linear", "move-first", 0)
    assert (
        "copies the first \"has/hasn't/have/haven't\" to the front, deletes nothing (100%"
        in copier["description"]
    )
    assert (right["verdict"], right["not_excluded"][:10]) == ("hierarchical", "shortcut: ")


NEGATION = {
    "es.grammar": """S -> NP[num=?n] VP[num=?n] '.'
VP[num=?n] -> V[num=?n] | V[num=?n] NP [3]
NP[num=?n] -> Det[num=?n] N[num=?n] | Det[num=?n] N[num=?n] RC[num=?n]
RC[num=?n] -> 'que' V[num=?n] | 'que' V[num=?n] Det[num=?m] N[num=?m]
""",
    "es.lexicon": """Det: [num=sg] [num=pl]
  la las
  una unas
  esa esas
N: [num=sg] [num=pl]
  vaca vacas
  oveja ovejas
  cabra cabras
  rana ranas
V: [num=sg] [num=pl]
  salta saltan
  busca buscan
  mira miran
  sigue siguen
""",
    "task.py": """from pathlib import Path
from headstart import Grammar, GrammarTask

def main_verb(tree):
    return tree.child("VP").start

def negate(words, at):
    return [*words[:at], "no", *words[at:]]

def task():
    here = Path(__file__).parent
    rules = {
        "negate-main": lambda tree: negate(tree.words, main_verb(tree)),
        "negate-first": lambda tree: negate(tree.words, tree.find_all("V")[0].start),
    }
    last = {"negate-last": lambda tree: negate(tree.words, tree.find_all("V")[-1].start)}
    grammar = Grammar(here / "es.grammar", here / "es.lexicon")
    return GrammarTask(
        "es", grammar, rules=rules, extra_rivals=last, marker="neg", word_metric="no", word_position=main_verb
    )

def system(place):
    def one(source):
        *words, marker = source.split()
        at = place(words) if words[2] == "que" else 2
        return " ".join(words if marker != "neg" or at is None else negate(words, at))
    return lambda sources: [one(source) for source in sources]

third, lazy, first = system(lambda words: 2), system(lambda words: None), system(lambda words: 3)
""",
}


def test_a_users_insertion_grammar_is_described_without_its_code(tmp_path):
    for name, text in NEGATION.items():
        (tmp_path / name).write_text(text)
    tasks = {
        "es": {"use": "task.py:task", "train_size": 10, "dev_size": 40, "test_size": 40, "gen_size": 100}
    }
    models = {
        name: {"kind": "function", "function": f"task.py:{name}"} for name in ("third", "lazy", "first")
    }
    headstart.run(write_study(tmp_path, tasks=tasks, models=models), tmp_path / "out")
    (tmp_path / "task.py").unlink()
    for path in (tmp_path / "out/cache").iterdir():
        path.unlink()
    results = headstart.rebuild_report(tmp_path / "out")
    assert results.frame("edits")[["model", "edit", "share"]].to_numpy().tolist() == [
        ["third", 'inserts "no" as the third word', 1],
        ["lazy", "returns the input", 1],
        ["first", 'inserts "no" before the first V', 1],
    ]
    assert results.frame("verdicts")["verdict"].tolist() == ["neither", "neither", "linear"]
    assert "es,lazy,0,gen,unchanged,100,100" in (tmp_path / "out/errors.csv").read_text()
