"""Output folders of the first release still open, whole.

Both fixtures were written by that release, which was stopped during one run. Never write them again.
`format-1-files` has a task from files, and `format-1-builtin` has generated tasks.

Until it was stopped, the unfinished run of `format-1-builtin` saw only two rows of each batch. So a run that
starts again, instead of resuming, does not reach the losses in `losses-when-finished.csv`. Those are the
release's, when it finished the folder and added a seed.
"""

import shutil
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
    old, new = (
        table(builtin / name, "value", "n") for name in ("losses-when-finished.csv", "out/curves.csv")
    )
    assert {key: new.get(key) for key in old} == pytest.approx(old, rel=1e-4)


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
