import ast
import signal
import sys

import pytest
from pydantic import ValidationError

from headstart.infra.errors import InputError
from headstart.infra.executors import SlurmSettings, execute
from tests.infra.executors import chores
from tests.infra.executors.chores import read
from tests.slurm_support import wait_until


def job_of(path):
    return wait_until(lambda: read(path))["job"]


def test_missing_submitit_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "submitit", None)
    with pytest.raises(InputError, match=r"headstart\[slurm\]"):
        execute(print, [1], slurm=SlurmSettings(), log_folder=tmp_path)


def test_missing_sbatch_is_named(tmp_path, monkeypatch):
    pytest.importorskip("submitit")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="sbatch is not on PATH"):
        execute(print, [1], slurm=SlurmSettings(), log_folder=tmp_path)


def test_options_that_would_break_requeueing_are_refused():
    with pytest.raises(ValidationError, match="--signal"):
        SlurmSettings(options={"--signal": "TERM@5"})


def test_a_rejected_submission_gives_slurms_reason(tmp_path, slurm):
    with pytest.raises(InputError, match=r"(?i)invalid partition"):
        execute(print, [1], slurm=SlurmSettings(partition="nowhere"), log_folder=tmp_path)


def test_more_items_than_an_array_holds(tmp_path, slurm):
    todo = [chores.report, chores.refuse, chores.die, chores.report, chores.report]
    items = [(chore, tmp_path / f"{n}.json") for n, chore in enumerate(todo)]
    settings = SlurmSettings(partition=slurm.partition, memory_gb=0.5, options={"comment": "two words"})
    reasons = execute(chores.do, items, slurm=settings, threads=3, log_folder=tmp_path / "the logs")
    assert [reasons[n] for n in (0, 1, 3, 4)] == [None, "The loss is not finite.", None, None]
    assert "(FAILED)" in reasons[2]
    last = read(tmp_path / "4.json")
    assert last["OMP_NUM_THREADS"] == "3"
    shown = slurm.run("scontrol", "show", "job", last["job"])
    assert "MinMemoryNode=512M" in shown
    assert "Comment=two words" in shown


def test_warned_and_preempted_jobs_resume_but_a_cancelled_one_does_not(tmp_path, slurm, launch):
    script = launch(["train"] * 3, "slurm=SlurmSettings()")
    for n, stop in enumerate([slurm.warn, slurm.preempt, slurm.cancel]):
        stop(job_of(tmp_path / f"{n}.json"))
    reasons = ast.literal_eval(script.communicate(timeout=300)[0])
    assert reasons[:2] == [None, None]
    assert "was cancelled" in reasons[2]
    assert [read(tmp_path / f"{n}.json")["SLURM_RESTART_COUNT"] for n in range(3)] == ["1", "1", None]
    assert (tmp_path / "2.checkpoint").exists()


def test_requeues_are_bounded(tmp_path, slurm, launch):
    script = launch(["train"], "slurm=SlurmSettings(max_requeues=0)")
    slurm.warn(job_of(tmp_path / "0.json"))
    assert "has used its 0 requeues" in script.communicate(timeout=300)[0]
    assert (tmp_path / "0.checkpoint").exists()


def test_ctrl_c_cancels_the_array_and_waits_for_checkpoints(tmp_path, slurm, launch):
    script = launch(["train"] * 2, "slurm=SlurmSettings(max_parallel=1)")
    job = job_of(tmp_path / "0.json")
    script.send_signal(signal.SIGINT)
    assert script.communicate(timeout=300) == ("interrupted\n", "")
    assert (tmp_path / "0.checkpoint").exists()
    assert not (tmp_path / "1.json").exists()
    assert job not in slurm.jobs()
