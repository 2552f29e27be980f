import numpy as np
import pytest
import torch
import transformers as hf

import headstart
from headstart import Example, InputError
from tests.toys import LSTM, TRANSFORMER, write_study

TYPED, WORDS = "The yak hasn’t eaten.", ["the", "yak", "hasn't", "eaten", "."]
MODELS = {
    "lstm": LSTM | {"train": {"keep_steps": True}},
    "transformer": TRANSFORMER,
    "decoder": TRANSFORMER | {"kind": "decoder"},
    "tree": {"kind": "tree", "hidden_size": 8},
    "both": {"kind": "ensemble", "members": ["lstm", "transformer"]},
    "short": LSTM | {"train": {"max_steps": 3, "schedule_steps": 8}},
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("load")
    assert not headstart.run(write_study(folder, models=MODELS), folder / "out").failed
    return {name: folder / f"out/runs/q/{name}/seed-0" for name in MODELS}


@pytest.mark.parametrize("name", ["lstm", "transformer", "decoder", "both"])
def test_it_predicts_as_predict_does_until_a_hook_interferes(runs, name):
    model, sources = headstart.load(runs[name], device="cpu"), [TYPED, "", "decl: the yak has eaten ."]
    assert model.predict(sources) == headstart.predict(runs[name], sources)
    for path, module in model.module.named_modules():
        if path.rpartition(".")[2] == "head":
            module.register_forward_hook(lambda _, __, logits: logits.index_fill(-1, torch.tensor([1]), 1e4))
    assert set(model.predict(TYPED)[0].split()) == {"<unk>"}


def test_states_belong_to_the_words_as_they_are_read(runs):
    model = headstart.load(runs["lstm"])
    (states,), encoder = model.hidden_states(TYPED), model.module.encoder
    assert model.words([TYPED]) == [WORDS] and states.shape == (2, 5, 24)
    embedded = encoder.embedding(torch.tensor(model._model.tokenizer.source.ids(WORDS))).detach()
    assert np.array_equal(states[0, :, :16], embedded) and not states[0, :, 16:].any()
    assert states[1] == pytest.approx(encoder.forwards[0](embedded)[0].detach().numpy(), abs=1e-6)
    (found,), output = model.attention(TYPED), model.predict(TYPED)[0].split()
    assert found.encoder_tokens == [*WORDS, "quest"]
    assert found.decoder_tokens in (["<s>", *output], ["<s>", *output[:-1]])  # the second if it was cut
    assert model.attention([]) == model.hidden_states([]) == model.log_probs([], []) == []


def test_a_typed_target_is_read_as_the_training_targets_are_written(runs):
    model = headstart.load(runs["lstm"])
    typed, written = model.log_probs([TYPED] * 2, ["Hasn’t the  yak eaten?", "hasn't the yak eaten ?"])
    assert len(typed) == 6 and typed.tolist() == pytest.approx(written.tolist())


def test_a_step_has_the_weights_of_a_run_that_ended_there(runs):
    def weights(name, step=None):
        return torch.cat(
            [each.flatten() for each in headstart.load(runs[name], step=step).module.parameters()]
        )

    assert weights("lstm", 3).equal(weights("short")) and weights("short", 3).equal(weights("short"))
    assert not weights("lstm", 0).equal(weights("lstm", 3))
    with pytest.raises(InputError, match="0, 3, 6, 8"):
        weights("lstm", 4)
    with pytest.raises(InputError, match="keep_steps = true"):
        weights("short", 2)


def test_the_tree_model_needs_a_targets_shape(runs):
    model, row = headstart.load(runs["tree"]), Example(" ".join(WORDS), "hasn't the yak eaten ?", "quest")
    assert len(model.predict([row])[0].split()) == 5 and model.hidden_states(TYPED)[0].shape == (1, 5, 8)
    with pytest.raises(InputError, match="cannot answer a source alone"):
        model.predict(TYPED)


def test_what_cannot_be_given_is_refused(runs, tiny):
    model = headstart.load(runs["lstm"])
    for call, message in {
        lambda: model.hidden_states([TYPED, " "]): "Source 2 has no words",
        lambda: model.predict([TYPED, float("nan")]): "A source must be text, but one is nan",
        lambda: model.log_probs([TYPED], [None]): "A target must be text, but one is None",
        lambda: model.log_probs([TYPED], []): "1 sources and 0 targets",
        lambda: model.log_probs(TYPED, "emu"): "cannot write 'emu'",
        lambda: headstart.load(runs["both"]).hidden_states(TYPED): "load that member's run",
        lambda: headstart.load(runs["tree"]).attention(TYPED): "no attention",
        lambda: headstart.load(runs["lstm"].parent.parent): "holds 6 runs",
        lambda: headstart.load(runs["lstm"] / "typo"): "typo does not exist",
        lambda: headstart.load(runs["lstm"] / "model"): f"holds no run.* such as .*{runs['lstm'].name}\\.$",
        lambda: headstart.load(tiny("t5")["checkpoint"], step=1): "are for a run",
    }.items():
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize("family", ["t5", "bart", "gpt2", "llama"])
@torch.no_grad()
def test_a_checkpoint_agrees_with_transformers_and_its_offsets(tiny, family):
    folder, text = tiny(family)["checkpoint"], "the ravens haven't accepted her yak."
    model, tokenizer = headstart.load(folder), hf.AutoTokenizer.from_pretrained(folder)
    theirs = hf.AutoModel.from_pretrained(folder, attn_implementation="eager")
    inputs = tokenizer(text, return_offsets_mapping=True)
    reader = theirs.get_encoder() if theirs.config.is_encoder_decoder else theirs
    output = reader(torch.tensor([inputs["input_ids"]]), output_hidden_states=True, output_attentions=True)
    # A token of nothing but a space belongs to the next word.
    owners = np.array([text[:end].count(" ") if end else -1 for _, end in inputs["offset_mapping"]])
    states = torch.cat(output.hidden_states).numpy()
    expected = np.stack([states[:, owners == word].mean(1) for word in range(6)], 1)
    assert (owners >= 0).sum() > 6
    assert model.hidden_states(["the yak", text])[1] == pytest.approx(expected, abs=1e-4)
    (found,), length = model.attention(text), len(owners)
    weights = found.encoder if theirs.config.is_encoder_decoder else found.decoder[..., :length, :length]
    assert weights == pytest.approx(torch.cat(output.attentions).numpy(), abs=1e-5)
    assert (
        model.module.config._attn_implementation
        == hf.AutoModel.from_pretrained(folder).config._attn_implementation
    )
