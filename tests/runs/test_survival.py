import random
import re
import signal
import subprocess
import sys

import pytest

import headstart
from tests.runs.soak import every_kind, exit_status, soak, start
from tests.runs.test_pretraining import PRETRAIN, SMALL, same, study_in, weights
from tests.slurm_support import slurm, wait_until  # noqa: F401
from tests.toys import LSTM, TRANSFORMER, outputs, write_study

SHORT = {"max_output_tokens": 5}


@pytest.fixture(scope="module")
def kinds(tiny):
    guided = TRANSFORMER | {"kind": "decoder", "train": {"tree_loss": 1.0}}
    return every_kind(tiny("t5")["checkpoint"], tiny("gpt2")["checkpoint"]) | {"trees": guided}


@pytest.mark.parametrize("kind", ["lstm", "gru", "transformer", "t5", "twin", "gpt2", "trees"])
def test_a_killed_run_resumes_bit_for_bit(tmp_path, kinds, kind):
    model = {
        key: value
        for key, value in (kinds.get(kinds[kind].get("like"), {}) | kinds[kind]).items()
        if key != "like"
    }
    task = {"use": "question-en", "train_size": 10, "dev_size": 4, "test_size": 4, "gen_size": 2}
    train = {"max_steps": 10, "eval_every": 2, "batch_size": 4, "curve_splits": ["test"]}
    study = write_study(tmp_path, tasks={"q": task}, models={"m": model | SHORT}, train=train)
    # An epoch has three steps, so the checkpoints are one in mid-epoch and one at an epoch's end.
    for step in (5, 7):
        assert exit_status(start(study, tmp_path / "broken", at_step=step)) == -signal.SIGKILL
        assert headstart.status(tmp_path / "broken")[0].state == "interrupted"
    # It would be killed again if it began anew.
    assert exit_status(start(study, tmp_path / "broken", at_step=5)) == 0
    headstart.run(study, tmp_path / "unbroken")
    assert outputs(tmp_path / "broken") == outputs(tmp_path / "unbroken")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_request_saves_the_very_step(tmp_path, serial, number):
    study, expected = serial
    assert exit_status(start(study, tmp_path / "broken", at_step=4, number=number)) == 130
    assert [(run.state, run.step) for run in headstart.status(tmp_path / "broken")] == [
        ("interrupted", 5),
        ("pending", 0),
    ]
    assert "seed 1: pending" in str(headstart.rebuild_report(tmp_path / "broken"))
    headstart.run(study, tmp_path / "broken")
    assert outputs(tmp_path / "broken") == expected


def test_kills_at_random_moments_lose_nothing(tmp_path):
    study = write_study(tmp_path, seeds=[0, 1], models={"m": LSTM | SHORT, "n": TRANSFORMER | SHORT})
    assert soak(study, tmp_path, kills=5, seed=0) >= 1


def test_a_pretraining_killed_at_random_ends_as_an_unbroken_one(tmp_path, cli):
    (tmp_path / "a.txt").write_text(
        "\n".join(f"The yak {number} has eaten {number % 7} pears." for number in range(60))
    )
    model = SMALL | {"pretrain": PRETRAIN | {"max_steps": 40, "eval_every": 4, "objective": "span"}}
    study = study_in(tmp_path, {"m": model}, corpora={"g": {"files": ["a.txt"], "shuffle": True}})
    draw = random.Random(0)
    for _ in range(7):
        assert (
            exit_status(start(study, tmp_path / "killed", at_change=draw.randint(4, 18))) == -signal.SIGKILL
        )
    (checkpoint,) = tmp_path.glob("killed/pretrained/*/checkpoint/last.safetensors")
    assert re.search(
        r"pre-training span-\S+ has reached step \d+ of 40", cli("status", tmp_path / "killed")[1]
    )
    for name in ("killed", "unbroken"):
        headstart.run(study, tmp_path / name)
    killed, unbroken = (
        tmp_path / name / "pretrained" / checkpoint.parts[-3] for name in ("killed", "unbroken")
    )
    assert same(weights(killed), weights(unbroken))
    assert (killed / "curve.csv").read_bytes() == (unbroken / "curve.csv").read_bytes()
    assert outputs(tmp_path / "killed") == outputs(tmp_path / "unbroken") != {}


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serial")
    study = write_study(folder, seeds=[0, 1], models={"m": LSTM | SHORT})
    headstart.run(study, folder / "out")
    return study, outputs(folder / "out")


def test_the_command_trains_side_by_side_and_gives_the_same(tmp_path, serial, cli, monkeypatch):
    study, expected = serial
    monkeypatch.setattr("headstart.runs.sharing.threads_each", lambda: 2)
    status, _, message = cli("run", study, "--out", tmp_path)
    assert status == 0 and "2 small models at a time" in message
    assert outputs(tmp_path) == expected


def test_two_processes_share_the_runs(tmp_path, serial):
    study, expected = serial
    first = start(study, tmp_path, at_step=5, number=signal.SIGSTOP)
    wait_until(lambda: (tmp_path / "runs/q/m/seed-0/curve.csv").exists())
    second = start(study, tmp_path)
    try:
        wait_until(lambda: [run.state for run in headstart.status(tmp_path)] == ["running", "finished"])
    finally:
        first.kill()  # its claim dies with it, and the second, which was waiting, takes over
    assert exit_status(second) == 0
    assert outputs(tmp_path) == expected


def test_slurm_gives_the_same_after_a_requeue(tmp_path, slurm):  # noqa: F811
    # The first run lasts long enough for the warning to reach it.
    long = LSTM | {"train": {"max_steps": 400, "eval_every": 20, "curve_splits": [], "curve_rows": 1}}
    study = write_study(tmp_path, models={"m": long, "n": LSTM}, slurm={"partition": "test"})
    out = tmp_path / "out"
    command = [sys.executable, "-m", "headstart", "run", study, "--out", out, "--slurm"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        curve = out / "runs/q/m/seed-0/curve.csv"
        wait_until(lambda: curve.exists() and "\n20," in curve.read_text())
        slurm.warn(next(job for job in slurm.jobs() if job.endswith("_0")))
        wait_until(lambda: headstart.status(out)[0].state == "interrupted")
        assert 20 <= headstart.status(out)[0].step < 400
        headstart.run(study, tmp_path / "unbroken")
    assert process.returncode == 0
    assert outputs(out) == outputs(tmp_path / "unbroken")
