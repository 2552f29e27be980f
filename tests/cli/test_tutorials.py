"""The commands and study files of the manual, as printed there, but with a few steps of training."""

import re
import runpy
import shlex
import shutil
from itertools import product
from pathlib import Path

import pytest

import headstart
from headstart.study.study import load_study

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def briefly(task=None):
    """Options for one seed, a few steps, and a few rows of a generated task."""
    sizes = {"train": 40, "dev": 8, "test": 8, "gen": 8} if task else {}
    settings = [f"tasks.{task}.{split}_size={size}" for split, size in sizes.items()]
    return [f"--set={each}" for each in ("train.max_steps=3", "seeds=[0]", *settings)]


def follow(cli, page, task=None):
    (command,) = blocks(page, "sh")
    status, table, _ = cli(*shlex.split(command)[1:], *briefly(task))
    assert status == 0
    return table


def test_the_grammar_tutorial(tmp_path, monkeypatch, cli, capsys):
    shutil.copytree(ROOT / "examples/do-questions", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert (tmp_path / "study.toml").read_text() in blocks("docs/grammars.md", "toml")
    code = blocks("docs/grammars.md", "python")[1]
    exec(code, {})
    assert capsys.readouterr().out.splitlines()[-2:] == re.findall("# (.*)", code)
    assert "gen move_first" in follow(cli, "docs/grammars.md", "do-questions")


def test_the_parsing_tutorial(tmp_path, monkeypatch, cli):
    shutil.copytree(ROOT / "examples/parsing", tmp_path / "examples/parsing")
    monkeypatch.chdir(tmp_path)
    assert "test tree_match" in follow(cli, "docs/parsing.md")


@pytest.mark.parametrize(("block", "runs"), [(0, 9), (1, 8)])
def test_the_study_files_of_the_manual(tmp_path, block, runs):
    (tmp_path / "study.toml").write_text(blocks("docs/studies.md", "toml")[block])
    assert len(load_study(tmp_path / "study.toml").runs) == runs


def test_the_script_from_a_grammar_to_a_frame(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/do-questions")
    curves = runpy.run_path(str(ROOT / "examples/do-questions/frames.py"))["learning_curves"](
        tmp_path, steps=2
    )
    trained = curves.dropna(subset="layers")
    assert sorted(zip(trained["layers"], trained["seed"], trained["step"], strict=True)) == list(
        product((1, 2), (0, 1), (1, 2))
    )
    assert curves.query("model == 'true-rule'")["value"].tolist() == [1]


def test_adding_a_model(tmp_path, monkeypatch, cli):
    page = "docs/adding-a-model.md"
    for name, code in zip(("rules.py", "nets.py", "test_nets.py"), blocks(page, "python"), strict=True):
        (tmp_path / name).write_text(code)
    (tmp_path / "study.toml").write_text("\n".join(blocks(page, "toml")))
    monkeypatch.chdir(tmp_path)
    for command in "".join(blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(command)
        if arguments[0] == "run":
            arguments += briefly("questions")
        if program == "pytest":
            assert pytest.main([*arguments, "-q", "-p", "no:cacheprovider"]) == 0
        else:
            assert cli(*arguments)[0] == 0
    results = headstart.rebuild_report("results/mine")
    assert results.mean("questions", "front", "gen", "move_first") == 1
    assert {run.model for run in results.runs} == {"front", "mine+hidden_size=32", "mine+hidden_size=64"}


def test_the_first_study(tmp_path, monkeypatch, cli):
    page, printed = "docs/first-study.md", []
    (tmp_path / "study.toml").write_text(*blocks(page, "toml"))
    monkeypatch.chdir(tmp_path)
    for command in "".join(blocks(page, "sh")).splitlines():
        typed, _, command = command.rpartition(" | ")
        arguments = shlex.split(command)[1:]
        if "study.toml" in arguments:
            arguments += briefly("questions")
        status, output, _ = cli(*arguments, stdin="".join(shlex.split(typed)[1:]))
        assert status == 0
        printed.append(output)
    assert ["".join(printed[:2])] == blocks(page, "text")
    assert [run.state for run in headstart.status("results/first")] == ["finished"] * 2
    assert len(printed[-1].splitlines()) == 1


def test_the_api_page_has_every_public_name():
    shown = re.findall(r"^::: .*\.(\w+)$", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert sorted(shown) == sorted(headstart.__all__)


def test_from_a_spreadsheet_of_items_to_the_plot(tmp_path, monkeypatch, cli, tiny):
    page, checkpoint = "docs/test-a-language-model.md", str(tiny("gpt2")["checkpoint"])
    for name, language in (("garden.csv", "csv"), ("garden.toml", "toml")):
        (tmp_path / name).write_text(blocks(page, language)[0].replace("openai-community/gpt2", checkpoint))
    monkeypatch.chdir(tmp_path)
    for command in blocks(page, "sh")[:2]:
        status, printed, _ = cli(
            *shlex.split(command.replace("openai-community/gpt2", checkpoint).partition(">")[0])[1:]
        )
        assert status == 0
    assert printed.splitlines()[1].split(",")[:3] == [
        "1",
        "reduced_ambig",
        "(verb;%reduced_ambig%) > (verb;%full_ambig%)",
    ]
    assert (tmp_path / "results/garden/figures/garden-paths.regions-test.pdf").exists()
