"""Rows that a model met in training, and rows that it cannot read or write."""

import json
import re

import pandas as pd
import pytest

import headstart
from tests.analysis.folders import Folder, drawn, right_on
from tests.toys import LSTM, TRANSFORMER

TRAIN = {f"w{at % 10} w{at // 10}": f"t{at * 7 % 11}" for at in range(60)}
TEST = dict(list(TRAIN.items())[:49]) | {"w9 w9": "t1"}


def write(path, rows):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in rows.items()))
    return path


def memory(sources):
    return [TRAIN.get(each, "no") for each in sources]


def nothing(sources):
    return ["no"] * len(sources)


def lines(results):
    return [" ".join(line.split()) for line in str(results).splitlines()]


def record(folder, model, split, **rows):
    """Say which rows of a split the model's first seed met, or cannot read."""
    run = folder.path / f"runs/q/{model}/seed-0"
    data = json.loads((run / "run.json").read_text())["data"]
    saved = {"data": data["splits"][split], "signature": data["signature"], "predictions": None}
    (run / "evaluations").mkdir(exist_ok=True)
    (run / f"evaluations/{split}.json").write_text(json.dumps(saved | {key: [*rows[key]] for key in rows}))


@pytest.fixture
def study(tmp_path):
    return {
        "baseline": "nothing",
        "tasks": {
            "q": {"train": write(tmp_path / "train.tsv", TRAIN), "test": write(tmp_path / "test.tsv", TEST)}
        },
        "models": {each.__name__: {"kind": "function", "function": each} for each in (memory, nothing)},
    }


def test_rows_of_train_are_in_the_tables_and_in_no_finding(tmp_path, study):
    results = headstart.run(study, tmp_path / "out")
    assert {"memory - 0.000 [0.00, 0.98]", "memory (all rows) - 0.980 [0.89, 1.00]"} <= set(lines(results))
    findings = str(results).partition("Findings")[2]
    assert "0.980" not in findings and "memory scored +0.0 points" in findings
    assert "memory and nothing had already seen 49 of the 50 test rows of q in training" in findings
    assert results.frame("comparisons")["difference"].tolist() == [0]
    assert results.mean("q", "memory", "test") == 0.98
    tagged = pd.read_csv(tmp_path / "out/results_by_tag.csv").query(
        "model == 'memory' and metric == 'exact_match'"
    )
    assert tagged[["tag", "value", "n"]].values.tolist() == [["seen", 1, 49], ["unseen", 0, 1]]
    assert results.frame("predictions")["tags"].tolist()[48:50] == [("seen",), ("unseen",)]


def test_a_split_that_was_wholly_seen_gives_no_finding(tmp_path):
    folder = Folder(tmp_path, baseline="b").add("a", right_on(1)).add("b", right_on(0.3))
    record(folder, "a", "test", seen=range(100))
    results = headstart.rebuild_report(tmp_path)
    assert {"a 1 -", "a (all rows) 1 1.000 [0.96, 1.00]"} <= set(lines(results))
    assert "1.000" not in str(results).partition("Findings")[2]
    assert results.frame("comparisons").empty


def test_score_shows_the_rows_of_the_training_file_apart(tmp_path, study, cli):
    (tmp_path / "out.txt").write_text("\n".join(memory(TEST)))
    files = study["tasks"]["q"]
    printed = cli(
        "score", "--gold", files["test"], "--train", files["train"], "--pred", tmp_path / "out.txt"
    )[1]
    assert "(unseen rows) 0.0000 (0 of 1) exact_match (seen rows) 1.0000 (49 of 49)" in " ".join(
        printed.split()
    )


def test_two_models_are_compared_on_the_rows_that_neither_met(tmp_path):
    folder = Folder(tmp_path, baseline="b").add("a", right_on(0.6)).add("b", right_on(0.3))
    record(folder, "a", "test", seen=range(40))
    record(folder, "b", "test", seen=range(80, 100))
    assert folder.rows("comparisons")[0]["difference"] == 20 / 40
    assert {"0.333", "0.375"} == {
        line.split()[2] for line in lines(folder.results()) if line[:4] in ("a 1 ", "b 1 ")
    }


@pytest.mark.parametrize("kind", ["seen", "unreadable"])
def test_such_rows_decide_no_verdict(tmp_path, kind):
    """On 200 rows of `gen` the model is linear. On the other 60 it is hierarchical."""
    splits = {name: rows for name, rows in drawn("question-en", gen_size=260).items() if name != "challenge"}
    linear = {row.source: row.rivals["move-first"] for row in splits["gen"][:200]}
    folder = Folder(tmp_path, "question-en", splits).add("m", lambda row: linear.get(row.source, row.target))
    assert folder.rows("verdicts")[0]["verdict"] != "hierarchical"
    record(folder, "m", "gen", **{kind: range(200)})
    assert folder.rows("verdicts")[0]["verdict"] == "hierarchical"
    assert "200 of the 260 gen rows of q" in str(headstart.rebuild_report(tmp_path))


def test_unreadable_dev_rows_are_no_failure_to_learn(tmp_path):
    folder = Folder(tmp_path).add("m", right_on(0.4, dev=0.4))
    assert folder.rows("verdicts")[0]["verdict"] == "did not learn the task"
    record(folder, "m", "dev", unreadable=range(40, 100))
    assert folder.rows("verdicts")[0]["verdict"] == ""


def test_rows_of_an_earlier_stage_and_of_a_file_given_to_evaluate_are_seen(tmp_path, study, cli):
    out, train = tmp_path / "out", {"max_steps": 2, "select_by": "last"}
    study = {"tasks": study["tasks"], "models": {"first": LSTM}, "train": train}
    headstart.run(study, out)
    printed = cli("evaluate", out / "runs/q/first/seed-0", tmp_path / "train.tsv")[1]
    assert re.search(r"\(seen rows\) .* of 60\)", printed)

    other = {f"{source} w1": target for source, target in TRAIN.items()}
    tasks = {"r": study["tasks"]["q"] | {"train": write(tmp_path / "other.tsv", other)}}
    models = {"fresh": LSTM, "second": LSTM | {"init": str(out / "runs/q/first/seed-0")}}
    printed = str(headstart.run({"tasks": tasks, "models": models, "train": train}, tmp_path / "later"))
    assert "- second had already seen 49 of the 50 test rows of r" in printed
    assert "fresh (all rows)" not in printed


def test_rows_of_the_corpus_are_seen_though_their_split_is_added_later(tmp_path):
    sentences = [f"The yak has eaten {at} figs." for at in range(60)]
    (tmp_path / "text.txt").write_text("\n".join(sentences))
    task = {
        "train": write(tmp_path / "train.tsv", TRAIN),
        "test": write(tmp_path / "test.tsv", {"w9 w9": "t1"}),
    }
    pretrain = {"corpus": "text", "objective": "denoise", "max_steps": 2}
    study = {
        "corpora": {"text": {"files": [str(tmp_path / "text.txt")]}},
        "tasks": {"q": task},
        "models": {"m": TRANSFORMER | {"max_output_tokens": 4, "pretrain": pretrain}},
        "train": {"max_steps": 1, "select_by": "last"},
    }
    assert "already seen" not in str(headstart.run(study, tmp_path / "out"))
    rows = dict(zip([*sentences[20:23], "The yak has slept."], ("t1", "t2", "t3", "t4"), strict=True))
    task["gen"] = write(tmp_path / "gen.tsv", rows)
    assert "m had already seen 3 of the 4 gen rows of q" in str(headstart.run(study, tmp_path / "out"))


def test_a_split_that_a_model_cannot_read_gives_no_verdict_on_its_rule(tmp_path):
    def rows(name, nouns):
        lines = (f"{noun} {verb}\t{verb} {noun}\t{noun} {verb} {verb}\n" for noun in nouns for verb in "xyz")
        (tmp_path / name).write_text("source\ttarget\trival:repeat\n" + "".join(lines))
        return tmp_path / name

    task = {"train": rows("train.tsv", "abcd"), "gen": rows("gen.tsv", "efghijklmn")}
    study = {"tasks": {"q": task}, "models": {"m": LSTM}, "train": {"max_steps": 2, "select_by": "last"}}
    results = headstart.run(study, tmp_path / "out")
    (verdict,) = results.frame("verdicts").itertuples()
    assert verdict.verdict == "inconclusive" and "no row that the model can read" in verdict.caveat
    assert (
        "m cannot read or write a word in 30 of the 30 gen rows" in (tmp_path / "out/report.html").read_text()
    )
