import datetime
import gzip
import io
import json
import unicodedata
from collections import Counter
from dataclasses import replace

import openpyxl
import pytest

from headstart.files import (
    faults,
    parse_source,
    read_examples,
    read_lines,
    read_sources,
)
from headstart.infra.errors import InputError
from headstart.tasks.example import Example
from headstart.tasks.writing import file_text

ROWS = [
    Example("the yak hasn't eaten .", "hasn't the yak eaten ?", "quest"),
    Example("der Löwe , der übt , lacht .", "der Löwe , der übt , lacht .", "decl"),
]
YAK, ASKED, LION = ROWS[0].source, ROWS[0].target, ROWS[1].source
TAB = f"{YAK} quest\t{ASKED}\n{LION} decl\t{LION}\n"
CSV = f'source,transformation,target\n{YAK},quest,{ASKED}\n"{LION}",decl,"{LION}"\n'
SEMICOLONS = f"Target;Marker;Source Text\n{ASKED};Quest;{YAK}\n{LION};decl;{LION}\n"
OBJECTS = [{"src": row.source, "prefix": f"{row.marker}: ", "tgt": row.target} for row in ROWS]
JSON_LINES = "".join(json.dumps({"translation": row}, ensure_ascii=False) + "\n" for row in OBJECTS)
SHEET = [("source", "marker", "target"), (YAK, "quest", ASKED), (LION, "decl", LION)]

SAVINGS = {
    "utf-8": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be-unmarked": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows-1252": lambda text: text.replace("'", "’").encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "empty-rows": lambda text: "\n" + text.replace("\n", "\n \n\n"),
    "trailing-spaces": lambda text: text.replace("\n", "  \n"),
    "no-final-newline": str.rstrip,
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "odd-spaces": lambda text: text.replace("the yak", "the\u00a0 y\u200bak"),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize(
    ("name", "text"),
    [("a.dev", TAB), ("a.csv", CSV), ("b.csv", SEMICOLONS), ("a.jsonl", JSON_LINES)],
    ids=["tab", "csv", "semicolons", "jsonl"],
)
def test_every_way_of_saving_gives_the_same_examples(save, name, text, saving):
    assert read_examples(save(name, SAVINGS[saving](text))) == ROWS


FORMS = {
    "title.csv": "Questions,,\nExported:,Monday,\n,,\n" + CSV,
    "declared.csv": "sep=;\n" + SEMICOLONS,
    "joined.csv": CSV.replace('\n"', '\n\ufeffsource,transformation,target\n"'),
    "trailing.csv": CSV.replace("\n", ",\n"),
    "pandas.csv": f',source,target\n0,{YAK} quest,{ASKED}\n1,"{LION} decl","{LION}"\n',
    "headerless.csv": TAB.replace("\t", ";"),
    "semicolons.train": TAB.replace("\t", ";"),
    "commas.txt": CSV,
    "tabs.csv": TAB,
    "comment.tsv": "# my rows\n" + TAB,
    "three.tsv": f"{YAK}\tquest\t{ASKED}\n{LION}\tdecl\t{LION}\n",
    "prefixed.tsv": f"quest: {YAK}\t{ASKED}\ndecl: {LION}\t{LION}\n",
    "quoted.tsv": "".join('"' + '"\t"'.join(row) + '"\n' for row in SHEET),
    "list.json": json.dumps(OBJECTS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS}),
    "pairs.json": json.dumps([line.split("\t") for line in TAB.splitlines()]),
    "json.dev": JSON_LINES,
    "empty-first.jsonl": "{}\n" + JSON_LINES,
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_examples(save, name):
    assert read_examples(save(name, FORMS[name])) == ROWS


REFUSALS = [
    ("a.tsv", "a b\tc d\ne f\n", "line 2: 'e f' has no target"),
    ("a.tsv", "a b\tc d\ne f\t\n", "line 2: the target beside 'e f' is empty"),
    ("a.tsv", "a b\tc d\ne\tf\tg h\n", "line 2: the row has 3 columns, but line 1 has 2"),
    ("a.tsv", "1\ta b\tc d\n2\te f\tg h\n", "line 1: the first column could be row numbers"),
    ("a.tsv", "active\tpassive\n" + TAB, "line 1: 'active' and 'passive' could be column names"),
    ("a.tsv", "a b\tc d\nsource\ttarget\ne\tf\n", "line 1: this could be an example"),
    ("a.tsv", f"{ASKED}\t{YAK} quest\n", "line 1: the markers are in the second column"),
    ("a.tsv", "", "no examples"),
    ("a.csv", "source,target\n", "no examples"),
    ("a.csv", "source,target\na,b\nyes, sir,c\n", "line 3: 'c' is in a column that the header does not name"),
    ("a.csv", "source,target,\nyes, sir,c\n", "line 2: 'c' is in a column"),
    ("a.csv", "source,marker,target\na,b\n", "line 2: the row has 2 of the header's 3"),
    ("a.csv", 'source,target\n"a,b\nc,d\n', "line 2: a cell opens with a double quote"),
    ("a.csv", 'source,target\n"a\nb",c\nd,\n', "line 4: the target"),
    ("a.csv", "a,b;c\nd,e;f\n", "line 1: .* commas or by semicolons"),
    ("a.csv", "sentence,question\na b,c d\n", "line 1: both 'sentence' and 'question' could be the source"),
    ("a.csv", "source,passive\na b,c d\n", "no target among 'source, passive'"),
    ("a.jsonl", JSON_LINES + '{"src": "a', "line 3: this row is not valid JSON"),
    ("a.jsonl", '{"src": "a", "tgt": "b", "tgt": "c"}', "line 1: both 'tgt' and 'tgt'"),
    ("a.jsonl", '{"src": "a", "tgt": null}', "line 1: the target beside 'a' is empty"),
    ("a.jsonl", '{"src": "a", "tgt": ["b c", "d e"]}\n' * 2, "line 1: 'tgt' holds a list"),
    ("a.jsonl", '{"src": "\\ud83d", "tgt": "b"}', "line 1: .*half of a character"),
    ("a.json", '[\n{"src": "a", "tgt": "b"},\n', "line 3: the list is never closed"),
    ("a.json", '{"source": ["a", "b"], "target": ["c", "d"]}', "words of one row or a column"),
    ("a.json", json.dumps({"train": OBJECTS, "dev": OBJECTS}), r"several lists of rows \(train, dev\)"),
    ("a.json", "[" * 100_000, "nested deeper than the limit"),
    ("a.json", '{"a":' * 30 + "1" + "}" * 30, "nested deeper than the limit"),
    ("a.tsv", "a\tb\n" + "x" * 100_001 + "\tb\n", "line 2: .*limit of 100,000 characters"),
    ("a.tsv", "a\tb\nc\0\td\n", "line 2: there is a NUL"),
    ("a.tsv.gz", gzip.compress(TAB.encode()), "compressed"),
    ("a.xlsx", b"PK\x03\x04 cut short", "damaged"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSALS, ids=[case[2] for case in REFUSALS])
def test_a_broken_or_ambiguous_file_is_refused_by_place_and_cause(save, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_examples(save(name, content))


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_examples(tmp_path / "absent.tsv")
    with pytest.raises(InputError, match="is a folder"):
        read_examples(tmp_path)


@pytest.mark.parametrize(("name", "text"), [("a.tsv", TAB), ("a.json", json.dumps(OBJECTS))])
def test_too_many_rows_are_refused(save, monkeypatch, name, text):
    monkeypatch.setattr(faults, "MAX_ROWS", 0)
    with pytest.raises(InputError, match="more rows than the limit"):
        read_examples(save(name, text))


def pairs(examples):
    return [(example.source, example.target) for example in examples]


def test_quotes_and_missing_value_words_are_text(save):
    rows = [('"hi', "NA"), ('there"', "null"), ('"a, b"', '"x" y'), ("007", "1.50")]
    assert pairs(read_examples(save("a.tsv", "".join(f"{a}\t{b}\n" for a, b in rows)))) == rows
    assert pairs(read_examples(save("b.tsv", 'say hi\t"hi"\n'))) == [("say hi", '"hi"')]
    assert pairs(read_examples(save("a.jsonl", '{"src": 1.50, "tgt": "NA"}'))) == [("1.50", "NA")]


def test_a_spreadsheets_quoting_of_a_tab_file_is_undone(save):
    assert pairs(read_examples(save("a.txt", 'a b\t"say ""hi"""\n'))) == [("a b", 'say "hi"')]
    excel = '"a, b"\t"c, d"\n"e, f"\tg h\n'
    assert pairs(read_examples(save("b.txt", excel))) == [("a, b", "c, d"), ("e, f", "g h")]


def test_only_newlines_end_a_row(save):
    assert pairs(read_examples(save("a.tsv", "a\u2028b\tc\x0cd\n"))) == [("a b", "c d")]


def test_extra_columns_are_tags_and_rivals(save):
    text = "ID,source,target,Depth,tags,rival:move-first,Copy (rival),lang\n7,a b,b a,2,x; y,a a,,de_DE\n"
    assert read_examples(save("a.csv", text)) == [
        Example("a b", "b a", "", "de", ("depth=2", "x", "y"), {"move-first": "a a"})
    ]
    assert read_examples(save("cogs.tsv", "A cat ran .\trun ( x )\tin_distribution\n"))[0].tags == (
        "in_distribution",
    )


def test_saved_predictions_are_gold_without_their_results(save):
    row = {"source": "a quest", "target": "b", "prediction": "c", "marker": "", "language": "en"}
    row |= {"tags": ["x, y"], "rivals": {"move-first": "c"}, "scores": {"move_first": 1}, "category": "other"}
    assert read_examples(save("gen.jsonl", json.dumps(row))) == [
        Example("a quest", "b", "", "en", ("x, y",), {"move-first": "c"})
    ]


def test_markers_are_guessed_only_when_every_row_has_one(save, caplog):
    path = save("a.tsv", TAB + "a b qeust\tc\n")
    assert [row.marker for row in read_examples(path)] == ["", "", ""]
    assert "line 3 has none" in caplog.text
    assert [row.marker for row in read_examples(path, markers=("quest", "decl"))] == ["quest", "decl", ""]


def test_a_marker_column_is_held_to_the_tasks_markers(save):
    with pytest.raises(InputError, match=r"line 2: .*Did you mean 'quest'"):
        read_examples(save("a.csv", CSV.replace("quest", "qest")), markers=("quest", "decl"))


def test_annotation_is_applied_and_its_errors_are_placed(save):
    def english_only(example):
        if "Löwe" in example.source:
            raise InputError("not English")
        return example

    path = save("a.tsv", "\n" + TAB)
    assert read_examples(path, annotate=lambda row: replace(row, language="xx"))[1].language == "xx"
    with pytest.raises(InputError, match=r"a\.tsv, line 3: not English"):
        read_examples(path, annotate=english_only)


def test_parallel_files(save):
    sources = save("a.src", f"{YAK} quest\n\n{LION} decl\n")
    assert read_examples(sources, target_path=save("a.tgt", f"{ASKED}\n\n{LION}\n\n")) == ROWS
    with pytest.raises(InputError, match=r"3 lines, but .*b\.tgt has 2"):
        read_examples(sources, target_path=save("b.tgt", "a\nb\n"))
    with pytest.raises(InputError, match=r"c\.tgt, line 1: the target is empty"):
        read_examples(sources, target_path=save("c.tgt", "\na\nb\n"))


def test_workbooks(workbook):
    assert read_examples(workbook(SHEET)) == ROWS
    assert read_examples(workbook([("Notes",)], [("Title",), (), *((None, *row) for row in SHEET)])) == ROWS
    assert pairs(read_examples(workbook([("source", "target"), ("two", 2.0)]))) == [("two", "2")]


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ([SHEET, SHEET], "several sheets"),
        ([[*SHEET, ("a", "decl", datetime.date(2020, 1, 2))]], "row 4: .*'2020-01-02' as a date"),
        ([[*SHEET, ("a", "decl", "#NAME?")]], "row 4: .*an error"),
        ([[*SHEET, ("=A2", "=B2", "=C2")]], "cell A4 holds a formula"),
    ],
)
def test_workbooks_that_lost_their_text_are_refused(workbook, sheets, message):
    with pytest.raises(InputError, match=message):
        read_examples(workbook(*sheets))


def test_a_merged_cell_belongs_to_each_of_its_rows(workbook):
    path = workbook([("Title",), ("source", "target", "tag"), ("a", "b", "x"), ("c", "d"), ("e", "f")])
    book = openpyxl.load_workbook(path)
    for cells in ("A1:C1", "C3:C4"):
        book.active.merge_cells(cells)
    book.save(path)
    assert [row.tags for row in read_examples(path)] == [("x",), ("x",), ()]


@pytest.mark.parametrize("shown", ["0%", "0.0%", "000"])
def test_a_number_that_is_shown_otherwise_is_refused_as_text_and_kept_as_a_tag(workbook, shown):
    path = workbook([("source", "target", "tag"), ("a", 7, 0.5)])
    book = openpyxl.load_workbook(path)
    book.active["B2"].number_format, book.active["C2"].number_format = "0", shown
    book.save(path)
    assert read_examples(path) == [Example("a", "7", tags=("0.5",))]
    with pytest.raises(InputError, match=r"row 2: .*'0\.5' as .* a formatted number"):
        read_examples(path, columns={"target": "tag"})


def test_sources_need_no_targets(save, monkeypatch):
    assert read_sources(save("a.tsv", TAB)) == ROWS
    assert read_sources(save("a.csv", 'Source\n"a, b"\n')) == [Example("a, b", "")]
    assert read_sources(save("a.jsonl", '{"source": "a"}\n')) == [Example("a", "")]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b'text\n\nquest: a, b\n"c", d decl\n')))
    assert read_sources(None, markers=("quest", "decl")) == [
        Example("text", ""),
        Example("", ""),
        Example("a, b", "", "quest"),
        Example('"c", d', "", "decl"),
    ]


@pytest.mark.parametrize(
    ("line", "source", "marker"),
    [
        (" Quest:  The yak hasn’t eaten. ", "The yak hasn't eaten.", "quest"),
        ("the yak ate . PAST", "the yak ate .", "PAST"),
        ("note: it walked past", "note: it walked past", ""),
        ("quest", "quest", ""),
    ],
)
def test_a_typed_line(line, source, marker):
    assert parse_source(line, ("quest", "PAST")) == Example(source, "", marker)


def test_lines_keep_their_blanks(save):
    assert read_lines(save("a.txt", "a\r\n\r\nö\r\n".encode("utf-16"))) == ["a", "", "ö"]


@pytest.mark.parametrize(
    ("name", "count", "markers"),
    [
        ("atis/atis.train", 4434, {""}),
        ("geo/geo.test", 280, {""}),
        ("jobs/jobs.test", 140, {""}),
        ("mccoy/question.dev", 1000, {"decl", "quest"}),
        ("mccoy/tense.dev", 1000, {"PAST", "PRESENT"}),
    ],
)
def test_published_files(shared, name, count, markers):
    found = Counter(example.marker for example in read_examples(shared / name))
    assert (found.total(), set(found)) == (count, markers)


@pytest.mark.parametrize(
    ("name", "form", "languages"),
    [
        ("question-de/question_have_can.de.dev", "tsv", False),
        ("question-de/question_have_can.de.dev.json", "jsonl", False),
        ("zero-shot/passiv_de_nps.dev.lang_id.json", "jsonl", True),
    ],
)
def test_writing_gives_back_the_published_bytes(shared, name, form, languages):
    published = shared / "syntax" / name
    assert file_text(read_examples(published), form, languages=languages).encode() == published.read_bytes()
