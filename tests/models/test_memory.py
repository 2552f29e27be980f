"""What a large checkpoint keeps in memory, and what that does to its numbers."""

import json
import shutil
import weakref
from pathlib import Path

import pytest
import torch
import transformers as hf

import headstart
from headstart.models import batch, hardware, narrow
from headstart.models.pretrained import building
from headstart.testing import TOY
from tests.toys import CPU, kind_of, make, reloaded, texts, write_study

ROWS = TOY[:4]
TASKS = {
    "q": {"use": "question-en"}
    | {f"{split}_size": 2 for split in ("train", "dev", "test", "gen", "challenge")}
}
LORA = {"lora": {"rank": 2}}


def stored(settings, folder, *types):
    """A copy of the checkpoint, whose weights are cast to each type in turn."""
    shutil.copytree(settings["checkpoint"], folder)
    seq2seq = hf.AutoConfig.from_pretrained(folder).is_encoder_decoder
    auto = hf.AutoModelForSeq2SeqLM if seq2seq else hf.AutoModelForCausalLM
    module = auto.from_pretrained(settings["checkpoint"])
    for each in types:
        module.to(each)
    module.save_pretrained(folder)
    return settings | {"checkpoint": str(folder), "max_output_tokens": 4}


def types_of(model, trained):
    return {each.dtype for name, each in model.network.named_parameters() if ("lora" in name) == trained}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("family", ["gpt2", "llama", "gpt_neox", "mamba", "rwkv", "recurrent_gemma"])
def test_a_scored_checkpoint_keeps_its_type_and_gives_the_numbers_of_fp32(
    tiny, tmp_path, monkeypatch, family, dtype
):
    monkeypatch.setattr(narrow, "_WEIGHTS_AT_ONCE", 1000)
    model = kind_of(stored(tiny(family), tmp_path / "narrow", dtype)).build({"test": ROWS}, 0, CPU)
    wide = make(stored(tiny(family), tmp_path / "wide", dtype, torch.float32), ROWS)
    hardware.set_precision(model.network, "bf16")
    assert {each.dtype for each in model.network.parameters() if each.ndim == 2} == {dtype}
    assert model.score(ROWS) == pytest.approx(wide.score(ROWS), rel=1e-5)
    assert texts(model, ROWS) == texts(wide, ROWS)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("family", ["gpt2", "llama", "bart", "t5"])
def test_adapters_are_trained_in_fp32_on_weights_of_16_bits(tiny, tmp_path, family, dtype):
    model = make(stored(tiny(family, **LORA), tmp_path / "narrow", dtype), ROWS)
    wide = make(stored(tiny(family, **LORA), tmp_path / "wide", dtype, torch.float32), ROWS)
    assert dtype in types_of(model, trained=False)
    assert types_of(model, trained=True) == {torch.float32}
    pairs = [
        (ours, theirs)
        for ours, theirs in zip(model.network.parameters(), wide.network.parameters(), strict=True)
        if ours.requires_grad
    ]
    for ours, theirs in pairs:
        theirs.data.copy_(ours.data.normal_(std=0.1))
    for each in (model, wide):
        each.network.eval()
        loss = each.backward(ROWS)
    for ours, theirs in pairs:
        torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-5, rtol=1e-3)
    assert reloaded(model, tmp_path / "saved").score(ROWS) == model.score(ROWS)
    hardware.set_precision(model.network, "bf16")
    assert model.backward(ROWS).item() == pytest.approx(loss.item(), rel=0.02)

    kind_of(model.settings.model_dump(exclude_none=True)).export(tmp_path / "saved", tmp_path / "export", [])
    exported = make({"kind": "pretrained", "checkpoint": str(tmp_path / "export")}, ROWS)
    assert exported.score(ROWS) == pytest.approx(wide.score(ROWS), rel=1e-5)


def test_the_gradient_keeps_no_copy_of_a_matrix():
    weight, inputs, kept = torch.randn(50, 8).bfloat16(), torch.randn(3, 8, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(kept.append, lambda _: None), narrow.Widened([weight]):
        torch.nn.functional.linear(inputs, weight)
    assert [each.data_ptr() for each in kept] == [weight.data_ptr()]


def test_a_prompted_model_in_bf16_is_that_of_transformers(tiny, tmp_path):
    settings = stored(tiny("llama", shots=0), tmp_path / "narrow", torch.bfloat16)
    model = make(settings, ROWS)
    hardware.set_precision(model.network, "bf16")
    (row,) = model.tokenizer.encode(ROWS[:1])
    ids = torch.tensor([[*row.source, row.start, *row.labels]])
    logits = hf.AutoModelForCausalLM.from_pretrained(settings["checkpoint"])(ids[:, :-1]).logits.float()
    expected = logits[0, len(row.source) :].log_softmax(-1)[range(len(row.labels)), row.labels].sum()
    assert types_of(model, trained=False) == {torch.bfloat16}
    assert model.score(ROWS[:1]) == pytest.approx([expected.item()], rel=1e-3)


def test_weights_are_not_rounded_to_a_type_that_only_the_configuration_names(tiny, tmp_path):
    settings = stored(tiny("llama", shots=0), tmp_path / "wide")
    config = Path(settings["checkpoint"], "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"dtype": "bfloat16"}))
    model = make(settings, ROWS)
    assert types_of(model, trained=False) == {torch.float32} and not model.network.stored_in_bf16


@pytest.fixture
def passes(monkeypatch):
    """The number of rows in each pass of a GPT-2 without gradients."""
    seen, forward = [], hf.GPT2Model.forward

    def counted(self, input_ids, **more):
        seen.extend([] if torch.is_grad_enabled() else [len(input_ids)])
        return forward(self, input_ids, **more)

    monkeypatch.setattr(hf.GPT2Model, "forward", counted)
    return seen


def test_a_larger_vocabulary_is_scored_in_smaller_slices(tiny, monkeypatch, passes):
    rows = TOY[:1] * 60
    expected = make(tiny("gpt2")).score(rows)
    assert passes[-1] == 60
    monkeypatch.setattr(building, "_USUAL_VOCABULARY", 2)
    monkeypatch.setattr(batch, "_LOGITS_AT_ONCE", 1000)
    passes.clear()
    assert make(tiny("gpt2")).score(rows) == pytest.approx(expected, rel=1e-5)
    assert max(passes) < 10


def test_eval_batch_size_holds_for_every_evaluation(tiny, tmp_path, passes):
    make(tiny("gpt2"))  # its self-check has a batch of its own
    train = {"eval_batch_size": 1, "max_steps": 1, "select_by": "loss", "precision": "fp32"}
    models = {"m": tiny("gpt2", max_output_tokens=2)}
    study = write_study(tmp_path, tasks=TASKS, models=models, train=train | {"forced_choice": True})
    passes.clear()
    assert not headstart.run(study, tmp_path / "out").failed
    headstart.predict(tmp_path / "out", ["the yak has eaten ."] * 3)
    assert set(passes) == {1}


def test_the_trained_model_is_gone_before_its_control_is_built(tiny, tmp_path, monkeypatch):
    built, alive, build = [], [], building.pretrained_module

    def watched(*arguments):
        alive.append(sum(each() is not None for each in built))
        built.append(weakref.ref(module := build(*arguments)))
        return module

    monkeypatch.setattr(building, "pretrained_module", watched)
    models = {"m": tiny("gpt2", max_output_tokens=2, **LORA)}
    study = write_study(tmp_path, tasks=TASKS, models=models, train={"max_steps": 1, "forced_choice": True})
    assert not headstart.run(study, tmp_path / "out").failed
    assert alive == [0, 0]
    assert "no_source" in (tmp_path / "out/runs/q/m/seed-0/predictions/gen.jsonl").read_text()
