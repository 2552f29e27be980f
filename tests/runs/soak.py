"""Kill a study at random moments, run it again each time, and compare with an unbroken one.

    python -m tests.runs.soak --kills 50 --seed 0

Every other kill falls inside the writing of a file, before the rename that would complete it.
"""

import argparse
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import threading
from itertools import count
from pathlib import Path

import pytest

from headstart.cli import main as command
from tests.shortcuts import skip_drawing
from tests.toys import LSTM, TRANSFORMER, outputs, write_study

# Children are forked from one process that has imported torch and has never used it.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["tests.runs.warm"])


def every_kind(t5, gpt2):
    """`t5` and `gpt2` are folders of checkpoints. Dropout is on in all."""
    return {
        "lstm": LSTM | {"train": {"patience": 2, "min_steps": 9}},
        "gru": LSTM
        | {"kind": "gru", "attend": "before", "teacher_forcing": 0.5, "features": {"checkpoint": gpt2}},
        "transformer": TRANSFORMER | {"train": {"optimizer": "sgd", "batching": "length"}},
        "t5": {"kind": "pretrained", "checkpoint": t5, "max_output_tokens": 5},
        "twin": {"like": "t5", "weights": "random"},
        "gpt2": {"like": "t5", "checkpoint": gpt2},
    }


def _child(study, out, cache, at_step, at_write, at_change, delay, number):
    from headstart.training.optimizer import Optimizer

    os.environ["HEADSTART_DATA"] = cache
    skip_drawing(pytest.MonkeyPatch())
    step, replace, writes, changes = Optimizer.step, os.replace, count(1), count(1)

    def kill():
        os.kill(os.getpid(), number)

    def stepping(self, batch, done, *more):
        if done == at_step or next(changes) == at_change:
            kill()
        return step(self, batch, done, *more)

    def renaming(*paths):
        if next(changes) == at_change:
            kill()
        replace(*paths)

    def syncing(descriptor):
        if next(writes) == at_write:
            if delay:
                threading.Timer(delay, kill).start()
            else:
                os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
                kill()

    Optimizer.step, os.replace, os.fsync = stepping, renaming, syncing
    sys.argv = ["headstart", "run", str(study), "--out", str(out)]
    command()


def start(study, out, *, at_step=None, at_write=None, at_change=None, delay=0, number=signal.SIGKILL):
    """`headstart run` in a process that signals itself.

    It does so before a step, `delay` after one of its writes, or before its nth change, which is a rename or a step.
    """
    moment = at_step, at_write, at_change, delay
    process = PROCESSES.Process(
        target=_child, args=(study, out, os.environ["HEADSTART_DATA"], *moment, number)
    )
    process.start()
    return process


def exit_status(process):
    process.join()
    return process.exitcode


def soak(study, scratch, kills, seed):
    """Returns how many studies were finished on the way. Each equalled the unbroken one."""
    assert exit_status(start(study, scratch / "unbroken")) == 0
    expected, chance, finished = outputs(scratch / "unbroken"), random.Random(seed), 0
    while True:
        out = scratch / f"broken-{finished}"
        moment = (
            {"at_write": chance.randint(1, 25), "delay": chance.uniform(0, 0.3) * (kills % 2)}
            if kills
            else {}
        )
        # The report alone has more writes than that, so once it has been hit it is left to finish.
        status = exit_status(start(study, out, **({} if (out / "results.csv").exists() else moment)))
        if status == -signal.SIGKILL:
            kills -= 1
            continue
        assert status == 0
        assert outputs(out) == expected
        assert [*out.glob("runs/**/*.partial"), *out.glob("runs/**/checkpoint")] == []
        finished += 1
        if not kills:
            return finished


def main():
    from tests.checkpoints import write_checkpoint

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["HEADSTART_DATA"] = str(scratch / "cache")
        models = every_kind(*(write_checkpoint(family, scratch / family) for family in ("t5", "gpt2")))
        study = write_study(scratch, models=models, train={"max_steps": 14, "eval_every": 4})
        finished = soak(study, scratch, options.kills, options.seed)
    print(f"{options.kills} kills over {finished} studies; each study equals the unbroken one, bit for bit.")


if __name__ == "__main__":
    main()
