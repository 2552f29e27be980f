import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import headstart
from headstart.study.file import shipped_studies
from tests.toys import write_study

SMALL = [option for split in ("train", "dev", "test", "gen") for option in ("--set", f"{split}_size=20")]


def loaded_by(code, names):
    """Those of the libraries `names` that a new process has imported after running `code`."""
    program = f"import sys, headstart, headstart.cli\n{code}\nprint(sorted({names!r} & set(sys.modules)))"
    sentence = "the yak has eaten ."
    return subprocess.check_output([sys.executable, "-c", program], input=sentence, text=True).splitlines()[
        -1
    ]


def test_light_commands_import_no_heavy_library(tmp_path):
    heavy = {"torch", "transformers", "scipy", "matplotlib", "spacy"}
    names = "headstart.score, headstart.plan, headstart.status, headstart.run"
    assert loaded_by(names, heavy) == "[]"
    commands = [
        ["--help"],
        ["transform", "question-en"],
        ["data", "question-en", "--out", str(tmp_path), *SMALL],
    ]
    code = f"for each in {commands!r}: headstart.cli.app(each, standalone_mode=False)"
    assert loaded_by(code, heavy | {"pandas"}) == "[]"
    assert (tmp_path / "gen.tsv").exists()


def test_every_public_name_resolves():
    assert [getattr(headstart, name).__name__ for name in headstart.__all__] == headstart.__all__


def test_list_shows_everything_with_its_description(cli):
    status, printed, _ = cli("list")
    listed = {}
    for line in printed.splitlines():
        if line.startswith(" "):
            name, description = line.split(maxsplit=1)
            listed[next(reversed(listed))][name] = description
        else:
            listed[line.removesuffix(":")] = {}
    assert (status, listed) == (0, headstart.catalogue())


def test_init_copies_a_study_and_never_overwrites(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("init", "quick", "mine.toml")[:2] == (0, "mine.toml\n")
    assert (tmp_path / "mine.toml").read_text() == shipped_studies()["quick"].read_text()
    (tmp_path / "mine.toml").write_text("edited")
    status, _, message = cli("init", "quick", "mine.toml")
    assert (status, "mine.toml exists" in message) == (2, True)
    status, _, message = cli("init", "quik")
    assert (status, "Did you mean 'quick'" in message) == (2, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"mine.toml": "edited"}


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
    sources, targets = zip(*(line.split("\t") for line in first.splitlines()), strict=True)
    assert [source.split()[-1] for source in sources] == ["passiv"] * 20
    assert headstart.transform("passive-de", sources) == list(targets)
    assert cli("data", "passive-de", "--out", tmp_path, *SMALL)[0] == 0
    assert cli("data", "passive-de", "--out", tmp_path, "--seed", 1, *SMALL)[0] == 2
    assert (tmp_path / "gen.tsv").read_text(encoding="utf-8") == first
    assert cli("data", "passive-de", "--out", tmp_path, "--seed", 1, "--overwrite", *SMALL)[0] == 0
    assert (tmp_path / "gen.tsv").read_text(encoding="utf-8") != first

    cli("data", "question-en-de", "--out", tmp_path, "--format", "jsonl", *SMALL)
    row = json.loads((tmp_path / "gen.jsonl").read_text().splitlines()[0])["translation"]
    assert (row["prefix"], row["lang"]) == ("quest: ", "de_DE")


def test_check_fails_only_while_test_rows_are_in_train(tmp_path, cli):
    def check(**splits):
        for split, words in splits.items():
            (tmp_path / f"{split}.tsv").write_text("".join(f"say {word}\t{word} !\n" for word in words))
        status, printed, _ = cli("check", tmp_path)
        return status, [line for line in printed.splitlines() if line.startswith("fail")]

    status, (failure,) = check(train=["yak", "newt", "emu"], dev=["gnu", "elk"], test=["newt", "emu"])
    assert (status, failure.startswith("fail  overlap: 2 of 2 test"), "say newt" in failure) == (
        1,
        True,
        True,
    )
    assert check(test=["owl", "cod"]) == (0, [])


def test_check_prints_each_finding_of_a_study_and_writes_nothing(tmp_path, cli):
    study = write_study(tmp_path)
    status, printed, _ = cli("check", study)
    expected = [f"{each.status}  {each.check}: {each.message}" for each in headstart.check(study)]
    assert (status, printed.splitlines()) == (0, expected)
    assert list(tmp_path.iterdir()) == [study]


def test_status_shows_each_runs_state_and_step(tmp_path, cli):
    out = shutil.copytree(Path(__file__).parents[1] / "promises/format-1-builtin/out", tmp_path / "out")
    status, printed, _ = cli("status", out)
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert {"q kept 0 finished 8 of 8", "q kept 1 interrupted 5 of 8"} <= set(lines)
    assert (status, lines[-1]) == (0, "4 finished, 1 interrupted")


def test_check_finds_the_published_passives_that_one_word_cannot_separate(shared, cli):
    status, printed, _ = cli("check", shared / "syntax/passive-en", "--task", "passive-en")
    assert (status, "379 of 10,000" in printed) == (0, True)


@pytest.mark.parametrize("command", ["status", "report", "predict", "run"])
def test_a_wrong_path_is_one_line_that_names_it_and_nothing_is_written(tmp_path, cli, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    status, printed, message = cli(command, tmp_path / "absent")
    assert (status, printed, message.count("\n")) == (2, "", 1)
    assert message.startswith("error: ") and str(tmp_path / "absent") in message
    assert list(tmp_path.iterdir()) == []
