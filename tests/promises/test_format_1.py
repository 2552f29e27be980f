"""Output folders of earlier releases still open, whole.

Each fixture was written by its release, which was stopped on the way. Never write them again.

| Fixture            | Release | Holds                                                       |
|--------------------|---------|-------------------------------------------------------------|
| `format-1-files`   | 001c92f | A task from files                                           |
| `format-1-builtin` | 001c92f | Generated tasks                                             |
| `format-1-stages`  | e460c44 | Pre-training, LoRA, `init` and an ensemble; it has moved    |

`losses-when-finished.csv` has the release's losses when it finished the folder. Work that starts again, instead of
resuming, does not reach them: the unfinished run of `format-1-builtin` saw only two rows of each batch until it was
stopped, and the unfinished work of `format-1-stages` had its weights halved at that moment.
"""

import shutil
import tomllib
from pathlib import Path

import pytest

import headstart
from tests.promises.outputs import predictions, table


def copy_of(name, tmp_path):
    return Path(shutil.copytree(Path(__file__).with_name(name), tmp_path / name))


@pytest.fixture
def files(tmp_path):
    return copy_of("format-1-files", tmp_path)


@pytest.fixture
def builtin(tmp_path):
    return copy_of("format-1-builtin", tmp_path)


@pytest.fixture
def stages(tmp_path):
    return copy_of("format-1-stages", tmp_path)


def states(runs):
    return {(run.task, run.model, run.seed): run.state for run in runs}


FINISHED = {
    ("q", "kept", 0): "finished",
    ("q", "dropped", 0): "finished",
    ("mixed", "swept+hidden_size=3", 0): "finished",
    ("mixed", "swept+hidden_size=4", 0): "finished",
}


def assert_has_the_releases_results(folder):
    old, new = (table(folder / name, "value", "n") for name in ("results-as-written.csv", "out/results.csv"))
    assert {key: new.get(key) for key in old} == old


def assert_has_the_releases_losses(folder):
    old, new = (table(folder / name, "value", "n") for name in ("losses-when-finished.csv", "out/curves.csv"))
    assert {key: new.get(key) for key in old} == pytest.approx(old, rel=1e-4)


def test_a_half_finished_folder_is_reported(builtin):
    out, expected = builtin / "out", FINISHED | {("q", "kept", 1): "interrupted"}
    assert states(headstart.status(out)) == expected
    assert [(run.step, run.steps) for run in headstart.status(out) if run.seed == 1] == [(5, 8)]
    assert states(run.status for run in headstart.plan(builtin / "study.toml", out)) == expected
    assert states(headstart.rebuild_report(out).runs) == expected
    assert_has_the_releases_results(builtin)
    assert "swept+hidden_size=4" in (out / "report.html").read_text(encoding="utf-8")


def test_its_weights_predict_what_they_did(builtin):
    run = builtin / "out/runs/q/kept/seed-0"
    rows = predictions(run, "gen") + predictions(run, "test")
    sources = [f"{row['marker']}: {row['source']}" for row in rows]
    assert headstart.predict(run, sources) == [row["prediction"] for row in rows]
    with pytest.raises(headstart.InputError, match="keep_weights"):
        headstart.predict(builtin / "out/runs/q/dropped/seed-0", sources)


def test_it_is_resumed_and_given_another_seed(builtin):
    study, out = builtin / "study.toml", builtin / "out"
    kept = [*out.glob("runs/*/*/seed-0/predictions/*"), *out.glob("runs/*/*/seed-0/model/*.safetensors")]
    before = [(path.read_bytes(), path.stat().st_mtime_ns) for path in kept]

    assert states(headstart.run(study, out).runs) == FINISHED | {("q", "kept", 1): "finished"}
    results = headstart.run(study, out, overrides={"models.kept.seeds": [0, 1, 2]})
    assert states(results.runs) == FINISHED | {("q", "kept", seed): "finished" for seed in (1, 2)}

    assert [(path.read_bytes(), path.stat().st_mtime_ns) for path in kept] == before
    assert_has_the_releases_results(builtin)
    assert_has_the_releases_losses(builtin)


def test_a_folder_with_a_task_from_files_opens_whole(files):
    out = files / "out"
    assert [run.state for run in headstart.status(out)] == ["finished", "interrupted"]
    headstart.rebuild_report(out)
    assert_has_the_releases_results(files)
    results = headstart.run(files / "study.toml", out)
    assert [results.mean("q", "m", split) for split in ("dev", "test")] == [1, 0]
    for seed in (0, 1):
        assert headstart.predict(out / f"runs/q/m/seed-{seed}", ["a b", "b"]) == ["B A", "B"]


def test_a_run_from_before_a_setting_existed_is_reported_with_its_default(files):
    """Twins are found by their settings, so an old run and a new one must describe themselves alike."""
    assert "ensemble" not in (files / "out/runs/q/m/seed-0/run.json").read_text()
    assert headstart.rebuild_report(files / "out").runs[0].record["settings"]["model"]["ensemble"] == 1


STAGES = ("first", "second", "small", "lora", "both")
ALL_FINISHED = {("flip", model, seed): "finished" for model in STAGES for seed in (0, 1)}


def test_a_folder_with_stages_opens_whole(stages):
    out = stages / "out"
    left = {"second": "interrupted", "small": "pending", "lora": "interrupted", "both": "pending"}
    expected = ALL_FINISHED | {("flip", model, 1): state for model, state in left.items()}
    assert states(headstart.status(out)) == expected
    assert states(run.status for run in headstart.plan(stages / "study.toml", out)) == expected
    results = headstart.rebuild_report(out)
    assert states(results.runs) == expected
    assert_has_the_releases_results(stages)
    losses = results.frame("pretraining").query("split == 'train' and metric == 'loss'")
    assert losses["value"].tolist() == pytest.approx([5.7863, 4.6753], abs=1e-4)  # as the release printed


@pytest.mark.parametrize("model", STAGES)
def test_the_models_of_its_stages_predict_what_they_did(stages, model):
    run = stages / f"out/runs/flip/{model}/seed-0"
    rows = predictions(run, "dev") + predictions(run, "test")
    assert headstart.predict(run, [row["source"] for row in rows]) == [row["prediction"] for row in rows]


def test_a_new_pretraining_reads_text_as_the_folders_others_did_and_is_not_merged_with_them(stages, caplog):
    (stages / "more.txt").write_text("It hasn’t.\n<|endoftext|>\n" * 20, encoding="utf-8")
    small = tomllib.loads((stages / "study.toml").read_text())["models"]["small"]
    study = {
        "tasks": {"more": {split: stages / f"{split}.tsv" for split in ("train", "dev")}},
        "corpora": {"text": {"files": [stages / "more.txt"]}},
        "models": {"new": small | {"train": {"max_steps": 0}}},
    }
    for out, lines in (("out", {"It hasn’t.", "<|endoftext|>"}), ("fresh", {"It hasn't."})):
        key = next(run for run in headstart.run(study, stages / out).runs if run.model == "new").record[
            "origins"
        ]
        assert {
            *(stages / out / "corpora" / key["corpus"] / "train.txt").read_text("utf-8").splitlines()
        } == lines
    assert caplog.text.count("has pre-trainings of headstart 0.2") == 1
    shutil.rmtree(stages / "out/runs/more")
    with pytest.raises(headstart.InputError, match=r"reading of text was '0\.2' and is now '0\.3'"):
        headstart.merge([stages / "out", stages / "fresh"], stages / "both")


def test_its_stages_continue(stages):
    out = stages / "out"
    kept = [
        *out.glob("runs/*/*/seed-0/predictions/*"),
        *out.glob("runs/*/*/seed-0/model/**/*.safetensors"),
        *out.glob("pretrained/*/model/*.safetensors"),
    ]
    before = [(path.read_bytes(), path.stat().st_mtime_ns) for path in kept]

    assert states(headstart.run(stages / "study.toml", out).runs) == ALL_FINISHED

    assert [(path.read_bytes(), path.stat().st_mtime_ns) for path in kept] == before
    assert_has_the_releases_results(stages)
    assert_has_the_releases_losses(stages)
    first, lora, both = (
        [row["prediction"] for row in predictions(out / f"runs/flip/{model}/seed-1", "test")]
        for model in ("first", "lora", "both")
    )
    assert all(chosen in proposals for chosen, *proposals in zip(both, first, lora, strict=True))
