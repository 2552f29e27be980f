import json
import re
import tomllib

import pytest

import headstart
from headstart.files import read_examples
from headstart.files.alignment import read_predictions
from headstart.infra.errors import InputError


@pytest.fixture
def read(save):
    """Read a prediction file against the given gold, or against as many rows as `gold` counts."""

    def call(name, content, gold, gold_name="gold.tsv", column=None, **options):
        if isinstance(gold, int):
            gold = "".join(f"{'a' * row}\tb{row}\n" for row in range(1, gold + 1))
        examples = read_examples(save(gold_name, gold), keep_rows=True, **options)
        return read_predictions(save(name, content), examples, column, None)

    return call


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", '\n"a, b\nc\td"\nNA\n\n', ["", '"a, b', 'c d"', "NA", ""]),
        ("a.txt", "prediction\n\x1b[32ma\x1b[0m\n", ["prediction", "a"]),
        ("a.txt", '{"city": "Oslo"}\n', ['{"city": "Oslo"}']),
        ("a.txt", "id\tprediction\n1\ta\n2\n", ["a", ""]),
        ("a.tsv", "prediction\na\n\nb\n", ["a", "", "b"]),
        ("a.csv", '"a, b"\n\nc\n', ["a, b", "", "c"]),
        ("a.csv", "Predictions\na\n", ["a"]),
        ("a.csv", "input,target,output\na,b1,c\n", ["c"]),
        ("a.jsonl", '{"prediction": "\\u001b[32ma\\u001b[0m"}', ["a"]),
        ("a.json", '["a b", ""]', ["a b", ""]),
        ("a.jsonl", '{"prediction": ""}\n{"prediction": null}\n', ["", ""]),
        ("a.jsonl", '{"predictions": [[1]], "predicted_tokens": [["a", "b"], ["c"]]}\n', ["a b"]),
    ],
)
def test_forms(read, name, content, texts):
    assert read(name, content, len(texts)) == texts


def test_sources_are_compared_without_their_markers(read, workbook):
    ours = '{"source": "a b", "marker": "quest", "target": "d", "prediction": "c", "tags": []}\n'
    assert read("a.jsonl", ours, "a b quest\td\n") == ["c"]
    assert read("a.tsv", "source\tprediction\na b quest\tc\n", "a b quest\td\n") == ["c"]
    sheet = workbook([("source", "pred"), ("neg: a b", "c")]).read_bytes()
    assert read("a.xlsx", sheet, "a b neg\td\n", markers=["neg"]) == ["c"]


INFLECTIONS = "glim\tglimmed\tV;PST\nblick\tblicked\tV;PST\nwug\twugs\tN;PL\n"


@pytest.mark.parametrize(
    ("gold_name", "gold", "name", "content"),
    [
        ("gold", INFLECTIONS, "out.test", "glim\tx\tV;PST\nblick\t\tV;PST\nwug\twugs\tN;PL\n"),
        ("gold", INFLECTIONS, "out.txt", "glim\tx\nblick\t\nwug\twugs\n"),
        (
            "gold",
            "IN: a OUT: A\nIN: b OUT: B\nIN: c OUT: C\n",
            "out",
            "IN: a OUT: x\nIN: b OUT:\nIN: c OUT: wugs",
        ),
        ("gold.csv", "source,target\na,A\nb,B\nc,C\n", "out.csv", "source,target\na,x\nb,\nc,wugs\n"),
        ("gold.csv", "input,output\na,A\nb,B\nc,C\n", "out.csv", "input,output,p\na,x,.1\nb,,.2\nc,wugs,1\n"),
        ("gold.csv", "a,A\nb,B\nc,C\n", "out.csv", "a,x\nb,\nc,wugs\n"),
    ],
)
def test_predictions_in_the_golds_own_columns(read, gold_name, gold, name, content):
    assert read(name, content, gold, gold_name) == ["x", "", "wugs"]


def test_sources_are_found_by_the_golds_name_for_them(read):
    gold, swapped = "NL,MR\na,b\nc,d\n", '{"NL": "c", "MR": "d"}\n{"NL": "a", "MR": "b"}\n'
    with pytest.raises(InputError, match="line 1: this prediction is for 'c'"):
        read("a.jsonl", swapped, gold, "gold.csv", columns={"source": "NL", "target": "MR"})


def test_sources_are_not_scored_where_most_predictions_are_empty(read):
    assert read("out.txt", "glim\t\nblick\t\nwug\twugs\n", INFLECTIONS) == ["", "", "wugs"]


@pytest.mark.parametrize(
    ("gold", "name", "content", "message"),
    [
        (
            "input,output\na b,b a\n",
            "a.csv",
            "input,output,response\na b,b a,WRONG\n",
            'prediction = "response"',
        ),
        ("source,target\na b,b a\n", "a.csv", "input,output,reply\na b,b a,WRONG\n", 'prediction = "reply"'),
        ("input,output\na,A\nb,B\n", "a.csv", "input,output,mine\na,A,x\nb,old,y\n", 'prediction = "mine"'),
        ("input,output\na,A\n", "a.jsonl", '{"input": "a", "output": "A", "gpt": "x"}', 'prediction = "gpt"'),
        ("source,target\na,b\n", "a.csv", "source,target\na,b\n", "'target' could be the gold's targets"),
        ("a,b?\n", "a.csv", "input,output,response\na,b ?,7\n", 'prediction = "response"'),
        ("a,b\n", "a.csv", "input,output,answer\na,b,x\n", 'prediction = "NAME"'),
        ("a,b\nc,d\n", "a.txt", "a,x\nc,d\n", "every line is a source, a separator and more"),
        ("a,b,tag\n", "a.tsv", "a\tb\tWRONG\n", "is for 'WRONG', but its gold row has 'tag'"),
        ("a,b\n", "a.txt", "0\t-0.3\tb\n", "3 columns and no header.*prediction = 3"),
        ("a,b\n", "a.txt", "1\tb\n", "line 1: this prediction is for '1'"),
        ("a,b\n", "a.jsonl", '{"source": "a", "target": "c"}\n', "line 1: there is no prediction among"),
        ("a,b\nc,d\n", "a.csv", "a|x\nc|d\n", "every line is a source, a separator and more"),
        ("a quest,b\nc quest,d\n", "a.txt", "a quest | x\nc quest | d\n", "every line is a source"),
        ("a,1\nb,2\n", "a.jsonl", '{"prediction": 1.0}\n{"prediction": null}\n', "whole numbers end in .0"),
        ("a,b c\n", "a.csv", "predicted_tokens\n\"['b', 'c']\"\n", "printed list"),
        ("a,b\nc,d\n", "a.jsonl", '{"predictions": ["b", "x"]}\n' * 2, "alternatives"),
        ("a,b\n", "a.txt", "", "0 predictions"),
        ("a,b\nc,d\n", "a.txt", "b\rx\nd\n", "line 1: a lone carriage return"),
    ],
)
def test_a_doubtful_column_is_never_scored(read, gold, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content, gold, "gold.csv")


QUESTIONS = ["has the yak eaten ?", "does the newt sleep ?", "has the owl read ?", "can my raven fly ?"]
ASKED = "".join(f"source {'abcd'[at]}\t{text}\n" for at, text in enumerate(QUESTIONS))


@pytest.mark.parametrize("column", [None, 3])
@pytest.mark.parametrize(
    "lines",
    ["H-{0}\t-0.11\t{1}\n", "log\nS-{0}\ts\nH-{0}\t-1\tx@@ y\nD-{0}\t-1\t{1}\nD-{0}\t-2\tz\nP-{0}\t-1\n"],
)
def test_fairseqs_hypotheses_are_put_in_order(read, lines, column):
    def output(order):
        return "".join(lines.format(at, QUESTIONS[at % 4]) for at in order)

    assert read("out.txt", output([2, 0, 3, 1]), ASKED, column=column) == QUESTIONS
    with pytest.raises(InputError, match=r"no line [DH]-1\."):
        read("out.txt", output([2, 0, 3, 4]), ASKED, column=column)


@pytest.mark.parametrize(
    ("template", "column"),
    [("{1}\n", None), ("{1}\n", 1), ("{0}\t-1\t{1}\n", 3), ('{{"pred": "{1}"}}\n', None)],
)
@pytest.mark.parametrize("order", [[2, 0, 3, 1], [0, 1, 3, 2], [1, 2, 3, 4], [4, 3, 4, 1]])
def test_the_targets_in_another_order_are_refused(read, template, column, order):
    content = "".join(template.format(at, [*QUESTIONS, "wrong"][at]) for at in order)
    with pytest.raises(InputError, match="are the targets of other rows"):
        read("out.txt", content, ASKED, column=column)


def test_errors_that_are_other_rows_targets_are_scored_beside_their_sources_or_among_classes(read, caplog):
    content = "".join(f"source {'abcd'[at]}\t{text}\n" for at, text in enumerate(QUESTIONS[::-1]))
    assert read("out.txt", content, ASKED) == QUESTIONS[::-1]
    gold = "".join(f"s{at}\t{'yes' if at < 6 else 'no'}\n" for at in range(12))
    read("out.txt", "no\n" + "yes\n" * 6 + "no\n" * 5, gold)
    assert "order" not in caplog.text
    read("out.txt", "yes\nno\n" * 6, gold)
    assert "6 of the 6 wrong predictions are the targets of other rows" in caplog.text


QUERIES = [f"SELECT {column} FROM yak" for column in ("age", "name", "size", "horn", "owner", "herd")]


@pytest.mark.parametrize(
    ("row", "edit", "message"),
    [
        ("{query}\t{zoo}", "yak", "equal the gold's sources.*source = 2, target = 1"),
        ("{query}\tq{at}", "newt", "resemble the gold's sources"),
        (
            "Who is number {at} here ?\tIt is the {zoo} of {at} .\t{query}",
            "yak",
            "other cells, in column 3.*target = 3",
        ),
    ],
)
def test_predictions_of_another_column_of_the_gold_are_refused(read, caplog, row, edit, message):
    rows = (row.format(query=each, zoo=["zoo", "farm"][at % 2], at=at) for at, each in enumerate(QUERIES))
    gold, content = "\n".join(rows), "\n".join(QUERIES).replace("yak", edit)
    with pytest.raises(InputError, match=message):
        read("out.txt", content, gold)
    assert read("out.txt", content, gold, column=1) == content.split("\n")
    assert "and not its targets" in caplog.text


def test_a_system_that_copies_is_scored_where_the_targets_resemble_the_sources(read):
    assert read("out.txt", "glim\nblick\nwug\n", INFLECTIONS) == ["glim", "blick", "wug"]


def test_the_flag_settles_the_columns_and_all_is_reported(save, cli):
    gold = save("gold.csv", "ID,NL,MR\n1,a b,b a\n2,c d,d c\n")
    pred = save("pred.csv", "ID,NL,MR,response\n1,a b,b a,WRONG\n2,c d,d c,d c\n")
    status, out, err = cli("score", "--gold", gold, "--pred", pred, "--columns", "source=NL,target=3")
    assert (status, out, "--columns prediction=response" in err) == (2, "", True)
    _, out, err = cli("score", "--gold", gold, "--pred", pred, "--columns", "source=NL,target=3,prediction=4")
    assert "0.5000 (1 of 2)" in out
    assert "gold.csv: 2 rows; source: 'NL'; target: 'MR'. First: 'a b' -> 'b a'" in err
    assert "pred.csv: 2 rows; prediction: 'response'. First: 'WRONG'" in err


@pytest.mark.parametrize("mark", "?\uff1f\u061f।。\uff01»")
def test_a_space_before_punctuation_of_any_script_is_forgiven(save, mark):
    gold, pred = save("gold.tsv", f"a\tक्या{mark}\nb\tcol·legi\n"), save("p.txt", f"क्या {mark}\ncol · legi\n")
    assert headstart.score(gold, pred)["systems"][0]["categories"] == {"correct": 1, "other": 1}


def test_published_predictions(shared):
    gold = read_examples(shared / "geo/geo.test", keep_rows=True)
    blog = read_predictions(shared / "predictions/geo/seq2seq.jsonl", gold, None, None)
    assert (len(blog), blog[0]) == (280, "( lambda $ 0 e ( loc : t c0 $ 0 ) )")


def test_published_predictions_are_refused_once_they_are_shuffled(shared, save):
    gold = read_examples(shared / "geo/geo.test", keep_rows=True)
    texts = read_predictions(shared / "predictions/geo/seq2seq.jsonl", gold, None, None)
    with pytest.raises(InputError, match="are the targets of other rows"):
        read_predictions(save("sorted.txt", "\n".join(sorted(texts))), gold, None, None)


def lines(**columns):
    rows = zip(*columns.values(), strict=True)
    return "".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("gold", "template", "one", "other", "column"),
    [
        ("id,source,target\n1,a,b\n2,c,d\n", "ID,prediction\n{},x\n{},y\n", "1.0", "2.0", "'id'"),
        ("a,b\nc,d\n", "reference,prediction\n{},x\n{},y\n", "B", "D", "the target"),
        ("a decl,b\na quest,d\n", "src,prefix,pred\na,{},x\na,{},y\n", "decl:", "quest:", "the marker"),
        ("src,tgt,lang\na,b,de_DE\na,d,en\n", "lang,pred\n{},x\n{},y\n", "de", "en", "the language"),
        ("src,tgt,feats\na,b,V;PST\nc,d,N\n", "feats,pred\n{},x\n{},y\n", "V;PST", "N", "'feats'"),
        ("go,went,V;PST\nsee,seen,V.PTCP\n", "go,x,{}\nsee,y,{}\n", "V;PST", "V.PTCP", "column 3"),
    ],
)
def test_every_column_that_both_files_have_must_agree(read, gold, template, one, other, column):
    assert read("a.csv", template.format(one, other), gold, "gold.csv") == ["x", "y"]
    with pytest.raises(InputError, match=f"line [12]: this prediction is for .* as {column}"):
        read("a.csv", template.format(other, one), gold, "gold.csv")


def test_two_runs_predictions_may_differ_in_their_results(read):
    row = {"source": ["a"], "target": ["b"]}
    gold = lines(**row, prediction=["b"], truncated=[False])
    assert read("a.jsonl", lines(**row, prediction=["x"], truncated=[True]), gold, "gold.jsonl") == ["x"]


@pytest.mark.parametrize(
    ("gold", "name", "content"),
    [
        ("a\tb\nc\td\n", "a.jsonl", lines(prompt="ac", predict="bx", label="bd")),
        ("a\tb\nc\td\n", "a.jsonl", lines(ground_truth="bd", response="bx", source="ac")),
        ("a\tb\nc\td\n", "a.jsonl", lines(output="bd", label="bd", response="bx")),
        ("source\tb\tanswer\na\t1\tb\nc\t2\td\n", "a.csv", '"","x"\n"1","b"\n"2","x"\n'),
        ("a\tb\nc\td\n", "a.csv", ",0\n0,b\n1,x\n"),
        ("a\tb\nc\td\n", "a.txt", "0\nb\nx\n"),
    ],
)
def test_the_advice_names_the_systems_column(read, gold, name, content):
    with pytest.raises(InputError) as refusal:
        read(name, content, gold)
    advice = tomllib.loads(re.search(r"columns = \{.*?\}", str(refusal.value))[0])
    assert read(name, content, gold, column=advice["columns"]["prediction"]) == ["b", "x"]


def test_naming_a_copy_of_the_gold_draws_a_warning(read, caplog):
    read("a.jsonl", lines(predict="bx", label="bd"), "a\tb\nc\td\n", column="predict")
    read("a.jsonl", lines(prediction="bd", tags=[["x"], ["y"]], truncated=[True, False]), "a\tb\nc\td\n")
    assert "equals the gold" not in caplog.text
    read("a.jsonl", lines(predict="bx", label="bd"), "a\tb\nc\td\n", column="label")
    assert "'label' equals the gold's targets on every row, but 'predict' does not" in caplog.text


def test_a_targets_column_with_a_predictions_name_is_not_scored(read):
    gold, content = lines(premise="ac", hypothesis="bd"), lines(premise="ac", hypothesis="bd", response="bx")
    with pytest.raises(InputError, match='prediction = "response"'):
        read("a.jsonl", content, gold, "gold.jsonl", columns={"source": "premise", "target": "hypothesis"})


def test_a_first_row_that_both_files_have_may_be_a_header(read):
    gold, content = "nu\ttoen\nglim\tglimmed\n", "nu\ttoen\nglim\tglam\n"
    with pytest.raises(InputError, match=r'source = "nu", target = "toen".*prediction = 2'):
        read("a.txt", content, gold)
    assert read("a.txt", content, gold, columns={"source": "nu", "target": "toen"}) == ["glam"]
    assert read("a.txt", content, gold, column=2) == ["toen", "glam"]
    assert read("a.txt", "glim\tglimmed\ngo\tgoed\n", "glim\tglimmed\ngo\twent\n") == ["glimmed", "goed"]


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16", "cp1250"])
def test_the_golds_encoding_does_not_garble_unicode_predictions(save, saved_as):
    gold, pred = (
        save("gold.tsv", "a\tdítě čte\n".encode("cp1250")),
        save("p.txt", "dítě čte".encode(saved_as)),
    )
    assert headstart.score(gold, pred, encoding="cp1250")["systems"][0]["metrics"] == {"exact_match": 1}


def test_direction_marks_are_not_part_of_a_prediction(save):
    gold, pred = save("gold.tsv", "a\tكيف ؟\n"), save("p.txt", "\u200fكيف؟\u200f\n")
    assert headstart.score(gold, pred)["systems"][0]["metrics"] == {"exact_match": 1}
