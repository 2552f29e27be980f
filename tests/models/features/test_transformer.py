import json
import shutil

import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoTokenizer

from headstart.infra.errors import HeadstartError, InputError
from headstart.models.features.cache import FeatureCache, check_features
from headstart.models.features.settings import FeatureSettings
from headstart.models.features.transformer import TransformerFiles

FAMILIES = ["bert", "roberta", "gpt", "gpt2"]
TEXTS = ["which state border s0", "@start@ five o'clock @end@", "a", "state which s1 border"]
SENTENCES = [text.split() for text in TEXTS]


def features(checkpoint, sentences=SENTENCES, seed=0, **settings):
    return FeatureCache(FeatureSettings(checkpoint=str(checkpoint), **settings), seed, "cpu").lookup(
        sentences
    )


def plain(folder):
    """Each word's [pieces, all layers, width], one sentence at a time, found by tokenising prefixes."""
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder).eval()
    opening = tokenizer.num_special_tokens_to_add() // 2
    for words in SENTENCES:
        ids = tokenizer(" ".join(words), return_tensors="pt").input_ids
        states = torch.stack(model(ids, output_hidden_states=True).hidden_states, dim=2)[0].detach()
        ends = [opening + len(tokenizer.tokenize(" ".join(words[:count]))) for count in range(len(words) + 1)]
        yield from (states[ends[word] : ends[word + 1]] for word in range(len(words)))


@pytest.fixture
def copy(tiny, tmp_path):
    return shutil.copytree(tiny("bert"), tmp_path / "copy")


@pytest.mark.parametrize(("family", "first_layer"), [("bert", 1), ("roberta", 1), ("gpt", 0), ("gpt2", 0)])
def test_features_are_those_of_the_running_text_alone_and_without_dropout(tiny, family, first_layer):
    words = [pieces[:, first_layer:] for pieces in plain(tiny(family))]
    pools = {"last": lambda x: x[-1], "first": lambda x: x[0], "mean": lambda x: x.mean(0)}
    for piece, pool in pools.items():
        torch.testing.assert_close(features(tiny(family), piece=piece), torch.stack(list(map(pool, words))))


def test_the_embedding_layer_can_be_chosen(tiny):
    torch.testing.assert_close(features(tiny("bert"), embedding_layer=True)[:, 1:], features(tiny("bert")))
    torch.testing.assert_close(features(tiny("gpt"), embedding_layer=False), features(tiny("gpt"))[:, 1:])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_word_without_pieces_has_one_finite_vector(tiny, family):
    found = features(tiny(family), [["a", "\u200b", "b"], ["\u200b"], ["", "a", ""]], piece="mean")
    assert len(found) == 7
    assert found.isfinite().all()


def test_a_dropped_word_does_not_shift_its_neighbours(tiny):
    expected = features(tiny("bert"), [["a", "[UNK]", "b"]])
    torch.testing.assert_close(features(tiny("bert"), [["a", "\u200b", "b"]]), expected)


def test_text_that_the_tokenizer_cannot_spell_is_reported(tiny, caplog):
    features(tiny("bert"), [["a", "<", "b"]])
    assert "unknown, first in 'a < b'" in caplog.text


@pytest.mark.parametrize(("family", "longest"), [("bert", 62), ("roberta", 60), ("gpt", 64), ("gpt2", 64)])
def test_a_long_sentence_is_refused_and_not_cut(tiny, family, longest):
    assert len(features(tiny(family), [["b"] * longest])) == longest
    with pytest.raises(InputError, match=r"begins 'b b b.*at most"):
        features(tiny(family), [["b"] * (longest + 1)])


@pytest.mark.parametrize("family", FAMILIES)
def test_the_random_control_shares_no_matrix_with_the_checkpoint(tiny, family):
    trained, control = (
        TransformerFiles(FeatureSettings(checkpoint=str(tiny(family)), weights=weights))
        .load(torch.device("cpu"))
        .model.state_dict()
        for weights in ("pretrained", "random")
    )
    assert {name: x.shape for name, x in trained.items()} == {name: x.shape for name, x in control.items()}
    assert not any(torch.equal(x, control[name]) for name, x in trained.items() if x.dim() == 2)


def test_the_random_control_follows_its_seed_alone(tiny, cache_folder):
    first = features(tiny("bert"), weights="random")
    shutil.rmtree(cache_folder)
    torch.manual_seed(99)
    features(tiny("bert"), SENTENCES[2:], weights="random")
    torch.testing.assert_close(features(tiny("bert"), weights="random"), first)
    assert not torch.allclose(features(tiny("bert"), seed=1, weights="random"), first)


def test_half_precision_weights_are_run_in_float32(copy):
    AutoModel.from_pretrained(copy).bfloat16().save_pretrained(copy)
    found = features(copy)
    assert not torch.equal(found, found.bfloat16().float())


@pytest.mark.parametrize(
    ("removed", "message"),
    [
        ("config.json", "no config.json"),
        ("model.safetensors", "no model.safetensors"),
        ("tok*", "no tokenizer"),
    ],
)
def test_an_incomplete_folder_is_refused(copy, removed, message):
    settings = FeatureSettings(checkpoint=str(copy))
    check_features(settings)
    for path in copy.glob(removed):
        path.unlink()
    with pytest.raises(InputError, match=message):
        check_features(settings)


def test_the_check_warns_of_words_that_get_the_same_pieces(tiny):
    words = ["State", "state", "konnten", "könnten", "which"]
    (note,) = check_features(FeatureSettings(checkpoint=str(tiny("bert"))), words=words)
    assert note.status == "warn"
    assert "such as 'konnten' = 'könnten', 'State' = 'state'." in note.message
    assert check_features(FeatureSettings(checkpoint=str(tiny("gpt2"))), words=words) == []


def test_absent_weights_are_not_filled_in(copy):
    weights = load_file(copy / "model.safetensors")
    save_file({name: x for name, x in weights.items() if "layer.1" not in name}, copy / "model.safetensors")
    with pytest.raises(InputError, match="lacks 16 of the model's weights"):
        features(copy)


def test_features_that_are_not_finite_are_never_stored(copy, cache_folder):
    weights = load_file(copy / "model.safetensors")
    save_file({name: x * torch.nan for name, x in weights.items()}, copy / "model.safetensors")
    with pytest.raises(HeadstartError, match="finite"):
        features(copy)
    assert not list(cache_folder.rglob("*shard*"))


def test_a_checkpoint_that_needs_its_own_code_is_refused(copy):
    (copy / "config.json").write_text(
        json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Own"}})
    )
    with pytest.raises(InputError, match="custom code"):
        check_features(FeatureSettings(checkpoint=str(copy)))


def test_a_hub_name_is_keyed_by_its_revision(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    repository = tmp_path / "hub" / "models--someone--tiny"
    (repository / "refs").mkdir(parents=True)
    for family, commit in [("bert", "a" * 40), ("roberta", "b" * 40)]:
        shutil.copytree(tiny(family), repository / "snapshots" / commit)
        (repository / "refs" / "main").write_text(commit)
        torch.testing.assert_close(features("someone/tiny"), features(tiny(family)))
    for unknown in ("someone/else", str(tmp_path / "absent")):
        with pytest.raises(InputError, match=r"is not a folder.* the Hugging Face hub"):
            check_features(FeatureSettings(checkpoint=unknown))
