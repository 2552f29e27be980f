"""The commands and study files of the manual, as printed there, but with a few steps of training."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from headstart.spec.study import load_study

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def follow(cli, page):
    (command,) = blocks(page, "sh")
    status, table, _ = cli(*shlex.split(command)[1:], "--set", "train.max_steps=3", "--set", "seeds=[0]")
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
    assert "gen move_first" in follow(cli, "docs/grammars.md")


def test_the_parsing_tutorial(tmp_path, monkeypatch, cli):
    shutil.copytree(ROOT / "examples/parsing", tmp_path / "examples/parsing")
    monkeypatch.chdir(tmp_path)
    assert "test tree_match" in follow(cli, "docs/parsing.md")


@pytest.mark.parametrize(("block", "runs"), [(0, 9), (1, 8)])
def test_the_study_files_of_the_manual(tmp_path, block, runs):
    (tmp_path / "study.toml").write_text(blocks("docs/studies.md", "toml")[block])
    assert len(load_study(tmp_path / "study.toml").runs) == runs
