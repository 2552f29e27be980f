"""kind = "file.py:Name", and studies written as dicts."""

import importlib
import runpy
import shutil
import sys
from pathlib import Path

import pytest

import headstart
from headstart import InputError
from tests.toys import make, outputs, write_study

EXAMPLES = Path(__file__).parents[2] / "examples"
MINE = {"kind": "nets.py:ONLSTM", "chunks": 4, "chunk_size": 4, "beam_size": 2}
TRIPWIRE = "\nimport pathlib\npathlib.Path(__file__).with_name('ran').touch()\n"


@pytest.fixture
def nets(tmp_path):
    return Path(shutil.copy(EXAMPLES / "on-lstm/on_lstm.py", tmp_path / "nets.py"))


def test_the_example_has_under_100_lines(nets):
    assert len(nets.read_text().splitlines()) < 100


def test_parallel_jobs_and_a_class_in_a_dict_give_the_same(tmp_path, nets, no_report):
    study = write_study(tmp_path, models={"m": MINE})
    assert not headstart.run(study, tmp_path / "file").failed
    in_a_script = runpy.run_path(str(nets), run_name="__main__")["ONLSTM"]
    assert not headstart.run(
        study, tmp_path / "class", overrides={"models.m.kind": in_a_script}, jobs=2
    ).failed
    assert outputs(tmp_path / "file") == outputs(tmp_path / "class")


def test_opening_its_folder_runs_no_code_until_it_is_named_again(tmp_path, nets, cli):
    headstart.run(write_study(tmp_path, models={"m": MINE}), out := tmp_path / "out")
    assert headstart.predict(out, ["the yak has eaten ."], code=f"{nets}:ONLSTM")
    nets.write_text(nets.read_text() + TRIPWIRE)
    assert cli("report", out)[0] == cli("status", out)[0] == 0
    status, _, message = cli("predict", out, stdin="the yak has eaten .")
    assert (status, "--code" in message, (tmp_path / "ran").exists()) == (2, True, False)
    status, printed, message = cli("predict", out, "--code", f"{nets}:ONLSTM", stdin="the yak has eaten .")
    assert (status, printed, (tmp_path / "ran").exists()) == (2, "", True)
    assert "not the code that the run in" in message


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MINE | {"chunk": 3}, "no setting 'chunk'. Did you mean 'chunks'"),
        (MINE | {"chunks": "3"}, "models.m.chunks is '3'"),
        ({"kind": "nets.py:ONLSTN"}, "Did you mean 'ONLSTM'"),
        ({"kind": "nets.py:Cell"}, "not a subclass of headstart.ModelKind"),
        ({"kind": "absent.py:Net"}, "absent.py, which does not exist"),
        ({"kind": "function", "function": "front"}, "should name a file and a function"),
    ],
)
def test_a_mistake_is_named_before_training(tmp_path, nets, model, message):
    with pytest.raises(InputError, match=message):
        headstart.plan(write_study(tmp_path, models={"m": model}), tmp_path / "out")


def test_a_fault_in_the_network_names_its_line(tmp_path, nets, no_report):
    lines = nets.read_text().replace("words[:, 0]", "words[:, 99]")
    nets.write_text(lines)
    line = lines[: lines.index("words[:, 99]")].count("\n") + 1
    (failed,) = headstart.run(write_study(tmp_path, models={"m": MINE}), tmp_path / "out").failed
    assert f"nets.py, line {line}: IndexError" in failed.reason


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-1)), (hidden, memory, states, mask)", "-1))", r"step must return two things"),
        ("2 * size, target_size", "2 * size, target_size + 5", r"logits of shape \(3, 15\).* \(3, 10\) here"),
        (
            "torch.stack(states, 1), mask",
            "torch.stack(states), mask",
            r"encode gave a state of shape \(2, 3, 16\)",
        ),
    ],
)
def test_a_network_that_returns_the_wrong_thing_is_told_what_to_return(nets, old, new, message):
    nets.write_text(nets.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        make(MINE | {"kind": f"{nets}:ONLSTM"})


def test_a_setting_that_is_a_list_is_swept_by_a_list_of_lists(tmp_path):
    class Layered(headstart.ModelKind):
        class Settings(headstart.ModelSettings):
            sizes: list[int] | None = None

    models = {"a": {"kind": Layered, "sizes": [4, 2]}, "b": {"kind": Layered, "sizes": [[4], [4, 2]]}}
    planned = headstart.plan({"tasks": {"q": {"use": "question-en"}}, "models": models}, tmp_path)
    assert [each.status.model for each in planned] == ["a", "b+sizes=4", "b+sizes=4_2"]


def test_a_task_object_travels_to_parallel_jobs(tmp_path, no_report):
    task = runpy.run_path(str(EXAMPLES / "do-questions/task.py"))["do_questions"]()
    sizes = {f"{split}_size": 8 for split in ("train", "dev", "test", "gen")}
    oracle = {"kind": "function", "function": lambda sources: [task.transform(each) for each in sources]}
    study = {"seeds": range(2), "tasks": {"do": {"use": task, **sizes}}, "models": {"oracle": oracle}}
    assert headstart.run(study, tmp_path, jobs=2).mean("do", "oracle", "gen") == 1


def test_its_code_may_be_named_again_in_the_other_form(tmp_path, nets, monkeypatch, no_report):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "nets", raising=False)
    forms, study = (
        [f"{nets}:ONLSTM", importlib.import_module("nets").ONLSTM],
        write_study(tmp_path, models={"m": MINE}),
    )
    for at, (trained, given) in enumerate([forms, forms[::-1]]):
        headstart.run(study, tmp_path / str(at), overrides={"models.m.kind": trained, "train.max_steps": 0})
        assert len(headstart.predict(tmp_path / str(at), "the yak has eaten .", code=given)) == 1
