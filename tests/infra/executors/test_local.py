import os
import signal
import subprocess
import sys
import threading

import pytest

from headstart.infra.errors import InputError
from headstart.infra.executors import execute, hardware
from headstart.infra.executors.hardware import worker_environments
from tests.infra.executors import chores
from tests.infra.executors.chores import read
from tests.slurm_support import wait_until


def run(tmp_path, todo, **options):
    items = [(chore, tmp_path / f"{n}.json") for n, chore in enumerate(todo)]
    return execute(chores.do, items, log_folder=tmp_path / "logs", **options), [read(p) for _, p in items]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_failure_is_explained_and_stops_nothing(tmp_path, jobs):
    told = {}
    todo = [chores.refuse, chores.crash, chores.leave, chores.report]
    reasons, reports = run(tmp_path, todo, jobs=jobs, on_finish=told.__setitem__)
    assert reasons[0] == "The loss is not finite."
    assert reasons[1].startswith("ValueError: no such thing")
    assert reasons[2].startswith("SystemExit: 3")
    assert reasons[3] is None
    assert told == dict(enumerate(reasons))
    assert (reports[3]["pid"] == os.getpid()) == (jobs == 1)
    assert any("in crash" in log.read_text() for log in (tmp_path / "logs").iterdir())


def test_killed_workers_are_replaced(tmp_path):
    reasons, _ = run(tmp_path, [chores.die, chores.die, chores.report], jobs=2)
    assert ["SIGKILL" in reason for reason in reasons[:2]] == [True, True]
    assert reasons[2] is None


def test_items_that_run_alone_follow_the_workers_in_this_process(tmp_path):
    _, reports = run(tmp_path, [chores.report] * 4, jobs=2, alone={0}, needs=[[], [0], [], []])
    assert [report["pid"] == os.getpid() for report in reports] == [True, True, False, False]


@pytest.fixture(autouse=True)
def groups(tmp_path, monkeypatch):
    """A file system of cgroups, which is empty at first."""
    monkeypatch.setattr(hardware, "_GROUPS", tmp_path / "groups")
    monkeypatch.setattr(hardware, "_OWN_GROUPS", tmp_path / "groups/own")
    return tmp_path / "groups"


@pytest.mark.parametrize(
    "files",
    [
        {"own": "0::/job/step", "job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}
        | {"job/step/memory.max": "1000", "job/memory.max": "max"},
        {"own": "4:memory:/docker/1\n1:cpu,cpuacct:/docker/1", "memory/memory.limit_in_bytes": "1000"}
        | {"cpu/cpu.cfs_quota_us": "300", "cpu/cpu.cfs_period_us": "100"}
        | {"cpu/docker/cpu.cfs_quota_us": "-1", "cpu/docker/cpu.cfs_period_us": "100"},
    ],
)
def test_the_limits_of_a_container_or_a_job_count(groups, monkeypatch, files):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    assert hardware.cores() == 8 and hardware.free_memory() > 1000
    for name, text in files.items():
        (groups / name).parent.mkdir(parents=True, exist_ok=True)
        (groups / name).write_text(f"{text}\n")
    assert hardware.cores() == 3 and hardware.free_memory() < 1000


def test_workers_are_reused_and_each_has_its_share(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(6)), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    _, reports = run(tmp_path, [chores.report] * 6, jobs=2)
    assert len({report["pid"] for report in reports}) == 2
    assert {report["CUDA_VISIBLE_DEVICES"] for report in reports} == {"5", "7"}
    assert {(r["OMP_NUM_THREADS"], r["MKL_NUM_THREADS"], r["torch"]) for r in reports} == {("3", "3", False)}


@pytest.mark.parametrize(
    ("visible", "threads", "gpus"),
    [
        ("0,1,2,3", "4", ["0,2", "1,3"]),
        ("GPU-a,GPU-b", "2", ["GPU-a", "GPU-b", "GPU-a"]),
        ("", "1", [None] * 9),
    ],
)
def test_eight_cores_and_the_gpus_are_divided(monkeypatch, visible, threads, gpus):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    divided = worker_environments(len(gpus))
    assert {share["OMP_NUM_THREADS"] for share in divided} == {threads}
    assert [share.get("CUDA_VISIBLE_DEVICES") for share in divided] == gpus


@pytest.mark.parametrize(
    ("jobs", "send", "number"),
    [(1, os.kill, signal.SIGTERM), (2, os.kill, signal.SIGTERM), (2, os.killpg, signal.SIGINT)],
)
def test_a_stop_waits_for_checkpoints_and_starts_nothing(tmp_path, launch, jobs, send, number):
    script = launch(["train"] * 3, f"jobs={jobs}")
    wait_until(lambda: len(list(tmp_path.glob("*.json"))) == jobs)
    send(script.pid, number)
    assert script.communicate() == ("interrupted\n", "")
    assert len(list(tmp_path.glob("*.checkpoint"))) == len(list(tmp_path.glob("*.json"))) == jobs


def test_a_second_ctrl_c_does_not_wait_for_workers(tmp_path, launch):
    script = launch(["hang", "train"], "jobs=2")
    wait_until(lambda: len(list(tmp_path.glob("*.json"))) == 2)
    script.send_signal(signal.SIGINT)
    wait_until((tmp_path / "1.checkpoint").exists)
    script.send_signal(signal.SIGINT)
    assert script.communicate(timeout=60)[0] == "left at once\n"


def test_workers_do_not_outlive_a_killed_parent(tmp_path, launch):
    script = launch(["hang", "hang"], "jobs=2")
    wait_until(lambda: len(list(tmp_path.glob("*.json"))) == 2)
    script.kill()
    script.communicate(timeout=60)  # the workers hold these pipes open for as long as they live


def test_what_a_users_script_defines_reaches_the_workers(tmp_path):
    script = (
        "from pathlib import Path\n"
        "from headstart.infra.executors import execute\n"
        "def shout(word): Path(word).write_text(word.upper())\n"
        "execute(shout, ['a', 'b'], jobs=2, log_folder=Path('logs'))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "A", "b": "B"}


def test_bad_requests_are_refused(tmp_path):
    assert execute(print, [], jobs=2, log_folder=tmp_path) == []
    with pytest.raises(InputError, match="jobs must be at least 1"):
        execute(print, [1], jobs=0, log_folder=tmp_path)
    with pytest.raises(InputError, match="cannot be sent"):
        execute(print, [threading.Lock()], jobs=2, log_folder=tmp_path)
