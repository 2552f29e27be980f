"""Architectures without a fast path, the self-check, precision and the random twin's first loss."""

import json
import math
import shutil

import pytest
import torch
import transformers as hf

from headstart.infra.errors import InputError
from headstart.models import hardware
from headstart.models.pretrained import self_check
from headstart.models.pretrained.causal import CausalNetwork, RightPaddedNetwork
from headstart.models.pretrained.seq2seq import Seq2SeqNetwork
from headstart.tasks.example import Example
from tests.checkpoints import WORDS, train_pieces
from tests.toys import LSTM, make, reloaded, texts

ROWS = [
    Example("the yak has eaten the newt", "der Hund hat", "quest"),
    Example("yak", "has der Esel eaten the yak", "decl"),
    Example("the newt has", "Esel", "quest"),
]
GREEDY = {"do_sample": False, "max_new_tokens": 3}


def summed(logits, labels):
    return float(logits.log_softmax(-1)[range(len(labels)), labels].sum())


def copied(tiny, family, folder):
    return {
        "kind": "pretrained",
        "checkpoint": str(shutil.copytree(tiny(family)["checkpoint"], folder / family)),
    }


@pytest.mark.parametrize("family", ["llama", "mamba", "rwkv", "recurrent_gemma", "xlstm"])
@torch.no_grad()
def test_a_batch_gives_what_each_row_gives_alone(tiny, family):
    model = make(tiny(family, max_output_tokens=3), ROWS)
    tokenizer, module = model.tokenizer.inner, model.network.module
    for row, score in zip(ROWS, model.score(ROWS), strict=True):
        given = len(tokenizer.encode(prompt := f"{row.marker}: {row.source} =>"))
        ids = tokenizer.encode(f"{prompt} {row.target}<|endoftext|>", return_tensors="pt")
        logits = module(ids, use_cache=False).logits[0, given - 1 : -1]
        assert score == pytest.approx(summed(logits, ids[0, given:]), abs=2e-3)
    for width in (1, 2):
        model.settings = model.settings.model_copy(update={"beam_size": width})
        assert texts(model, ROWS) == [texts(model, [row])[0] for row in ROWS]


@pytest.mark.parametrize("family", ["t5gemma", "marian", "switch"])
@torch.no_grad()
def test_other_encoder_decoders_agree_with_transformers(tiny, family):
    settings = tiny(family, max_output_tokens=3)
    model = make(settings, ROWS)
    tokenizer = hf.AutoTokenizer.from_pretrained(settings["checkpoint"])
    module = hf.AutoModelForSeq2SeqLM.from_pretrained(settings["checkpoint"])
    for row, score, text in zip(ROWS, model.score(ROWS), texts(model, ROWS), strict=True):
        inputs = tokenizer(f"{row.marker}: {row.source}", return_tensors="pt")
        labels = tokenizer(text_target=row.target)["input_ids"]
        if family == "t5gemma":  # its tokenizer adds the start token, and no end token
            labels = [*labels[1:], tokenizer.eos_token_id]
        logits = module(**inputs, labels=torch.tensor([labels])).logits[0]
        assert score == pytest.approx(summed(logits, labels), abs=2e-3)
        written = module.generate(**inputs, **GREEDY)[0, 1:].tolist()
        assert text == model.tokenizer.decode([each for each in written if each != tokenizer.eos_token_id])


def test_a_checkpoint_with_only_a_sentencepiece_model_loads(tiny, tmp_path):
    pieces = train_pieces(tmp_path / "spiece.model", WORDS)
    config = hf.MT5Config.from_pretrained(tiny("mt5")["checkpoint"], vocab_size=len(pieces))
    hf.MT5ForConditionalGeneration(config).save_pretrained(tmp_path)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"extra_ids": 0}))
    model = make({"kind": "pretrained", "checkpoint": str(tmp_path)}, ROWS)
    (row,) = model.tokenizer.encode([Example("yak", "the newt")])
    assert [pieces[at] for at in row.labels] == ["▁the", "▁newt", "</s>"]
    assert reloaded(model, tmp_path / "saved").score(ROWS) == model.score(ROWS)


def test_a_model_that_ignores_its_mask_is_padded_on_the_right(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("HEADSTART_DATA", str(tmp_path / "sound"))
    assert type(make(tiny("llama")).network) is CausalNetwork
    monkeypatch.setenv("HEADSTART_DATA", str(tmp_path / "faulty"))
    forward = hf.LlamaModel.forward
    monkeypatch.setattr(
        hf.LlamaModel, "forward", lambda self, **given: forward(self, **given | {"attention_mask": None})
    )
    assert type(make(tiny("llama")).network) is RightPaddedNetwork


def test_a_wrong_start_token_is_refused_and_the_verdict_is_kept(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("HEADSTART_DATA", str(tmp_path))
    monkeypatch.setattr(hf.T5ForConditionalGeneration, "_shift_right", lambda self, ids: ids.roll(1, -1))
    with pytest.raises(InputError, match=r"a t5 model: its scores in a batch differ by"):
        make(tiny("t5"))
    monkeypatch.setattr(self_check, "fp32_fault", lambda *arguments: pytest.fail("checked again"))
    with pytest.raises(InputError, match="cannot be trusted"):
        make(tiny("t5"))


@pytest.mark.parametrize(
    ("message", "raised"), [("CUBLAS_STATUS_ALLOC_FAILED", RuntimeError), ("some passing fault", InputError)]
)
def test_an_error_in_the_self_check_is_not_remembered(tiny, tmp_path, monkeypatch, message, raised):
    def fail(*arguments, **more):
        raise RuntimeError(message)

    monkeypatch.setenv("HEADSTART_DATA", str(tmp_path))
    with monkeypatch.context() as broken, pytest.raises(raised, match=message):
        broken.setattr(self_check, "own_logits", fail)
        make(tiny("gpt2"))
    assert type(make(tiny("gpt2")).network) is CausalNetwork


def test_a_fault_in_decoding_alone_is_refused(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("HEADSTART_DATA", str(tmp_path))
    start = Seq2SeqNetwork.start
    monkeypatch.setattr(
        Seq2SeqNetwork, "start", lambda self, batch: start(self, batch.select([0] * len(batch)))
    )
    with pytest.raises(InputError, match=r"its decoding in a batch differs"):
        make(tiny("pegasus"))


@pytest.mark.parametrize(("offset", "expected"), [(0, torch.bfloat16), (1000, torch.float32)])
def test_auto_uses_bf16_only_where_it_agrees_with_fp32(tiny, tmp_path, monkeypatch, offset, expected):
    """As in pythia-70m, all logits are large by the same amount, which bf16 has too few digits for."""
    settings = copied(tiny, "gpt_neox", tmp_path)
    module = hf.AutoModelForCausalLM.from_pretrained(settings["checkpoint"])
    norm = module.base_model.final_layer_norm
    norm.weight.data[0], norm.bias.data[0], module.get_output_embeddings().weight.data[:, 0] = 0, 1, offset
    module.save_pretrained(settings["checkpoint"])
    monkeypatch.setattr(hardware, "has_bf16", lambda device: True)
    network = make(settings).network
    hardware.set_precision(network, "auto")
    assert network.precision == expected
    if offset:
        with pytest.raises(InputError, match="cannot run in bf16"):
            hardware.choose_precision(network, "bf16")


@pytest.mark.parametrize("beam_size", [1, 2])
@pytest.mark.parametrize("family", ["t5", "bart", "pegasus", "gpt2", "transformer", "decoder"])
def test_a_model_that_trains_in_bf16_predicts_and_scores_as_in_fp32(tiny, family, beam_size):
    settings = {"kind": family, "hidden_size": 32} if family in ("transformer", "decoder") else tiny(family)
    model = make(settings | {"beam_size": beam_size, "max_output_tokens": 8}, ROWS)
    model.network.eval()
    loss, scores, outputs = model.backward(ROWS), model.score(ROWS), texts(model, ROWS)
    hardware.set_precision(model.network, "bf16")
    assert (model.score(ROWS), texts(model, ROWS)) == (scores, outputs)
    assert model.backward(ROWS) != loss


@pytest.mark.parametrize(
    ("stored", "more", "lowered"),
    [("bfloat16", {"shots": 0}, True), ("bfloat16", {}, False), ("float32", {"shots": 0}, False)],
)
def test_only_weights_that_are_stored_in_bf16_predict_in_it(tiny, tmp_path, stored, more, lowered):
    settings = copied(tiny, "gpt2", tmp_path)
    hf.AutoModelForCausalLM.from_pretrained(tiny("gpt2")["checkpoint"], dtype=stored).save_pretrained(
        settings["checkpoint"]
    )
    model = make(settings | more, ROWS)
    scores = model.score(ROWS)
    hardware.set_precision(model.network, "bf16")
    assert (model.score(ROWS) != scores) == lowered


def test_recurrent_layers_are_not_rounded_to_tf32():
    model, seen = make(LSTM, ROWS), []
    before = torch.backends.cudnn.rnn.fp32_precision
    for module in model.network.modules():
        module.register_forward_hook(lambda *arguments: seen.append(torch.backends.cudnn.rnn.fp32_precision))
    model.backward(ROWS)
    model.generate(ROWS)
    assert set(seen) == {"ieee"}
    assert torch.backends.cudnn.rnn.fp32_precision == before != "ieee"


@pytest.mark.parametrize("family", ["t5", "t5-gated", "mt5", "bart", "gpt2"])
def test_a_twin_starts_near_a_uniform_guess(tiny, family):
    model = make(tiny(family, weights="random"), ROWS)
    loss = -sum(model.score(ROWS)) / len(model.encode(ROWS).labels.ids)
    assert loss == pytest.approx(math.log(model.network.module.config.vocab_size), abs=1)
