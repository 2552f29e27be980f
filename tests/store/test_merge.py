"""Folders from several machines become the folder that one run would have written."""

import json
import shutil
from itertools import count
from pathlib import Path

import pytest

import headstart
from headstart import InputError
from headstart.api.results import read_results
from headstart.store import merging
from headstart.store.folder import StudyFolder
from tests.analysis.folders import Folder, right_on
from tests.promises.test_format_1 import ALL_FINISHED, assert_has_the_releases_losses, copy_of, states
from tests.shortcuts import skip_report
from tests.toys import outputs, write_study

TINY = {"kind": "lstm", "hidden_size": 8, "embedding_size": 4, "max_output_tokens": 2}


def contents(*folders):
    found = (path for folder in folders for path in folder.rglob("*"))
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in found}


def study_in(folder, **tables):
    folder.mkdir(exist_ok=True)
    for split, size in (("train", 8), ("dev", 4), ("test", 12)):
        rows = (f"{split} {'abc'[at % 3]} {at}\t{'ABC'[at % 3]}\n" for at in range(size))
        (folder / f"{split}.tsv").write_text("".join(rows))
    train = {"max_steps": 3, "learning_rate": 0.1, "batch_size": 8}
    return write_study(folder, **{"tasks": {"q": {"folder": "."}}, "train": train} | tables)


def made_up(path, model, seeds, share=0.5, **more):
    folder = Folder(path)
    for seed in seeds:
        folder.add(model, right_on(share), seed, **more)
    return path


def test_merged_seeds_equal_one_run_and_its_paired_intervals(tmp_path, cli):
    models = {"small": TINY, "large": TINY | {"hidden_size": 16}}
    study = study_in(tmp_path, models=models, baseline="small", seeds=[0, 1, 2, 3, 4])
    a, b, one, out = (tmp_path / name for name in ("a", "b", "one", "out"))
    headstart.run(study, one)
    with pytest.MonkeyPatch.context() as patch:
        skip_report(patch)
        headstart.run(study, a, overrides={"seeds": [3, 4]})
        headstart.run(study, b, overrides={"seeds": [0, 1, 2]})
    before = contents(a, b)
    assert cli("merge", a, b, "--out", out)[0] == 0
    assert contents(a, b) == before
    assert outputs(out) == outputs(one)
    assert [path.read_text() for path in sorted(out.glob("tables/*"))] == [
        path.read_text() for path in sorted(one.glob("tables/*"))
    ]
    (row,) = read_results(out).frame("comparisons").query("split == 'test'").itertuples()
    assert row.low < row.difference < row.high and 0 < row.p_value <= 1 and "few" not in row.caveat
    assert [run.status.state for run in headstart.plan(out / "study/study.toml", out)] == ["finished"] * 10
    assert not (out / "other-studies").exists()


def test_stages_of_an_earlier_release_are_merged_and_continued(tmp_path, no_report):
    stages = copy_of("format-1-stages", tmp_path)
    a, out = (stages / "out").rename(tmp_path / "a"), stages / "out"
    b = Path(shutil.copytree(a, tmp_path / "b"))
    for path in (*a.glob("runs/*/*/seed-1"), *a.glob("pretrained/*-1"), *b.glob("runs/*/*/seed-0")):
        shutil.rmtree(path)
    before = contents(a, b)
    assert states(headstart.merge([a, b], out).runs)["flip", "second", 1] == "interrupted"
    assert contents(a, b) == before
    shutil.rmtree(a), shutil.rmtree(b)
    results = headstart.run(stages / "study.toml", out)
    assert states(results.runs) == ALL_FINISHED
    results.frame("curves").to_csv(out / "curves.csv", index=False)
    assert_has_the_releases_losses(stages)
    assert headstart.evaluate(out / "runs/flip/both/seed-0", stages / "test.tsv")


def test_a_tuned_model_keeps_its_trials_and_its_winner_for_new_seeds(tmp_path, no_report):
    study = study_in(tmp_path, models={"m": TINY | {"tune": {"learning_rate": [0.01, 0.1]}}})
    headstart.run(study, a := tmp_path / "a")
    headstart.run(study, b := tmp_path / "b", overrides={"seeds": [1]})
    with pytest.raises(InputError, match="cannot be merged"):
        headstart.merge([a, b], tmp_path / "out")
    headstart.merge([a], out := tmp_path / "out")
    runs = headstart.run(out / "study/study.toml", out, overrides={"seeds": [0, 1]}).runs
    assert runs[0].record["tuning"] == runs[1].record["tuning"] and len(StudyFolder(out).trials()) == 2


def test_what_a_first_stage_elsewhere_met_comes_along(tmp_path, no_report):
    headstart.run(study_in(tmp_path, models={"m": TINY}), tmp_path / "first")
    second = {"m2": TINY | {"init": "first/runs/q/m/seed-0"}}
    headstart.run(
        study_in(tmp_path, models=second, tasks={"q": {"folder": ".", "train_size": 2}}), tmp_path / "a"
    )
    headstart.merge([tmp_path / "a"], out := tmp_path / "deep/down/out")
    shutil.rmtree(tmp_path / "first")
    run = out / "runs/q/m2/seed-0"
    met = [(run / name).read_text().count("\n") for name in json.loads((run / "run.json").read_text())["met"]]
    assert met == [2, 8]


@pytest.mark.parametrize(
    ("model", "seed", "change", "message"),
    [
        ("m", 1, {"train": {"learning_rate": 0.5}}, "train.learning_rate"),
        ("m", 0, {"settings": {"layers": 3}}, "model.layers"),
        ("m", 1, {"origins": {"checkpoint": "b"}}, "the version of checkpoint"),
        ("other", 0, {"data": {"splits": {"test": {"rows": 100, "sha256": "x"}}}}, "the rows of test"),
        ("other", 0, {"data": {"code": "b"}}, "the task's code"),
        ("both", 0, {"members": {"m": "another"}}, "the results of m with seed 0"),
    ],
)
def test_runs_whose_inputs_differ_are_refused(tmp_path, model, seed, change, message):
    a = made_up(tmp_path / "a", "m", [0], origins={"checkpoint": "a"}, data={"code": "a"})
    b = made_up(tmp_path / "b", model, [seed], **change)
    before = contents(tmp_path)
    for sources, out in (([a, b], tmp_path / "out"), ([b], a)):
        with pytest.raises(InputError, match=f"cannot be merged: .*{message}"):
            headstart.merge(sources, out)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("sources", "out", "message"),
    [
        (["a"], "a", "both a source"),
        (["a"], "a/all", "inside"),
        (["a", "typo"], "out", "no study.json"),
        ([], "out", "nothing to merge"),
        (["a", "half"], "out", "test.jsonl is damaged"),
    ],
)
def test_wrong_folders_are_refused(tmp_path, sources, out, message):
    made_up(tmp_path / "a", "m", [0])
    (made_up(tmp_path / "half", "m", [1]) / "runs/q/m/seed-1/predictions/test.jsonl").write_text("")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message):
        headstart.merge([tmp_path / each for each in sources], tmp_path / out)
    assert contents(tmp_path) == before


def test_of_two_copies_the_finished_one_is_kept_and_then_the_first(tmp_path, no_report, caplog):
    begun, low, high = (made_up(tmp_path / str(share), "m", [0], share) for share in (0.1, 0.2, 0.9))
    (begun / "runs/q/m/seed-0/going-on").touch()
    assert headstart.merge([begun], out := tmp_path / "out").runs[0].state != "finished"
    assert headstart.merge([low, high], out).mean("q", "m", "test") == 0.2
    assert "0.9/runs/q/m/seed-0 is the same run with other results" in caplog.text


def test_a_run_that_is_being_written_is_not_taken(tmp_path, monkeypatch):
    a, copy = made_up(tmp_path / "a", "m", [0]), shutil.copyfile
    monkeypatch.setattr(
        shutil, "copyfile", lambda *paths: (copy(*paths), (a / "runs/q/m/seed-0/new").touch())
    )
    with pytest.raises(InputError, match="changed while it was copied"):
        headstart.merge([a], tmp_path / "out")
    assert not (tmp_path / "out/runs/q/m/seed-0").exists()


def test_a_kill_at_any_file_leaves_whole_runs_and_the_next_merge_finishes(tmp_path, monkeypatch):
    sources = [StudyFolder(made_up(tmp_path / str(seed), "m", [seed])) for seed in (0, 1)]
    merging.merge_folders(sources, whole := StudyFolder(tmp_path / "whole"))
    copy, moments = shutil.copyfile, count()

    def copy_and_freeze(source, target):
        copy(source, target)
        with monkeypatch.context() as patch:  # the folder as a kill would leave it, with nothing cleared away
            patch.setattr(shutil, "copyfile", copy)
            shutil.copytree(tmp_path / "out", tmp_path / f"killed-{next(moments)}")

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", copy_and_freeze)
        merging.merge_folders(sources, StudyFolder(tmp_path / "out"))
    seen = set()
    for out in tmp_path.glob("killed-*"):
        seen.add(tuple(run.state for run in headstart.status(out)))
        merging.merge_folders(sources, StudyFolder(out))
        assert outputs(out) == outputs(whole.path) and not list(out.rglob("*.partial*"))
    assert seen == {("pending", "pending"), ("finished", "pending")}


def test_runs_that_the_latest_study_does_not_name_are_marked(tmp_path):
    folder = Folder(tmp_path / "a", baseline="kept").add_seeds("kept", [0.2, 0.3]).add_seeds("old", [0.9])
    folder.study["runs"] = []
    folder.plan("kept", 0)
    headstart.merge([folder.path], out := tmp_path / "out")
    for name in ("scores.md", "seeds.md", "scores.tex", "comparisons.md"):
        text = (out / f"tables/q.{name}").read_text()
        assert "old has runs that the latest study does not name (seed 0)" in text
        assert "kept has runs that the latest study does not name (seed 1)" in text
    assert all("does not name" in row for row in (out / "comparisons.csv").read_text().splitlines()[1:])


def test_a_dropped_second_stage_says_that_its_first_was_replaced(tmp_path, no_report):
    models, out = {"first": TINY, "second": TINY | {"init": "out/runs/q/first/seed-0"}}, tmp_path / "out"
    assert "latest study" not in str(headstart.run(study_in(tmp_path, models=models), out))
    shutil.rmtree(out / "runs/q/first")
    results = headstart.run(study_in(tmp_path, models={"first": TINY | {"layers": 2}}), out)
    assert "(seed 0), which started from other weights than q/first/seed-0 now has" in " ".join(
        str(results).split()
    )
    (other,) = out.glob("other-studies/*/study.toml")
    assert "[models.second]" in other.read_text()
