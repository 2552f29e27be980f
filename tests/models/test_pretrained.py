import dataclasses

import pytest
import torch
import transformers as hf

from headstart.infra.errors import HeadstartError, InputError
from headstart.models.pretrained.escaping import Escaper
from headstart.tasks.example import Example
from tests.checkpoints import ENCODER_DECODERS
from tests.toys import TOY, kind_of, make, reloaded, texts

AWKWARD = [
    "( < ( departure_time $0 ) ti0 )",
    r"job ( ANS ) , \+ req_deg ( ANS )",
    "a < b ^ `c` {d} ~e Ä Ö ñ 😀",
    "has the yak eaten ?",
    "5%60% and 100% < %% <1%",
    "</s> <unk> <extra_id_0> <pad> <|endoftext|>",
    "ﬁve … ½",
]


@pytest.mark.parametrize("checkpoint", ["google-t5/t5-small", "facebook/bart-base", "distilbert/distilgpt2"])
def test_every_text_reads_back(checkpoint):
    escaper = Escaper(hf.AutoTokenizer.from_pretrained(checkpoint))
    pieces = escaper.encode(AWKWARD)
    assert [escaper.decode(ids) for ids in pieces] == AWKWARD
    assert not set(escaper.tokenizer.all_special_ids) & {token for ids in pieces for token in ids}


def test_special_and_unused_ids_stay_in_a_prediction():
    escaper = Escaper(hf.AutoTokenizer.from_pretrained("google-t5/t5-small"))
    assert escaper.decode([32099, 2, 32127]).replace(" ", "") == "<extra_id_0><unk><unk>"


@pytest.mark.parametrize("family", [*ENCODER_DECODERS, "gpt2", "google-t5/t5-small"])
def test_the_random_twin_has_the_shape_and_none_of_the_knowledge(tiny, family):
    settings = {"kind": "pretrained", "checkpoint": family} if "/" in family else tiny(family)
    real, twin = (
        make(settings | {"weights": weights}, seed=1).network.tensors()
        for weights in ("pretrained", "random")
    )
    assert {name: each.shape for name, each in twin.items()} == {
        name: each.shape for name, each in real.items()
    }
    assert [name for name in real if torch.equal(real[name], twin[name])] == []
    assert ("module.lm_head.weight" in twin) == (family in ("mt5", "t5-gated"))


SHAPE = {"layers": 3, "hidden_size": 12, "heads": 2, "feedforward_size": 20}


@pytest.mark.parametrize(
    ("family", "embeddings", "feedforward_matrices"), [("t5", 1, 2), ("mt5", 2, 3), ("t5-gated", 2, 3)]
)
def test_a_random_model_can_have_another_shape(tiny, tmp_path, family, embeddings, feedforward_matrices):
    settings = tiny(family, weights="random", shape=SHAPE)
    model, config = make(settings), hf.AutoConfig.from_pretrained(settings["checkpoint"])
    attention, feedforward, gain = 4 * 12 * 12, feedforward_matrices * 12 * 20, 12
    layers = 3 * (attention + feedforward + 2 * gain) + 3 * (2 * attention + feedforward + 3 * gain)
    stacks = 2 * (gain + 2 * config.relative_attention_num_buckets)
    count = sum(each.numel() for each in model.network.parameters())
    assert count == embeddings * config.vocab_size * 12 + layers + stacks
    assert reloaded(model, tmp_path).score(TOY) == model.score(TOY)


@pytest.mark.parametrize(
    ("family", "settings", "message"),
    [
        ("t5", {"shape": SHAPE}, 'add weights = "random"'),
        ("t5", {"weights": "random", "shape": SHAPE | {"heads": 5}}, "multiple of heads"),
        ("t5", {"weights": "random", "shape": SHAPE, "freeze": 4}, "has 3 layers"),
        ("bart", {"weights": "random", "shape": SHAPE}, "shape is for T5 and mT5"),
    ],
)
def test_a_shape_that_cannot_be_built_is_refused_before_training(tiny, family, settings, message):
    with pytest.raises((InputError, ValueError), match=message):
        list(kind_of(tiny(family, **settings)).check({"train": [Example("a", "b")]}))


def test_mbart_needs_a_known_language(tiny):
    with pytest.raises(InputError, match="no language 'xx'"):
        make(tiny("mbart-50"), [Example("a", "b", language="xx")])
    with pytest.raises(InputError, match="needs a language"):
        make(tiny("mbart-cc25"), [Example("a", "b")])
    model = make(tiny("mbart-cc25", language="de"), [Example("a", "b")])
    (row,) = model.tokenizer.encode([Example("a", "b")])
    assert model.tokenizer.inner.convert_ids_to_tokens([row.source[-1], row.start]) == ["de_DE", "de_DE"]


def test_the_limit_comes_from_the_data(tiny):
    assert make(tiny("t5"), [Example("yak", " ".join(["yak"] * 96))]).limit > 96


def test_a_row_beyond_the_positions_is_refused_not_cut(tiny):
    rows = [Example(" ".join(["yak"] * 300), "yak")]
    notes = list(kind_of(tiny("bart")).check({"train": rows}))
    assert ("lengths", "fail") in [note[:2] for note in notes]
    with pytest.raises(InputError, match="256 positions"):
        make(tiny("bart")).generate(rows)


def test_the_check_names_what_is_escaped(tiny):
    check, status, message = next(kind_of(tiny("t5")).check({"train": [Example("a < b", "c")]}))
    assert (check, status) == ("spelling", "warn")
    assert "'<'" in message


@pytest.mark.parametrize("family", ["t5", "bart", "gpt2"])
def test_a_checkpoint_without_its_tokenizer_is_refused(tiny, tmp_path, family):
    hf.AutoConfig.from_pretrained(tiny(family)["checkpoint"]).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="has no tokenizer"):
        make({"kind": "pretrained", "checkpoint": str(tmp_path)})


def test_a_language_without_effect_is_refused(tiny):
    with pytest.raises(InputError, match="language is for mBART"):
        make(tiny("mt5", language="de"))


def test_a_checkpoint_with_missing_weights_is_refused(tiny, tmp_path):
    source = tiny("t5")["checkpoint"]
    hf.AutoTokenizer.from_pretrained(source).save_pretrained(tmp_path)
    hf.T5EncoderModel.from_pretrained(source).save_pretrained(tmp_path)
    hf.AutoConfig.from_pretrained(source).save_pretrained(tmp_path)
    with pytest.raises(HeadstartError, match="would be random"):
        make({"kind": "pretrained", "checkpoint": str(tmp_path)})


def test_distilgpt2_copies_from_demonstrations():
    sentences = [
        "the yak has eaten .",
        "my newt has slept .",
        "her raven has moved .",
        "our zebra has read .",
    ]
    rows = [Example(sentence, sentence, "decl") for sentence in sentences]
    model = make({"kind": "pretrained", "checkpoint": "distilbert/distilgpt2", "shots": 3}, rows[:3])
    assert texts(model, [dataclasses.replace(rows[3], target="")]) == [sentences[3]]
