"""Every kind of model still gives what it gave in the first release.

Floats differ between processors. So the exact comparison runs the release's own source on this machine, and
the comparison with the committed record has a tolerance. New splits, metrics, keys and files are allowed.
"""

import json
import tomllib

import pytest
from safetensors.numpy import load_file

import headstart
from tests.promises import release
from tests.promises.release import predictions, table

MODELS = list(tomllib.loads(release.STUDY)["models"])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return release.write_study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def today(study):
    headstart.run(study, study.parent / "today")
    return study.parent / "today"


@pytest.fixture(scope="module")
def released(study, tmp_path_factory):
    source = release.extract_release(tmp_path_factory.mktemp("release"))
    if source is None:
        pytest.skip(f"the release's source needs a git checkout that has commit {release.RELEASE}")
    release.run_release(source, study, study.parent / "released")
    return study.parent / "released"


def limited_to(old, new):
    """`new` without the keys that `old` lacks, at any depth."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: limited_to(old[key], new[key]) for key in old if key in new}
    return new


def numbers(run):
    result = json.loads((run / "result.json").read_text())
    found = {key: result[key] for key in ("steps", "selected_step", "layer_weights")}
    found["curve"] = table(run / "curve.csv", "value", "n")
    for split in release.SPLITS:
        for number, row in enumerate(predictions(run, split)):
            keys = ("source", "target", "prediction", "truncated", "log_probs", "scores")
            found[f"{split} {number}"] = {key: row[key] for key in keys}
    return found


@pytest.mark.parametrize("model", MODELS)
def test_a_run_equals_the_releases_bit_for_bit(released, today, model):
    runs = [out / "runs/q" / model / "seed-0" for out in (released, today)]
    old, new = map(numbers, runs)
    assert limited_to(old, new) == old
    old, new = (load_file(run / "model/weights.safetensors") for run in runs)
    assert new.keys() == old.keys()
    assert [name for name in old if new[name].tobytes() != old[name].tobytes()] == []


@pytest.mark.parametrize("name", ["results", "results_by_tag", "curves", "curves_by_tag", "checkpoints"])
def test_a_result_file_has_all_the_releases_rows(released, today, name):
    values = ("mean", "max", "checkpoints") if name == "checkpoints" else ("value", "n")
    old, new = (table(out / f"{name}.csv", *values) for out in (released, today))
    assert len(old) > len(MODELS)
    assert limited_to(old, new) == old


@pytest.mark.parametrize("model", MODELS)
def test_the_releases_weights_predict_what_they_did(released, model):
    run = released / "runs/q" / model / "seed-0"
    rows = predictions(run, "gen")
    sources = [f"{row['marker']}: {row['source']}" for row in rows]
    assert headstart.predict(run, sources) == [row["prediction"] for row in rows]


@pytest.mark.parametrize("model", MODELS)
def test_a_run_agrees_with_the_record(today, model):
    old = json.loads(release.RECORD.read_text())[model]
    new = release.summary(today / "runs/q" / model / "seed-0")
    close = {
        key: each if isinstance(each, str) else pytest.approx(each, rel=1e-3) for key, each in old.items()
    }
    assert limited_to(old, new) == close
