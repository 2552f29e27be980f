"""A study with the tree loss, its controls, its probes, and the example of patching."""

import runpy
import shutil
from pathlib import Path

import pytest

import headstart
from headstart import InputError
from tests.runs.test_pretraining import GRAMMAR, PRETRAIN
from tests.toys import LSTM, TRANSFORMER, write_study

DECODER = TRANSFORMER | {"kind": "decoder", "layers": 2}
TASK = {
    "use": "question-en",
    "train_size": 40,
    "dev_size": 4,
    "test_size": 4,
    "gen_size": 8,
    "challenge_size": 8,
}
CAUSAL = PRETRAIN | {"objective": "causal", "max_steps": 2}
MODELS = {
    "true": DECODER | {"train": {"tree_loss": 1.0}},
    "chain": DECODER | {"train": {"tree_loss": 1.0, "tree_source": "right-branching"}},
    "plain": DECODER,
    "early": DECODER | {"pretrain": CAUSAL | {"tree_loss": 1.0}},
    "early-plain": DECODER | {"pretrain": CAUSAL, "train": {"keep_weights": False}},
    "second": DECODER | {"init": "out/runs/q/true/seed-0"},
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder, train = (
        tmp_path_factory.mktemp("trees"),
        {"max_steps": 2, "forced_choice": False, "curve_splits": []},
    )
    study = write_study(folder, tasks={"q": TASK}, corpora=GRAMMAR, models=MODELS, train=train)
    assert not headstart.run(study, folder / "out").failed
    return folder / "out"


@pytest.fixture(scope="module")
def probes(out):
    return headstart.probe(out)


def test_the_controls_are_compared_as_equally_trained(out):
    found = headstart.rebuild_report(out).frame("comparisons")
    pairs = set(zip(found["model"], found["against"], strict=True))
    assert pairs >= {("true", "chain"), ("true", "plain"), ("early", "early-plain")}
    assert "chain" not in set(found["model"])
    assert not found.loc[found["model"] == "true", "caveat"].str.contains("unequal").any()
    weights = {path.read_bytes() for path in out.glob("**/model/weights.safetensors")}
    assert len(weights) == 5 + 2  # the runs that keep them, and the pre-trainings


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"models": {"m": LSTM | {"train": {"tree_loss": 1}}}}, "tree_loss is for Transformers"),
        (
            {"models": {"m": MODELS["true"]}, "tasks": {"q": {"train": "a.tsv", "dev": "a.tsv"}}},
            "has no parse tree",
        ),
        ({"models": {"m": MODELS["early"]}, "corpora": {"g": {"files": ["a.tsv"]}}}, "needs trees"),
    ],
)
def test_the_loss_is_refused_without_heads_or_trees(tmp_path, tables, message):
    (tmp_path / "a.tsv").write_text("a b c\tc b a\n")
    with pytest.raises(InputError, match=message):
        headstart.plan(write_study(tmp_path, **tables), tmp_path / "out")


@pytest.mark.figures
def test_each_model_is_probed_beside_what_it_began_as(out, probes):
    assert (out / "probes.csv").read_text().startswith("task,model,seed,weights,layer,split,metric,value,n\n")
    values = probes.groupby(["model", "weights", "metric"])["value"].agg(list)
    assert len(values["true", "trained", "uuas"]) == 3 * 3  # layers, and held-out, gen and challenge
    assert values["second", "untrained", "uuas"] == values["true", "trained", "uuas"]
    assert values["second", "untrained", "uuas_random"] == values["true", "untrained", "uuas"]
    assert values["early", "untrained", "uuas"] != values["early", "untrained", "uuas_random"]
    assert "early-plain" not in set(probes["model"])
    assert "does not show that the model uses it" in (out / "report.html").read_text()
    assert "hewitt2019" in (out / "references.bib").read_text()


def test_a_run_that_is_trained_again_loses_its_probes(out, probes, tmp_path):
    copy = shutil.copytree(out, tmp_path / "out")
    shutil.copy(copy / "runs/q/early/seed-0/probes.json", copy / "runs/q/plain/seed-0")
    assert set(headstart.rebuild_report(copy).frame("probes")["model"]) == set(probes["model"]) - {"plain"}


def test_the_findings_say_when_some_seeds_are_not_probed(tmp_path):
    tables = {"tasks": {"q": TASK}, "models": {"m": DECODER}, "train": {"max_steps": 1, "curve_splits": []}}
    headstart.run(write_study(tmp_path, seeds=[0, 1], **tables), tmp_path / "out")
    headstart.probe(tmp_path / "out")
    assert "In m, a probe finds" in str(headstart.rebuild_report(tmp_path / "out"))
    (tmp_path / "out/runs/q/m/seed-1/probes.json").unlink()
    assert "In m (only 1 of its 2 seeds probed)" in str(headstart.rebuild_report(tmp_path / "out"))
    assert "before fine-tuning" not in (tmp_path / "out/tables/q.probes.md").read_text()


def test_the_example_of_patching(out, tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/patching/patch.py"))
    tokens, found, whole = example["effects"](out / "runs/q/plain/seed-0")
    # Only the auxiliaries' embeddings differ, and only the last layer's last state reaches the output layer.
    assert [token for token, effect in zip(tokens, found[0], strict=True) if effect] == ["has", "hasn't"]
    assert found[-1] == pytest.approx([0] * 9 + [whole], abs=1e-5)
    assert abs(whole) > 1e-4
    example["plot"](tokens, found, whole).savefig(tmp_path / "patching.pdf")
