import csv
import errno
import json
import shutil

import pytest

import headstart
from headstart import InputError
from headstart.models import weights
from headstart.training.optimizer import Optimizer
from tests.toys import LSTM, outputs, write_study

BRIEF = {"max_steps": 5, "curve_splits": [], "forced_choice": False}


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def stamps(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("runs/**/*") if path.is_file()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    headstart.run(write_study(folder), folder / "out")
    return folder


@pytest.fixture
def out(finished, tmp_path):
    """A copy of the output of `write_study` as it is."""
    return shutil.copytree(finished, tmp_path, dirs_exist_ok=True) / "out"


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    study = write_study(folder, seeds=[0, 1], train=BRIEF)
    headstart.run(study, folder / "out")
    return study, outputs(folder / "out")


def test_results_curves_predictions_and_report_agree(tmp_path):
    train = {"max_steps": 60, "eval_every": 25, "learning_rate": 0.02, "curve_rows": 5}
    out = tmp_path / "out"
    results = headstart.run(write_study(tmp_path, seeds=[0, 1], train=train), out)
    run = out / "runs/q/m/seed-1"
    gen = lines(run / "predictions/gen.jsonl")
    scores = {
        row["metric"]: row for row in rows(out / "results.csv") if (row["seed"], row["split"]) == ("1", "gen")
    }
    assert list(scores["main_aux"]) == ["task", "model", "seed", "split", "metric", "value", "n"]
    for metric, output in (
        ("main_aux", lambda row: row["target"]),
        ("move_first", lambda row: row["rivals"]["move-first"]),
    ):
        hits = sum(row["prediction"].split()[:1] == output(row).split()[:1] for row in gen)
        assert (float(scores[metric]["value"]), scores[metric]["n"]) == (hits / 8, "8")
    assert float(scores["main_aux"]["value"]) + float(scores["move_first"]["value"]) > 0
    preferred = sum(row["log_probs"]["target"] > row["log_probs"]["move-first"] for row in gen)
    assert float(scores["forced_choice"]["value"]) == preferred / 8

    curve = [
        row
        for row in rows(out / "curves.csv")
        if (row["seed"], row["split"], row["metric"]) == ("1", "gen", "main_aux")
    ]
    assert [(row["step"], row["n"]) for row in curve] == [("25", "5"), ("50", "5"), ("60", "5")]
    (summary,) = [
        row
        for row in rows(out / "checkpoints.csv")
        if (row["seed"], row["split"], row["metric"]) == ("1", "gen", "main_aux")
    ]
    values = [float(row["value"]) for row in curve]
    assert (float(summary["mean"]), float(summary["max"])) == pytest.approx((sum(values) / 3, max(values)))
    assert sum(int(row["count"]) for row in rows(out / "errors.csv") if row["split"] == "gen") == 16

    assert {
        row["n"]
        for row in rows(out / "curves.csv")
        if (row["split"], row["metric"]) == ("dev", "exact_match")
    } == {"8"}
    assert "m did not learn the task" in str(results)
    assert "m did not learn the task" in (out / "report.html").read_text(encoding="utf-8")
    assert not (run / "checkpoint").exists()


def test_the_report_scores_the_saved_predictions_again(tmp_path):
    out = tmp_path / "out"
    assert headstart.run(write_study(tmp_path, train={"keep_weights": False}), out).mean("q", "m", "gen") == 0
    assert list(out.rglob("*.safetensors")) == []
    path = out / "runs/q/m/seed-0/predictions/gen.jsonl"
    mended = [row | {"prediction": row["target"]} if at < 2 else row for at, row in enumerate(lines(path))]
    path.write_text("".join(json.dumps(row) + "\n" for row in mended))
    assert headstart.rebuild_report(out).mean("q", "m", "gen") == 0.25
    path.write_text("".join(json.dumps(row) + "\n" for row in mended[:-1]))
    with pytest.raises(InputError, match="has 7 lines, but its split has 8"):
        headstart.rebuild_report(out)


def test_users_text_stays_text(tmp_path):
    for split in ("train", "dev", "test", "extra"):
        (tmp_path / "data").mkdir(exist_ok=True)
        (tmp_path / "data" / f"{split}.tsv").write_text(f"a {split}\t<unk> <script>\t=1+1\n")
    study = write_study(tmp_path, tasks={"q": {"use": "data"}}).rename(tmp_path / "<b>.toml")
    results = headstart.run(study, tmp_path / "out")
    assert list(results.runs[0].scores) == ["dev", "test", "extra"]
    assert {row["tag"] for row in rows(tmp_path / "out/results_by_tag.csv")} == {"'=1+1", "unreadable"}
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_running_again_trains_only_what_is_new_and_loses_nothing(tmp_path, out):
    before = stamps(out)
    headstart.run(write_study(tmp_path, seeds=[0, 1], train={"micro_batch_size": 4}), out)
    results = headstart.run(write_study(tmp_path, models={"n": LSTM}), out)
    assert before.items() < stamps(out).items()
    assert [(run.model, run.seed, run.state) for run in results.runs] == [
        ("n", 0, "finished"),
        ("m", 0, "finished"),
        ("m", 1, "finished"),
    ]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"train.learning_rate": 0.5}, "train.learning_rate was 0.001 and is now 0.5"),
        ({"models.m.layers": 2, "seeds": [1]}, "model.layers was 1 and is now 2"),
        ({"tasks.q.train_size": 41}, "the rows of train differ"),
        ({"tasks.q.gen_size": 9, "models": {"n": LSTM}}, "the rows of gen differ"),
    ],
)
def test_a_change_is_refused_by_name(tmp_path, out, overrides, message):
    study, before = write_study(tmp_path), outputs(out)
    with pytest.raises(InputError, match=f"{message}.*another --out"):
        headstart.run(study, out, overrides=overrides)
    assert outputs(out) == before


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (MemoryError(), "Out of memory"),
        (RuntimeError("CUDA out of memory."), "Out of memory"),
        (KeyError("x"), "KeyError"),
    ],
)
def test_one_failure_spares_the_others_and_is_tried_again(
    tmp_path, monkeypatch, cli, unbroken, fault, reason
):
    (study, expected), out, step = unbroken, tmp_path / "out", Optimizer.step

    def failing(self, batch, done, *more):
        if (self._seed, done) == (0, 4):
            raise fault
        return step(self, batch, done, *more)

    with monkeypatch.context() as patch:
        patch.setattr(Optimizer, "step", failing)
        status, table, _ = cli("run", study, "--out", out)
    assert status == 1
    for text in (table, (out / "report.html").read_text(encoding="utf-8"), cli("status", out)[1]):
        assert reason in text
    assert {row["seed"] for name in ("results.csv", "curves.csv") for row in rows(out / name)} == {"1"}
    assert cli("run", study, "--out", out)[0] == 0
    assert outputs(out) == expected


def test_a_full_disk_keeps_the_last_checkpoint_and_damage_to_it_is_named(tmp_path, monkeypatch, no_report):
    study, out, save = write_study(tmp_path), tmp_path / "out", weights.save_file
    last = out / "runs/q/m/seed-0/checkpoint/last.safetensors"

    def filling(tensors, path, metadata):
        if last.exists():
            path.write_bytes(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        save(tensors, path, metadata)

    with monkeypatch.context() as patch:
        patch.setattr(weights, "save_file", filling)
        assert "is full" in headstart.run(study, out).failed[0].reason
    assert sorted(path.name for path in last.parent.iterdir()) == [
        "last.safetensors",
        "selected-3.safetensors",
    ]
    good = last.read_bytes()
    for damaged in (good[:-9], good[:-1] + bytes([good[-1] ^ 1])):
        last.write_bytes(damaged)
        assert f"{last} is damaged" in headstart.run(study, out).failed[0].reason
        assert last.read_bytes() == damaged
    last.write_bytes(good)
    assert headstart.run(study, out).failed == []


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (
            {"models": {"m": LSTM, "t5": {"kind": "pretrained", "checkpoint": "./absent"}}},
            "models.t5: Cannot load",
        ),
        ({"tasks": {"q": {"train": "good.tsv", "dev": "bad.tsv"}}}, "bad.tsv, line 2"),
        (
            {"tasks": {"q": {"use": "question-en", "train": "good.tsv", "dev": "good.tsv"}}},
            "good.tsv, line 1",
        ),
        ({"tasks": {"q": {"train": "good.tsv"}}}, "no dev split"),
        ({"tasks": {"q": {"train": "good.tsv", "dev": "good.tsv", "train_size": 3}}}, "has 2 rows"),
        ({"train": {"select_by": "exact"}}, "Did you mean 'exact_match'"),
    ],
)
def test_bad_input_stops_everything_before_training(tmp_path, cli, tables, message):
    (tmp_path / "good.tsv").write_text("a\tb\nc\td\n")
    (tmp_path / "bad.tsv").write_text("a\tb\nc\n")
    status, table, errors = cli("run", write_study(tmp_path, **tables), "--out", tmp_path / "out")
    assert (status, table) == (2, "")
    assert message in errors.splitlines()[-1]
    assert not (tmp_path / "out/runs").exists()


def test_runs_of_another_process_are_reported_but_never_mixed_with_unlike_ones(tmp_path, out, no_report):
    study = write_study(tmp_path)
    for seed, rate in ((1, 1e-3), (2, 0.5)):
        headstart.run(study, tmp_path / str(seed), overrides={"seeds": [seed], "train.learning_rate": rate})
    (tmp_path / "1/runs/q/m/seed-1").rename(out / "runs/q/m/seed-1")
    assert [run.seed for run in headstart.rebuild_report(out).runs] == [0, 1]
    (tmp_path / "2/runs/q/m/seed-2").rename(out / "runs/q/m/seed-2")
    with pytest.raises(InputError, match=r"cannot be reported together: train\.learning_rate"):
        headstart.rebuild_report(out)


def test_a_checkpoint_saved_over_is_refused(tmp_path, tiny, no_report):
    study = write_study(
        tmp_path,
        models={"m": {"kind": "pretrained", "checkpoint": "mine", "max_output_tokens": 2}},
        train={"max_steps": 1},
    )
    shutil.copytree(tiny("t5")["checkpoint"], tmp_path / "mine")
    headstart.run(study, tmp_path / "out")
    shutil.copytree(tiny("mt5")["checkpoint"], tmp_path / "mine", dirs_exist_ok=True)
    with pytest.raises(InputError, match="the version of checkpoint was"):
        headstart.run(study, tmp_path / "out", overrides={"seeds": [1]})


OWN = """import dataclasses, headstart
class Own(headstart.Task):
    def judge(self, example, prediction):
        return dataclasses.replace(super().judge(example, prediction), scores={"exact_match": %s})
"""


def test_an_own_metric_may_not_change_and_its_faults_name_their_line(tmp_path, no_report):
    (tmp_path / "rows.tsv").write_text("a\tb\n")
    study = write_study(tmp_path, tasks={"q": {"use": "own.py:Own", "train": "rows.tsv", "dev": "rows.tsv"}})

    def run(score):
        (tmp_path / "own.py").write_text(OWN % score)
        return headstart.run(study, tmp_path / "out")

    with pytest.raises(InputError, match=r"own\.py, line 4: ZeroDivisionError"):
        run("1 / 0")
    assert run("0.25").mean("q", "m", "dev") == run("1 / 4.00").mean("q", "m", "dev") == 0.25
    with pytest.raises(InputError, match="scores its dev predictions differently"):
        run("0.5")


@pytest.mark.parametrize("name", ["curve.csv", "run.json", "predictions/dev.jsonl", "model/model.json"])
def test_a_broken_copy_of_a_run_is_named(out, cli, name):
    path = out / "runs/q/m/seed-0" / name
    for damage in (lambda: path.write_text(""), path.unlink):
        damage()
        status, _, message = cli("predict" if "model" in name else "report", out)
        assert (status, f"{path} is " in message) == (2, True)


def test_a_users_own_files_are_not_overwritten(tmp_path):
    (tmp_path / "errors.csv").write_text("mine")
    with pytest.raises(InputError, match="no study wrote"):
        headstart.run(write_study(tmp_path), tmp_path)


def test_dev_can_be_held_out_and_smaller_samples_nest(tmp_path, no_report):
    (tmp_path / "all.tsv").write_text("".join(f"w{at}\tx{at % 2}\n" for at in range(30)))
    task = {"train": "all.tsv", "dev_size": 5, "train_size": [10, 25]}
    results = headstart.run(write_study(tmp_path, tasks={"q": task}), tmp_path / "out")
    (small, dev), (large, same) = (
        [
            {row["source"] for row in lines(tmp_path / "out/data" / f"{split['sha256'][:16]}.jsonl")}
            for split in run.record["data"]["splits"].values()
        ]
        for run in results.runs
    )
    assert small < large
    assert dev == same
    assert len(dev | large) == 30


def test_tensorboard_gets_the_curve(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    headstart.run(write_study(tmp_path, train={"tensorboard": True}), tmp_path / "out")
    logged = (
        events.EventAccumulator(str(tmp_path / "out/runs/q/m/seed-0/tensorboard"))
        .Reload()
        .Scalars("train/loss")
    )
    expected = [float(row["value"]) for row in rows(tmp_path / "out/curves.csv") if row["metric"] == "loss"]
    assert [event.step for event in logged] == [3, 6, 8]
    assert [event.value for event in logged] == pytest.approx(expected)


def test_a_challenge_split_that_does_not_fit_is_left_out_unless_it_was_asked_for(
    tmp_path, tiny, caplog, no_report
):
    """The tiny GPT-2 has 256 positions. Only challenge rows need more."""
    study = write_study(tmp_path, models={"m": tiny("gpt2", max_output_tokens=2)}, train={"max_steps": 1})
    assert "fail" not in {finding.status for finding in headstart.check(study)}
    for _ in range(2):
        caplog.clear()
        assert not headstart.run(study, tmp_path / "out").failed
        assert "The challenge split is left out" in caplog.text
    saved = (tmp_path / "out/runs/q/m/seed-0/predictions").iterdir()
    assert {path.stem for path in saved} == {"dev", "test", "gen"}
    with pytest.raises(InputError, match="the model has 256"):
        headstart.run(study, tmp_path / "asked", overrides={"tasks.q.challenge_size": 8})
