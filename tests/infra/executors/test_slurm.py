import ast
import signal
import sys

import pytest
from pydantic import ValidationError

from headstart.infra.errors import InputError
from headstart.infra.executors import SlurmSettings, execute, slurm_commands
from headstart.infra.executors.slurm_commands import QueueEntry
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


def test_more_gpus_than_a_job_can_use_are_refused(tmp_path):
    with pytest.raises(InputError, match="Set gpus = 1"):
        execute(print, [1], slurm=SlurmSettings(gpus=2), log_folder=tmp_path)


def test_options_that_would_break_requeueing_are_refused():
    with pytest.raises(ValidationError, match="--signal"):
        SlurmSettings(options={"--signal": "TERM@5"})


def test_a_rejected_submission_gives_slurms_reason(tmp_path, slurm):
    with pytest.raises(InputError, match=r"(?i)invalid partition"):
        execute(print, [1], slurm=SlurmSettings(partition="nowhere"), log_folder=tmp_path)


@pytest.mark.parametrize("count", [1, 3])
def test_a_job_over_its_partitions_time_limit_fails_and_leaves_the_queue(tmp_path, slurm, count):
    items = [(chores.report, tmp_path / f"{n}.json") for n in range(count)]
    settings = SlurmSettings(partition=slurm.five_minute_partition, time_minutes=6, max_parallel=1)
    reasons = execute(chores.do, items, slurm=settings, log_folder=tmp_path)
    assert ["(PartitionTimeLimit)" in each and "Lower time_minutes" in each for each in reasons] == [
        True
    ] * count
    assert slurm.jobs() == []
    assert list(tmp_path.glob("*.json")) == []


def test_a_job_too_large_for_every_node_fails_once_the_scheduler_has_seen_it(tmp_path, slurm, monkeypatch):
    monkeypatch.setattr(slurm_commands, "SCHEDULER_SECONDS", 2)
    (reason,) = execute(print, [1], slurm=SlurmSettings(cpus=64), log_folder=tmp_path)
    assert "can never start (PartitionConfig)" in reason
    assert slurm.jobs() == []


def test_a_job_that_one_of_its_partitions_allows_runs(tmp_path, slurm):
    settings = SlurmSettings(partition=f"{slurm.five_minute_partition},{slurm.partition}", time_minutes=6)
    assert execute(
        chores.do, [(chores.report, tmp_path / "0.json")], slurm=settings, log_folder=tmp_path
    ) == [None]


def test_the_reason_for_a_wait_is_shown_once_and_the_job_runs_later(tmp_path, slurm, launch):
    script = launch(["report"] * 2, "slurm=SlurmSettings(options={'hold': True})")
    assert script.stderr.readline().endswith("squeue gives the reason: JobHeldUser\n")
    for job in slurm.jobs():
        slurm.run("scontrol", "release", job)
    printed, messages = script.communicate(timeout=300)
    assert (printed, "JobHeldUser" in messages) == ("[None, None]\n", False)


def test_only_limits_on_a_single_job_mean_that_it_can_never_start():
    """The codes are Slurm 22.05's. The test cluster keeps no accounts, so it cannot give most of them."""
    never = "QOSMaxWallDurationPerJobLimit AssocMaxGRESPerJob QOSMaxMemoryPerNode QOSMinGRES PartitionConfig"
    later = "Priority QOSMaxJobsPerUserLimit AssocMaxJobsLimit QOSGrpGRES PartitionNodeLimit PartitionDown"
    reasons = [*never.split(), *later.split()]
    assert [
        each for each in reasons if QueueEntry("PENDING", 0, "a", each).can_never_start(600)
    ] == never.split()
    assert not QueueEntry("PENDING", 0, "a,b", "PartitionTimeLimit").can_never_start(600)
    assert not QueueEntry("RUNNING", 0, "a", "PartitionTimeLimit").can_never_start(600)


def test_more_items_than_an_array_holds(tmp_path, slurm):
    todo = [chores.report, chores.refuse, chores.die, chores.report, chores.report]
    items = [(chore, tmp_path / f"{n}.json") for n, chore in enumerate(todo)]
    settings = SlurmSettings(
        partition=slurm.partition, cpus=2, memory_gb=0.5, options={"comment": "two words"}
    )
    reasons = execute(chores.do, items, slurm=settings, log_folder=tmp_path / "the logs")
    assert [reasons[n] for n in (0, 1, 3, 4)] == [None, "The loss is not finite.", None, None]
    assert "(FAILED)" in reasons[2]
    last = read(tmp_path / "4.json")
    assert last["OMP_NUM_THREADS"] == "2"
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
