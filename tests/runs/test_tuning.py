"""`tune`: trials on dev, and what may change in a folder that has them."""

import shutil

import pytest

import headstart
from headstart.infra.executors import Interrupted
from headstart.runs import run as run_module
from headstart.training.optimizer import Optimizer
from tests.runs.test_pretraining import PRETRAIN, SMALL
from tests.runs.test_stale import contents
from tests.toys import LSTM, outputs

WORDS = "abcd"
ROWS = [f"{one} {two}\t{two} {one}\n" for one in WORDS for two in WORDS]
FILES = {"train": ROWS[:12], "dev": ROWS[12:14], "test": ROWS[14:], "gen": ["a b c d a b\tb a d c b a\n"]}
RATES = [1e-5, 0.03, 1e-3]
TUNED = LSTM | {"tune": {"learning_rate": RATES}}

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture
def study(tmp_path):
    for split, rows in FILES.items():
        (tmp_path / f"{split}.tsv").write_text("".join(rows))
    task = {split: tmp_path / f"{split}.tsv" for split in FILES}
    train = {"max_steps": 4, "eval_every": 2, "threads": 1, "device": "cpu", "forced_choice": False}
    return {"seeds": [3, 1], "tasks": {"q": task}, "models": {"m": TUNED}, "train": train}


@pytest.fixture
def steps(monkeypatch):
    """Counts the updates, and stops the study at the one that `stop_at` numbers."""

    class Counter:
        taken, stop_at = 0, None

    def step(*arguments, real=Optimizer.step):
        if Counter.taken == Counter.stop_at:
            Counter.stop_at = None
            raise Interrupted
        Counter.taken += 1
        return real(*arguments)

    monkeypatch.setattr(Optimizer, "step", step)
    return Counter


def found(study, out, overrides=None):
    results = headstart.run(study, out, overrides=overrides)
    assert [each.reason for each in results.failed] == []
    return outputs(out) | {name: results.frame(name).to_csv() for name in ("tuning", "curves")}


def chosen(results):
    return results.frame("tuning").query("chosen").set_index("model")["settings"].to_dict()


def test_the_winner_is_the_first_seeds_run_and_the_others_take_its_settings(study, tmp_path, steps):
    sweep = LSTM | {"seeds": [3], "train": {"learning_rate": RATES, "select_by": "loss", "eval_every": 4}}
    plain = LSTM | {"train": {"learning_rate": 0.03}}
    by_hand = headstart.run(study | {"models": {"m": plain, "sweep": sweep}}, tmp_path / "by-hand")
    losses = by_hand.frame("curves").query("split == 'dev' and metric == 'loss'")
    assert losses.sort_values("value")["learning_rate"].iloc[0] == 0.03

    steps.taken, out = 0, tmp_path / "out"
    assert [each.trials for each in headstart.plan(study, out)] == [3, 0]
    results = headstart.run(study, out)
    assert steps.taken == 4 * (3 + 1)
    trials = results.frame("tuning")
    assert list(trials["dev"]) == [0, 0, 0] and set(trials["seed"]) == {3}  # so the loss decides
    assert chosen(results) == {"m": "learning_rate=0.03"}
    ours, theirs = outputs(out), outputs(tmp_path / "by-hand")
    same = [name for name in ours if "safetensors" in name or name.endswith(("dev.jsonl", "test.jsonl"))]
    assert len(same) > 4 and all(ours[name] == theirs[name] for name in same)
    assert not list(out.glob("trials/**/*.safetensors"))
    assert [each.state for each in headstart.status(out)] == ["finished"] * 2
    assert len(headstart.load(out / "runs/q/m/seed-3").predict(["a b"])) == 1


def test_a_twin_whose_only_handicap_is_its_rate_comes_out_at_no_difference(study, tmp_path):
    models = {
        "m": LSTM | {"train": {"learning_rate": 0.03}},
        "twin": {"like": "m", "train": {"learning_rate": 1e-5}},
    }
    study["tasks"]["q"] = {
        "train": tmp_path / "train.tsv",
        "dev": tmp_path / "dev.tsv",
        "test": tmp_path / "test.tsv",
    }
    # Copying the second word can be learned in a few steps.
    rows = [f"{one} {two} {three}\t{two}\n" for one in WORDS for two in WORDS for three in WORDS]
    for split, part in (
        ("train", [row for at, row in enumerate(rows) if at % 5 > 1]),
        ("dev", rows[::5]),
        ("test", rows[1::5]),
    ):
        (tmp_path / f"{split}.tsv").write_text("".join(part))
    study |= {"models": models, "baseline": "twin", "seeds": [0]}
    study["train"] |= {"max_steps": 100, "eval_every": 100}
    assert headstart.run(study, tmp_path / "fixed").frame("comparisons")["difference"].iloc[0] > 0.5
    tuned = headstart.run(study, tmp_path / "tuned", overrides={"models.m.tune.learning_rate": [1e-5, 0.03]})
    assert tuned.frame("comparisons")[["difference"]].to_numpy().tolist() == [[0]]
    assert tuned.mean("q", "twin", "test") > 0.5


def test_no_trial_reads_test_gen_or_challenge(study, tmp_path, monkeypatch):
    study["tasks"]["q"] = {"use": "question-en"} | {f"{split}_size": 8 for split in (*FILES, "challenge")}
    study["models"]["m"] = TUNED | {"attention": "location"}  # whose size depends on the longest row
    out, read, real = tmp_path / "out", [], run_module.stored_rows

    def stored_rows(folder, sha256):
        read.append((len(list(out.glob("trials/*/*/*/result.json"))) < len(RATES), sha256))
        return real(folder, sha256)

    monkeypatch.setattr(run_module, "stored_rows", stored_rows)
    splits = headstart.run(study | {"seeds": [0]}, out).runs[0].record["data"]["splits"]
    by_trials, by_the_run = (
        {name for name, each in splits.items() if (during, each["sha256"]) in read}
        for during in (True, False)
    )
    assert by_trials == {"train", "dev"}
    assert by_the_run == {"train", "dev", "test", "gen", "challenge"}


def test_trials_resume_and_a_folder_grows_as_a_fresh_one_would(study, tmp_path, steps):
    fresh, out = found(study, tmp_path / "fresh"), tmp_path / "out"
    steps.taken, steps.stop_at = 0, 7
    with pytest.raises(Interrupted):  # in the second trial, of a study with a candidate less
        headstart.run(study, out, overrides={"seeds": [3], "models.m.tune.learning_rate": [1e-5, 1e-3]})
    assert [each.trials for each in headstart.plan(study, out)] == [2, 0]
    headstart.run(study, out, overrides={"seeds": [3]})
    shutil.rmtree(out / "trials")
    assert found(study, out, {"models.m.tune.learning_rate": RATES[::-1]}) == fresh
    assert steps.taken == 16
    shutil.rmtree(out / "runs/q/m/seed-3")
    assert found(study, out) == fresh


def test_a_change_that_could_change_the_winner_is_refused_until_the_runs_are_deleted(study, tmp_path, steps):
    study["train"] |= {"keep_checkpoint": True, "schedule": "constant"}
    headstart.run(study, out := tmp_path / "out")
    before, fewer = contents(out), {"models.m.tune.learning_rate": [1e-5, 1e-3]}
    for change, reason in (
        (fewer, "tune.learning_rate was"),
        ({"models.m.tune.learning_rate": [*RATES, 0.1]}, "tune.learning_rate was"),
        ({"train.learning_rate": 0.03}, "tune.learning_rate was .* unset"),
        ({"seeds": [1, 3]}, "first seed was 3 and is now 1"),
        ({"train.max_steps": 6}, "max_steps was 4"),
    ):
        with pytest.raises(headstart.InputError, match=reason):
            headstart.run(study, out, overrides=change)
    assert contents(out) == before
    shutil.rmtree(out / "runs")
    steps.taken = 0
    again = found(study, out, fewer)
    assert steps.taken == 8  # the trials stand, but the new winner's weights are gone
    assert again == found(study, tmp_path / "fresh", fewer)


def test_a_trial_that_diverges_loses_and_if_all_do_the_runs_fail(study, tmp_path):
    study["train"] |= {"optimizer": "sgd", "clip_norm": 0, "weight_decay": 1}
    study["models"] = {
        name: LSTM | {"tune": {"learning_rate": rates}}
        for name, rates in (("m", [0.1, 1e30]), ("all", [1e29, 1e30]))
    } | {"both": {"kind": "ensemble", "members": ["m", "all"]}}
    results = headstart.run(study, tmp_path / "out")
    assert chosen(results) == {"m": "learning_rate=0.1"}
    assert results.frame("tuning")["dev"].isna().tolist() == [False, True] and "diverged" in str(results)
    assert [each.model for each in results.failed] == ["all", "all", "both", "both"]
    assert all("Every one of its trials diverged" in each.reason for each in results.failed)


def test_tuning_goes_with_sweeps_pretraining_init_and_ensembles(study, tmp_path):
    (tmp_path / "text.txt").write_text("".join(f"A b {at} c d.\n" for at in range(30)))
    study["tasks"]["q"]["train_size"] = [8, 12]
    out, pretrain = tmp_path / "out", PRETRAIN | {"corpus": "text", "max_steps": 1, "vocabulary_size": 270}
    small = SMALL | {"max_output_tokens": 3, "pretrain": False}
    study["corpora"] = {"text": {"files": [tmp_path / "text.txt"]}}
    study["models"] = {
        "read": small | {"pretrain": pretrain, "tune": {"dropout": [0, 0.5]}},
        "second": small
        | {"init": out / "runs/q+train_size=8/read/seed-3", "tune": {"learning_rate": [1e-5, 0.01]}},
        "both": {"kind": "ensemble", "members": ["read", "second"]},
    }
    results = headstart.run(study, out, overrides={"train.max_steps": 1})
    assert {each.state for each in results.runs} == {"finished"} and len(results.runs) == 12
    assert results.frame("tuning").groupby(["train_size", "model"])["chosen"].sum().tolist() == [1] * 4
    winners = {each.record["settings"]["model"]["dropout"] for each in results.runs if each.model == "read"}
    assert len(list(out.glob("pretrained/*seed-1"))) == len(winners)


def test_curves_that_are_asked_for_are_made_by_training_the_winner_again(study, tmp_path):
    results = headstart.run(study, tmp_path / "out", overrides={"seeds": [0], "train.curve_splits": ["gen"]})
    assert set(results.frame("curves")["split"]) == {"train", "dev", "gen"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tasks.q.dev_in_train": True, "train.select_by": "last"}, "no dev split, on which models.m.tune"),
        ({"models.m.tune.learning_rate": 0.1}, "should list different values"),
        ({"models.m.tune.learning_rate": [1, 1.0]}, "should list different values"),
        ({"models.m.tune.learning_rate": [1, -1]}, "candidate learning_rate = -1: models.m"),
        ({"models.m.tune.hiden_size": [4, 8]}, "Did you mean 'hidden_size'"),
        ({"models.m.tune.select_by": ["loss", "last"]}, "cannot choose select_by"),
        ({"models.m.tune.layers": [[1, 2], [3]]}, "itself a sweep"),
        ({"models.m.train.learning_rate": [1, 2]}, "both sweeps and tunes learning_rate"),
    ],
)
def test_a_tune_that_cannot_work_is_refused(study, tmp_path, change, message):
    with pytest.raises(headstart.InputError, match=message):
        headstart.run(study, tmp_path / "out", overrides=change)
    assert not (tmp_path / "out").exists()
