"""The fast path and the framing of rows, against transformers' own loss, gradients and `generate`."""

import dataclasses
from collections import Counter

import pytest
import torch
import transformers as hf

from headstart.models import matmul
from headstart.models.packed import stack
from headstart.models.packed.network import PackedNetwork
from headstart.tasks.example import Example
from tests.checkpoints import ENCODER_DECODERS
from tests.toys import TOY, fit, gradients, make, texts

CODES = {"en": "en_XX", "de": "de_DE"}
GREEDY = {"num_beams": 1, "do_sample": False, "no_repeat_ngram_size": 0, "forced_eos_token_id": None}
QUESTIONS = [
    Example("the yak has eaten .", "has the yak eaten ?", "quest", "en"),
    Example(*["her ravens who have accepted my newt have accepted my newts ."] * 2, "decl", "en"),
]


def stock(checkpoint):
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(
        checkpoint, dtype=torch.float32, attn_implementation="eager"
    )
    return hf.AutoTokenizer.from_pretrained(checkpoint), model


def encode(tokenizer, row):
    if "MBart" in type(tokenizer).__name__:
        tokenizer.src_lang = tokenizer.tgt_lang = CODES[row.language]
    return tokenizer(f"{row.marker}: {row.source}", text_target=row.target, return_tensors="pt")


def assert_same_loss_and_gradients(settings, rows):
    ours = make(settings, rows)
    ours.network.eval()
    tokenizer, theirs = stock(settings["checkpoint"])
    batches = [encode(tokenizer, row) for row in rows]
    count = sum(batch["labels"].numel() for batch in batches)
    loss = sum(theirs(**batch).loss * batch["labels"].numel() for batch in batches) / count
    loss.backward()
    assert float(ours.backward(rows)) == pytest.approx(loss.item(), rel=1e-5)
    found = gradients(ours)
    expected = {
        f"module.{name}": each.grad for name, each in theirs.named_parameters() if each.grad is not None
    }
    assert found.keys() == expected.keys()
    for name, gradient in expected.items():
        assert (found[name] - gradient).norm() <= 1e-3 * gradient.norm() + 1e-5, name
    return ours


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("family", ENCODER_DECODERS)
def test_loss_and_gradients_on_a_mixed_batch(tiny, family, fast):
    model = assert_same_loss_and_gradients(tiny(family, fast=fast), TOY[::3] + QUESTIONS)
    assert isinstance(model.network, PackedNetwork) == fast


def test_products_through_onednn(tiny, monkeypatch):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    monkeypatch.setattr(matmul, "prefers_onednn", lambda: True)
    monkeypatch.setattr(matmul, "_MANY", 0)
    assert_same_loss_and_gradients(tiny("bart"), TOY[::3])


@pytest.mark.parametrize("checkpoint", ["google-t5/t5-small", "facebook/bart-base"])
def test_real_checkpoints(checkpoint):
    settings = {"kind": "pretrained", "checkpoint": checkpoint, "max_output_tokens": 8}
    model = assert_same_loss_and_gradients(settings, QUESTIONS)
    assert texts(model, QUESTIONS) == [by_generate(model, row) for row in QUESTIONS]


def by_generate(model, row):
    tokenizer, module = model.tokenizer.inner, model.network.module
    inputs = encode(tokenizer, row)
    labels = inputs.pop("labels")[0].tolist()
    given = {
        "T5Tokenizer": [0],
        "RobertaTokenizer": [2, 0],
        "MBartTokenizer": labels[-1:],
        "MBart50Tokenizer": [2, labels[0]],
    }[type(tokenizer).__name__]
    start = {"decoder_input_ids": torch.tensor([given]), "decoder_start_token_id": given[0]}
    ids = module.generate(**inputs, **start, max_new_tokens=model.limit, **GREEDY)[0, len(given) :].tolist()
    return model.tokenizer.decode(ids[:-1] if ids[-1] == tokenizer.eos_token_id else ids)


@pytest.mark.parametrize("steps", [0, 15])
@pytest.mark.parametrize("family", [*ENCODER_DECODERS, "pegasus"])
def test_greedy_equals_generate_whatever_the_draft(tiny, family, steps):
    model = fit(make(tiny(family, max_output_tokens=9)), steps=steps)
    model.network.eval()
    rows = TOY[::3]
    expected = [by_generate(model, row) for row in rows]
    for drafts in (
        [row.target for row in rows],
        expected,
        expected[::-1],
        [""] * len(rows),  # the source is the draft
        [f"yak {text}" for text in expected],
    ):
        assert (
            texts(
                model, [dataclasses.replace(row, target=text) for row, text in zip(rows, drafts, strict=True)]
            )
            == expected
        )


@pytest.mark.parametrize("family", ENCODER_DECODERS)
def test_dropout_keeps_its_rates_and_places(tiny, family, monkeypatch):
    """With a fixed pattern in place of chance, both sides must drop the same elements of the same tensors."""
    seen = []

    def patterned(values, p=0.5, training=True, inplace=False):
        if not training or not p:
            return values
        seen.append((values.numel(), p))
        return values * (torch.arange(values.numel()).view(values.shape) % 7 != 3) / (1 - p)

    monkeypatch.setattr(torch.nn.functional, "dropout", patterned)
    monkeypatch.setattr(stack, "dropout", patterned)
    tokenizer, theirs = stock(tiny(family)["checkpoint"])
    loss = theirs.train()(**encode(tokenizer, QUESTIONS[0])).loss.item()
    expected = Counter(seen)
    seen.clear()
    ours = make(tiny(family))
    ours.network.train()
    assert float(ours.backward(QUESTIONS[:1])) == pytest.approx(loss, rel=1e-5)
    assert Counter(seen) == expected


def test_a_decoder_only_loss_is_on_the_target_alone():
    model = make(
        {"kind": "pretrained", "checkpoint": "distilbert/distilgpt2", "max_output_tokens": 6}, QUESTIONS
    )
    tokenizer, module = model.tokenizer.inner, model.network.module.eval()
    for row, score, text in zip(QUESTIONS, model.score(QUESTIONS), texts(model, QUESTIONS), strict=True):
        prompt = tokenizer(f"{row.marker}: {row.source} =>", return_tensors="pt")
        ids = tokenizer(f"{row.marker}: {row.source} => {row.target}<|endoftext|>", return_tensors="pt")[
            "input_ids"
        ]
        given = prompt["input_ids"].shape[1]
        labels = ids.masked_fill(torch.arange(ids.shape[1]) < given, -100)
        assert -score == pytest.approx(
            module(ids, labels=labels).loss.item() * (ids.shape[1] - given), rel=1e-4
        )
        written = module.generate(**prompt, max_new_tokens=6, do_sample=False)[0, given:]
        assert text.split() == tokenizer.decode(written, skip_special_tokens=True).split()
