"""Following a pre-training over its steps, and exporting it."""

import json
import math
import re

import pytest
import torch
import transformers as hf

import headstart
from headstart.api.loading import open_scorer
from tests.toys import TOY, fit, kind_of, make

DECODER = {"kind": "decoder", "hidden_size": 16, "heads": 2, "layers": 2}
PRETRAIN = {
    "corpus": "c",
    "objective": "causal",
    "batch_size": 4,
    "schedule": "constant",
    "learning_rate": 0.02,
}
PAIRS = [("The yak has eaten.", "The yak have eaten."), ("It hasn’t <s> 猫.", "Hasn’t it  it.")]


def run(folder, models):
    (folder / "a.txt").write_text("".join(f"The yak has eaten {n} pears. It hasn't.\n" for n in range(20)))
    rows = (json.dumps({"sentence_good": good, "sentence_bad": bad}) for good, bad in PAIRS)
    (folder / "pairs.jsonl").write_text("\n".join(rows))
    study = {
        "tasks": {"p": {"pairs": str(folder / "pairs.jsonl")}},
        "corpora": {"c": {"files": [str(folder / "a.txt")]}},
        "models": models,
    }
    return headstart.run(study, folder / "out")


def log_probs(folder, model):
    lines = (folder / f"out/runs/p/{model}/seed-0/predictions/test.jsonl").read_text().splitlines()
    return [json.loads(line)["log_probs"][side] for line in lines for side in ("good", "bad")]


def plain_log_probs(folder, start=()):
    tokenizer, model = (
        hf.AutoTokenizer.from_pretrained(folder),
        hf.AutoModelForCausalLM.from_pretrained(folder),
    )
    rows = (torch.tensor([*start, *tokenizer(text)["input_ids"]]) for pair in PAIRS for text in pair)
    return [-model(ids[None], labels=ids[None]).loss.item() * (len(ids) - 1) for ids in rows]


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    models = {
        "whole": DECODER | {"pretrain": PRETRAIN | {"max_steps": 24}},
        "lm": {"like": "whole", "pretrain": {"step": [0, 3, 24]}},
        "short": {"like": "whole", "pretrain": {"max_steps": [0, 3]}},
    }
    return (folder := tmp_path_factory.mktemp("steps")), run(folder, models)


def test_one_pretraining_gives_each_step_the_scores_of_a_model_that_stopped_there(followed):
    folder, _ = followed
    scores = [log_probs(folder, f"lm+pretrain.step={step}") for step in (0, 3, 24)]
    stopped = ("short+pretrain.max_steps=0", "short+pretrain.max_steps=3", "whole")
    assert scores == [log_probs(folder, model) for model in stopped]
    assert scores[0][0] < scores[1][0] < scores[2][0]
    assert len([*folder.glob("out/pretrained/*/")]) == 3


@pytest.mark.figures
def test_the_steps_are_one_line_of_the_report_and_are_compared_with_step_0(followed):
    folder, _ = followed
    results = headstart.rebuild_report(folder / "out")
    assert (
        "steps of pre-training (log scale)" in (folder / "out/figures/p.sweep-pretrain.step.svg").read_text()
    )
    assert "itself gave" not in str(results)
    compared = results.frame("comparisons").query(
        "model.str.startswith('lm') and against.str.startswith('lm')"
    )
    assert set(zip(compared["model"], compared["against"], strict=True)) == {
        (f"lm+pretrain.step={step}", "lm+pretrain.step=0") for step in (3, 24)
    }


@pytest.mark.parametrize(
    ("pretrain", "message"),
    [
        ({"max_steps": 24, "step": 5}, "has passed that step without keeping"),
        ({"max_steps": 24, "step": 25}, "ends at step 24"),
        ({"epochs": 2, "step": 17}, "ends at step 16"),
    ],
)
def test_a_step_that_cannot_be_had_is_refused(followed, pretrain, message):
    with pytest.raises(headstart.InputError, match=message):
        run(followed[0], {"new": DECODER | {"pretrain": PRETRAIN | pretrain}})


def test_a_pretraining_alone_has_its_log_probabilities_in_plain_transformers(followed, tmp_path):
    folder, early = followed[0], followed[0] / "out/runs/p/lm+pretrain.step=3/seed-0"
    start = folder / "out/pretrained" / json.loads((early / "run.json").read_text())["pretraining"]
    for at, (path, step, expected) in enumerate([(early, None, 3), (start, None, 24), (start, 0, 0)]):
        found = plain_log_probs(headstart.export(path, tmp_path / str(at), step=step))
        assert found == pytest.approx(log_probs(folder, f"lm+pretrain.step={expected}"), abs=1e-3)


def test_surprisal_takes_the_weights_that_a_run_scored_with(followed):
    model = "lm+pretrain.step=3"
    (found,) = open_scorer(followed[0] / "out/runs/p" / model).score_sentences([PAIRS[0][0]])
    assert found.log_prob == pytest.approx(log_probs(followed[0], model)[0], abs=1e-4)


def test_the_command_takes_a_step_of_a_pretraining(followed, tmp_path, cli):
    (tmp_path / "a.txt").write_text(PAIRS[0][0])
    folder = followed[0] / "out/runs/p/whole"
    printed = cli("surprisal", folder, tmp_path / "a.txt", "--by", "sentence", "--step", "3")[1]
    nats = log_probs(followed[0], "lm+pretrain.step=3")[0]
    assert float(printed.rpartition(",")[2]) == pytest.approx(-nats / math.log(2), abs=1e-3)


def test_a_checkpoint_with_adapters_is_followed_and_exported_too(tmp_path, tiny, no_report):
    pretrain = PRETRAIN | {"max_steps": 4, "eval_every": 2, "keep_steps": True}
    for step in (None, 2):  # a kept step may be added later
        more = {"pretrain": pretrain | {"step": step}}
        run(tmp_path, {f"at-{step}": tiny("llama", lora={"rank": 1}, **more)})
    assert log_probs(tmp_path, "at-2") != log_probs(tmp_path, "at-None")
    exported = headstart.export(tmp_path / "out/runs/p/at-2", tmp_path / "export")
    assert plain_log_probs(exported, [0]) == pytest.approx(log_probs(tmp_path, "at-2"), abs=1e-3)


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"norm": "post", "weight_init": "xavier", "positions": "learned", "beam_size": 2},
        {"positions": "none"},
    ],
)
def test_a_decoder_of_whole_words_scores_and_predicts_in_plain_transformers(tmp_path, more):
    rows = [*TOY, headstart.Example("the <unk> </s>", "<unk> the")]
    model = make(DECODER | more, rows)
    fit(model, steps=10)
    kind_of(DECODER | more).save(model, tmp_path / "saved")
    kind_of(DECODER | more).export(tmp_path / "saved", out := tmp_path / "out", [])
    tokenizer, theirs = hf.AutoTokenizer.from_pretrained(out), hf.AutoModelForCausalLM.from_pretrained(out)
    code = {}
    exec(re.search(r"```python(.*?)```", (out / "README.md").read_text(), re.DOTALL)[1], code)
    for row in (rows[0], rows[-1], headstart.Example("unknown " * 60, "the")):
        prompt = tokenizer(f"{row.source} {row.marker}")["input_ids"] + [2] * (not row.marker)
        target = [*tokenizer(row.target, add_special_tokens=False)["input_ids"], tokenizer.eos_token_id]
        loss = theirs(
            torch.tensor([prompt + target]), labels=torch.tensor([[-100] * len(prompt) + target])
        ).loss
        assert -loss.item() * len(target) == pytest.approx(model.score([row])[0], abs=1e-4)
    assert code["predict"](out, rows[0].source, rows[0].marker) == model.generate(rows[:1])[0].text
