import bz2
import gzip
import json

import pytest

from headstart.corpus.sentences import split_sentences
from headstart.files import corpus as reading
from headstart.files.corpus import CorpusFile
from headstart.infra.errors import InputError
from tests.corpus.treebank import running_text

ROWS = b'{"text": "One."}\n{"text": "Two."}\n'


def read(tmp_path, name, content, format="auto"):
    (tmp_path / name).write_bytes(content)
    file = CorpusFile(tmp_path / name, format)
    return file, [tuple(passage) for passage in file]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", ROWS),
        ("c4-en.tfrecord-00000-of-11264.json.gz", gzip.compress(ROWS, mtime=0)),
        ("unnamed", gzip.compress(ROWS, mtime=0)),
        ("windows.txt", b"\xef\xbb\xbf" + ROWS.replace(b"\n", b"\r\n") + b"\r\n"),
        ("unended.json", ROWS.strip()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_json_lines_however_saved(tmp_path, name, content):
    file, passages = read(tmp_path, name, content)
    assert passages == [(1, "One.", True), (2, "Two.", True)]
    assert file.broken_lines == 0


def test_broken_lines_are_counted_and_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "LONGEST_LINE", 40)
    broken = b'{"text": \n[1]\n{"text": null}\n{"url": "x"}\n{"text": "\xff"}\n' + b"x" * 100 + b"\n"
    file, passages = read(tmp_path, "a.jsonl", ROWS + broken + b'{"text": "\\ud83d"}\n')
    assert [line for line, _, _ in passages] == [1, 2, 9]
    assert passages[2][1] == "?"
    assert (file.broken_lines, file.first_broken_line) == (6, 3)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json.gz", gzip.compress(ROWS, mtime=0)),
        ("a.txt.gz", gzip.compress(b"One.\nTwo.\n", mtime=0)),
    ],
    ids=["json", "text"],
)
def test_a_gzip_file_that_is_cut_anywhere_is_incomplete(tmp_path, name, content):
    for size in range(len(content)):
        with pytest.raises(InputError, match="is incomplete"):
            read(tmp_path, name, content[:size])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", ROWS[:-5], "middle of line 2"),
        ("a.jsonl", ROWS[:5], "middle of line 1"),
        ("a.json.gz", gzip.compress(ROWS[:-5]), "middle of line 2"),
        ("a.json.gz", gzip.compress(ROWS)[:-8] + bytes(8), "damaged"),
        ("a.txt", "It isn’t.\nIt isn’".encode()[:-1], "middle of line 2"),
        ("a.txt", "One.\nTwo.".encode("utf-16")[:-1], "incomplete"),
    ],
    ids=range(6),
)
def test_other_cut_files_are_incomplete(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, content)


def test_blank_lines_divide_plain_text(tmp_path):
    text = b"One\ntwo.\n\n\nThree.\n"
    assert read(tmp_path, "a.txt", text)[1] == [(1, "One", True), (2, "two.", False), (5, "Three.", True)]
    assert read(tmp_path, "a.txt", text, "wrapped")[1] == [(1, "One two.", True), (5, "Three.", True)]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_however_saved(tmp_path, pack, encoding, end):
    text = "It isn’t here.\nIsn’t it here?\n\nThe café is.\n".replace("\n", end)
    file, passages = read(tmp_path, "a.txt", pack(text.encode(encoding)))
    assert passages == [(1, "It isn’t here.", True), (2, "Isn’t it here?", False), (4, "The café is.", True)]
    assert file.broken_lines == 0


CHAT = """@UTF8
@Begin
@Participants:\tCHI Target_Child ,
\tMOT Mother
*MOT:\tthe yak has
\teaten . \x151_2\x15
%mor:\tdet|the n|yak
\taux|have part|eat .
@Comment:\tThey laugh.
*CHI:\t&-uh <is it> [/] (.) is it ice+cream@f (be)cause no:w xxx +..?
*CHI:\t0 [=! cries] .
*MOT:\t+< 0is it 10 ?
@End
"""
SPOKEN = ["the yak has eaten .", "is it is it ice cream because now ?", "it 10 ?"]


def documents(tmp_path, text, format="auto"):
    found = []
    for _, passage, opens in read(tmp_path, "a", text.encode(), format)[1]:
        found += [[]] * opens
        found[-1] += split_sentences(passage)
    return found


@pytest.mark.parametrize(
    ("text", "format"),
    [
        (CHAT * 2, "auto"),
        (CHAT.replace("\n", "\r\n").replace("*", "\x1b[1m*") * 2, "text"),
        (CHAT.replace("\t", "    ") * 2, "auto"),
        (f"= = = childes/a.cha = = =\n{CHAT[CHAT.index('*') : CHAT.index('@End')]}[leaves]\n" * 2, "auto"),
        (f"{json.dumps({'text': CHAT})}\n" * 2, "auto"),
    ],
    ids=["whole", "named text", "spaces", "without headers", "in JSON"],
)
def test_of_a_transcript_only_the_utterances_are_read(tmp_path, text, format):
    assert documents(tmp_path, text, format) == [SPOKEN, SPOKEN]


@pytest.mark.parametrize(
    "mark",
    ["\n<|endoftext|>\n", " <|endoftext|>", "<|end_of_text|>\n", "\n</s>\n", '\n</doc>\n<doc id="2">\n'],
)
@pytest.mark.parametrize("format", ["text", "wrapped", "jsonl"])
def test_a_mark_between_documents_ends_one(tmp_path, mark, format):
    text = f"One.\n<s> Two. </s>\nThree.{mark}Four.{mark}"
    saved = json.dumps({"text": text}) if format == "jsonl" else text
    assert documents(tmp_path, saved, format) == [["One.", "Two.", "Three."], ["Four."]]


def test_text_that_only_looks_like_markup_is_kept(tmp_path):
    lines = ["(See below) it is [sic] so.", "@Ann: a <unk> is < 3.", "*Note: 5% off.", "%of: them."]
    assert documents(tmp_path, "\n".join(lines)) == [lines]


def test_a_stray_byte_in_utf8_breaks_only_its_line(tmp_path):
    (tmp_path / "a.txt").write_bytes("It isn’t.\n".encode() + b"Caf\xe9.\n")
    file = CorpusFile(tmp_path / "a.txt", encoding="utf-8")
    assert (list(file), file.first_broken_line) == ([(1, "It isn’t.", True)], 2)


def test_a_given_encoding_decides(tmp_path):
    (tmp_path / "a.txt").write_bytes("Ağaç.".encode("cp1254"))
    assert [passage.text for passage in CorpusFile(tmp_path / "a.txt", encoding="cp1254")] == ["Ağaç."]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.bz2", bz2.compress(ROWS), "bzip2"),
        ("a.jsonl", b'{"content": "One."}\n', '"text" string'),
        ("a.txt", b"and so the sentence\n" * 8, "run across lines"),
        ("a.txt", b"# text = Hi you\n1\tHi\thi\tINTJ\t_\n2\tyou\tyou\tPRON\t_\n", "CoNLL"),
        ("a.txt", b"1\r\n00:00:01,000 --> 00:00:02,000\r\nHello.\r\n", "subtitles"),
        ("a.txt", b'<?xml version="1.0"?>\n<CHAT><u><w>hi</w></u></CHAT>\n', "XML"),
        ("a.txt", b"( (S\n (NP (DT The) (NN yak))))\n", "treebank"),
    ],
    ids=["bzip2", "other field", "wrapped", "CoNLL", "subtitles", "XML", "trees"],
)
def test_other_files_are_refused(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, content)


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. J. Smith paid $3.50, e.g. in coins.", "Did he?!", "Yes."],
        ["It is in the U.S.", "Isn’t it in the U.S. today?"],
        ['"Why?" she asked.', '"Because."', "Well... maybe."],
        ["1. Open it.", "2. Close it."],
        ["the yak has eaten .", "has the yak eaten ?"],
    ],
)
def test_sentences(sentences):
    assert list(split_sentences(" ".join(sentences) + "\n* * *\n")) == sentences


def test_sentences_against_the_treebank(treebank):
    found = [list(split_sentences(running_text(document))) for document in treebank]
    right = sum(s.text in split for document, split in zip(treebank, found, strict=True) for s in document)
    assert sum(map(len, found)) == pytest.approx(2001, rel=0.11)
    assert right > 0.8 * 2001
