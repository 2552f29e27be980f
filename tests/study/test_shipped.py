import math
import re
import shlex
import tomllib
from itertools import pairwise
from pathlib import Path

import huggingface_hub
import pytest

import headstart
from headstart.study.file import parse_override
from headstart.study.study import load_study

ROOT = Path(__file__).parents[2]
PUBLISHED = ROOT / "examples/published"
STAND_INS = {"mt5": "mt5", "t5": "t5", "mbart": "mbart-cc25", "bart": "bart"}


@pytest.mark.parametrize(
    ("name", "runs"),
    [
        ("quick", 3),
        ("trees", 10),
        ("mueller-2022-small", 48),
        ("koch-2018-no-glove", 29),
        ("parsing-pretrained", 45),
        ("cogs-small", 3),
        ("scan-jump-small", 3),
        ("blimp-masked", 2),
        ("hu-2020", 1),
        ("what-in-pre-training", 30),
        ("grokking", 12),
        ("what-gives-the-bias", 45),
        ("worth-of-pre-training", 50),
    ],
)
def test_a_dry_run_needs_no_network_and_writes_nothing(tmp_path, cli, monkeypatch, name, runs):
    def offline(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", offline)
    status, printed, _ = cli("run", name, "--out", tmp_path / "out", "--dry-run")
    assert (status, printed.count(" pending ")) == (0, runs)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["mueller-2022", "mueller-2022-random", "mueller-2022-zero-shot"])
def test_the_papers_studies_run_with_tiny_models(tmp_path, tiny, name):
    study = tomllib.loads((file := PUBLISHED / f"{name}.toml").read_text(encoding="utf-8"))
    overrides = {"seeds": [0], "train.max_steps": 1, "train.keep_weights": False}
    for task in study["tasks"]:
        overrides |= {f"tasks.{task}.{split}_size": 4 for split in ("train", "dev", "test", "gen")}
    for model in study["models"]:
        overrides[f"models.{model}.max_output_tokens"] = 3
        if family := STAND_INS.get(model.removesuffix("-random")):
            overrides[f"models.{model}.checkpoint"] = tiny(family)["checkpoint"]
    results = headstart.run(file, tmp_path, overrides=overrides)
    assert {run.model for run in results.runs} == set(study["models"])
    assert {
        (run.state, "forced_choice" in {each.metric for each in run.scores["gen"]}) for run in results.runs
    } == {("finished", True)}


def test_kochs_shipped_study_lacks_only_what_it_says():
    whole, part = load_study(PUBLISHED / "koch-2018.toml"), load_study("koch-2018-no-glove")
    runs = {run.key: run for run in whole.runs}
    for run in part.runs:
        assert (run.source, run.train) == (runs[run.key].source, runs[run.key].train)
        full = runs[run.key].model_spec.written
        features = full["features"] and full["features"] | {"dropout_draws": 0}
        left_out = {"glove": None, "source_split_at": "", "target_split_at": "", "features": features}
        assert run.model_spec.written == full | left_out
        assert part.published[run.task][run.model] == whole.published[run.task][run.model]


def test_the_small_study_has_the_papers_recipes():
    def recipe(run):
        return run.train.model_dump(exclude={"curve_rows", "curve_splits", "forced_choice"})

    paper = {(run.task, run.model): run for run in load_study(PUBLISHED / "mueller-2022.toml").runs}
    small = {(run.task, run.model): run for run in load_study("mueller-2022-small").runs}
    baselines = paper.keys() & small.keys()
    assert len(baselines) == 8
    for key in baselines:
        assert recipe(small[key]) == recipe(paper[key])
        assert small[key].model_spec.written == paper[key].model_spec.written

    ten_epochs = 10 * math.ceil(100_000 / 128)
    stopped = {"epochs": None, "schedule_steps": ten_epochs, "max_steps": 500, "select_by": "last"}
    for ours, theirs in ("t5-small", "t5"), ("bart-base", "bart"):
        expected = recipe(paper["question-en", theirs]) | stopped | {"eval_every": 100}
        assert recipe(small["question-en", ours]) == expected


def test_the_first_checkpoint_is_on_the_papers_schedule():
    runs = load_study(PUBLISHED / "mueller-2022-step-500.toml").runs
    assert len(runs) == 14
    for run in runs:
        rows = 200_000 if run.task.endswith("-en-de") else 100_000
        assert run.train.schedule_steps == 10 * math.ceil(rows / 128)
        assert (run.train.max_steps, run.train.batch_size, run.train.learning_rate) == (500, 128, 5e-5)


def test_a_setting_may_need_one_from_another_table():
    runs = load_study("mueller-2022-small", {"train.max_steps": 100}).runs
    assert {(run.train.max_steps, run.train.schedule_steps) for run in runs} == {(100, None), (100, 7820)}
    control = {"train.tree_loss": 0.5, "models.transformer.train.tree_source": "right-branching"}
    assert {run.train.tree_loss for run in load_study("quick", control).runs} == {0.5}
    with pytest.raises(headstart.InputError, match="7820 or fewer"):
        load_study("mueller-2022-small", {"train.max_steps": 7821})


@pytest.mark.parametrize("page", ["CHANGELOG.md", "docs/results.md"])
def test_each_command_of_a_page_names_a_valid_study(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    text = Path(page).read_text(encoding="utf-8")
    commands = [shlex.split(line, comments=True) for line in re.findall(r"headstart run ([^`\n]+)", text)]
    assert commands
    for study, *words in commands:
        changes = [parse_override(value) for flag, value in pairwise(words) if flag == "--set"]
        assert load_study(study, dict(changes)).runs
