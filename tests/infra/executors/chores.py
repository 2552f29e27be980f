"""Work for the executors' tests. An item is a function here and the file that it reports to."""

import json
import os
import signal
import sys
import time

from headstart.infra.errors import HeadstartError
from headstart.infra.executors import Interrupted, stop_requests
from headstart.infra.storage import write_json


def do(item):
    chore, path = item
    chore(path)


def read(path):
    return json.loads(path.read_text()) if path.exists() else None


def report(path):
    names = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "CUDA_VISIBLE_DEVICES", "SLURM_RESTART_COUNT")
    job = os.environ.get("SLURM_JOB_ID")
    if task := os.environ.get("SLURM_ARRAY_TASK_ID"):
        job = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{task}"
    facts = {"pid": os.getpid(), "job": job, "torch": "torch" in sys.modules}
    write_json(path, facts | {name: os.environ.get(name) for name in names})


def refuse(path):
    raise HeadstartError("The loss is not finite.")


def crash(path):
    raise ValueError("no such thing")


def leave(path):
    sys.exit(3)


def die(path):
    os.kill(os.getpid(), signal.SIGKILL)


def hang(path):
    report(path)
    time.sleep(120)


def train(path):
    """Wait for a stop request and checkpoint slowly. With a checkpoint to resume from, finish."""
    checkpoint = path.with_suffix(".checkpoint")
    with stop_requests() as stop:
        report(path)
        if checkpoint.exists():
            return
        deadline = time.monotonic() + 120
        while not stop.requested and time.monotonic() < deadline:
            time.sleep(0.02)
        time.sleep(0.2)
        checkpoint.touch()
        raise Interrupted
