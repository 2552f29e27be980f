"""A corpus's sentences, its controls, its vocabulary and its files."""

import gzip
import json
import tracemalloc
from itertools import islice

import pytest

from headstart.infra.errors import InputError
from headstart.models.words.subwords import BPETokenizer
from headstart.runs.sentences import corpus_text, sentence_key
from headstart.runs.text_folder import TextFolder, corpus_key
from headstart.study.pretraining import read_corpora
from headstart.tasks.builtin import builtin_task
from headstart.tasks.example import Example
from headstart.training.tokens import TokenFile

LINES = [f"Dog {number} saw a very small cat." for number in range(300)]
HELD_OUT = [*LINES[:8], *LINES[200:208]]
GRAMMAR = {"use": "question-en", "size": 200}


def corpus(folder, **table):
    ((_, found),) = read_corpora({"c": table}, folder)["c"]
    return found


@pytest.fixture
def text(tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(LINES))
    return lambda evaluated=(), **table: corpus_text(corpus(tmp_path, **table), evaluated)


def test_held_out_sentences_are_not_trained_on_and_no_control_changes_the_vocabulary(text):
    whole, cut = text(files=["a.txt"]), text(files=["a.txt"], size=20)
    assert list(whole.held_out()) == list(cut.held_out()) == HELD_OUT
    assert list(whole.training()) == [line for line in LINES if line not in HELD_OUT]
    assert list(cut.training()) == LINES[8:28]
    changed = text(files=["a.txt"], size=20, shuffle=True, use="question-en", disambiguating=3)
    assert list(changed.for_vocabulary()) == LINES
    with pytest.raises(InputError, match="size is 290, but it has 284 sentences"):
        list(text(files=["a.txt"], size=290).training())


def test_gzipped_c4_and_utf_16_give_the_sentences_of_plain_text(text, tmp_path, caplog):
    documents = [json.dumps({"text": " ".join(LINES[at : at + 50])}) for at in range(0, 300, 50)]
    packed = gzip.compress("\n".join([*documents[:3], "{broken", *documents[3:], ""]).encode())
    (tmp_path / "a.json.gz").write_bytes(packed)
    (tmp_path / "b.txt").write_bytes("\r\n".join(LINES).encode("utf-16"))
    for name in ("a.json.gz", "b.txt"):
        assert list(text(files=[name]).training(warn=True)) == list(text(files=["a.txt"]).training())
    assert "1 broken line(s) were left out. The first is line 4." in caplog.text
    (tmp_path / "a.json.gz").write_bytes(packed[:-40])
    with pytest.raises(InputError, match=r"a\.json\.gz is incomplete"):
        list(text(files=["a.json.gz"]).training())


def test_a_corpus_is_cleaned_as_a_tasks_rows_are(text, tmp_path):
    typed = ["\x1b[31mIt hasn’t eaten.\x1b[0m The ca\u00adfe\u0301\u00a0is\u200b shut.", "<|endoftext|>"]
    (tmp_path / "b.txt").write_text("\n".join([*LINES[:8], *typed]), encoding="utf-8")
    assert list(text(files=["b.txt"]).training()) == ["It hasn't eaten.", "The café is shut."]
    tokenizer = BPETokenizer.learn(["It hasn't eaten."], 300)
    assert tokenizer.tokenize(["It hasn’t eaten."]) == tokenizer.tokenize(["It hasn't eaten."])


def test_the_text_of_an_earlier_release_is_written_again_only_as_it_was(text, tmp_path):
    (folder := TextFolder(tmp_path / "c")).write(text(files=["a.txt"]))
    (folder.path / ".sha256.json").unlink()
    with pytest.raises(InputError, match="no longer give the text"):
        folder.write(text(files=["a.txt"], shuffle=True))
    (folder.path / "train.txt").write_text("cut")
    folder.write(text(files=["a.txt"]))
    assert next(folder.lines("train")) == LINES[8]


@pytest.mark.parametrize("source", [{"files": ["a.txt"]}, GRAMMAR])
def test_shuffling_keeps_each_sentences_words(text, source):
    pairs = list(zip(text(**source).training(), text(**source, shuffle=True).training(), strict=True))
    assert all(sorted(real.split()) == sorted(shuffled.split()) for real, shuffled in pairs)
    assert sum(real == shuffled for real, shuffled in pairs) <= 2


def test_structures_can_be_left_in_or_out(text):
    def on_subject(sentence):
        return sentence.split()[2] in ("that", "who")

    assert all(map(on_subject, text(**GRAMMAR, only=["rc-on-subject"]).training()))
    assert not any(map(on_subject, text(**GRAMMAR, without=["rc-on-subject"]).training()))
    with pytest.raises(InputError, match=r"no tag 'rc-on-subjet'.*rc-on-subject"):
        next(text(**GRAMMAR, without=["rc-on-subjet"]).training())


@pytest.mark.parametrize("shuffle", [False, True])
def test_nothing_generated_is_an_evaluated_sentence(text, shuffle):
    first = text(**GRAMMAR, shuffle=shuffle)
    taken = [*first.training(), *first.held_out()]
    second = text({sentence_key(each) for each in taken}, **GRAMMAR, shuffle=shuffle)
    found = [*second.training(), *second.held_out()]
    assert len(found) == len(taken) and set(found).isdisjoint(taken)


def test_a_dose_tells_the_rules_apart_and_gives_away_no_evaluated_question(text):
    task, dose = builtin_task("question-en"), text(**GRAMMAR, disambiguating=20).disambiguating()
    pairs = [example.split(" . ") for example in dose]
    assert len(set(dose)) == 20 and text(**GRAMMAR, disambiguating=5).disambiguating() == dose[:5]
    for source, question in pairs:
        assert task.transform(f"{source} .") == question != task.transform(f"{source} .", "move-first")
    evaluated = {sentence_key(question) for _, question in pairs}
    assert set(text(evaluated, **GRAMMAR, disambiguating=20).disambiguating()).isdisjoint(dose)


def test_the_pairs_that_the_search_finds_are_removed(text, tmp_path):
    pytest.importorskip("en_core_web_sm")
    pair = ["The dog that is barking can swim.", "Can the dog that is barking swim?"]
    harmless = [
        "The dog can swim.",
        "Can the dog swim?",
        pair[0],
        "",
        pair[1],
    ]  # a blank line ends a document
    (tmp_path / "b.txt").write_text("\n".join([*LINES[:8], *pair, *harmless, *pair[::-1]]))
    assert len(list(text(files=["b.txt"]).training())) == 8
    assert list(text(files=["b.txt"], remove_disambiguating=True).training()) == list(filter(None, harmless))


def test_disambiguating_examples_are_spread_through_the_written_corpus(text, tmp_path):
    source, folder = (
        text(files=["a.txt"], size=6, use="question-en", disambiguating=2),
        TextFolder(tmp_path / "c"),
    )
    folder.write(source)
    one, two = source.disambiguating()
    assert list(folder.lines("train")) == [one, *LINES[8:11], two, *LINES[11:14]]
    assert json.loads((folder.path / "sizes.json").read_text()) == {"train": 8, "held-out": 16}


def test_a_corpus_is_known_by_its_text_and_not_by_its_path(text, tmp_path):
    def key(name):
        return corpus_key(found := corpus(tmp_path, files=[name]), corpus_text(found))

    (tmp_path / "same.txt").write_text("\n".join(LINES))
    (tmp_path / "other.txt").write_text("\n".join(LINES[1:]))
    assert key("a.txt") == key("same.txt") != key("other.txt")


def test_the_vocabulary_spells_any_text_and_no_text_is_a_special_token():
    tokenizer = BPETokenizer.learn([*LINES, "<mask> <extra_id_0> </s>"] * 2, 400)
    text = tokenizer.text_format()
    for target in ("Äpfel 猫 _answer(A,$0) hasn't ?", "<mask> <extra_id_0> </s>", ""):
        (row,) = tokenizer.encode([Example("a b", target)])
        assert tokenizer.decode(row.labels[:-1]) == target
        assert {0, 1, 2, 3, text.mask, *text.sentinels}.isdisjoint(row.labels[:-1])
        assert tokenizer.longest([Example("a b", target)]) == (len(row.source), len(row.labels))


def test_each_word_of_a_grammars_task_is_one_token(text):
    tokenizer = BPETokenizer.learn(text(**GRAMMAR).for_vocabulary(), 8000)
    words = ["quest", "decl", "?", ".", *builtin_task("question-en").grammar.words()]
    assert set(map(len, tokenizer.tokenize(words))) == {1}


def test_token_files_give_back_rows_of_sentences(tmp_path):
    file = TokenFile(tmp_path / "tokens")
    file.write(
        map(str, range(4501)), lambda chunk: [[int(each), *[70_000] * (int(each) % 2)] for each in chunk]
    )
    assert len(file) == 4501
    assert file.read([2250, 1000], 2) == [[[4500]], [[2000], [2001, 70_000]]]
    assert file.lengths(2) == [3] * 2250 + [1]


def test_memory_does_not_grow_with_the_corpus(text, tmp_path):
    def peak(lines):
        (tmp_path / "b.txt").write_text((" ".join(LINES[:5]) + "\n") * (lines // 5))
        tracemalloc.start()
        sentences = islice(text(files=["b.txt"]).training(), lines)
        TokenFile(tmp_path / str(lines)).write(sentences, lambda chunk: [[1] * 8 for _ in chunk])
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(100)
    assert peak(24_000) < 1.2 * peak(8_000)
