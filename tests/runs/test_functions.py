"""kind = "function"."""

import json

import pytest

import headstart
from headstart import InputError
from tests.toys import write_study

RULES = """import pathlib
import headstart

def front(sources):
    with pathlib.Path(__file__).with_name("calls.txt").open("a") as calls:
        calls.write(f"{sources!r}\\n")
    return headstart.transform("question-en", sources, rule="move-first")
"""
FUNCTION = {"kind": "function", "function": "rules.py:front"}


@pytest.fixture
def study(tmp_path):
    (tmp_path / "rules.py").write_text(RULES)
    return write_study(tmp_path, seeds=[3, 4], train={"learning_rate": [0.1, 0.2]}, models={"m": FUNCTION})


def test_a_function_runs_once_on_the_sources_in_the_tab_form(tmp_path, study):
    results = headstart.run(study, tmp_path / "out")
    assert [(run.model, run.seed, run.state) for run in results.runs] == [("m", 0, "finished")]
    scores = [results.mean("q", "m", *key) for key in (("test",), ("gen",), ("gen", "move_first"))]
    assert scores == [1, 0, 1]
    calls = (tmp_path / "calls.txt").read_text().splitlines()
    saved = (tmp_path / "out/runs/q/m/seed-0/predictions/gen.jsonl").read_text().splitlines()
    assert calls[2] == repr([f"{json.loads(line)['source']} quest" for line in saved])
    assert len(calls) == len(results.runs[0].scores)
    headstart.run(study, tmp_path / "out", overrides={"seeds": [5], "train.max_steps": 99})
    assert (tmp_path / "calls.txt").read_text().splitlines() == calls


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return sources[1:]", "returned 7 outputs for 8 sources"),
        ("return 'a' * len(sources)", "returned a value of type str"),
        ("pass", "returned a value of type NoneType"),
        ("return [None for _ in sources]", "returned None for '"),
        ("return 1 / 0", "rules.py, line 2: ZeroDivisionError"),
        ("raise SystemExit(3)", "failed: SystemExit: 3"),
    ],
)
def test_a_faulty_function_fails_its_own_run(tmp_path, body, reason, no_report):
    (tmp_path / "rules.py").write_text(
        f"def front(sources):\n    {body}\ndef echo(sources):\n    return iter(sources)\n"
    )
    study = write_study(tmp_path, models={"m": FUNCTION, "n": FUNCTION | {"function": "rules.py:echo"}})
    faulty, sound = headstart.run(study, tmp_path / "out").runs
    assert (faulty.state, sound.state) == ("failed", "finished")
    assert reason in faulty.reason


def test_an_edited_function_never_keeps_its_old_results(tmp_path, study, no_report):
    headstart.run(study, tmp_path / "out")
    (tmp_path / "rules.py").write_text(f"# A comment.\n{RULES}\ndef another(sources):\n    return sources\n")
    assert not headstart.run(study, tmp_path / "out").failed
    (tmp_path / "rules.py").write_text(RULES.replace("move-first", "move-main"))
    for call in (headstart.plan, headstart.run):
        with pytest.raises(InputError, match="the version of function was"):
            call(study, tmp_path / "out")


def test_a_function_needs_no_training_rows_but_a_neural_model_does(tmp_path):
    (tmp_path / "test.tsv").write_text("a b\tA B\nc\td\n")
    upper = {"kind": "function", "function": lambda sources: [each.upper() for each in sources]}
    study = {"tasks": {"t": {"test": tmp_path / "test.tsv"}}, "models": {"m": upper}}
    assert headstart.run(study, tmp_path / "out").mean("t", "m", "test") == 0.5
    for call in (headstart.plan, headstart.run):
        with pytest.raises(InputError, match="has no train split"):
            call(study | {"models": {"n": {"kind": "lstm"}}}, tmp_path / "out")


def test_its_folder_opens_without_its_code(tmp_path, study):
    headstart.run(study, out := tmp_path / "out")
    (tmp_path / "rules.py").rename(tmp_path / "moved.py")
    assert headstart.rebuild_report(out).mean("q", "m", "test") == 1
    with pytest.raises(InputError, match="never runs code"):
        headstart.predict(out, ["the yak has eaten ."])
    assert headstart.predict(out, ["The yak has eaten."], code=f"{tmp_path}/moved.py:front") == [
        "has the yak eaten ?"
    ]


def test_a_function_is_given_a_dialogue_with_its_line_ends(tmp_path, no_report):
    (tmp_path / "test.csv").write_text('source,target\n"A: hi\nB: yes",2\n')
    model = {
        "kind": "function",
        "function": lambda sources: [str(len(each.splitlines())) for each in sources],
    }
    study = {"tasks": {"t": {"test": tmp_path / "test.csv"}}, "models": {"m": model}}
    assert headstart.run(study, tmp_path / "out").mean("t", "m", "test") == 1
    assert headstart.predict(tmp_path / "out/runs/t/m/seed-0", ["a\nb\nc"], code=model["function"]) == ["3"]
