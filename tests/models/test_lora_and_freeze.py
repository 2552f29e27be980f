"""Training some of the weights: LoRA against peft's own model, and frozen parts."""

import shutil
from contextlib import suppress

import peft
import pytest
import torch
import transformers as hf
from safetensors.torch import load_file

from headstart.infra.errors import InputError
from headstart.infra.executors import Interrupted
from headstart.study.study import load_study
from tests.toys import CPU, TOY, fit, kind_of, make, reloaded
from tests.training.test_loop import trainer

ROW = TOY[1]


def changed_by_training(settings):
    model = make(settings)
    before = {name: each.clone() for name, each in model.network.named_parameters()}
    fit(model, steps=2)
    return model, {
        name for name, each in model.network.named_parameters() if not torch.equal(each, before[name])
    }


@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
@pytest.mark.parametrize("family", ["t5-gated", "bart", "gpt2"])
def test_lora_has_the_loss_and_the_merged_weights_of_peft(tiny, tmp_path, family):
    settings = tiny(family, lora={"rank": 2})
    model, changed = changed_by_training(settings)
    assert changed == set(model.network.tensors())
    assert changed and all("lora_" in name for name in changed)

    auto = hf.AutoModelForCausalLM if family == "gpt2" else hf.AutoModelForSeq2SeqLM
    config = peft.LoraConfig(r=2, lora_alpha=4, target_modules="all-linear")
    theirs = peft.get_peft_model(auto.from_pretrained(settings["checkpoint"]), config).eval()
    for name, parameter in theirs.base_model.model.named_parameters():
        if parameter.requires_grad:
            parameter.data.copy_(model.network.module.get_parameter(name))
    (row,) = model.tokenizer.encode([ROW])
    given = [*row.source, row.start]
    ids, labels = (
        (given + row.labels, [-100] * len(given) + row.labels)
        if family == "gpt2"
        else (row.source, row.labels)
    )
    loss = theirs(input_ids=torch.tensor([ids]), labels=torch.tensor([labels])).loss.item()
    assert -model.score([ROW])[0] == pytest.approx(loss * len(row.labels), rel=1e-5)

    assert reloaded(model, tmp_path / "saved").score([ROW]) == model.score([ROW])
    assert load_file(tmp_path / "saved/weights.safetensors").keys() == changed
    kind_of(settings).export(tmp_path / "saved", tmp_path / "out", [])
    torch.testing.assert_close(
        auto.from_pretrained(tmp_path / "out").state_dict(), theirs.merge_and_unload().state_dict()
    )


@pytest.mark.parametrize(
    ("family", "freeze", "frozen"),
    [
        ("t5", ["encoder"], ("shared", "encoder.")),
        ("mt5", ["embeddings", "output"], ("shared", "lm_head")),
        ("t5", 1, ("shared", "encoder.block.0.", "decoder.block.0.")),
        ("gpt2", 1, ("transformer.wte", "transformer.wpe", "transformer.h.0.")),
        ("llama", ["decoder"], ("model.",)),
    ],
)
def test_only_what_is_not_frozen_changes_and_is_saved(tiny, tmp_path, family, freeze, frozen):
    model, changed = changed_by_training(tiny(family, freeze=freeze))
    assert changed == {
        f"module.{name}" for name, _ in model.network.module.named_parameters() if not name.startswith(frozen)
    }
    assert reloaded(model, tmp_path).score([ROW]) == model.score([ROW])
    assert load_file(tmp_path / "weights.safetensors").keys() == changed


@pytest.mark.parametrize("more", [{"lora": {"rank": 2, "dropout": 0.3}}, {"freeze": ["encoder"]}])
def test_resuming_is_exact(tiny, tmp_path, more):
    def trained(folder, stop_at=None):
        def stop(step):
            if step == stop_at:
                raise Interrupted

        model = make(tiny("t5", max_output_tokens=1, **more))
        with suppress(Interrupted):
            trainer(folder, model, [0], max_steps=3, eval_every=3, batch_size=2).train(stop)
        return model.network.tensors()

    whole, stopped = trained(tmp_path / "whole"), trained(tmp_path / "parts", stop_at=1)
    saved = load_file(tmp_path / "parts/kept/last.safetensors")
    assert {name.removeprefix("weights/") for name in saved if name.startswith("weights/")} == whole.keys()
    resumed = trained(tmp_path / "parts")
    assert all(torch.equal(each, resumed[name]) for name, each in whole.items())
    assert not all(torch.equal(each, stopped[name]) for name, each in whole.items())


def test_a_random_twin_saves_the_weights_that_cannot_be_found_again(tiny, tmp_path):
    model = make(tiny("gpt2", weights="random", lora={"rank": 1}))
    assert reloaded(model, tmp_path).score([ROW]) == model.score([ROW])
    assert "module.transformer.wte.weight" in load_file(tmp_path / "weights.safetensors")


def test_a_base_that_has_changed_is_refused(tiny, tmp_path):
    base = shutil.copytree(tiny("gpt2")["checkpoint"], tmp_path / "base")
    settings = {"kind": "pretrained", "checkpoint": str(base), "freeze": 1}
    kind_of(settings).save(make(settings), tmp_path / "saved")
    hf.GPT2LMHeadModel(hf.GPT2Config.from_pretrained(base)).save_pretrained(base)
    with pytest.raises(InputError, match="have changed"):
        kind_of(settings).load(tmp_path / "saved", CPU)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"freeze": ["encoder"]}, "this model has none"),
        ({"freeze": 3}, "has 2 layers"),
        ({"freeze": ["decoder"]}, "no weight to train"),
        ({"lora": {"modules": ["c_attn", "c_prj"]}}, "'c_prj'.*c_proj"),
        ({"lora": {"modules": ["lm_head"]}}, "token embeddings"),
        ({"lora": {}, "freeze": 1}, "remove freeze or lora"),
        ({"lora": {}, "shots": 1}, "not trained"),
    ],
)
def test_the_check_refuses_what_cannot_be_trained(tiny, more, message):
    with pytest.raises(InputError, match=message):
        list(kind_of(tiny("gpt2", **more)).check({"train": TOY}))


@pytest.mark.parametrize(
    ("family", "modules"), [("mamba", ["dt_proj"]), ("mamba", ["x_proj", "dt_proj"]), ("jamba", None)]
)
def test_an_adapter_on_a_layer_that_is_read_and_never_called_is_refused(tiny, family, modules):
    settings = tiny(family, lora={"modules": modules})
    with pytest.raises(InputError, match=r"never calls its layer \S+dt_proj.*lora.modules"):
        list(kind_of(settings).check({"train": TOY})) if family == "mamba" else make(settings)


@pytest.mark.parametrize(("family", "modules"), [("mamba", ["in_proj", "x_proj"]), ("switch", ["wi"])])
def test_layers_that_are_called_take_adapters_though_some_are_idle_experts(tiny, family, modules):
    settings = tiny(family, lora={"modules": modules})
    assert {note.status for note in kind_of(settings).check({"train": TOY})} == {"pass"}
    assert {name.partition(".lora")[0].rpartition(".")[2] for name in changed_by_training(settings)[1]} == {
        *modules
    }


def test_full_fine_tuning_is_the_control_in_a_sweep():
    base = {"kind": "pretrained", "checkpoint": "a/b"}
    models = {
        "n": base | {"freeze": [0, 2]},
        "p": base | {"freeze": ["encoder"]},
        "l": base | {"lora": {"modules": ["q", "v"]}},
    }
    full, *others = load_study({"tasks": {"q": {"use": "question-en"}}, "models": models}).runs
    assert [run.model for run in (full, *others)] == ["n+freeze=0", "n+freeze=2", "p", "l"]
    assert all(run.model_spec.controls["full fine-tuning"] == full.model_spec.written for run in others)
