import shutil
import tomllib
from pathlib import Path

import huggingface_hub
import pytest

import headstart
from headstart.spec.file import shipped_studies

ROOT = Path(__file__).parents[2]
STAND_INS = {"mt5": "mt5", "t5": "t5", "mbart": "mbart-cc25", "bart": "bart"}


@pytest.mark.parametrize(
    ("name", "runs"),
    [
        ("quick", 4),
        ("data-efficiency", 24),
        ("german-t5-small", 4),
        ("koch-2018-cpu", 28),
        ("parsing-best", 3),
        ("mueller-2022-cpu", 52),
        ("mueller-2022", 92),
        ("mueller-2022-random", 12),
        ("mueller-2022-zero-shot", 4),
        ("koch-2018", 54),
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
    study = tomllib.loads(shipped_studies()[name].read_text(encoding="utf-8"))
    overrides = {"seeds": [0], "train.max_steps": 1, "train.keep_weights": False}
    for task in study["tasks"]:
        overrides |= {f"tasks.{task}.{split}_size": 4 for split in ("train", "dev", "test", "gen")}
    for model in study["models"]:
        overrides[f"models.{model}.max_output_tokens"] = 3
        if family := STAND_INS.get(model.removesuffix("-random")):
            overrides[f"models.{model}.checkpoint"] = tiny(family)["checkpoint"]
    results = headstart.run(name, tmp_path, overrides=overrides)
    assert {run.model for run in results.runs} == set(study["models"])
    assert {(run.state, run.value("gen", "forced_choice") is not None) for run in results.runs} == {
        ("finished", True)
    }


def test_a_run_folder_of_format_1_opens_whole(tmp_path):
    """The fixture was written by 0.1.0, which was stopped in its second run. Never write it again."""
    folder = Path(shutil.copytree(ROOT / "tests/pipeline/format-1", tmp_path / "copy"))
    out = folder / "out"
    assert [run.state for run in headstart.status(out)] == ["finished", "interrupted"]
    written = (folder / "results-as-written.csv").read_text()
    headstart.rebuild_report(out)
    assert set(written.splitlines()) <= set((out / "results.csv").read_text().splitlines())
    results = headstart.run(folder / "study.toml", out)
    assert [results.mean("q", "m", split) for split in ("dev", "test")] == [1, 0]
    for seed in (0, 1):
        assert headstart.predict(out / f"runs/q/m/seed-{seed}", ["a b", "b"]) == ["B A", "B"]


def test_a_run_from_before_a_setting_existed_is_reported_with_its_default(tmp_path):
    """Twins are found by their settings, so an old run and a new one must describe themselves alike."""
    out = shutil.copytree(ROOT / "tests/pipeline/format-1/out", tmp_path / "out")
    assert "ensemble" not in (out / "runs/q/m/seed-0/run.json").read_text()
    assert headstart.rebuild_report(out).runs[0].record["settings"]["model"]["ensemble"] == 1
