"""Programs that use tasks, grammars and scores through the documented functions and flags keep working."""

import json
from random import Random

import pytest

import headstart
from headstart import Example, Grammar, GrammarTask, InputError, Task, Tree

SENTENCE = "the yak that has read hasn't eaten ."
MOVE_MAIN, MOVE_FIRST = "hasn't the yak that has read eaten ?", "has the yak that read hasn't eaten ?"
SIZES = {"train_size": 6, "dev_size": 2, "test_size": 3, "gen_size": 4}

OWN_TASKS = """
from dataclasses import replace
from pathlib import Path
from headstart import Example, Grammar, GrammarTask, Task

def front(sentence, auxiliary):
    return [*auxiliary.words, *sentence.without(auxiliary, sentence.child(".")), "?"]

def questions():
    here = Path(__file__).parent
    return GrammarTask(
        name="own",
        grammar=Grammar(here / "rules.grammar", here / "nouns.lexicon", str(here / "rest.lexicon")),
        rules={"main": lambda s: front(s, s.child("Aux")), "move-first": lambda s: front(s, s.find_all("Aux")[0])},
        marker="ask",
        identity_marker="say",
        word_metric="fronted",
        word_position=lambda sentence: 0,
        tags=lambda sentence: ["long"] if sentence.children[0].has("RC") else [],
        diagnose=lambda sentence, words: ({"short": float(len(words) < 3)}, "cut" if len(words) < 3 else None),
        language="en",
        version="7",
        description="Questions",
    )

class Shouting(Task):
    name, version, description, generated, headline = "shouting", "2", "Capitals", True, ("loud",)

    def splits(self, settings):
        def rows(word, size):
            return [Example(f"{word} {settings.seed + n}", f"{word.upper()} {settings.seed + n}") for n in range(size)]
        return {"train": rows("a", settings.train_size), "dev": rows("b", settings.dev_size or 1)}

    def annotate(self, example):
        return Example(example.source, example.target, tags=("mine",))

    def transform(self, sentence, rule=None):
        return sentence.upper()

    def judge(self, example, prediction):
        judgement = super().judge(example, prediction)
        return replace(judgement, scores={**judgement.scores, "loud": float(prediction.isupper())})

def shouting():
    return Shouting()
"""
FILES = {
    "own.py": OWN_TASKS,
    "rules.grammar": """
S -> NP[num=?n] Aux[num=?n] V '.'
NP[num=?n] -> 'the' N[num=?n] [3] | 'the' N[num=?n] RC[num=?n]
RC[num=?n] -> 'that' Aux[num=?n] V
Gen -> Subject[num=?n] Aux[num=?n] V '.'
Subject[num=?n] -> 'the' N[num=?n] RC[num=?n]
""",
    "nouns.lexicon": "N: [num=sg] [num=pl]\n  yak yaks [2]\n  newt newts\n  fish fishes/fishies\n",
    "rest.lexicon": "Aux: [num=sg] [num=pl]\n  has have\n  hasn't haven't\nV:\n  read eaten slept swum\n",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def write(folder, name, *lines):
    (folder / name).write_text("".join(f"{line}\n" for line in lines))
    return name


def test_grammar_and_tree():
    grammar = Grammar("rules.grammar", "nouns.lexicon", "rest.lexicon")
    assert grammar.words("N", num="pl")[:2] == ["yaks", "newts"]
    assert {"yak", "swum"} <= set(grammar.words())
    sample = grammar.sample(Random(0))
    assert grammar.parse(" ".join(sample.words)).words == grammar.sample(random=Random(0)).words
    assert all("that" in grammar.sample(Random(seed), gen=True).words for seed in range(10))
    with pytest.raises(InputError, match="gnu"):
        grammar.parse("the gnu has read .")

    tree = grammar.parse(sentence="The yak that has read hasn't eaten.")
    assert isinstance(tree, Tree)
    assert (tree.label, tree.words, tree.start) == ("S", tuple(SENTENCE.split()), 0)
    assert [(each.label, each.start) for each in tree.children] == [("NP", 0), ("Aux", 5), ("V", 6), (".", 7)]
    assert (tree.has(label="Aux"), tree.has("RC"), tree.child(label="NP").features["num"]) == (
        True,
        False,
        "sg",
    )
    first, main = tree.find_all(label="Aux")
    assert tree.without(first, main) == ["the", "yak", "that", "read", "eaten", "."]
    assert main.inflect(num="pl") == "haven't"
    assert str(tree.child("NP")) == "(NP the (N yak) (RC that (Aux has) (V read)))"


def test_a_grammar_task(folder):
    scope = {"__file__": str(folder / "own.py")}
    exec(OWN_TASKS, scope)
    task = scope["questions"]()
    assert isinstance(task, GrammarTask) and isinstance(task, Task) and isinstance(task.grammar, Grammar)
    assert (task.name, task.version, task.description, task.language) == ("own", "7", "Questions", "en")
    assert (task.markers, task.generated, list(task.rules)) == (("say", "ask"), True, ["main", "move-first"])
    assert task.headline[:3] == ("exact_match", "fronted", "move_first")
    assert (task.transform(SENTENCE), task.transform(SENTENCE, rule="move-first")) == (MOVE_MAIN, MOVE_FIRST)
    assert task.transform(f"say: {SENTENCE}") == SENTENCE
    row = task.annotate(Example(SENTENCE, MOVE_MAIN, "ask"))
    assert (row.language, row.rivals["move-first"], "long" in row.tags) == ("en", MOVE_FIRST, True)
    linear, cut = task.judge(row, MOVE_FIRST), task.judge(row, "hasn't ?")
    metrics = ("exact_match", "fronted", "move_first", "move_first_exact", "short")
    assert ([linear.scores[each] for each in metrics], linear.category) == ([0, 0, 1, 1, 0], "move-first")
    assert ([cut.scores[each] for each in metrics], cut.category) == ([0, 1, 0, 0, 1], "cut")

    headstart.write_data("own.py:questions", "own", settings=SIZES)
    rows = [line.split("\t") for line in (folder / "own/gen.tsv").read_text().splitlines()]
    assert len(rows) == 4 and all(task.transform(source) == target for source, target in rows)


def test_a_subclass_of_task(folder):
    headstart.write_data("own.py:shouting", "loud", settings={"train_size": 2, "dev_size": 2, "seed": 5})
    assert (folder / "loud/train.tsv").read_text() == "a 5\tA 5\na 6\tA 6\n"
    assert headstart.transform("own.py:shouting", ["hush"]) == ["HUSH"]
    report = headstart.score("loud/train.tsv", write(folder, "out.txt", "A 5", "A"), task="own.py:shouting")
    (system,) = report["systems"]
    assert (system["metrics"]["exact_match"], system["by_tag"]["mine"]["loud"]) == (0.5, {"value": 1, "n": 2})
    assert report["signature"].startswith("task:shouting|version:2|norm:")


def test_transform(cli):
    assert headstart.transform(task="question-en", sentences=[SENTENCE, ""]) == [MOVE_MAIN, ""]
    assert headstart.transform("question-en", SENTENCE, rule="move-first") == [MOVE_FIRST]
    assert cli("transform", "question-en", stdin=SENTENCE)[:2] == (0, f"{MOVE_MAIN}\n")
    assert cli("transform", "question-en", "--rule", "move-first", stdin=SENTENCE)[1] == f"{MOVE_FIRST}\n"
    assert cli("transform", "question-en", stdin="yak the")[0] == 2


def test_write_data(folder, cli):
    paths = headstart.write_data(
        task="question-en", out=folder / "a", format="jsonl", settings=SIZES | {"seed": 3}
    )
    sizes = {path.name: len(path.read_text().splitlines()) for path in paths}
    assert sizes.items() >= {"train.jsonl": 6, "dev.jsonl": 2, "test.jsonl": 3, "gen.jsonl": 4}.items()
    row = json.loads((folder / "a/gen.jsonl").read_text().splitlines()[0])["translation"]
    assert (row["prefix"].strip(), [row["tgt"]]) == ("quest:", headstart.transform("question-en", row["src"]))

    command = [
        "data",
        "question-en",
        "--out",
        "b",
        "--format",
        "jsonl",
        *(f"--set={k}={v}" for k, v in SIZES.items()),
    ]
    assert cli(*command)[0] == 0
    assert cli(*command, "--seed", 3)[0] == 2
    assert cli(*command, "--seed", 3, "--overwrite")[0] == 0
    assert (folder / "b/train.jsonl").read_bytes() == (folder / "a/train.jsonl").read_bytes()
    headstart.write_data("question-en", "b", format="jsonl", settings=SIZES, overwrite=True)
    assert (folder / "b/train.jsonl").read_bytes() != (folder / "a/train.jsonl").read_bytes()


def test_check_files(folder, cli):
    headstart.write_data("question-en", "data", settings=SIZES)
    assert "fail" not in {each.status for each in headstart.check("data", task="question-en")}
    assert cli("check", "data/gen.tsv", "--task", "question-en")[0] == 0
    assert cli("check", "data/gen.tsv", "--task", "question-de")[0] == 2
    (folder / "data/test.tsv").write_bytes((folder / "data/train.tsv").read_bytes())
    assert ("overlap", "fail") in {(each.check, each.status) for each in headstart.check(folder / "data")}
    assert cli("check", "data")[0] == 1


def test_score(folder, cli):
    verbs = ("eaten", "slept", "moved", "waited", "smiled", "giggled")
    gold, right, linear = (
        write(folder, name, *(line.replace("eaten", verb) for verb in verbs))
        for name, line in {
            "gen.tsv": f"{SENTENCE} quest\t{MOVE_MAIN}",
            "a.txt": MOVE_MAIN,
            "b.txt": MOVE_FIRST,
        }.items()
    )
    report = headstart.score(gold=gold, predictions=[right, linear], task="question-en", train=None)
    a, b = report["systems"]
    assert (a["name"], a["n"], a["rows"]["main_aux"], a["categories"]) == ("a.txt", 6, 6, {"correct": 6})
    assert (a["metrics"]["main_aux"], b["metrics"]["main_aux"], b["metrics"]["move_first"]) == (1, 0, 1)
    assert a["intervals"]["main_aux"] == pytest.approx([0.025 ** (1 / 6), 1])  # Clopper and Pearson's
    assert b["by_tag"]["rc-on-subject"]["move_first"] == {"value": 1, "n": 6}
    test = next(each for each in report["comparisons"] if each["metric"] == "main_aux")
    assert (test["a"], test["b"], test["difference"]) == ("a.txt", "b.txt", 1)
    assert test["p_value"] == pytest.approx(2 / 2**6) and test["p_corrected"] > test["p_value"]
    command = ["score", "--gold", gold, "--pred", right, "--pred", linear, "--task", "question-en"]
    assert json.loads(cli(*command, "--json")[1]) == report
    assert report["signature"] in cli(*command)[1]
    assert "main_aux" not in headstart.score(folder / gold, folder / right)["systems"][0]["metrics"]


def test_score_with_the_training_file(folder, cli):
    rows = ["states of c0\t( state:t c0 )", "rivers of c0\t( river:t c0 )", "lakes of c0\t( lake:t c0 )"]
    gold, train = write(folder, "test.tsv", *rows), write(folder, "train.tsv", *rows[:2])
    output = write(folder, "out.txt", "( state:t c0 )", "( river:t c0 )", "( city:t c0 )")
    report = headstart.score(gold, output, task="geo", train=train)
    tags = report["systems"][0]["by_tag"]
    assert [tags[tag]["exact_match"] for tag in ("seen", "unseen")] == [
        {"value": 1, "n": 2},
        {"value": 0, "n": 1},
    ]
    command = ["score", "--gold", gold, "--pred", output, "--task", "geo", "--train", train, "--json"]
    assert json.loads(cli(*command)[1]) == report
