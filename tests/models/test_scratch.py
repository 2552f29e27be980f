import math

import pytest
import torch
from torch import nn

from headstart import InputError
from headstart.models.dropout import dropout
from headstart.models.layers import sinusoids
from headstart.models.recurrent.cells import Cell
from headstart.tasks.example import Example
from headstart.testing import build
from tests.toys import LSTM, TOY, fit, gradients, kind_of, make, reloaded, texts


@pytest.mark.parametrize("onednn", [False, torch.backends.mkldnn.is_available()])
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_cells_equal_torch_in_values_and_gradients(kind, onednn, monkeypatch):
    monkeypatch.setattr("headstart.models.matmul.prefers_onednn", lambda: onednn)
    monkeypatch.setattr("headstart.models.matmul._LARGE", 0)
    monkeypatch.setattr("headstart.models.matmul._MANY", 0)
    torch.manual_seed(0)
    module, inputs = kind(3, 4), torch.randn(5, 2, 3, requires_grad=True)
    expected = module(inputs)[0]
    cell, state, steps = Cell(module, 0), (torch.zeros(2, 4),) * 2, []
    for step in inputs:
        state = cell(step, *state)
        steps.append(state[0])
    found, leaves = torch.stack(steps), [inputs, *module.parameters()]
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.square().sum(), leaves) for each in (found, expected))
    )


@pytest.mark.parametrize("onednn", [False, torch.backends.mkldnn.is_available()])
@pytest.mark.parametrize("forcing", [0, 1])
@pytest.mark.parametrize(
    "more", [{}, {"attention": "bilinear", "bidirectional": True, "decoder_size": 20, "copying": True}]
)
def test_the_unrolled_loop_equals_forward_in_training(more, forcing, onednn, monkeypatch):
    monkeypatch.setattr("headstart.models.matmul.prefers_onednn", lambda: onednn)
    monkeypatch.setattr("headstart.models.matmul._LARGE", 0)
    monkeypatch.setattr("headstart.models.matmul._MANY", 0)
    # Fed its own outputs, `forward` draws a mask for each step, so the two sides cannot share their masks.
    monkeypatch.setattr(
        "headstart.models.recurrent.network.dropout",
        lambda values, rate, training: values * (torch.arange(values.shape[-1]) % 3 if rate else 1),
    )
    model = make(LSTM | {"attend": "before", "teacher_forcing": forcing} | more)
    expected = -model.network.train()(model.encode(TOY)).mean()
    expected.backward()
    reference = gradients(model)
    torch.testing.assert_close(model.backward(TOY), expected.detach())
    torch.testing.assert_close(gradients(model), reference, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("kind", ["lstm", "gru"])
@pytest.mark.parametrize(
    "more",
    [{"bidirectional": True}, {"layers": 2, "bidirectional": True, "source_dropout": 0.2, "copying": True}],
)
@pytest.mark.parametrize("rows", [TOY, TOY[:1], [Example("yak", "")]])
def test_layers_without_padding_equal_forward_in_training(kind, more, rows, monkeypatch):
    for home in ("encoder", "network"):
        monkeypatch.setattr(f"headstart.models.recurrent.{home}.repays", lambda layer, rows: True)
    model = make(LSTM | {"kind": kind} | more)
    batch, found = model.encode(rows), []
    for losses in (lambda: batch.losses(model.network(batch)), lambda: model.network.losses(batch)):
        torch.manual_seed(0)
        (each := losses()).sum().backward()
        found.append((each, gradients(model)))
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_the_encoder_equals_a_bidirectional_layer_on_each_row_alone(kind):
    model = make(LSTM | {"kind": kind, "bidirectional": True})
    encoder, rows = model.network.encoder, model.tokenizer.encode(TOY)
    reference = getattr(nn, kind.upper())(16, 24, bidirectional=True)
    backwards = {f"{name}_reverse": each for name, each in encoder.backwards[0].state_dict().items()}
    reference.load_state_dict(encoder.forwards[0].state_dict() | backwards)
    _, (_, states), summary = encoder(model.encode(TOY))
    for at, row in enumerate(rows):
        expected, last = reference(encoder.embedding(torch.tensor(row.source)))
        torch.testing.assert_close(states[at, : len(row.source)], expected)
        torch.testing.assert_close(summary[0, at], (last[0] if kind == "lstm" else last).flatten())


def test_the_marker_ends_the_source_and_reserved_spellings_are_words():
    model = make(LSTM, [Example("the yak", "</s> yak", "quest")])
    (row,) = model.tokenizer.encode([Example("the newt", "</s> yak", "quest")])
    assert [model.tokenizer.source.words[at] for at in row.source] == ["the", "<unk>", "quest"]
    assert [label in model.tokenizer.end_ids for label in row.labels] == [False, False, True]


def test_merged_targets_are_shorter_read_back_and_leave_copied_words_apart(tmp_path):
    rows = [Example("c0", "( to $0 c0 ) )"), Example("c1", "( to $0 c1 ) )"), Example("x", "( to ) ) )")]
    model = reloaded(fit(make(LSTM | {"target_merges": 3}, rows), rows), tmp_path)
    (new,) = model.tokenizer.encode([Example("c0", "to ( to $0 c0 ) ) ) ( to")])
    spelling = [model.tokenizer.target.words[at] for at in new.labels[:-1]]
    assert spelling == ["to", "( to $0", "c0", ") )", ")", "( to"]
    assert texts(model, rows) == [row.target for row in rows]


def test_split_words_are_several_tokens_and_outputs_are_joined_again(tmp_path):
    rows = [Example("a num_pay job", "( state:t $0 ) $ 0"), Example("job_", "$1 : city:i")]
    settings = LSTM | {"source_split_at": "_", "target_split_at": "$:"}
    model = reloaded(fit(make(settings, rows), rows), tmp_path)
    tokenizer = model.tokenizer
    first, _ = tokenizer.encode(rows)
    assert tokenizer.spell(first.source) == ["a", "num", "_", "pay", "job"]
    assert " ".join(tokenizer.spell(first.labels[:-1], target=True)) == "( state ￭: ￭t $ ￭0 ) $ 0"
    assert tokenizer.word_spans(rows[0]) == [slice(0, 1), slice(1, 4), slice(4, 5)]
    assert tokenizer.longest(rows) == (5, 10)
    assert texts(model, rows) == [row.target for row in rows]
    new = [Example("pay_job num_cat", "state:i $2")]
    assert (tokenizer.unknown_words(new), tokenizer.unwritable_words(new)) == (["num_cat"], ["$2"])


def test_frozen_features_are_those_of_the_split_words(tiny):
    settings = LSTM | {"features": {"checkpoint": tiny("gpt2")["checkpoint"]}}
    whole, apart = [Example("a num_pay job", "x y")], [Example("a num _ pay job", "x y")]
    assert make(settings | {"source_split_at": "_"}, whole).score(whole) == make(settings, apart).score(apart)


@pytest.mark.parametrize("whole", [{"copying": True}, {"constrained": True}, {"target_merges": 2}])
def test_split_words_are_refused_with_a_setting_that_needs_whole_ones(whole):
    with pytest.raises(InputError, match=f"{next(iter(whole))} needs whole words"):
        kind_of(LSTM | whole | {"target_split_at": ":"})


@pytest.mark.parametrize("norm", ["pre", "post"])
def test_a_stack_equals_torchs_own_layers(norm):
    shape = {"kind": "transformer", "hidden_size": 16, "dropout": 0, "norm": norm, "weight_init": "xavier"}
    ours = build(kind_of(shape)).network.own_module().encoder
    theirs = torch.nn.TransformerEncoderLayer(16, 4, 64, 0, batch_first=True, norm_first=norm == "pre")
    block, attention = ours.blocks[0], ours.blocks[0].attention
    theirs.linear1, theirs.linear2, theirs.self_attn.out_proj = block.up, block.down, attention.output
    theirs.self_attn.in_proj_weight.data = torch.cat(
        [attention.query.weight, attention.key.weight, attention.value.weight]
    )
    ids = torch.tensor([[3, 5, 4, 3]])
    expected = theirs(4 * ours.words(ids) + sinusoids(torch.arange(4), 16))
    expected = torch.nn.functional.layer_norm(expected, [16]) if norm == "pre" else expected
    torch.testing.assert_close(ours(ids, torch.ones_like(ids, dtype=torch.bool)), expected)
    bound = (6 / (16 + 64)) ** 0.5
    assert 0.95 * bound < block.up.weight.abs().max() <= bound


def test_sinusoids_follow_the_formula():
    expected = [math.sin(3), math.cos(3), math.sin(0.03), math.cos(0.03)]
    assert sinusoids(torch.tensor([3]), 4)[0].tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("rate", [0.1, 0.5])
@pytest.mark.parametrize("few", [0, 10**7])
def test_dropout_has_its_rate_scale_and_gradient(rate, few, monkeypatch):
    monkeypatch.setattr("headstart.models.dropout._FEW", few)
    torch.manual_seed(0)
    ones = torch.ones(1001, 999, requires_grad=True)
    dropped, other = dropout(ones, rate, True), dropout(ones, rate, True)
    assert (dropped == 0).float().mean() == pytest.approx(rate, abs=2e-3)
    assert ((dropped == 0) & (other == 0)).float().mean() == pytest.approx(rate**2, abs=2e-3)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], abs=1e-4)
    assert torch.equal(torch.autograd.grad(dropped.sum(), ones)[0], dropped)
    assert dropout(ones, rate, False) is ones


@pytest.mark.parametrize("scale", [1, 1000])
def test_copying_is_one_softmax_over_words_and_positions(scale):
    model = make(LSTM | {"copying": True}, [Example("a b c", "b a x")])
    network, words = model.network.eval(), model.tokenizer.target.words
    sources = ["b c a b new", "a"]
    rows = model.encode([Example(source, "") for source in sources])
    source = network.start(rows).source
    torch.manual_seed(0)
    logits, outputs = scale * torch.randn(2, 1, len(words)), scale * torch.randn(2, 1, 24)
    found = network.copying(logits, outputs, source).log_softmax(-1)
    for at, text in enumerate(sources):
        pointers = source.states[at] @ network.copying.query(outputs[at, 0])
        ways = [*zip(words, logits[at, 0], strict=True)]
        ways += [(word, pointers[place]) for place, word in enumerate(text.split()) if word in ("a", "b")]
        shares = torch.stack([score for _, score in ways]).log_softmax(0)
        expected = [shares[[way == word for way, _ in ways]].logsumexp(0) for word in words]
        torch.testing.assert_close(found[at, 0], torch.stack(expected), rtol=1e-4, atol=1e-4)
    assert torch.autograd.grad(found.sum(), network.copying.query.weight)[0].isfinite().all()


def test_a_model_without_attention_cannot_copy():
    with pytest.raises(InputError, match="copying attends"):
        make(LSTM | {"copying": True, "attention": "none"})


def test_an_ensemble_gives_each_token_the_mean_probability_of_different_members():
    model = make(LSTM | {"ensemble": 3})
    (row,) = model.tokenizer.encode(TOY[-1:])
    probabilities = []
    for member in model.network.eval().members:
        logits = (
            member.start(model.encode(TOY[-1:]))
            .read(torch.tensor([[row.start, *row.labels[:-1]]]))[0]
            .detach()
        )
        probabilities.append(logits.softmax(-1)[range(len(row.labels)), row.labels])
    assert len({float(each[0]) for each in probabilities}) == 3
    assert model.score(TOY[-1:]) == pytest.approx([float((sum(probabilities) / 3).log().sum())], rel=1e-5)


@pytest.mark.parametrize("ensemble", [1, 2])
def test_features_and_glove_enter_the_model_and_survive_saving(tiny, tmp_path, ensemble):
    (tmp_path / "glove.txt").write_text("yak " + " ".join(str(at / 16) for at in range(16)) + "\n")
    features = {"checkpoint": tiny("gpt2")["checkpoint"]}
    model = make(LSTM | {"features": features, "glove": str(tmp_path / "glove.txt"), "ensemble": ensemble})
    (yak,) = model.tokenizer.source.ids(["yak"])
    for member in getattr(model.network, "members", [model.network]):
        assert member.encoder.embedding.weight[yak].tolist() == [at / 16 for at in range(16)]
    assert model.network.layer_weights() == pytest.approx([1 / 3] * 3)
    loaded = reloaded(fit(model), tmp_path / "model")
    assert texts(loaded, TOY) == [row.target for row in TOY]
    assert loaded.network.layer_weights() == model.network.layer_weights() != pytest.approx([1 / 3] * 3)
