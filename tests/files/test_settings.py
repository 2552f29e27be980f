"""What is doubtful is refused or reported, and `columns` and `encoding` settle it."""

import json
import re
import tomllib

import pyarrow
import pyarrow.parquet
import pytest

from headstart.files import read_examples
from headstart.infra.errors import InputError
from headstart.tasks.example import Example

PAIRS = [("the yak slept", "did the yak sleep"), ("a newt ran", "did a newt run"), ("we ate", "did we eat")]
BODY = "".join(f"{source}\t{target}\n" for source, target in PAIRS)


def pairs(examples):
    return [(example.source, example.target) for example in examples]


def each(template):
    return "".join(
        template.format(n=n, s=source, t=target) + "\n" for n, (source, target) in enumerate(PAIRS)
    )


DOUBTS = [
    ("a.csv", "0,1\n" + each("{s},{t}")),
    ("a.tsv", "Declarative sentence\tPolar question\n" + BODY),
    ("a.tsv", "lemma\tform\n" + BODY),
    ("a.tsv", "Satz\tFrage\n" + BODY),
    ("a.csv", "ID,NL,MR\n" + each("{n},{s},{t}")),
    ("a.csv", "Nummer,Frage,Antwort\n" + each("100{n},{s},{t}")),
    ("a.tsv", each("100{n}\t{s}\t{t}")),
    ("a.tsv", each("q{n}\t{s}\t{t}")),
    ("a.tsv", each("{n}f3a-c9d{n}-beef\t{s}\t{t}")),
    ("a.tsv", each("{s}\techo\t{t}")),
    ("a.jsonl", each('{{"question": "{s}", "answer": "{t}", "source": "wikipedia"}}')),
    ("a.csv", "input,output,target\n" + each("{s},{t},gpt")),
    ("a.csv", "sentence,text,target\n" + each("{s},x{n},{t}")),
    ("a.tsv", each("item {n}\t{s}\t{t}")),
    ("a.jsonl", each('{{"question": "{s}", "answer": "{t}", "source": "https://example.org/{n}"}}')),
    ("a.csv", "input,ground_truth,output\n" + each("{s},{t},x{n}")),
    ("a.csv", "input,label,output\n" + each("{s},{t},x{n}")),
    ("a.csv", "source,passive\n" + each("{s},{t}")),
]


@pytest.mark.parametrize(("name", "content"), DOUBTS)
def test_a_doubt_is_refused_with_the_line_that_settles_it(save, name, content):
    with pytest.raises(InputError) as refusal:
        read_examples(save(name, content))
    line = re.search(r"columns = \{.*?\}", str(refusal.value))[0]
    assert pairs(read_examples(save(name, content), **tomllib.loads(line))) == PAIRS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("lemma\tform\nwalk\twalked\ngo\twent\n", "could be column names"),
        ("Erster Satz\tDie Frage\nEr lacht.\tLacht er?\nSie geht.\tGeht sie?\n", "could be column names"),
        ("present\tpast\nwalk\twalked\ngo\twent\n", "could be column names"),
        ("Infinitiv\tPräteritum\ngehen\tging\nsehen\tsah\n", "could be column names"),
        (
            "glim\tV;PST\tglimmed\nwug\tN;PL\twugs\n",
            "second column .* add columns = { source = 1, target = 3 }",
        ),
        ("".join(f"a{n} b c\t{'xy'[n % 2]} RC\tc {n}\n" for n in range(4)), "over it, .*source=1,target=3"),
        (
            "".join(f"{'xy'[n % 2]} RC\ta {n} quest\tc {n}\n" for n in range(4)),
            "over it, .*source=2,target=3",
        ),
        (each("item {n}\t{s} quest\t{t}"), "over it, .*source=2,target=3"),
        (
            '{"source": "dream", "target": ["dreamed", "dreamt"]}\n{"source": "go", "target": ["went"]}',
            "alternatives",
        ),
        (each("{s}\tyes"), "the target would be column 2, which repeats 'yes'"),
        (
            "source\tquestion\tanswer\n" + "".join(f"{'ab'[n % 2]}\tq{n}\ta{n}\n" for n in range(4)),
            '"question"',
        ),
        ("source\ttarget\trival:exact_match\na\tb\tc\n", "the name of another rule or of a metric"),
    ],
)
def test_other_doubts(save, content, message):
    with pytest.raises(InputError, match=message):
        read_examples(save("a.tsv", content))


def test_numbers_skip_a_plain_header_and_keep_a_short_example(save):
    numbers = {"source": 2, "target": 3}
    assert pairs(read_examples(save("a.csv", "ID,NL,MR\n" + each("{n},{s},{t}")), columns=numbers)) == PAIRS
    assert (
        pairs(read_examples(save("c.csv", "Nr.,Satz,Frage\n" + each("{n},{s},{t}")), columns=numbers))
        == PAIRS
    )
    short = save("a.tsv", "jump\tJUMP\n" + BODY)
    assert pairs(read_examples(short, columns={"source": 1, "target": 2})) == [("jump", "JUMP"), *PAIRS]
    assert read_examples(save("b.tsv", each("q{n}\t{s}\t{t}\tx")), columns=numbers)[0].tags == ("x",)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("source=NX,target=MR", "The columns are 'ID', 'NL', 'MR'"),
        ("source=NL,target=2", "not one column of its own"),
        ("source=2,target=9", "not one column of its own"),
        ("source=0", "its number from 1"),
        ("sorce=NL", "Did you mean 'source'"),
        ("NL", "should give each role once"),
    ],
)
def test_a_wrong_flag_is_explained(save, cli, flag, message):
    status, _, err = cli("check", save("a.csv", "ID,NL,MR\n" + each("{n},{s},{t}")), "--columns", flag)
    assert (status, message in err) == (2, True)


def test_columns_that_differ_in_a_sign_or_a_vowel_are_distinct_tags(save):
    (row,) = read_examples(save("a.csv", "source,target,+RC,-RC,काल,कुल\na,b,1,1,2,2\n"))
    assert row.tags == ("+RC=1", "-RC=1", "काल=2", "कुल=2")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("dítě čte knihu", "cp1250"),
        ("жизнь хороша", "cp1251"),
        ("ağaç çok güzel", "cp1254"),
        ("šuo ėda mėsą", "cp1257"),
        ("der Löwe übt für morgen", "cp1252"),
        ("l'élève a été là", "cp1252"),
        ("猫が魚を食べた。", "iso2022_jp_2"),
    ],
)
def test_an_encoding_that_is_not_unicode_is_found_and_reported(save, caplog, text, encoding):
    assert read_examples(save("a.tsv", f"{text}\tb\n".encode(encoding)))[0].source == text
    assert f"is read as {encoding}: " in caplog.text
    assert repr(next(word for word in text.split() if not word.isascii())) in caplog.text


def test_the_encoding_flag_decides(save, cli):
    path = save("a.tsv", "ağaç\tağaçlar\n".encode("cp1254"))
    assert re.search(r"not Unicode, and is read as .*--encoding", cli("check", path)[2])
    err = cli("check", path, "--encoding", "cp1254")[2]
    assert ("'ağaç' -> 'ağaçlar'" in err, "not Unicode" in err) == (True, False)
    assert "line 1: the file is read as utf-8" in cli("check", path, "--encoding", "utf-8")[2]
    assert "looks like UTF-8" in cli("check", save("b.tsv", "ağaç\tb\n"), "--encoding", "cp1254")[2]
    assert "no encoding 'base64'" in cli("check", path, "--encoding", "base64")[2]


def test_stray_carriage_returns_never_misalign_parallel_files(save):
    sources, targets = save("a.src", "a\rb\nc\nd\n"), save("a.tgt", "A\nC\rc\nD\n")
    with pytest.raises(InputError, match=r"a\.src, line 1: a lone carriage return"):
        read_examples(sources, target_path=targets)
    assert pairs(read_examples(save("b.src", "a\rb\r"), target_path=save("b.tgt", "A\nB\n"))) == [
        ("a", "A"),
        ("b", "B"),
    ]


def test_scans_lines(save):
    text = "IN: hop OUT: HOP\nIN: hop left twice OUT: L HOP L HOP\nIN: go left twice OUT: L GO L GO\n"
    assert pairs(read_examples(save("a.txt", text)))[:2] == [
        ("hop", "HOP"),
        ("hop left twice", "L HOP L HOP"),
    ]
    with pytest.raises(InputError, match="line 4: the target beside 'IN: run' is empty"):
        read_examples(save("a.txt", text + "IN: run\n"))


def test_parquet(tmp_path):
    rows = [{"id": 1, "translation": {"en": "a b", "de": "c"}, "depth": 2, "tags": ["x", "y"], "note": None}]
    audio = {"audio": b"RIFF\0\xff"}
    path = tmp_path / "train-00000-of-00001.parquet"
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([rows[0] | audio]), path)
    expected = [Example("a b", "c", tags=("depth=2", "x", "y"))]
    assert read_examples(path, columns={"source": "en", "target": "de"}) == expected
    with pytest.raises(InputError, match="or bytes, not as text"):
        read_examples(path, columns={"source": "audio", "target": "de"})
    (tmp_path / "a.jsonl").write_text(json.dumps(rows[0]))
    assert read_examples(tmp_path / "a.jsonl", columns={"source": "en", "target": "de"}) == expected
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="Parquet file is damaged"):
        read_examples(path)


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("go\twent\tV;PST\ngo\tgone\tV.PTCP\nsee\tsees\tV;3;SG\nsee\tsee\tV;NFIN\n", ("go", "went")),
        ("input\toutput\tlabel\n" + each("{s}\t{t}\teasy"), PAIRS[0]),
        ("source\ttarget\tquestion\n" + each("{s}\t{t}\tq{n}"), PAIRS[0]),
        ('{"source": "we ate", "target": ["did", "we", "eat"]}\n' * 2, PAIRS[2]),
        ('{"source": "Anna", "target": ["a", "n", "a"]}\n' * 2, ("Anna", "a n a")),
    ],
)
def test_files_that_resemble_doubtful_ones_are_read(save, content, first):
    assert pairs(read_examples(save("a.tsv", content)))[0] == first


def test_joined_files_of_two_encodings_show_the_words_of_both(save, caplog):
    read_examples(save("a.tsv", "Löwe übt\tfür\n".encode("cp1252") * 9 + "Löwe übt\tfür\n".encode()))
    assert "'Löwe'" in caplog.text and "'fÃ¼r'" in caplog.text


def test_a_warning_is_marked_as_one_and_cannot_move_the_cursor(save, cli):
    errors = cli("check", save("a\x1b[2J.tsv", "der Löwe übt für\tb\n".encode("cp1252")))[2]
    assert errors.startswith("warning: ") and "\x1b" not in errors
