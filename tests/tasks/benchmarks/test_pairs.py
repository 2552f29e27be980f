"""Minimal pairs: reading them, and scoring them against plain transformers."""

import json
import math
import re
import tomllib
from collections import Counter

import pytest
import torch
import transformers as hf

import headstart
from headstart.infra.errors import InputError
from headstart.models.words.subwords import BPETokenizer
from headstart.study.study import load_study
from headstart.tasks.builtin import builtin_task
from headstart.tasks.example import Example
from headstart.tasks.loading import TaskSource, load_splits, read_split
from headstart.tasks.pairs import MinimalPairs
from headstart.tasks.scoring import judge
from headstart.tasks.task import DataSettings
from tests.toys import CPU, LSTM, kind_of, make

PAIRS = builtin_task("minimal-pairs")


def test_blimp_has_the_published_paradigms_and_phenomena(shared, monkeypatch):
    monkeypatch.setenv("HEADSTART_DATA", str(shared))
    source = TaskSource("blimp", settings=DataSettings(test_size=670))
    tags = Counter(tag for row in load_splits(builtin_task("blimp"), source)["test"] for tag in row.tags)
    assert [count for tag, count in tags.items() if tag.startswith("paradigm=")] == [10] * 67
    assert sum(tag.startswith("phenomenon=") for tag in tags) == 12
    assert (tags["phenomenon=argument_structure"], tags["phenomenon=ellipsis"]) == (90, 20)


def test_a_file_is_read_in_blimps_form_or_as_a_table(tmp_path):
    row = {
        "sentence_good": "Yaks eat.",
        "sentence_bad": "Yaks eats.",
        "UID": "plural",
        "linguistics_term": "agreement",
    }
    noise = {"pairID": "7", "field": "syntax", "simple_LM_method": True, "one_prefix_word_good": "eat"}
    (tmp_path / "a.jsonl").write_text(json.dumps(row | noise))
    (tmp_path / "a.csv").write_text(f"{','.join(row)}\n{','.join(row.values())}\n")
    expected = Example("Yaks eats.", "Yaks eat.", tags=("paradigm=plural", "phenomenon=agreement"))
    assert read_split(PAIRS, tmp_path / "a.jsonl") == read_split(PAIRS, tmp_path / "a.csv") == [expected]
    (tmp_path / "a.jsonl").write_text(json.dumps(row) + '\n{"sentence_good": "Yaks eat."}')
    with pytest.raises(InputError, match=r"line 2.*sentence_bad"):
        read_split(PAIRS, tmp_path / "a.jsonl")


def read(tmp_path, text, **columns):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    return read_split(PAIRS, tmp_path / "a.csv", columns=columns)


@pytest.mark.parametrize(
    "bad",
    [
        "Milk and\neggs.",
        "Milk and \n\n eggs.",
        "Milk  and\teggs.",
        "Milk\xa0and\u200b eggs.",
        "Milk’s eggs.",
        "Milk e\u0301ggs.",
        "Milk PAST",
        "quest: Milk",
    ],
)
def test_sentences_are_kept_as_they_are_written(tmp_path, caplog, bad):
    (tmp_path / "a.jsonl").write_text(json.dumps({"sentence_good": "Milk and eggs.", "sentence_bad": bad}))
    in_table = read(tmp_path, f'sentence_good,sentence_bad\nMilk and eggs. ,"{bad}" \n')
    assert in_table == read_split(PAIRS, tmp_path / "a.jsonl") == [Example(bad, "Milk and eggs.")]
    assert ("scored as they are written" in caplog.text) == bad.endswith(".")


def test_json_keeps_the_space_around_a_sentence(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"sentence_good": " Milk.", "sentence_bad": "Milk.\n"}))
    assert read_split(PAIRS, tmp_path / "a.jsonl") == [Example("Milk.\n", " Milk.")]


def test_other_columns_are_named_good_and_bad_and_never_source_and_target(tmp_path):
    text = "right,wrong\nYaks eat.,Yaks eats.\n"
    assert read(tmp_path, text, good="right", bad="wrong") == [Example("Yaks eats.", "Yaks eat.")]
    for columns in ({}, {"source": "right", "target": "wrong"}):
        with pytest.raises(InputError, match="--columns good=NAME,bad=NAME"):
            read(tmp_path, text, **columns)


def test_a_users_own_columns_stay_tags_though_blimp_has_their_names(tmp_path):
    (row,) = read(tmp_path, "sentence_good,sentence_bad,UID,paradigm,field\nA b.,A c.,7,plural,syntax\n")
    assert row.tags == ("uid=7", "paradigm=plural", "field=syntax")


def test_a_star_draws_a_warning(tmp_path, caplog):
    read(tmp_path, "sentence_good,sentence_bad\nYaks eat.,*Yaks eats.\n")
    assert "judgement mark, such as '*Yaks eats.'" in caplog.text


@pytest.mark.parametrize("family", ["gpt2", "rwkv"])
@torch.no_grad()
def test_a_sentence_is_scored_after_the_start_token_and_without_an_end(tiny, family):
    folder = tiny(family)["checkpoint"]
    tokenizer, module = (
        hf.AutoTokenizer.from_pretrained(folder),
        hf.AutoModelForCausalLM.from_pretrained(folder),
    )

    def log_prob(sentence):
        ids = tokenizer.encode(f"<|endoftext|>{sentence}", return_tensors="pt")
        return -module(ids, labels=ids).loss.item() * (ids.shape[1] - 1)

    pairs = [
        Example("The yak has eaten 5%60%.", "A yak."),
        Example("yak", "yak\n  has"),
        Example("Yak.", "Yak."),
    ]
    found = MinimalPairs().evaluate(make(tiny(family)), pairs)
    for pair, each in zip(pairs, found, strict=True):
        expected = {"good": log_prob(pair.target), "bad": log_prob(pair.source)}
        assert each.log_probs == pytest.approx(expected, rel=1e-4)
    judged = [judge(PAIRS, each) for each in found]
    assert [each.category for each in judged] == ["correct", "prefers-bad", "tie"]
    assert [each.scores for each in judged] == [{"pair_accuracy": value} for value in (1, 0, 0)]


def test_a_pretrained_decoder_scores_each_piece_of_a_sentence_and_no_end():
    kind = kind_of({"kind": "decoder", "hidden_size": 8})
    model, _ = kind.build_for_text(lambda: BPETokenizer.learn(["the yak"], 260), 16, 0, CPU)
    # With all weights at zero, every token is equally likely.
    model.network.apply(lambda module: [torch.nn.init.zeros_(each) for each in module.parameters()])
    lengths = [len(ids) for ids in model.tokenizer.tokenize(["the yak", "zz"])]
    uniform = -math.log(len(model.tokenizer.target))
    found = [each.log_prob for each in model.score_sentences(["the yak", "zz"])]
    assert found == pytest.approx([uniform * each for each in lengths])


def test_other_models_are_refused_with_the_reason(tiny, tmp_path):
    (tmp_path / "p.tsv").write_text("sentence_good\tsentence_bad\nYaks eat.\tYaks eats.\n")
    for model, reason in [
        (LSTM, "a sentence on its own no score"),
        (tiny("t5"), "neither a mask token nor sentinels"),
        (tiny("gpt2", lora={}), "no training rows"),
    ]:
        with pytest.raises(InputError, match=reason):
            headstart.check({"tasks": {"p": {"pairs": str(tmp_path / "p.tsv")}}, "models": {"m": model}})


def test_only_a_random_twin_runs_once_for_each_seed():
    model = {"kind": "pretrained", "checkpoint": "a/b", "weights": ["pretrained", "random"]}
    study = {
        "seeds": [0, 1],
        "train": {"max_steps": 9},
        "tasks": {"b": {"use": "blimp"}},
        "models": {"m": model},
    }
    runs = load_study(study).runs
    assert [(run.seed, run.seeded, run.train.max_steps) for run in runs] == [
        (0, False, 0),
        (0, True, 0),
        (1, True, 0),
    ]


GOOD, BAD = ["Yaks eat.", "Well, it is."], ["Yaks eats.", "Well, it are."]


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("a.txt", "{0}\n{2}\n\n{1}\n{3}\n", {"good": "odd"}),
        ("a.txt", "sentence\n{2}\n{0}\n{3}\n{1}\n", {"good": "even"}),
        ("a.tsv", "text\tok\n{0}\t1\n{2}\t0\n{3}\t0\n{1}\t1\n", {"good": "ok=1"}),
        (
            "a.csv",
            "Item;Satz;Urteil\n1;{2};*\n2;{3};*\n2;{1};\n1;{0};\n",
            {"good": "Urteil=", "sentence": "Satz"},
        ),
        ("a.tsv", "1\t{0}\n0\t{2}\n1\t{1}\n0\t{3}\n", {"good": "1=1", "sentence": 2}),
        (
            "a.tsv",
            "item\tid\tn\tok\tsentence\n1\ta\tpl\ty\t{0}\n1\tb\tsg\ty\t{1}\n1\tc\tsg\tn\t{3}\n1\td\tpl\tn\t{2}\n",
            {"good": "ok=Y"},
        ),
    ],
)
def test_pairs_with_one_sentence_in_each_row(tmp_path, name, text, columns):
    (path := tmp_path / name).write_text(text.format(*GOOD, *BAD))
    assert sorted(row.sentences for row in read_split(PAIRS, path, columns=columns)) == sorted(
        map(list, zip(BAD, GOOD, strict=True))
    )


@pytest.mark.parametrize(
    "text",
    ["{0}\n{2}\n{1}\n{3}\n", "sentence\tn\tok\n{0}\tpl\tyes\n{2}\tpl\tno\n{3}\tsg\tNo\n{1}\tsg\tYes\n"],
)
def test_the_advice_for_such_a_file_works(tmp_path, text):
    (path := tmp_path / "a.txt").write_text(text.format(*GOOD, *BAD))
    with pytest.raises(InputError, match=r"If 'Yaks eat.' is a good one") as error:
        read_split(PAIRS, path)
    columns = tomllib.loads(re.search(r"columns = \{.*?\}", str(error.value))[0])["columns"]
    assert [row.target for row in read_split(PAIRS, path, columns=columns)] == GOOD


@pytest.mark.parametrize(
    ("text", "good", "message"),
    [
        ("sentence\nA b.\nA c.\nA d.\n", "odd", "line 4: this pair has 1 good and 0 bad"),
        ("sentence,ok\nA b.,1\nA c.,1\nA d.,0\nA e.,0\n", "ok=1", "line 2: this pair has 2 good"),
        ("item,sentence,ok\n1,A b.,1\n1,A c.,1\n1,A d.,0\n1,A e.,0\n", "ok=1", "item 1 has 2 good and 2 bad"),
        ("sentence,ok\nA b.,1\nA c.,0\nA d.,1\nA e.,?\n", "ok=1", r"holds '1', '0', '\?'"),
    ],
)
def test_rows_that_make_no_pairs_are_refused(tmp_path, text, good, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, good=good)


def test_the_frame_has_log_probabilities_and_factors_and_the_report_crosses_them(tmp_path):
    rows = [
        f"{'a' * size},bb,{item},{number},{kind}"
        for item, (size, number, kind) in enumerate(
            [(1, "sg", "pp"), (1, "sg", "rc"), (1, "pl", "pp"), (3, "pl", "rc")]
        )
    ]
    (tmp_path / "p.csv").write_text("\n".join(["sentence_good,sentence_bad,item,head_number,kind", *rows]))
    model = {"kind": "function", "function": lambda sentences: [-len(each) for each in sentences]}
    study = {"tasks": {"p": {"pairs": str(tmp_path / "p.csv")}}, "models": {"m": model}}
    last = headstart.run(study, tmp_path / "out").frame("predictions").iloc[-1]
    assert last[["log_prob_good", "log_prob_bad", "head_number", "kind", "tag.item"]].tolist() == [
        -3,
        -2,
        "pl",
        "rc",
        "3",
    ]
    table = (tmp_path / "out/tables/p.factors.md").read_text()
    assert re.search(r"\| head-number \| pp \| rc \|.*\| pl \| 1.000 [^|]*\| 0.000 ", table, re.DOTALL)


def test_a_folder_from_when_pairs_were_cleaned_goes_on_with_its_rows(tmp_path):
    model = {"kind": "function", "function": lambda sentences: [-len(each) for each in sentences]}

    def bad_sentences(text):
        (tmp_path / "p.csv").write_text(f'sentence_good,sentence_bad\nA b.,"{text}"\n', encoding="utf-8")
        study = {"tasks": {"p": {"pairs": str(tmp_path / "p.csv")}}, "models": {"m": model}}
        return headstart.run(study, tmp_path / "out").frame("predictions")["source"].tolist()

    bad_sentences("A b's c.")
    record = tmp_path / "out/runs/p/m/seed-0/run.json"
    record.write_text(re.sub(r'"chosen_by": "[^"]*"', '"chosen_by": "0.2.0"', record.read_text()))
    assert bad_sentences("A b’s\nc.") == ["A b's c."]
    with pytest.raises(InputError, match="test"):
        bad_sentences("A b’s\nd.")
