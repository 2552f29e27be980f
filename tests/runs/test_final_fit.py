"""Training on train and dev together, and without a dev split."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file

import headstart
from headstart import InputError
from tests.toys import LSTM, write_study

FILES = {"train": "a b\tb a\nb\tb\n", "dev": "c a\ta c\n", "test": "a c\tc a\nb b\tb b\n"}
LAST = {"select_by": "last"}


def files(folder, **texts):
    folder.mkdir(exist_ok=True)
    for name, text in texts.items():
        (folder / f"{name}.tsv").write_text(text)
    return {name: f"{name}.tsv" for name in texts}


def run_folder(folder, task, **train):
    results = headstart.run(write_study(folder, tasks={"q": task}, train=LAST | train), folder / "out")
    assert not results.failed
    return folder / "out/runs/q/m/seed-0"


@pytest.mark.parametrize("train", [{}, {"curve_splits": []}])
def test_dev_in_train_is_the_two_files_joined_and_reports_no_dev_score(tmp_path, train):
    one, other = tmp_path / "setting", tmp_path / "joined"
    setting = run_folder(one, files(one, **FILES) | {"dev_in_train": True}, **train)
    joined = run_folder(other, files(other, train=FILES["train"] + FILES["dev"], test=FILES["test"]), **train)
    weights = (load_file(run / "model/weights.safetensors") for run in (setting, joined))
    np.testing.assert_equal(*weights)
    assert (setting / "predictions/test.jsonl").read_text() == (joined / "predictions/test.jsonl").read_text()
    assert json.loads((setting / "result.json").read_text())["selected_step"] == 8
    assert [path.stem for path in (setting / "predictions").glob("*.jsonl")] == ["test"]
    assert ",dev," not in (one / "out/results.csv").read_text()


def test_a_question_of_dev_then_counts_as_seen(tmp_path, no_report):
    row = "which river\t( river:t $0 )\n"
    task = files(
        tmp_path, train="which lake\t( lake:t $0 )\n", dev=row, test=row + "which city\t( city:t $0 )\n"
    )
    run = run_folder(tmp_path, task | {"use": "geo", "dev_in_train": True})
    lines = (run / "predictions/test.jsonl").read_text().splitlines()
    assert [json.loads(line)["tags"] for line in lines] == [["seen"], ["unseen"]]


@pytest.mark.parametrize("call", [headstart.plan, headstart.run])
def test_selecting_on_a_dev_split_that_is_trained_on_is_refused(tmp_path, call):
    task = {"use": "question-en", "train_size": 40, "test_size": 8, "gen_size": 8, "dev_in_train": True}
    models = {"last": LSTM | {"train": LAST}, "best": LSTM}
    with pytest.raises(InputError, match=r"models\.best selects its checkpoint\. Remove dev_in_train"):
        call(write_study(tmp_path, tasks={"q": task}, models=models), tmp_path / "out")


def test_dev_in_train_needs_a_dev_split(tmp_path):
    task = files(tmp_path, train=FILES["train"], test=FILES["test"]) | {"dev_in_train": True}
    with pytest.raises(InputError, match="needs both a train and a dev split"):
        run_folder(tmp_path, task)


@pytest.mark.parametrize("dev_in_train", [True, False])
def test_the_findings_say_when_no_dev_split_shows_that_a_control_learned(tmp_path, tiny, dev_in_train):
    t5, task = tiny("t5", max_output_tokens=3), files(tmp_path, **FILES) | {"dev_in_train": dev_in_train}
    models = {"t5": t5, "twin": t5 | {"weights": "random"}}
    study = write_study(tmp_path, tasks={"q": task}, models=models, train=LAST | {"max_steps": 1})
    printed = " ".join(str(headstart.run(study, tmp_path / "out")).split())
    assert ("it is not checked whether twin learned the task" in printed) == dev_in_train
