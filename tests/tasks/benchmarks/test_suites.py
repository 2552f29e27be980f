"""Test suites: their formulas, their files, and their scores against a scorer whose surprisals are known."""

import csv
import json
import math
import random
from collections import Counter

import pytest
import torch
import transformers as hf
from scipy import stats

import headstart
from headstart.infra.errors import InputError
from headstart.tasks.builtin import builtin_task
from headstart.tasks.formulas import parse
from headstart.tasks.loading import TaskSource, load_splits, read_split
from tests.toys import make

SUITE = builtin_task("suite")
FORMULA = "(3;%match%) < (3;%mismatch%)"
ITEMS = {
    "1": {"match": ["The yak", "", "is", "here."], "mismatch": ["The yak", "", "are", "here."]},
    "2": {"match": ["Yaks", "I saw", "are", "gone."], "mismatch": ["Yaks", "I saw", "is", "gone."]},
}
SENTENCES = [(item, condition, texts) for item, each in ITEMS.items() for condition, texts in each.items()]
NAMES = ["subject", "clause", "verb", "end"]


def letters(sentences):
    """A word costs a bit for each of its characters."""
    return [
        [(" " * bool(at) + word, -len(word) * math.log(2)) for at, word in enumerate(each.split(" "))]
        for each in sentences
    ]


def as_json(items=ITEMS, formulas=(FORMULA,), **meta):
    return {
        "meta": {"name": "s", "metric": "sum"} | meta,
        "region_meta": dict(enumerate(NAMES, 1)),
        "predictions": [{"type": "formula", "formula": each} for each in formulas],
        "items": [
            {
                "item_number": int(item),
                "conditions": [
                    {
                        "condition_name": name,
                        "regions": [
                            {"region_number": at, "content": text} for at, text in enumerate(texts, 1)
                        ],
                    }
                    for name, texts in conditions.items()
                ],
            }
            for item, conditions in items.items()
        ],
    }


def saved(folder, content, name="s.csv"):
    with (folder / name).open("w", newline="", encoding="utf-8") as file:
        json.dump(content, file) if isinstance(content, dict) else csv.writer(file).writerows(content)
    return folder / name


def study(folder, path):
    models = {"m": {"kind": "function", "function": letters}}
    return headstart.run({"tasks": {"t": {"suite": str(path)}}, "models": models}, folder / "out")


def test_formulas_agree_with_python_on_random_ones():
    generator, bits = random.Random(0), {}

    def number(depth):
        if depth and generator.random() < 0.6:
            (one, two), (three, four), sign = number(depth - 1), number(depth - 1), generator.choice("+-")
            brackets = generator.choice(["[]", "()"])
            return f"{one} {sign} {brackets[0]}{three}{brackets[1]}", f"{two} {sign} ({four})"
        key = str(generator.randint(1, 3)), generator.choice(["a-b", "c_d", "é f"])
        return "({};%{}%)".format(*key), str(bits.setdefault(key, generator.randint(0, 3)))

    for _ in range(300):
        ours, python = "", ""
        for join in ["", *generator.choices("&|", k=generator.randint(0, 3))]:
            (one, two), (three, four), sign = number(2), number(2), generator.choice("<>=")
            ours += f" {join} [{one}{sign}{three}]"
            python = f"({python} {join} ({two} {sign.replace('=', '==')} {four}))"
        assert parse(ours).value(lambda *key: bits[key]) == eval(python), ours


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getcwd()",
        "(1;%a%)",
        "1 < 2",
        "(1;%a%) <",
        "[(1;%a%) < 2",
        "[(1;%a%) < 2)",
        "(1;a) < 2",
        "(1;%a%) <= 2",
        "0 < (1;%a%) < 2",
        "(1;%a%) & (1;%b%)",
        "[(1;%a%) < 2] + 1 > 0",
        "(1;%a%) < 2 3",
        "[" * 2000,
    ],
)
def test_a_text_that_is_no_formula_is_refused(text):
    with pytest.raises(InputError, match=r"the formula .* Write it like"):
        parse(text)


def test_rounding_decides_no_order():
    holds = [parse(f"(1;%a%) {sign} -2.5").value(lambda *_: -2.5 + 1e-5) for sign in "<=>"]
    assert holds == [False, True, False]


def once(rows):
    return [[*rows[0], "formula"], [*rows[1], FORMULA], *([*row, ""] for row in rows[2:])]


WIDE = [["Item", "Condition", *NAMES], *([item, name, *texts] for item, name, texts in SENTENCES)]
LAYOUTS = {
    "json": as_json(),
    "a column for each region": once(WIDE),
    "merged items, a title and notes": [
        ["Agreement"],
        [],
        *once(
            [
                [*WIDE[0], "notes"],
                *(["" if at % 2 else row[0], *row[1:], "odd?"] for at, row in enumerate(WIDE[1:])),
            ]
        ),
    ],
    "a region named word": once([["item", "condition", "subject", "clause", "word", "end"], *WIDE[1:]]),
    "whole sentences too": once([[*WIDE[0], "sentence"], *([*row, " ".join(row[2:])] for row in WIDE[1:])]),
    "a factor for a condition": once([["item", "number", "r1", "r2", "r3", "r4"], *WIDE[1:]]),
    "bars": once(
        [
            ["item", "condition", "sentence"],
            *([item, name, " | ".join(texts)] for item, name, texts in SENTENCES),
        ]
    ),
    "SyntaxGym's rows, shuffled": once(
        [
            ["item_number", "condition_name", "region_number", "content"],
            *([item, name, at + 1, texts[at]] for at in (2, 0, 3, 1) for item, name, texts in SENTENCES),
        ]
    ),
    "named rows, without the empty ones": once(
        [
            ["item", "cond", "region", "text"],
            *(
                [item, name, *each]
                for item, name, texts in SENTENCES
                for each in zip(NAMES, texts, strict=True)
                if each[1]
            ),
        ]
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_items(tmp_path, layout):
    rows = read_split(SUITE, saved(tmp_path, LAYOUTS[layout], "s.json" if layout == "json" else "s.csv"))
    assert {row.item["name"]: row.item["conditions"] for row in rows} == ITEMS
    assert [(row.item["formulas"], row.tags) for row in rows] == [([FORMULA], ())] * 2
    assert rows[0].sentences == ["The yak is here.", "The yak are here."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (as_json(formulas=["(5;%match%) < 1"]), r"no one region 5. The regions are 1 \(subject\)"),
        (as_json(formulas=["(noun;%match%) < 1"]), "no one region noun"),
        (as_json(formulas=["(3;%mach%) < 1"]), "item 1 has no condition 'mach'.*match"),
        (as_json(ITEMS | {"3": {"match": ["Go."]}}), "item 3 has no condition 'mismatch'. It has match. Add"),
        (as_json(formulas=["(2;%match%) < 1"], metric="mean"), "empty in item 1, and so has no mean"),
        (as_json(metric="all"), "no metric 'all'"),
        (as_json() | {"predictions": [{"relation": "lessthan"}]}, "predictions, entry 1, formula"),
        (as_json({"1": {"match": ["", " "]}}), "item 1 in the condition 'match' has no words"),
        ([*WIDE, WIDE[1]], "line 6: item 1 in the condition 'match' occurs twice"),
        ([*WIDE, ["3", "", "Go.", "", "", ""]], "line 6: the condition is empty"),
        ([row[1:] for row in WIDE], "no column is named item"),
        (
            [["item", "condition", "sentence"], [1, "a", "A | b"], [1, "b", "A b"]],
            "line 3: there are 1 regions",
        ),
        ([[*WIDE[0], "rating"], *([*row, 5] for row in WIDE[1:])], "whether 'rating' is a region.*regions="),
        ([[*WIDE[0], "list"], *([*row, "A"] for row in WIDE[1:])], "whether 'list' is a region"),
        ([[*row[:2], "kind" if row is WIDE[0] else row[1][:3], *row[2:]] for row in WIDE], "whether 'kind'"),
    ],
)
def test_a_suite_that_cannot_be_scored_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_split(SUITE, saved(tmp_path, content, "s.json" if isinstance(content, dict) else "s.csv"))


def test_the_advised_setting_makes_a_label_a_tag(tmp_path):
    path = saved(tmp_path, [[*WIDE[0], "list"], *([*row, "A"] for row in WIDE[1:])])
    rows = read_split(SUITE, path, columns={"regions": "subject:end"})
    assert (rows[0].item["conditions"], rows[0].tags) == (ITEMS["1"], ("list=A",))


@pytest.mark.parametrize(
    ("metric", "holding"),
    [
        ("sum", ["(1;%match%) = 6", "(clause;%match%) = 0", "(*;%mismatch%) = 14"]),
        ("mean", ["(1;%match%) = 3"]),
        ("range", ["(1;%match%) = 0", "(3;%mismatch%) = 0"]),
    ],
)
def test_regions_have_their_bits_and_an_empty_one_has_none(tmp_path, metric, holding):
    content = as_json({"1": ITEMS["1"]}, [*holding, "[(3;%match%) > 1] & [(3;%match%) > 9]"], metric=metric)
    (row,) = study(tmp_path, saved(tmp_path, content, "s.json")).frame("predictions").to_dict("records")
    assert [row[f"formula_{at + 1}"] for at in range(len(holding) + 1)] == [1] * len(holding) + [0]
    assert (row["suite_accuracy"], row["log_prob_match_2"], row["method"]) == (0, 0, "function")
    assert row["prediction"].endswith("fails: (3;%match%) > 9")


def test_each_suite_counts_the_same(tmp_path):
    rows = [["suite", "item", "condition", "r1", "r2", "formula"]]
    for suite, item, word in [
        ("big", 1, "a"),
        ("big", 2, "a"),
        ("big", 3, "a"),
        ("big", 4, "long"),
        ("<small>", 1, "long"),
    ]:
        rows += [[suite, item, "x", "The", word, "(2;%x%) < (2;%y%)"], [suite, item, "y", "The", "yak", ""]]
    results = study(tmp_path, saved(tmp_path, rows))
    assert results.mean("t", "m", "test", "suite_accuracy") == (3 / 4 + 0) / 2
    assert "had test suite_accuracy 0.375" in str(results)
    assert "| 0.375 |" in (tmp_path / "out/tables/t.seeds.md").read_text()
    assert "<small>" not in (tmp_path / "out/report.html").read_text().partition("<script")[0]
    (tmp_path / "theirs.txt").write_text("holds\n" * 3 + "fails\n" * 2)
    scores = headstart.score(tmp_path / "s.csv", tmp_path / "theirs.txt", task="suite")
    assert scores["systems"][0]["metrics"] == {"suite_accuracy": 0.375}


def test_two_factors_are_crossed_within_items_even_without_a_formula(tmp_path):
    bits = {"a_x": [9, 7, 8], "a_y": [4, 4, 5], "b_x": [3, 2, 6], "b_y": [2, 2, 3]}
    rows = [[item, name, "w" * each[item]] for item in range(3) for name, each in bits.items()]
    results = study(tmp_path, saved(tmp_path, [["item", "condition", "verb"], *rows]))

    def cell(values):
        low, high = stats.ttest_1samp(values, 0).confidence_interval()
        return f"{sum(values) / 3:.2f} [{low:.2f}, {high:.2f}]"

    table = (tmp_path / "out/tables/t.regions-test.md").read_text()
    assert f"| m | verb | a | {cell([9, 7, 8])} | {cell([4, 4, 5])} | {cell([5, 3, 3])} |" in table
    assert f"| a - b | {cell([6, 5, 2])} | 2.00 [2.00, 2.00] | {cell([4, 3, 0])} |" in table
    assert "Method of m: function." in table
    frame = results.frame("surprisal")
    assert frame.groupby(["factor_1", "factor_2"])["surprisal"].sum().tolist() == pytest.approx(
        [24, 13, 11, 7]
    )


def test_moving_a_regions_edge_is_a_change_of_rows(tmp_path):
    study(tmp_path, saved(tmp_path, once(WIDE)))
    with pytest.raises(InputError, match="test"):
        study(
            tmp_path, saved(tmp_path, once([*WIDE[:-1], ["2", "mismatch", "Yaks", "I", "saw is", "gone."]]))
        )


def test_syntaxgym_has_the_published_items(shared, monkeypatch):
    monkeypatch.setenv("HEADSTART_DATA", str(shared))
    splits = load_splits(builtin_task("syntaxgym"), TaskSource("syntaxgym"))
    with (shared / "syntaxgym/gpt2-results.csv").open() as file:
        published = Counter(row["suite"] for row in csv.DictReader(file))
    test, extra = (Counter(row.item["suite"] for row in rows) for rows in splits.values())
    assert (test + extra, len(test)) == (published, 31)
    assert all(len(row.item["formulas"]) == 1 for rows in splits.values() for row in rows)


@pytest.mark.parametrize(("task", "start"), [("suite", "<|endoftext|>"), ("syntaxgym", "")])
@torch.no_grad()
def test_only_the_published_suites_do_without_a_start_token(tiny, tmp_path, task, start):
    folder = tiny("gpt2")["checkpoint"]
    tokenizer, module = (
        hf.AutoTokenizer.from_pretrained(folder),
        hf.AutoModelForCausalLM.from_pretrained(folder),
    )

    def log_prob(text):
        ids = tokenizer.encode(start + text, return_tensors="pt")
        return -module(ids, labels=ids).loss.item() * (ids.shape[1] - 1)

    found, _ = builtin_task(task).evaluate(make(tiny("gpt2")), read_split(SUITE, saved(tmp_path, WIDE)))
    expected = [log_prob("The yak"), 0, log_prob("The yak is") - log_prob("The yak")]
    assert [found.log_probs[f"match_{at}"] for at in (1, 2, 3)] == pytest.approx(expected, abs=1e-3)
