"""Output folders hold a hash of their rows, so whatever changes these digests must raise a task's version."""

import hashlib
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from headstart.tasks.builtin import builtin_task
from headstart.tasks.scoring import example_record
from headstart.tasks.task import DataSettings

TUTORIAL = Path(__file__).parents[3] / "examples" / "do-questions" / "task.py"
SMALL = {"train_size": 300, "dev_size": 50, "test_size": 100, "gen_size": 100}
SETTINGS = [
    SMALL,
    SMALL | {"seed": 1, "identity_share": 0.2, "disambiguating": 30},
    SMALL | {"seed": 12345, "identity_share": 0.0},
]
# Computed with release 001c92f, for each of the settings above.
FIRST_RELEASE = {
    "question-en": ["1f2e8f209691", "ed2f421e4feb", "18e30f33b144"],
    "question-de": ["86904c58a55c", "ddded5d8da1b", "552f08594adc"],
    "passive-en": ["7f191cd5293f", "a0a489562dba", "3960ecd07a56"],
    "passive-de": ["bf951b7b1f08", "4581d08b51f4", "6632433af377"],
    "tense-en": ["a8c33bf3554b", "5fb8957f31ae", "58b9cff17975"],
    "do-questions": ["48922993c65d", "b82b31aac5cc", "e7822f4ad9ae"],
}


def digest(task, settings, names=("train", "dev", "test", "gen")):
    splits = task.splits(DataSettings(**settings))
    records = [[example_record(row) for row in splits[name]] for name in names]
    return hashlib.sha256(json.dumps(records).encode()).hexdigest()[:12]


@pytest.mark.parametrize("name", FIRST_RELEASE)
def test_the_four_splits_are_those_of_the_first_release(name):
    task = runpy.run_path(str(TUTORIAL))["do_questions"]() if name == "do-questions" else builtin_task(name)
    assert [digest(task, settings) for settings in SETTINGS] == FIRST_RELEASE[name]


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_a_seed_gives_the_same_rows_everywhere(hash_seed):
    environment = os.environ | {"PYTHONHASHSEED": hash_seed}
    printed = subprocess.check_output([sys.executable, __file__], env=environment, text=True)
    assert printed.split() == ["bc46e1a0c80f", "8bfea69681ea", "0fa2845eaf4f", "67f200429d44", "5a7d26d6401c"]


if __name__ == "__main__":
    for each in ("question-en", "tense-en", "passive-rc-en", "question-en-de", "passive-en-de"):
        print(digest(builtin_task(each), SMALL, ("train", "dev", "test", "gen", "challenge")))
