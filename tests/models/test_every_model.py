"""The suite that every kind of model passes."""

import dataclasses
import random

import pytest
import torch

from headstart.models.factory import load_model, save_model
from headstart.training.optimizer import Optimizer
from headstart.training.settings import TrainSettings
from tests.checkpoints import ENCODER_DECODERS
from tests.toys import CPU, LSTM, TOY, TRANSFORMER, fit, gradients, make, texts

SCRATCH = {
    "lstm": LSTM,
    "lstm-none-deep": LSTM | {"attention": "none", "layers": 2},
    "lstm-blog": LSTM | {"attention": "bilinear", "attend": "before", "bidirectional": True, "beam_size": 3},
    "gru-location": LSTM
    | {"kind": "gru", "attention": "location", "attend": "before", "teacher_forcing": 0.5},
    "gru-bridge": LSTM | {"kind": "gru", "bidirectional": True, "layers": 2, "decoder_size": 20},
    "lstm-copying": LSTM | {"copying": True, "attend": "before", "teacher_forcing": 0.5},
    "lstm-ensemble": LSTM | {"copying": True, "ensemble": 2, "beam_size": 2, "constrained": True},
    "transformer": TRANSFORMER,
    "transformer-deep": TRANSFORMER | {"layers": 2, "positions": "learned", "beam_size": 2},
}


@pytest.fixture(scope="module", params=[*SCRATCH, *ENCODER_DECODERS, "pegasus", "gpt2"])
def settings(request, tiny):
    return SCRATCH.get(request.param) or tiny(request.param)


@pytest.fixture(scope="module")
def trained(settings):
    return fit(make(settings))


def test_learns_a_toy_task_in_two_languages(trained):
    assert texts(trained, TOY) == [row.target for row in TOY]
    assert not any(output.truncated for output in trained.generate(TOY))


def test_saves_and_loads(trained, tmp_path):
    save_model(trained, 0, tmp_path)
    loaded = load_model(tmp_path, CPU)
    assert loaded.score(TOY) == trained.score(TOY)
    assert texts(loaded, TOY) == texts(trained, TOY)


def test_batched_equals_single(settings):
    model, rows = make(settings), TOY[::3]
    assert texts(model, rows) == [texts(model, [row])[0] for row in rows]
    assert model.score(rows) == pytest.approx([model.score([row])[0] for row in rows], rel=1e-4)


def test_predictions_ignore_targets_order_and_batch_size(trained):
    shuffled = random.Random(0).sample(TOY, len(TOY))
    scrambled = [
        dataclasses.replace(row, target=other.target) for row, other in zip(shuffled, TOY, strict=True)
    ]
    blank = [dataclasses.replace(row, target="") for row in shuffled]
    assert (
        texts(trained, scrambled, batch_size=7) == texts(trained, blank) == [row.target for row in shuffled]
    )


def test_prefers_the_right_target(trained):
    wrong = [dataclasses.replace(row, target=f"{row.target} yak") for row in TOY]
    assert all(
        0 > right > other for right, other in zip(trained.score(TOY), trained.score(wrong), strict=True)
    )


@pytest.mark.parametrize("reduction", ["token", "sequence", "sum"])
def test_micro_batches_add_up_to_the_whole(settings, reduction):
    model = make(settings)
    model.network.eval()
    whole, expected = model.backward(TOY, reduction, len(TOY)), gradients(model)
    assert model.backward(TOY, reduction, 7) == pytest.approx(whole, rel=1e-5)
    torch.testing.assert_close(gradients(model), expected, rtol=1e-3, atol=1e-5 * whole)

    members = getattr(model.network, "members", [model.network])
    losses = -torch.tensor([dataclasses.replace(model, network=each).score(TOY) for each in members]).mean(0)
    lengths = [len(row.labels) for row in model.codec.encode(TOY)]
    by_formula = {
        "token": sum(losses) / sum(lengths),
        "sequence": sum(loss / length for loss, length in zip(losses, lengths, strict=True)) / len(TOY),
        "sum": sum(losses),
    }
    assert whole == pytest.approx(float(by_formula[reduction]), rel=1e-5)


def test_the_seed_alone_decides_random_weights(settings):
    if settings["kind"] == "pretrained":
        settings = settings | {"weights": "random"}
    before = torch.get_rng_state()
    first, again, other = (make(settings, seed=seed).score(TOY[:2]) for seed in (1, 1, 2))
    assert first == again != other
    assert torch.equal(torch.get_rng_state(), before)


def test_the_first_update_has_dropout(settings):
    model = make(settings)
    loss = Optimizer(model, TrainSettings(learning_rate=1e-12), 0, 1).step(TOY, 0)
    model.network.eval()
    assert loss != pytest.approx(model.backward(TOY), rel=1e-6)


def test_an_output_at_the_limit_is_marked(trained):
    (output,) = dataclasses.replace(trained, limit=2).generate([TOY[-1]])
    assert output.truncated
    assert output.text != TOY[-1].target


def test_bf16_stays_near_fp32(trained):
    if not trained.network.lowers_precision:
        pytest.skip("recurrent models always run in fp32")
    trained.network.eval()
    wrong = [dataclasses.replace(row, target="yak Hund") for row in TOY]
    exact, expected = (
        trained.backward(wrong),
        torch.cat([each.flatten() for each in gradients(trained).values()]),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trained.network, "precision", torch.bfloat16)
        rounded = trained.backward(wrong)
        found = torch.cat([each.flatten() for each in gradients(trained).values()])
        assert (
            sum(text == row.target for text, row in zip(texts(trained, TOY), TOY, strict=True))
            >= len(TOY) - 2
        )
    assert exact != rounded == pytest.approx(exact, rel=0.02)
    assert torch.cosine_similarity(found, expected, dim=0) > 0.98
