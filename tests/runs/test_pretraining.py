"""Pre-training in a study: sharing, twins, refusals, resuming and `init`."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file

import headstart
from headstart.evaluation.progress import Monitor
from headstart.models.pretrained.prompts import Prompt
from headstart.models.pretrained.text import text_format
from headstart.models.pretrained.tokenizers import Seq2SeqTokenizer
from headstart.models.words.subwords import BPETokenizer
from headstart.runs.text_folder import TextFolder
from headstart.study.study import load_study
from headstart.training.settings import PretrainSettings
from headstart.training.text_objective import SelfSupervised
from headstart.training.tokens import TokenFile
from tests.toys import CPU, LSTM, TRANSFORMER, kind_of, write_study

TASK = {"use": "question-en", "train_size": 16, "dev_size": 4, "test_size": 4, "gen_size": 4}
GRAMMAR = {"g": {"use": "question-en", "size": 40}}
PRETRAIN = {
    "corpus": "g",
    "objective": "denoise",
    "max_steps": 6,
    "eval_every": 3,
    "batch_size": 8,
    "curve_rows": 8,
}
SMALL = TRANSFORMER | {"max_output_tokens": 2, "pretrain": PRETRAIN}
SENTENCES = ["the yak has eaten .", "der Hund hat the yak .", "has the yak ?"]


def study_in(folder, models, **tables):
    train = {"max_steps": 1, "forced_choice": False} | tables.pop("train", {})
    return write_study(
        folder, **{"tasks": {"q": TASK}, "corpora": GRAMMAR} | tables, models=models, train=train
    )


def weights(folder):
    return load_file(folder / "model" / "weights.safetensors")


def same(one, other):
    return all(torch.equal(tensor, other[name]) for name, tensor in one.items())


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    models = {
        "real": SMALL,
        "untuned": {"like": "real", "beam_size": 2, "tasks": ["r"], "train": {"max_steps": 0}},
        "twin": {"like": "real", "tasks": ["q"], "pretrain": {"max_steps": 0, "objective": "span"}},
        "words": {"like": "real", "tasks": ["q"], "pretrain": False},
    }
    study = study_in(folder, models, tasks={"q": TASK, "r": TASK | {"seed": 1}})
    return folder / "out", headstart.run(study, folder / "out")


@pytest.fixture(scope="module")
def checkpoint(tiny, tmp_path_factory):
    """`tiny`, but T5's three spare rows are sentinels."""
    folder = shutil.copytree(tiny("t5")["checkpoint"], tmp_path_factory.mktemp("sentinels") / "t5")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens([f"<extra_id_{number}>" for number in (2, 1, 0)], special_tokens=True)
    tokenizer.save_pretrained(folder)
    return lambda name, **more: tiny(name, **more) | ({"checkpoint": str(folder)} if name == "t5" else {})


def start_of(out, run):
    return out / "pretrained" / json.loads((out / "runs" / run / "run.json").read_text())["pretraining"]


def test_tasks_and_fine_tuning_settings_share_one_pretraining(finished):
    out, results = finished
    assert {run.state for run in results.runs} == {"finished"}
    (shared,) = {start_of(out, f"{run}/seed-0") for run in ("q/real", "r/real", "r/untuned")}
    assert set((out / "pretrained").iterdir()) == {shared, twin := start_of(out, "q/twin/seed-0")}
    assert same(weights(shared), weights(out / "runs/r/untuned/seed-0"))
    assert not same(weights(shared), weights(twin))
    assert (shared / "model/subwords.json").read_text() == (twin / "model/subwords.json").read_text()


def test_the_twin_is_compared_and_the_held_out_loss_is_plotted(finished):
    out, results = finished
    compared = results.frame("comparisons").query("task == 'q'")
    assert set(zip(compared["model"], compared["against"], strict=True)) == {
        ("real", "twin"),
        ("real", "words"),
    }
    assert "Pre-training was worth" not in (out / "report.html").read_text()  # neither learned the task
    losses = results.frame("pretraining").query("task == 'q' and split == 'held-out'")
    assert list(losses["step"]) == [3, 6] and losses["value"].is_monotonic_decreasing
    assert (out / "figures/q.pretraining.svg").exists()


def test_a_pretrained_run_reopens_with_its_subwords(finished):
    run = finished[0] / "runs/q/real/seed-0"
    saved = json.loads((run / "predictions/test.jsonl").read_text().splitlines()[0])
    assert headstart.predict(run, [saved["source"]], marker=saved["marker"]) == [saved["prediction"]]


def test_a_run_starts_from_another_in_place_of_an_inherited_pretraining(finished, tmp_path, no_report):
    first = finished[0] / "runs/q/real/seed-0"
    second = {"like": "m", "init": first, "dropout": 0.3, "seeds": [5], "train": {"max_steps": 0}}
    headstart.run(study_in(tmp_path, {"m": SMALL, "second": second}), tmp_path / "out")
    assert same(weights(first), weights(tmp_path / "out/runs/q/second/seed-5"))


@pytest.mark.parametrize(
    ("run", "changes", "message"),
    [
        ("q/real/seed-0", {"heads": 2}, "another shape: heads is 4 there and 2 here"),
        (
            "q/real/seed-0",
            {"kind": "decoder"},
            "another shape: kind is 'transformer' there and 'decoder' here",
        ),
        ("q/real", {}, "is no finished run"),
        ("q/words/seed-0", {}, r"cannot write \d+ word"),
        ("q/real/seed-0", {"pretrain": PRETRAIN}, "both init and pretrain"),
    ],
)
def test_an_init_that_does_not_fit_is_refused(finished, tmp_path, run, changes, message):
    model = TRANSFORMER | {"init": finished[0] / "runs" / run} | changes
    with pytest.raises(headstart.InputError, match=message):
        headstart.run(
            study_in(tmp_path, {"m": model}, tasks={"q": TASK | {"use": "passive-en"}}), tmp_path / "out"
        )
    assert not (tmp_path / "out/runs").exists()


@pytest.mark.parametrize(
    ("model", "pretrain", "corpus", "message"),
    [
        (LSTM, {}, {"files": ["empty.txt"]}, r"corpora\.g: It is empty"),
        (LSTM, {}, {"files": ["none.txt"]}, "There is no file"),
        (
            LSTM,
            {"sentences_per_row": 6},
            None,
            "too small for a batch of m, which is 8 rows of 6 .* it has 40",
        ),
        (LSTM, {}, {"use": "cogs"}, "cogs has no grammar"),
        (LSTM, {}, {"files": ["empty.txt"], "disambiguating": 5}, "come from a task"),
        (LSTM, {"corpus": "h"}, None, "'h', which is no corpus"),
        (LSTM, {"shuffle": True}, None, "belongs in the corpus's table"),
        (LSTM, {"loss_on": "all"}, None, "loss_on is about fine-tuning"),
        (LSTM, {"objective": "causal"}, None, r"models\.m: pretrain: .* not for an encoder-decoder"),
        (LSTM | {"copying": True}, {}, None, "copying needs whole words"),
        ({"kind": "decoder"}, {}, None, "not for a decoder-only model"),
        ({"kind": "tree"}, {}, None, "cannot learn from plain text"),
        ("bart", {"objective": "span"}, None, "needs sentinel tokens"),
        ("bart", {"vocabulary_size": 300}, None, "keeps its own vocabulary"),
    ],
)
def test_what_cannot_be_pretrained_is_refused_before_anything_trains(
    tmp_path, tiny, model, pretrain, corpus, message
):
    (tmp_path / "empty.txt").write_text("\n \n")
    model = (tiny(model) if isinstance(model, str) else model) | {"pretrain": PRETRAIN | pretrain}
    study = study_in(tmp_path, {"first": LSTM, "m": model}, corpora={"g": corpus or GRAMMAR["g"]})
    for command in (headstart.plan, headstart.run):
        with pytest.raises(headstart.InputError, match=message):
            command(study, tmp_path / "out")
    assert not (tmp_path / "out/runs").exists()


def test_a_corpus_sweeps_its_models_and_a_dry_run_counts_the_pretrainings(tmp_path, cli):
    corpora = {"g": GRAMMAR["g"] | {"shuffle": [False, True], "without": ["rc-on-object", "pp-on-object"]}}
    model = SMALL | {"train": {"learning_rate": [0.1, 0.2]}}
    study = study_in(tmp_path, {"m": model}, corpora=corpora, seeds=[0, 1])
    last = load_study(study).runs[-1]
    assert last.model == "m+learning_rate=0.2+pretrain.corpus.shuffle=true"
    assert last.model_spec.written["pretrain"]["corpus"]["shuffle"] is True
    printed = " ".join(cli("run", study, "--out", tmp_path / "out", "--dry-run")[1].split())
    assert "8 of 8 runs to train. They start from 4 pre-training(s)" in printed
    assert not (tmp_path / "out").exists()


def test_check_counts_the_evaluated_sentences_in_a_users_corpus(tmp_path):
    (tmp_path / "train.tsv").write_text("a b\tb a\n")
    (tmp_path / "test.tsv").write_text("the yak hasn't eaten .\thasn't the yak eaten ?\nc d\td c\n")
    lines = [
        *(f"Line {number}." for number in range(20)),
        "Oh. The yak hasn’t eaten.",
        "The yak hasn't eaten it.",
    ]
    (tmp_path / "a.txt").write_text("\n".join(lines), encoding="utf-8")
    task = {"train": "train.tsv", "dev": "train.tsv", "test": "test.tsv"}
    study = study_in(tmp_path, {"m": SMALL}, tasks={"q": task}, corpora={"g": {"files": ["a.txt"]}})
    found = headstart.check(study)[-1]
    assert (found.check, found.status) == ("corpora.g: evaluated-sentences", "warn")
    assert "the target of 1 of the 2 rows of test of q." in found.message


def test_a_generated_corpus_avoids_the_rows_of_every_task_and_may_not_change(finished, tmp_path, no_report):
    (drawn,) = finished[0].glob("corpora/*/train.txt")
    sentence = drawn.read_text().splitlines()[0]
    (tmp_path / "test.tsv").write_text(f"{sentence}\tx\n")
    tasks = {"q": TASK, "own": {"train": "test.tsv", "dev": "test.tsv"}}
    (tmp_path / "train.tsv").write_text("a\tb\n")
    tasks["own"]["train"] = "train.tsv"
    headstart.run(study_in(tmp_path, {"m": SMALL}, tasks=tasks), tmp_path / "out")
    (written,) = tmp_path.glob("out/corpora/*/train.txt")
    assert sentence not in written.read_text().splitlines()
    with pytest.raises(headstart.InputError, match=r"the sentences of its corpus .* differ"):
        headstart.run(study_in(tmp_path, {"m": SMALL}, seeds=[0, 1]), tmp_path / "out")


def test_a_failed_pretraining_fails_only_its_own_runs(tmp_path, no_report):
    broken = SMALL | {"pretrain": PRETRAIN | {"learning_rate": 1e30, "clip_norm": 0}}
    results = headstart.run(study_in(tmp_path, {"m": broken, "other": LSTM}), tmp_path / "out")
    assert [run.state for run in results.runs] == ["failed", "finished"]
    assert "It needs the pre-training" in results.runs[0].reason and "not finite" in results.runs[0].reason


def test_the_guides_study_is_as_the_guide_says(tmp_path):
    page = (Path(__file__).parents[2] / "docs/pretraining.md").read_text(encoding="utf-8")
    study, twin, follow, _ = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    (tmp_path / "study.toml").write_text(study + twin)
    runs = [run for run in load_study(tmp_path / "study.toml").runs if run.seed == 0]
    assert [run.factors.model for run in runs] == ["small"] * 6 + ["twin"] * 2
    runs += load_study(tomllib.loads(follow)).runs
    assert {key for run in runs for key in run.factors.model_values} == set(
        re.findall(r"sweep-(\S+)\.svg", page)
    )


def objective_for(folder, settings, **more):
    model, text = kind_of(settings).build_for_text(lambda: BPETokenizer.learn(SENTENCES, 400), 20, 0, CPU)
    file = TokenFile(folder / "tokens")
    file.write(iter(SENTENCES), text.tokenize)
    return model, SelfSupervised(model, text, file, file, PretrainSettings(corpus="c", **more), {})


@pytest.mark.parametrize("batching", ["random", "length"])
def test_an_epoch_shows_each_row_once_with_fresh_noise(tmp_path, batching):
    model, objective = objective_for(tmp_path, LSTM, objective="denoise", batch_size=2, batching=batching)
    stream = objective.batches(0, 0)
    batches = [next(stream) for _ in range(20)]
    for epoch in zip(batches[::2], batches[1::2], strict=True):
        targets = [model.tokenizer.decode(row[:-1]) for batch in epoch for row in batch.labels.tolist()]
        assert sorted(targets) == sorted(SENTENCES)
    assert len({tuple(row) for batch in batches for row in batch.source.tolist()}) > 9
    assert next(objective.batches(0, 7)).source.tolist() == batches[7].source.tolist()


def test_a_long_row_gives_a_window_from_anywhere_in_it(tmp_path):
    settings = TRANSFORMER | {"kind": "decoder"}
    model, objective = objective_for(
        tmp_path, settings, objective="causal", sentences_per_row=3, max_length=10
    )
    words, stream = " ".join(SENTENCES).split(), objective.batches(0, 0)
    found = {model.tokenizer.decode(next(stream).labels.ids[:-1].tolist()) for _ in range(60)}
    assert found == {" ".join(words[at : at + 10]) for at in range(6)}


@pytest.mark.parametrize(
    ("family", "name", "source", "labels"),
    [
        ("t5", "span", r".*<extra_id_0>.*</s>", r"<extra_id_0>.+<extra_id_\d></s>"),
        ("bart", "denoise", r"<s>.*<mask>.*</s>", r"<s>the yak has eaten \.</s>"),
        ("gpt2", "causal", "", r"the yak has eaten \.<\|endoftext\|>"),
    ],
)
def test_a_checkpoint_goes_on_with_its_own_tokens_and_transformers_loss(
    tmp_path, checkpoint, family, name, source, labels
):
    model, objective = objective_for(tmp_path, checkpoint(family), objective=name, curve_rows=1)
    row, decode = objective.sample, model.tokenizer.inner.decode
    assert re.fullmatch(source, decode(row.source.ids)) and re.fullmatch(labels, decode(row.labels.ids))
    found = objective.validate(0, Monitor("m")).points[0].value
    whole = torch.cat([row.inputs.ids[:1], row.labels.ids])
    inputs, targets = (whole, whole) if name == "causal" else (row.source.ids, row.labels.ids)
    assert found == pytest.approx(
        model.network.module(inputs[None], labels=targets[None]).loss.item(), rel=1e-4
    )


@pytest.mark.parametrize("family", ["gpt2", "bart", "t5"])
@pytest.mark.parametrize("per_row", [1, 2])
def test_a_checkpoints_rows_have_the_tokens_that_its_tokenizer_gives_their_text(
    tmp_path, tiny, family, per_row
):
    model, form = kind_of(tiny(family)).build_for_text(None, 20, 0, CPU)
    (tmp_path / "train.txt").write_text("".join(f"{each}\n" for each in SENTENCES))
    (tmp_path / "sizes.json").write_text('{"train": 3}')
    rows = TextFolder(tmp_path).tokens("train", form, per_row, Monitor("m")).read([0, 1], per_row)
    texts = [" ".join(SENTENCES[at : at + per_row]) for at in (0, per_row)]
    expected = model.tokenizer.inner(texts, add_special_tokens=False)["input_ids"]
    assert [[token for sentence in row for token in sentence] for row in rows] == expected


def test_byt5s_sentinels_count_down_from_258():
    tokenizer = Seq2SeqTokenizer(transformers.ByT5Tokenizer(), Prompt(), transformers.T5Config())
    form = text_format(tokenizer, "")
    assert (form.mask, *form.sentinels[:3], len(form.sentinels)) == (258, 258, 257, 256, 100)
    assert form.tokenize(["Hi", " é"]) == [[75, 108], [35, 198, 172]]
    assert (form.earlier.sentinels[0], form.earlier.tokenize(["Hi"])) == (259, [[35, 75, 108]])


def test_the_variants_of_a_sweep_pretrain_for_the_steps_of_the_longest(tmp_path, no_report):
    def steps(**more):
        pretrain = {"corpus": "g", "objective": "denoise", "batch_size": [4, 8], "curve_rows": 1}
        models = {"m": SMALL | {"pretrain": pretrain, "train": {"max_steps": 0}}}
        models["own"] = {"like": "m", "pretrain": {"epochs": 1, "batch_size": 8}}
        corpora = {"g": {"files": ["a.txt"], "size": 8} | more}
        headstart.run(study_in(tmp_path, models, corpora=corpora), tmp_path / "out")
        runs = sorted(tmp_path.glob("out/runs/q/*/seed-0"))
        starts = (start_of(tmp_path / "out", run) for run in runs)
        return [json.loads((start / "result.json").read_text())["steps"] for start in starts]

    (tmp_path / "a.txt").write_text("".join(f"Yak {number} has eaten.\n" for number in range(24)))
    assert steps(size=[8, 16]) == [4, 4, 4, 4, 2, 1]
    assert steps(size=[8]) == [4, 4, 4, 4, 2, 1]


def test_continued_pretraining_and_a_decoder_are_fine_tuned(tmp_path, checkpoint, no_report):
    models = {
        "t5": checkpoint(
            "t5", max_output_tokens=2, pretrain=PRETRAIN | {"objective": "span", "max_steps": 2}
        ),
        "lm": SMALL
        | {"kind": "decoder", "pretrain": PRETRAIN | {"objective": "causal"}, "train": {"loss_on": "all"}},
    }
    results = headstart.run(study_in(tmp_path, models), tmp_path / "out")
    assert [run.state for run in results.runs] == ["finished", "finished"]
    assert list(results.frame("pretraining").query("split == 'held-out'")["step"]) == [2, 3, 6]
