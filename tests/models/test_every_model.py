"""The suite that every kind of model passes."""

import dataclasses

import pytest
import torch

from headstart.models.hooks import recording
from headstart.testing import KindTests, build
from headstart.training.optimizer import Optimizer
from headstart.training.settings import TrainSettings
from tests.checkpoints import ENCODER_DECODERS
from tests.toys import LSTM, TOY, TRANSFORMER, gradients, kind_of, texts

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
    "transformer-deep": TRANSFORMER
    | {"layers": 2, "positions": "learned", "beam_size": 2, "norm": "post", "weight_init": "xavier"},
    "decoder": TRANSFORMER | {"kind": "decoder", "layers": 2, "positions": "learned"},
    "tree": {"kind": "tree", "hidden_size": 32},
    "tree-right-branching": {"kind": "tree", "hidden_size": 32, "trees": "right-branching"},
}


class TestEveryKind(KindTests):
    @pytest.fixture(scope="class", params=[*SCRATCH, *ENCODER_DECODERS, "pegasus", "gpt2"])
    @classmethod
    def kind(cls, request, tiny):
        return kind_of(SCRATCH.get(request.param) or tiny(request.param))

    def test_each_loss_follows_its_formula(self, kind):
        model = build(kind)
        model.network.eval()
        members = getattr(model.network, "members", [model.network])
        losses = -torch.tensor(
            [dataclasses.replace(model, network=each).score(TOY) for each in members]
        ).mean(0)
        lengths = torch.tensor([len(row.labels) for row in model.tokenizer.encode(TOY)])
        expected = {
            "token": losses.sum() / lengths.sum(),
            "sequence": (losses / lengths).mean(),
            "sum": losses.sum(),
        }
        torch.testing.assert_close(
            {name: model.backward(TOY, name) for name in expected}, expected, rtol=1e-5, atol=0
        )

    def test_a_hook_fires_on_every_module_with_weights(self, kind):
        model = build(kind)
        batch, silent = model.encode(TOY[-2:]), set()
        for name, module in self._with_weights(model).items():
            with recording([module]) as calls:
                model.score(batch)
            silent |= set() if calls else {name.rpartition(".")[2]}
        assert silent <= {"shared"}  # transformers only keeps the tied embeddings there

    def test_building_leaves_torchs_random_state_alone(self, kind):
        before = torch.get_rng_state()
        build(kind)
        assert torch.equal(torch.get_rng_state(), before)

    def test_the_first_update_has_dropout(self, kind):
        if kind.settings.kind == "tree":
            pytest.skip("the tree model has no dropout")
        model = build(kind)
        loss, _ = Optimizer(model, TrainSettings(learning_rate=1e-12), 0, 1).step(TOY, 0).tolist()
        model.network.eval()
        assert loss != pytest.approx(float(model.backward(TOY)), rel=1e-6)

    def test_fp32_is_not_lowered_by_the_callers_settings(self, kind):
        network = build(kind).network
        torch.set_float32_matmul_precision("medium")
        try:
            with network.computing():
                kernels = torch.backends.cuda.matmul, torch.backends.cudnn.rnn, torch.backends.mkldnn.matmul
                assert [each.fp32_precision for each in kernels] == ["ieee"] * 3
            assert torch.get_float32_matmul_precision() == "medium"
        finally:
            torch.set_float32_matmul_precision("highest")

    def test_bf16_stays_near_fp32(self, trained):
        if not trained.network.supports_bf16:
            pytest.skip("this kind always runs in fp32")
        trained.network.eval()
        wrong = [dataclasses.replace(row, target="yak Hund") for row in TOY]

        def loss_and_gradient():
            return float(trained.backward(wrong)), torch.cat(
                [each.flatten() for each in gradients(trained).values()]
            )

        exact, expected = loss_and_gradient()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(trained.network, "precision", torch.bfloat16)
            rounded, found = loss_and_gradient()
            assert sum(text != row.target for text, row in zip(texts(trained, TOY), TOY, strict=True)) <= 2
        assert exact != rounded == pytest.approx(exact, rel=0.02)
        assert torch.cosine_similarity(found, expected, dim=0) > 0.98
