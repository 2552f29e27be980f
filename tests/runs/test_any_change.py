"""Change or damage any one input of a study that has every sort of job, and run it again.

The result equals that of a fresh folder, or is a refusal that changed nothing. For a longer search:

    HEADSTART_CHANGES=300 pytest tests/runs/test_any_change.py
"""

import os
import random
import re
import shutil
from functools import cache

import pytest

import headstart
from tests.runs.test_continuing import GROWABLE
from tests.runs.test_pretraining import PRETRAIN, SMALL
from tests.runs.test_stale import DO_QUESTIONS, contents
from tests.shortcuts import skip_report
from tests.slurm_support import slurm  # noqa: F401
from tests.toys import LSTM, write_study

FILES = {
    "train.tsv": "a b\tb a\nb\tb\nb a\ta b\nc a\ta c\n",
    "dev.tsv": "a c\tc a\nb c\tc b\n",
    "test.tsv": "c b\tb c\na a\ta a\n",
    "more.tsv": "a b\tb a\nc c\tc c\n",
    "pairs.csv": "sentence_good,sentence_bad\nthe yak has .,yak the has .\n",
    "text.txt": "".join(f"The yak {at} has eaten.\n" for at in range(30)),
    "glue.txt": "a",
    "lib/steps.py": "def turn(words):\n    return words[::-1][:9]\n",
    "rules.py": "import pathlib\nfrom lib import steps\n\ndef flip(sources):\n"
    "    glue = pathlib.Path(__file__).with_name('glue.txt').read_text()\n"
    "    return [' '.join(steps.turn(each.split() + [glue])) for each in sources]\n",
}
ONE = {"tasks": ["q"], "max_output_tokens": 3}
SHORT = PRETRAIN | {"max_steps": 2, "vocabulary_size": 270}
MODELS = {
    "first": LSTM | ONE | {"train": GROWABLE},
    "second": LSTM | ONE | {"init": "out/runs/q/first/seed-0", "tune": {"learning_rate": [0.001, 0.01]}},
    "read": SMALL | ONE | {"pretrain": SHORT | {"corpus": "text"}},
    "lm": SMALL | {"kind": "decoder", "tasks": ["pairs"], "pretrain": SHORT | {"objective": "causal"}},
    "lora": ONE | {"kind": "pretrained", "checkpoint": "gpt2", "lora": {"rank": 2}},
    "both": {"kind": "ensemble", "members": ["second", "read"], "tasks": ["q"]},
    "rule": {"kind": "function", "function": "rules.py:flip", "tasks": ["q"]},
}
STUDY = {
    "tasks": {
        "q": {split: f"{split}.tsv" for split in ("train", "dev", "test")},
        "pairs": {"pairs": "pairs.csv"},
    },
    "corpora": {"text": {"files": ["text.txt"]}, "g": {"use": "grammar/task.py:do_questions", "size": 20}},
    "models": MODELS,
    "train": {"max_steps": 2},
    "slurm": {"partition": "test"},
}
GROWN = {"seeds": [0, 1], "tasks.q.splits": {"more": "more.tsv"}}
"""With these, every input is needed again."""
USERS = [*FILES, "study.toml", "grammar/do.lexicon", "gpt2/model.safetensors"]
STORED = [
    *("data/*", "cache/*", "corpora/*/*.txt", "corpora/*/*/subwords.json", "corpora/*/train-tokens-*/[a-z]*"),
    *(f"{job}/model/*.{form}" for job in ("pretrained/*", "runs/q/*/*") for form in ("json", "safetensors")),
    "runs/q/first/*/model/vocabulary.json",
]


def run(project, overrides, **options):
    """What the study found: each row's prediction and scores, and each curve."""
    with pytest.MonkeyPatch.context() as patch:
        skip_report(patch)
        results = headstart.run(project / "study.toml", project / "out", overrides=overrides, **options)
    assert [each.reason for each in results.failed] == []
    curves = results.frame("curves").query("split != 'more'")  # a split that is added later has none
    return [frame.to_csv(index=False) for frame in (*map(results.frame, ("predictions", "tuning")), curves)]


def afresh(project, overrides, **options):
    shutil.rmtree(project / "out")
    return run(project, overrides, **options)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny):
    project = tmp_path_factory.mktemp("every-job") / "project"
    shutil.copytree(DO_QUESTIONS, project / "grammar")
    shutil.copytree(tiny("gpt2")["checkpoint"], project / "gpt2")
    (project / "lib").mkdir()
    for name, text in FILES.items():
        (project / name).write_text(text)
    write_study(project, **STUDY)
    found = run(project, {})
    grown = cache(lambda: afresh(shutil.copytree(project, project.with_name("grown")), GROWN))
    return project, lambda overrides: grown() if overrides else found


def changed(data, chance):
    """Another letter or digit in one place."""
    at = chance.choice([match.start() for match in re.finditer(rb"[a-y0-8]", data)] or [0])
    return data[:at] + bytes([data[at] + 1]) + data[at + 1 :]


@pytest.mark.parametrize("seed", range(int(os.environ.get("HEADSTART_CHANGES", len(USERS) + len(STORED)))))
def test_the_result_is_that_of_a_fresh_folder_or_a_refusal_that_changed_nothing(finished, tmp_path, seed):
    project, chance = shutil.copytree(finished[0], tmp_path / "project"), random.Random(seed)
    places = [*USERS, *(f"out/{each}" for each in STORED)]
    place = places[seed % len(places)]
    overrides = chance.choice([{}, GROWN]) if place in USERS else GROWN
    path = chance.choice(sorted(each for each in project.glob(place) if each.name[0] != "."))
    data = path.read_bytes()
    path.write_bytes(changed(data, chance) if chance.random() < 0.7 else data[: len(data) // 2])
    before = contents(project / "out")
    try:
        found = run(project, overrides)
    except headstart.InputError:
        assert contents(project / "out") == before
    else:
        assert found == (afresh(project, overrides) if place in USERS else finished[1](overrides))


def test_every_sort_of_job_gives_the_same_in_parallel(finished, tmp_path):
    assert afresh(shutil.copytree(finished[0], tmp_path / "project"), {}, jobs=2) == finished[1]({})


def test_every_sort_of_job_gives_the_same_on_slurm(finished, tmp_path, slurm):  # noqa: F811
    """Each job imports torch anew, so the finished runs whose sort of job another has are kept."""
    project = shutil.copytree(finished[0], tmp_path / "project")
    for job in (
        "runs/q/second",
        "runs/q/read",
        "runs/q/both",
        "runs/q/rule",
        "trials",
        "pretrained/denoise-*",
    ):
        shutil.rmtree(*project.glob(f"out/{job}"))
    assert run(project, {}, slurm=True) == finished[1]({})
