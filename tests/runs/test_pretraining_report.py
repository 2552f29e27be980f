"""What a study says when its text is contaminated or has changed, and which pre-trainings it compares."""

import shutil

import pandas as pd
import pytest

import headstart
from headstart.report.canvas import styles_for
from headstart.report.figures import learning_curves
from headstart.study.study import load_study
from tests.runs.test_pretraining import PRETRAIN, SMALL, study_in

TEXT = [f"Line {number} of the text." for number in range(30)]
TASK = {"train": "train.tsv", "dev": "train.tsv", "test": "test.tsv"}
SHORT = SMALL | {"pretrain": PRETRAIN | {"max_steps": 1, "vocabulary_size": 300}}
TWIN = {"like": "real", "pretrain": {"max_steps": 0, "corpus": "respelt"}}
CORPORA = {
    "g": {"files": ["a.txt"]},
    "respelt": {"files": ["./a.txt"]},
    "shuffled": {"files": ["a.txt"], "shuffle": True},
    "sizes": {"files": [["a.txt"]], "size": [10, 12]},
}


def study_of(folder, models):
    return study_in(folder, models, tasks={"q": TASK}, corpora=CORPORA)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    (folder / "train.tsv").write_text("a b\tb a\n")
    (folder / "test.tsv").write_text("the old yak has eaten well .\thas the old yak eaten well ?\nc d\td c\n")
    (folder / "a.txt").write_text("\n".join([*TEXT, "“The old yak has eaten well.”"]), encoding="utf-8")
    models = {
        "real": SHORT,
        "twin": TWIN,
        "shuffled": {"like": "real", "pretrain": {"corpus": "shuffled"}},
        "swept": {"like": "real", "dropout": 0, "pretrain": {"corpus": ["sizes", "shuffled"]}},
    }
    return folder, headstart.run(study_of(folder, models), folder / "out")


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def against(results, model):
    compared = results.frame("comparisons")
    return set(compared.loc[compared["model"] == model, "against"])


def test_real_text_is_compared_with_shuffled_text_and_a_twin_however_the_corpus_is_named(finished):
    assert against(finished[1], "real") == {"twin", "shuffled"}
    assert against(finished[1], "shuffled") == {"twin"}


def test_the_report_says_which_model_was_pretrained_on_evaluated_sentences(finished):
    tags = finished[1].frame("predictions").query("split == 'test' and item == 0").set_index("model")["tags"]
    assert ["seen" in tags[model] for model in ("real", "twin", "shuffled")] == [True, False, False]


def test_check_names_each_variant_of_a_corpus(finished):
    checks = {each.check for each in headstart.check(finished[0] / "study.toml")}
    assert {
        f"corpora.{name}: evaluated-sentences"
        for name in ("g", "sizes+files=a.txt+size=10", "sizes+files=a.txt+size=12")
    } < checks


def test_a_sweep_of_corpora_has_a_line_for_each_of_a_corpuss_own_variants(finished):
    lines = finished[1]._conclusions.lines.query("factor == 'pretrain.corpus'")
    assert len(lines) == 3 and not lines.duplicated(["line", "level"]).any()


def test_a_frame_can_be_grouped_by_a_swept_list(finished):
    assert list(finished[1].frame("results").groupby("pretrain.corpus.files").groups) == ['["a.txt"]']


@pytest.mark.parametrize("command", [headstart.run, headstart.plan])
def test_changed_text_is_refused_though_every_run_is_finished(copy, command):
    (copy / "a.txt").write_text("\n".join(TEXT))
    with pytest.raises(headstart.InputError, match="the files of its corpus differ"):
        command(copy / "study.toml", copy / "out")


def test_a_finished_study_does_not_need_its_text(copy):
    (copy / "a.txt").unlink()
    assert {run.state for run in headstart.run(copy / "study.toml", copy / "out").runs} == {"finished"}


def test_a_twin_left_in_the_folder_from_another_text_is_not_compared(copy):
    (copy / "a.txt").write_text("\n".join(TEXT))
    shutil.rmtree(copy / "out/runs/q/real")
    results = headstart.run(study_of(copy, {"real": SHORT}), copy / "out")
    assert "twin" in {run.model for run in results.runs} and not against(results, "real")


def test_changed_init_weights_are_refused_though_the_run_is_finished(copy):
    study = study_of(copy, {"real": SHORT, "second": {"like": "real", "init": "out/runs/q/real/seed-0"}})
    headstart.run(study, copy / "more")
    shutil.copytree(copy / "out/runs/q/twin/seed-0", copy / "out/runs/q/real/seed-0", dirs_exist_ok=True)
    with pytest.raises(headstart.InputError, match="the version of init was"):
        headstart.run(study, copy / "more")


def test_a_changed_checkpoint_folder_is_refused_though_the_run_is_finished(copy, tiny):
    folder = shutil.copytree(tiny("t5")["checkpoint"], copy / "t5")
    study = study_of(copy, {"t5": {"kind": "pretrained", "checkpoint": "t5", "max_output_tokens": 2}})
    headstart.run(study, copy / "more")
    shutil.copy(f"{tiny('t5-gated')['checkpoint']}/model.safetensors", folder)
    with pytest.raises(headstart.InputError, match="the version of checkpoint was"):
        headstart.run(study, copy / "more")


def test_a_missing_corpus_does_not_hide_a_changed_checkpoint_folder(copy, tiny):
    folder = shutil.copytree(tiny("gpt2")["checkpoint"], copy / "gpt2")
    pretrain = {"corpus": "g", "objective": "causal", "max_steps": 0}
    model = {"kind": "pretrained", "checkpoint": "gpt2", "max_output_tokens": 2, "pretrain": pretrain}
    headstart.run(study := study_of(copy, {"gpt2": model}), copy / "more")
    (copy / "a.txt").unlink()
    with (folder / "config.json").open("a") as file:
        file.write("\n")
    with pytest.raises(headstart.InputError, match="the version of checkpoint was"):
        headstart.run(study, copy / "more")


def test_an_inherited_init_can_be_dropped(tmp_path):
    models = {"first": SMALL | {"pretrain": False, "init": "run"}, "second": {"like": "first", "init": False}}
    assert [run.model_spec.init for run in load_study(study_in(tmp_path, models)).runs] == [
        tmp_path / "run",
        None,
    ]


def test_both_panels_of_losses_have_the_scale_that_the_first_is_labelled_with():
    rows = [("held-out", 1, 4.6), ("held-out", 2, 4.2), ("train", 1, 5.3), ("train", 2, 3.7)]
    curves = pd.DataFrame(rows, columns=["split", "step", "mean"]).assign(model="m", metric="loss")
    curves = curves.assign(low=curves["mean"], high=curves["mean"])
    figure = learning_curves(curves, [("held-out", "loss"), ("train", "loss")], styles_for(["m"]), [])
    assert [panel.get_ylim() for panel in figure.axes] == [(3, 6), (3, 6)]
