"""The `slurm` fixture, for the cluster that `.ci/slurm start` runs.

Use it with `from tests.slurm_support import slurm  # noqa: F401`, or import it in a conftest.py.
"""

import importlib.util
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

HOW = 'start one with: eval "$(.ci/slurm start)"'


def wait_until(condition, seconds=120):
    """The first true value of `condition()`. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the awaited condition never held"
        time.sleep(0.05)
    return value


class Cluster:
    """One node with room for two one-core jobs, whose arrays hold at most four."""

    partition = "test"
    five_minute_partition = "short"

    def run(self, *command):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def jobs(self, states="PENDING,RUNNING,COMPLETING"):
        return self.run("squeue", "--noheader", "--array", f"--states={states}", "--format=%i").split()

    def warn(self, job):
        """Send the signal that Slurm sends ahead of the time limit."""
        self.run("scancel", "--batch", "--signal=USR2", job)

    def preempt(self, job):
        """Stop and requeue the job from outside, as pre-emption does."""
        self.run("scontrol", "requeue", job)

    def cancel(self, job):
        self.run("scancel", job)


@pytest.fixture
def slurm():
    if importlib.util.find_spec("submitit") is None:
        pytest.skip("submitit is not installed")
    # Only the tests' own cluster is ever contacted, never one that people work on.
    conf = Path(os.environ.get("SLURM_CONF", ""))
    if not (shutil.which("sbatch") and conf.is_file() and "ClusterName=headstart\n" in conf.read_text()):
        pytest.skip(f"SLURM_CONF names no test Slurm; {HOW}")
    if subprocess.run(["scontrol", "ping"], capture_output=True).returncode:
        pytest.skip(f"the test Slurm is not running; {HOW}")
    cluster = Cluster()
    earlier = set(cluster.jobs())
    yield cluster
    for job in set(cluster.jobs()) - earlier:
        cluster.cancel(job)
