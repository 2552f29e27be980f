"""`surprisal`: the user's own columns beside scores that are known."""

import io
import math

import pandas as pd
import pytest
import torch
import transformers as hf

import headstart
from headstart.infra.errors import InputError
from tests.tasks.benchmarks.test_suites import LAYOUTS, letters, saved


def rows(given, by="word", **more):
    frame = headstart.surprisal(letters, given, by, **more).round(9)
    return [list(frame.columns), *frame.to_numpy().tolist()]


def test_plain_sentences_are_numbered_by_their_lines(tmp_path):
    (tmp_path / "a.txt").write_text("Text, please\n\nGo.\n")
    assert rows(tmp_path / "a.txt") == [
        ["item", "sentence", "position", "text", "surprisal"],
        [1, "Text, please", 1, "Text,", 5],
        [1, "Text, please", 2, "please", 6],
        [3, "Go.", 1, "Go.", 3],
    ]
    assert rows(["A yak."], "sentence")[1:] == [[1, "A yak.", 1, "A yak.", 5]]


def test_a_tables_own_columns_come_first_and_lose_nothing(tmp_path):
    table = [["id", "Text", "position", "contrast"], ["007", "Go on", "left", "-0.5"]]
    expected = [
        ["id", "Text", "own_position", "contrast", "position", "text", "surprisal"],
        ["007", "Go on", "left", -0.5, 1, "Go", 2],
        ["007", "Go on", "left", -0.5, 2, "on", 2],
    ]
    frame = pd.DataFrame(table[1:], columns=table[0]).astype({"contrast": float})
    assert rows(saved(tmp_path, table)) == rows(frame) == expected
    path = saved(tmp_path, [["Satz", "Art"], ["Es geht", "gut"]])
    assert rows(path, "sentence", columns={"sentence": "Satz"})[1] == ["Es geht", "gut", 1, "Es geht", 6]
    with pytest.raises(InputError, match="no column is named sentence"):
        rows(path)


def test_both_sentences_of_a_pair_are_scored(tmp_path):
    path = saved(tmp_path, [["sentence_good", "sentence_bad"], ["I am.", "I are."]])
    assert [row[2:] for row in rows(path, "sentence")[1:]] == [
        ["good", 1, "I am.", 4],
        ["bad", 1, "I are.", 5],
    ]
    with pytest.raises(InputError, match="no regions"):
        rows(path, "region")


@pytest.mark.parametrize("layout", ["json", "a column for each region", "bars", "SyntaxGym's rows, shuffled"])
def test_a_suite_by_region_and_by_word(tmp_path, layout):
    path = saved(tmp_path, LAYOUTS[layout], "s.json" if layout == "json" else "s.csv")
    found = rows(path, "region")[1:5]
    assert [row[-3:] for row in found] == [[1, "The yak", 6], [2, "", 0], [3, "is", 2], [4, "here.", 5]]
    if layout != "bars":  # each word has its region's cells
        assert [row[:-3] for row in rows(path)[1:5]] == [found[at][:-3] for at in (0, 0, 2, 3)]


@torch.no_grad()
def test_the_command_prints_a_checkpoints_bits_as_csv(tiny, tmp_path, cli):
    folder, text = tiny("gpt2")["checkpoint"], "The yak has eaten."
    path = saved(tmp_path, [["note", "contrast", "sentence"], ["=1+1", "-0.50", text]])
    status, printed, said = cli("surprisal", folder, path, "--by", "token")
    ids = hf.AutoTokenizer.from_pretrained(folder).encode(f"<|endoftext|>{text}", return_tensors="pt")
    logits = hf.AutoModelForCausalLM.from_pretrained(folder)(ids).logits[0, :-1]
    bits = torch.nn.functional.cross_entropy(logits, ids[0, 1:], reduction="none") / math.log(2)
    assert pd.read_csv(io.StringIO(printed))["surprisal"].tolist() == pytest.approx(bits.tolist(), abs=1e-3)
    assert (status, "Method: causal" in said) == (0, True)
    assert printed.splitlines()[1].startswith(f"'=1+1,-0.50,{text},1,")


def test_a_word_in_each_row_is_never_scored_out_of_its_sentence_in_silence(tmp_path):
    table = [
        ["sentence", "zone", "word", "pos"],
        [1, 1, "A", "D"],
        [1, 2, "yak", "N"],
        [1, 3, "herd", "N"],
        [2, 1, "Go", "V"],
    ]
    with pytest.raises(InputError, match="one word in each row"):
        rows(path := saved(tmp_path, table))
    found = rows(path, columns={"item": "sentence", "region": "zone"})
    assert [row[3:5] for row in found] == [["pos", "position"], ["D", 1], ["N", 2], ["N", 3], ["V", 1]]
    with pytest.raises(InputError, match="Sentence 2 has no words"):
        rows(["A yak.", " "])
    with pytest.raises(InputError, match="one word in each row"):
        rows(saved(tmp_path, [["id", "text"], [1, "A"], [1, "yak"], [1, "ran."]]))
    assert len(rows(saved(tmp_path, [["id", "text"], [1, "猫睡了。"]]))) == 2


def test_each_reader_may_have_a_row_for_a_word_and_a_missing_word_is_reported(tmp_path, caplog):
    columns = {"item": "item", "region": "zone"}
    table = [
        ["who", "item", "zone", "word"],
        ["a", 1, 1, "A"],
        ["a", 1, 3, "ran."],
        ["b", 1, 2, "yak"],
        ["b", 1, 1, "A"],
    ]
    found = rows(path := saved(tmp_path, table), columns=columns)[1:]
    assert [[row[0], *row[4:]] for row in found] == [
        ["a", 1, "A", 1],
        ["b", 1, "A", 1],
        ["b", 2, "yak", 3],
        ["a", 3, "ran.", 4],
    ]
    assert rows(path, "sentence", columns=columns)[1:] == [[1, 1, "A yak ran.", 8]]
    assert "no row between" not in caplog.text
    rows(saved(tmp_path, table[:3]), columns=columns)
    assert "reads 'ran.' straight after 'A'" in caplog.text
    with pytest.raises(InputError, match="region 1 twice"):
        rows(saved(tmp_path, [*table, ["c", 1, 1, "The"]]), columns=columns)


@pytest.mark.parametrize(
    ("names", "cells", "expected"),
    [
        ("sentence text own_text", ["Go.", "a", "b"], "sentence own_own_text own_text"),
        ("sentence list list", ["Go.", "a", "b"], "sentence list own_list"),
        (
            "sentence_good sentence_bad member",
            ["Go.", "Og.", "a"],
            "sentence_good sentence_bad own_member member",
        ),
        ("item sentence list list", [1, "Go|on.", "a", "b"], "item sentence list own_list"),
    ],
)
def test_no_column_is_lost_to_another_of_its_name(tmp_path, names, cells, expected):
    header, first, *_ = rows(saved(tmp_path, [names.split(), cells]))
    assert (header[:-3], first[: len(cells)]) == (expected.split(), cells)


def test_a_dataframes_columns_keep_their_types():
    given = pd.DataFrame(
        {"sentence": ["Go.", "Run."], "ok": [True, False], "p": [1e-7, None], "id": ["1", "2"]}, index=[7, 7]
    ).assign(level=pd.Categorical(["low", "high"], ["low", "high"], ordered=True))
    pd.testing.assert_frame_equal(
        headstart.surprisal(letters, given).iloc[:, :-3], given.reset_index(drop=True)
    )
