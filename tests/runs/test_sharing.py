from unittest.mock import Mock

import pytest

import headstart
from headstart.infra.errors import InputError
from headstart.infra.executors import Interrupted
from headstart.runs import sharing
from headstart.runs.plan import Plan
from headstart.study.study import load_study
from tests.toys import LSTM, outputs, write_study

TASK = {"use": "question-en", "train_size": 40, "dev_size": 8, "test_size": 8, "gen_size": 8}
WIDE, HUGE = ({"kind": "transformer", "hidden_size": size} for size in (512, 2048))


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr("headstart.infra.executors.hardware.cores", lambda: 8)
    monkeypatch.setattr(sharing, "free_memory", lambda: 64 << 30)
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def shared(out, seeds, train=None, **models):
    study = {"seeds": list(range(seeds)), "tasks": {"q": TASK}, "models": models, "train": train or {}}
    plan = Plan(load_study(study), out, "dry run")
    workers, alone = sharing.share_machine(plan)
    return workers, {job.spec.model: job.threads() for job in plan.jobs}, {job.spec.model for job in alone}


def test_small_models_go_side_by_side_and_large_ones_alone(tmp_path, eight_cores, tiny):
    found = shared(tmp_path, 5, a=LSTM, b=WIDE, c=HUGE, d=tiny("t5"))
    assert found == (8, {"a": 1, "b": 1, "c": None, "d": None}, {"c", "d"})
    assert shared(tmp_path, 2, a=LSTM) == (2, {"a": 1}, set())
    assert shared(tmp_path, 2, b=WIDE) == (2, {"b": 4}, set())
    assert shared(tmp_path, 1, a=LSTM) == (1, {"a": 1}, {"a"})
    assert shared(tmp_path, 9, {"threads": 3}, a=LSTM) == (2, {"a": 3}, set())


def test_workers_fit_the_memory_and_the_gpus(tmp_path, eight_cores, monkeypatch):
    for gib, workers in ((3.5, 3), (0.5, 1)):
        monkeypatch.setattr(sharing, "free_memory", lambda gib=gib: int(gib * 2**30))
        assert shared(tmp_path, 9, a=LSTM)[0] == workers
    monkeypatch.setattr(sharing, "free_memory", lambda: 64 << 30)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    for answer, workers in (("Default, 80000", 4), ("Default, 9000", 2), ("Exclusive_Process, 80000", 1)):
        monkeypatch.setattr(
            "headstart.infra.executors.hardware._ask_gpus", lambda _, a=answer: [a.split(", ")]
        )
        assert shared(tmp_path, 9, a=LSTM)[0] == workers
    assert shared(tmp_path, 9, {"device": "cpu"}, a=LSTM)[0] == 8


def test_a_run_keeps_its_threads_and_its_bits(tmp_path, monkeypatch):
    """It begins with two threads, and `auto` would give it one."""
    study = write_study(tmp_path, models={"m": {"kind": "transformer"}}, train={"threads": 2, "max_steps": 4})
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr("headstart.training.loop.Trainer._evaluate", Mock(side_effect=Interrupted))
        headstart.run(study, tmp_path / "broken")
    headstart.run(study, tmp_path / "unbroken")
    study.write_text(study.read_text().replace('"threads" = 2, ', ""))
    assert "threads" not in study.read_text()
    (run,) = headstart.run(study, tmp_path / "broken", jobs="auto").runs
    assert run.record["hardware"]["threads"] == 2
    assert outputs(tmp_path / "broken") == outputs(tmp_path / "unbroken")


@pytest.mark.parametrize("jobs", [0, "many", "1.5"])
def test_a_bad_number_of_jobs_is_refused(tmp_path, cli, jobs):
    status, _, message = cli("run", "quick", "--out", tmp_path, "--jobs", jobs)
    assert status == 2 and "auto or a number" in message
    with pytest.raises(InputError, match="auto or a number"):
        headstart.run("quick", tmp_path, jobs=jobs)
    assert not any(tmp_path.iterdir())
