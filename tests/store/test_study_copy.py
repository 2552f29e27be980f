"""An output folder keeps its study, which gives the same runs elsewhere, and none of the user's secrets."""

import json
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

import headstart
from tests.store.test_merge import TINY, contents, study_in
from tests.toys import outputs, write_study

pytestmark = pytest.mark.usefixtures("no_report")
DO_QUESTIONS = Path(__file__).parents[2] / "examples/do-questions"
FEW = {f"{split}_size": 4 for split in ("train", "dev", "test", "gen")}
ECHO = {"kind": "function", "function": "rules.py:echo"}
RULES = "def echo(sources):\n    return sources\n"


def names(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file()}


def records(out):
    found = (json.loads(path.read_text()) for path in sorted(out.glob("runs/*/*/*/run.json")))
    return [{key: each[key] for key in ("task", "model", "seed", "settings", "data")} for each in found]


def run_elsewhere(project, out):
    """Run the copy once the project is gone, to a folder of another name."""
    copy = shutil.copytree(out / "study", project.parent / "far/away")
    out = out.rename(project.parent / "first-results")
    shutil.rmtree(project)
    assert not headstart.run(copy / "study.toml", project.parent / "again").failed
    return out, project.parent / "again"


def test_the_copy_gives_the_same_runs_in_another_place(tmp_path):
    project = shutil.copytree(DO_QUESTIONS, tmp_path / "project")
    (project / "lib").mkdir()
    (project / "lib/words.py").write_text(
        "import pathlib\nFILE = pathlib.Path(__file__).with_name('late.txt')"
    )
    (project / "lib/late.txt").write_text("yes")
    (project / "rules.py").write_text(
        "from lib.words import FILE\ndef echo(sources):\n    return [FILE.read_text()] * len(sources)\n"
    )
    (project / "text.txt").write_text("a b\nb a\n" * 20)
    pretrain = {"corpus": "c", "objective": "denoise", "max_steps": 0}
    study = study_in(
        project,
        tasks={
            "do": {"use": "task.py:do_questions", **FEW},
            "q": {"train": project / "train.tsv", "dev": "dev.tsv"},
        },
        corpora={"c": {"files": ["text.txt"], "format": "text"}},
        models={
            "first": TINY | {"tasks": ["q"], "pretrain": pretrain},
            "second": {"like": "first", "init": "out/runs/q/first/seed-0"},
            "rule": ECHO,
        },
    )
    overrides = {"train.max_steps": 1, "seeds": [0], "models.first.train.patience": None}
    assert not headstart.run(study, project / "out", overrides=overrides).failed
    assert names(project / "out/study") == {
        *("study.toml", "README.txt", "task.py", "do.grammar", "do.lexicon", "train.tsv", "dev.tsv"),
        *("text.txt", "rules.py", "lib/words.py", "lib/late.txt"),
    }
    assert str(tmp_path) not in (project / "out/study/study.toml").read_text()
    out, again = run_elsewhere(project, project / "out")
    assert records(again) == records(out) and records(out)[1]["settings"]["train"]["max_steps"] == 1
    assert outputs(again) == outputs(out)
    assert (again / "study/study.toml").read_text() == (out / "study/study.toml").read_text()


def test_a_shipped_study_is_kept_with_its_overrides(tmp_path):
    (task,) = tomllib.loads(headstart.init("quick", tmp_path / "quick.toml").read_text())["tasks"]
    changes = {"models": {"m": TINY}, "baseline": "m", "train.max_steps": 0, "seeds": [7]}
    changes |= {f"tasks.{task}.{key}": 4 for key in (*FEW, "challenge_size")}
    headstart.run("quick", tmp_path / "out", overrides=changes)
    kept = tomllib.loads((tmp_path / "out/study/quick.toml").read_text())
    assert (kept["seeds"], kept["models"], kept["tasks"][task]["gen_size"]) == ([7], {"m": TINY}, 4)


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = shutil.copytree(DO_QUESTIONS, tmp_path / "project")
    (project / "rules.py").write_text(RULES)
    monkeypatch.chdir(project)
    monkeypatch.syspath_prepend(project)
    yield project
    for name in ("rules", "task"):
        sys.modules.pop(name, None)


def test_a_dict_with_a_function_becomes_a_file(project):
    study_in(project)
    models = {"rule": {"kind": "function", "function": __import__("rules").echo}}
    headstart.run({"tasks": {"q": {"folder": project}}, "models": models}, project / "out")
    out, again = run_elsewhere(project, project / "out")
    assert outputs(again) == outputs(out)


def test_a_task_made_in_python_keeps_its_files_and_is_said_to_be_lacking(project):
    tasks = {"do": {"use": __import__("task").do_questions(), **FEW}}
    headstart.run({"tasks": tasks, "models": {"rule": ECHO}}, "out")
    assert names(project / "out/study") >= {"task.py", "do.grammar", "do.lexicon"}
    assert "tasks.do.use, which was a Python object" in (project / "out/study/README.txt").read_text()


def test_secrets_and_outside_files_stay_behind_and_are_named(tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "SECRET-1")
    study_in(project := tmp_path / "project")
    (tmp_path / "outside.tsv").write_text("SECRET-2\tb\n")
    (project / "link.txt").symlink_to(tmp_path / "outside.tsv")
    (project / "hidden-link.txt").symlink_to(".env")
    read = {".env": "SECRET-3", "api_key.txt": "SECRET-4", "config.json": "SECRET-1", "words.txt": "harmless"}
    for name, text in read.items():
        (project / name).write_text(text)
    (project / "rules.py").write_text(
        f"import pathlib\nfor name in {[*read, 'link.txt', 'hidden-link.txt']}:\n"
        f"    pathlib.Path(__file__).with_name(name).read_text()\n{RULES}"
    )
    slurm = {"cpus": 2, "account": "SECRET-5", "options": {"export": "TOKEN=SECRET-6"}}
    study = write_study(project, tasks={"q": {"test": "../outside.tsv"}}, models={"m": ECHO}, slurm=slurm)
    headstart.run(study, out := tmp_path / "out")
    assert names(out / "study") == {"study.toml", "README.txt", "rules.py", "words.txt"}
    assert not any(b"SECRET" in path.read_bytes() for path in (out / "study").iterdir())
    lacks = (out / "study/README.txt").read_text().partition("also lacks")[2]
    assert all(name in lacks for name in (".env", "api_key.txt", "config.json", "link.txt", "outside.tsv"))


def test_opening_runs_nothing(project):
    (project / "rules.py").write_text(f"open({str(project / 'ran')!r}, 'w').close()\n{RULES}")
    headstart.run(study_in(project, models={"m": ECHO}), "out")
    (project / "ran").unlink()
    headstart.status("out"), headstart.rebuild_report("out"), headstart.merge(["out"], "merged")
    assert (project / "merged/study/rules.py").exists() and not (project / "ran").exists()


@pytest.mark.parametrize("edited", [False, True])
def test_the_users_own_folder_and_edits_are_never_overwritten(project, edited):
    study = study_in(project, models={"m": ECHO})
    headstart.run(study, "out") if edited else (project / "out/study").mkdir(parents=True)
    (project / "out/study/study.toml").write_text("mine")
    before = contents(project / "out/study")
    for name in ("a", "b"):
        headstart.run(study, "out", overrides={"models": {name: ECHO}})
        assert f"[models.{name}]" in (project / "out/study-2/study.toml").read_text()
    assert contents(project / "out/study") == before


def test_the_copy_continues_its_own_folder_and_a_refused_study_leaves_it(project):
    headstart.run(study_in(project, models={"m": ECHO}), "out")
    before = contents(project / "out/study")
    headstart.run("out/study/study.toml", "out")
    (project / "rules.py").write_text(RULES.replace("return sources", "return sources[::-1]"))
    with pytest.raises(headstart.InputError):
        headstart.run("study.toml", "out")
    assert contents(project / "out/study") == before
