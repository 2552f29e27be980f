import json
import subprocess
import sys

import pytest

import headstart
from tests.toys import write_study

SMALL = [option for split in ("train", "dev", "test", "gen") for option in ("--set", f"{split}_size=20")]


def test_light_commands_import_no_heavy_library():
    code = (
        "import sys, headstart.cli, headstart\n"
        "headstart.transform, headstart.score, headstart.write_data, headstart.plan, headstart.status, headstart.run\n"
        "print({'torch', 'transformers', 'scipy', 'matplotlib', 'spacy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_every_public_name_resolves():
    assert [getattr(headstart, name).__name__ for name in headstart.__all__] == headstart.__all__


def test_list_and_init(tmp_path, cli):
    listed = cli("list")[1].split()
    assert {"question-en", "geo", "pretrained", "quick"} <= set(listed)
    assert cli("init", "quick", tmp_path / "mine.toml")[0] == 0
    assert len(headstart.plan(tmp_path / "mine.toml", tmp_path / "out")) == 4
    assert cli("init", "quick", tmp_path / "mine.toml")[0] == 2
    assert "Did you mean 'quick'" in cli("init", "quik")[2]


def test_transform_gives_a_line_for_a_line(cli):
    typed = "My unicorn that hasn’t amused the yaks has eaten.\n\n"
    assert cli("transform", "question-en", stdin=typed)[:2] == (
        0,
        "has my unicorn that hasn't amused the yaks eaten ?\n\n",
    )
    linear = cli("transform", "question-en", "--rule", "move-first", stdin=typed)[1]
    assert linear == "hasn't my unicorn that amused the yaks has eaten ?\n\n"
    status, printed, message = cli("transform", "question-en", stdin=typed + "the emu has eaten .")
    assert (status, printed) == (2, "")
    assert "Line 3" in message
    assert "emu" in message


def test_data_writes_the_papers_forms_and_overwrites_only_when_asked(tmp_path, cli):
    assert cli("data", "passive-de", "--out", tmp_path, *SMALL)[0] == 0
    first = (tmp_path / "gen.tsv").read_text(encoding="utf-8")
    assert [line.split("\t")[0].split()[-1] for line in first.splitlines()] == ["passiv"] * 20
    assert cli("data", "passive-de", "--out", tmp_path, *SMALL)[0] == 0
    assert cli("data", "passive-de", "--out", tmp_path, "--seed", 1, *SMALL)[0] == 2
    assert (tmp_path / "gen.tsv").read_text(encoding="utf-8") == first
    assert cli("data", "passive-de", "--out", tmp_path, "--seed", 1, "--overwrite", *SMALL)[0] == 0
    assert (tmp_path / "gen.tsv").read_text(encoding="utf-8") != first

    cli("data", "question-en-de", "--out", tmp_path, "--format", "jsonl", *SMALL)
    row = json.loads((tmp_path / "gen.jsonl").read_text().splitlines()[0])["translation"]
    assert (row["prefix"], row["lang"]) == ("quest: ", "de_DE")


def test_check_fails_on_a_test_set_that_is_the_training_set(tmp_path, cli):
    for split in ("train", "dev", "test"):
        (tmp_path / f"{split}.tsv").write_text("a\tb\n")
    status, printed, _ = cli("check", tmp_path)
    assert (status, "fail  overlap" in printed) == (1, True)
    assert cli("check", write_study(tmp_path / "sound"))[0] == 0


def test_check_finds_the_published_passives_that_one_word_cannot_separate(shared, cli):
    status, printed, _ = cli("check", shared / "syntax/passive-en", "--task", "passive-en")
    assert (status, "379 of 10,000" in printed) == (0, True)


@pytest.mark.parametrize("command", ["status", "report", "predict", "run"])
def test_a_wrong_path_is_a_message(tmp_path, cli, command):
    status, printed, message = cli(command, tmp_path / "absent")
    assert (status, printed, message.count("\n")) == (2, "", 1)
    assert "absent" in message
