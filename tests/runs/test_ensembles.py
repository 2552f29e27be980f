"""Models of a study that choose among their outputs together."""

import json
import re
import shutil

import pandas as pd
import pytest

import headstart
from headstart import Example, InputError
from headstart.models.model import Generation
from headstart.models.reranking import Reranker
from headstart.runs.finished import FinishedRun
from tests.toys import LSTM, TRANSFORMER, make, outputs, write_study

BOTH = {"kind": "ensemble", "members": ["a", "b"]}
MODELS = {"a": LSTM, "b": TRANSFORMER, "both": BOTH}
TRAIN = {"max_steps": 30, "eval_every": 30, "learning_rate": 0.01, "forced_choice": False}


class Scripted:
    """Proposes `says[source]`, and gives a text the log-probability `scores[text]`."""

    def __init__(self, says, scores):
        self.says, self.scores = says, scores

    def generate(self, examples, batch_size):
        return [Generation(self.says[each.source], truncated=False) for each in examples]

    def fits(self, examples):
        return [True] * len(examples)

    def score(self, examples, batch_size):
        return [self.scores[each.target] for each in examples]


def predictions(out, model, seed=0, split="test"):
    lines = (out / f"runs/q/{model}/seed-{seed}/predictions/{split}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ensemble")
    study = write_study(folder, models=MODELS, train=TRAIN, seeds=[0, 1], baseline="a")
    assert not headstart.run(study, folder / "out").failed
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_the_highest_sum_wins_and_a_tie_goes_to_the_first():
    one = Scripted(
        {"1": "p", "2": "r", "3": "t", "4": "v"}, {"p": -1, "q": -2, "r": -1, "s": -9, "t": -1, "u": -2}
    )
    two = Scripted(
        {"1": "q", "2": "s", "3": "u", "4": "v"}, {"p": -5, "q": -3, "r": -2, "s": -0.1, "t": -2, "u": -1}
    )
    found = Reranker([one, two]).generate([Example(source, "") for source in "1234"])
    assert [each.text for each in found] == ["q", "r", "t", "v"]


def test_an_output_too_long_for_one_member_loses(tiny):
    short, row = make(tiny("bart")), Example("a b", "")
    own, long = short.generate([row])[0].text, "a " * 2000
    chosen = Reranker([Scripted({row.source: long}, {long: 0, own: -1e6}), short]).generate([row])
    assert chosen[0].text == own


@pytest.mark.parametrize("seed", [0, 1])
def test_a_run_chooses_between_the_members_with_its_own_seed(finished, seed):
    out = finished / "out"
    members = [FinishedRun(out / f"runs/q/{name}/seed-{seed}").model for name in "ab"]
    winners = set()
    for split in ("dev", "test", "gen"):
        for *proposed, chosen in zip(*(predictions(out, name, seed, split) for name in MODELS), strict=True):
            rows = [Example(each["source"], each["prediction"], each["marker"]) for each in proposed]
            first, second = (sum(member.score([row])[0] for member in members) for row in rows)
            assert chosen["prediction"] == rows[second > first].target
            winners |= {second > first} if rows[0] != rows[1] else set()
    assert winners == {False, True}


def test_the_target_has_no_effect_on_the_choice(finished):
    saved = predictions(finished / "out", "both")
    sources = [Example(each["source"], "", each["marker"]) for each in saved]
    assert headstart.predict(finished / "out/runs/q/both/seed-0", sources) == [
        each["prediction"] for each in saved
    ]


def test_its_folder_predicts_without_the_members(finished, tmp_path):
    run, sources = finished / "out/runs/q/both/seed-1", ["the yak has eaten ."]
    assert headstart.predict(shutil.copytree(run, tmp_path / "moved"), sources) == headstart.predict(
        run, sources
    )


def test_it_is_not_trained_like_one_member(finished):
    compared = pd.read_csv(finished / "out/comparisons.csv").query("model == 'both'")
    assert len(compared) and compared["caveat"].str.contains("unequal training").all()


def test_it_can_be_added_to_finished_runs(finished, copy):
    shutil.rmtree(copy / "out/runs/q/both")
    shutil.rmtree(copy / "out/runs/q/b/seed-1")
    assert not headstart.run(copy / "study.toml", copy / "out").failed
    assert outputs(copy / "out") == outputs(finished / "out")


def test_a_member_cannot_train_again_under_a_finished_ensemble(copy):
    shutil.rmtree(copy / "out/runs/q/b/seed-1")
    with pytest.raises(InputError, match=r"both/seed-1 holds .* the results of b with seed 1 differ"):
        headstart.run(copy / "study.toml", copy / "out")


@pytest.mark.parametrize("members", [["b", "a"], ["same-as-a", "b"]])
def test_other_members_are_refused(copy, members):
    models = {"same-as-a": LSTM} | MODELS | {"both": BOTH | {"members": members}}
    with pytest.raises(InputError, match=r"members was \['a', 'b'\] and is now"):
        headstart.run(write_study(copy, models=models, train=TRAIN), copy / "out")


def test_it_is_not_reported_beside_a_member_that_was_trained_again(copy):
    shutil.rmtree(copy / "out/runs/q/b")
    study = write_study(copy, models={"b": TRANSFORMER}, train=TRAIN | {"max_steps": 2})
    with pytest.raises(InputError, match="the results of b with seed 0 differ"):
        headstart.run(study, copy / "out")


def test_it_names_its_members_and_has_their_caveats_but_no_curve(copy, monkeypatch):
    monkeypatch.setattr("headstart.models.transformer.kind.TransformerKind.caveat", "has seen test")
    shutil.rmtree(copy / "out/runs/q/both")
    results = headstart.run(copy / "study.toml", copy / "out")
    assert "both is an ensemble of a and b, and b has seen test." in " ".join(str(results).split())
    assert set(results.frame("curves")["model"]) == {"a", "b"}


def test_a_member_without_weights_fails_the_ensemble_alone(copy):
    shutil.rmtree(copy / "out/runs/q/both/seed-0")
    shutil.rmtree(copy / "out/runs/q/a/seed-0/model")
    (failed,) = headstart.run(copy / "study.toml", copy / "out").failed
    assert "both" in str(failed) and "kept no weights" in str(failed)


def test_its_twin_is_the_ensemble_of_its_members_twins(tmp_path, tiny):
    t5 = tiny("t5") | {"max_output_tokens": 5}
    models = {"t5": t5, "random": t5 | {"weights": "random"}, "a": LSTM, "b": TRANSFORMER}
    for members in (["t5", "a"], ["random", "b"], ["random", "a"]):
        models["-".join(members)] = BOTH | {"members": members, "train": {"keep_weights": False}}
    study = write_study(tmp_path, models=models, train=TRAIN | {"max_steps": 1})
    headstart.run(study, tmp_path / "out")
    compared = pd.read_csv(tmp_path / "out/comparisons.csv").query("model == 't5-a'")
    assert set(compared["against"]) == {"random-a"}
    assert not compared["caveat"].str.contains("unequal").any()
    # One step teaches nothing. A member that has not learned drags its ensemble down, so it is named, and once.
    unlearned = re.findall(r"(\S+) did not learn the task", compared["caveat"].iloc[0])
    assert unlearned == ["t5-a", "random-a", "t5", "a", "random"]
    assert not (tmp_path / "out/runs/q/t5-a/seed-0/model").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"both": {"kind": "ensemble"}}, "members must list two or more"),
        ({"both": BOTH | {"members": ["a", "a"]}}, "two or more different"),
        ({"both": BOTH | {"members": ["a", "both"]}}, "'both', which is no model above it"),
        ({"both": BOTH | {"members": [["a", "b"], ["b", "a"]]}}, "cannot be swept"),
        ({"both": BOTH | {"beam_size": 4}}, "beam_size"),
        ({"both": BOTH | {"train": {"epochs": 2}}}, "an ensemble is not trained"),
        ({"b": TRANSFORMER | {"seeds": [1]}}, "needs b on q with seed 0"),
        ({"b": TRANSFORMER | {"train": {"keep_weights": False}}}, "needs the weights of b"),
        ({"b": {"kind": "tree"}}, "names b, of kind 'tree'"),
        ({"all": BOTH | {"members": ["a", "both"]}}, "names both, of kind 'ensemble'"),
    ],
)
def test_a_faulty_ensemble_is_refused_before_training(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        headstart.plan(write_study(tmp_path, models=MODELS | changes), tmp_path / "out")


def test_the_plan_counts_its_copy_of_the_members(tmp_path):
    (tmp_path / "rules.py").write_text("def same(sources):\n    return sources\n")
    rule = {"kind": "function", "function": "rules.py:same"}
    models = MODELS | {"rule": rule, "light": BOTH | {"train": {"keep_weights": False}}}
    runs = headstart.plan(write_study(tmp_path, models=models, train=TRAIN), tmp_path / "out")
    a, b, both, predictions_only, light = (each.kept_bytes for each in runs)
    assert (both, light) == (a + b - predictions_only, predictions_only)
    assert (runs[2].peak_bytes, runs[4].peak_bytes) == (both, light)


def test_the_page_shows_only_its_members_training_settings(finished):
    page = (finished / "out/report.html").read_text()
    assert re.findall(r"max_steps&#34;: (\d+)", page) == ["30"] * 4
