"""The decoder-only Transformer against torch's own layers, and the loss on all tokens."""

import pytest
import torch
from torch import nn
from torch.nn import functional

import headstart
from headstart.models.layers import sinusoids
from headstart.tasks.example import Example
from headstart.tasks.task import Task
from headstart.training.objectives import Supervised
from headstart.training.settings import TrainSettings
from tests.toys import LSTM, TOY, TRANSFORMER, make, write_study

DECODER = TRANSFORMER | {"kind": "decoder", "layers": 2}


def reference_losses(module, ids):
    """Each token's loss after the first, from `nn.TransformerEncoderLayer` under a causal mask."""
    stack, inputs = module.decoder, torch.tensor(ids[:-1])
    hidden = stack.words(inputs) + sinusoids(torch.arange(len(inputs)), 32)
    for block in stack.blocks:
        layer, attention = nn.TransformerEncoderLayer(32, 4, 32, 0.0, norm_first=True), block.attention
        parts = attention.query, attention.key, attention.value
        layer.self_attn.in_proj_weight.data = torch.cat([each.weight for each in parts])
        layer.self_attn.in_proj_bias.data = torch.cat([each.bias for each in parts])
        layer.self_attn.out_proj, layer.norm1 = attention.output, attention.norm
        layer.norm2, layer.linear1, layer.linear2 = block.norm, block.up, block.down
        hidden = layer(hidden, nn.Transformer.generate_square_subsequent_mask(len(inputs)))
    logits = module.head(stack.norm(hidden))
    return functional.cross_entropy(logits, torch.tensor(ids[1:]), reduction="none").detach().numpy()


def training_loss(model, rows, loss_on):
    objective = Supervised(model, Task(), {"train": rows, "dev": rows}, TrainSettings(loss_on=loss_on))
    model.network.eval()
    return float(model.backward(next(objective.batches(0, 0)), "sum"))


def test_the_loss_is_that_of_a_causal_language_model():
    model = make(DECODER)
    rows = [Example("the yak has", "has yak", "flip"), Example("der", "Hund hat der")]
    sequences = ["<s> the yak has flip has yak </s>", "<s> der <s> Hund hat der </s>"]
    first, second = (
        reference_losses(model.network.module, [*map(model.tokenizer.target.words.index, each.split())])
        for each in sequences
    )
    assert training_loss(model, rows, "target") == pytest.approx(
        first[-3:].sum() + second[-4:].sum(), rel=1e-5
    )
    assert training_loss(model, rows, "all") == pytest.approx(first.sum() + second.sum(), rel=1e-5)


def test_a_pretrained_decoder_has_the_loss_that_transformers_gives_the_whole_row(tiny):
    model, rows = make(tiny("gpt2")), TOY[7:10]
    model.network.eval()
    expected = 0
    for row in model.tokenizer.encode(rows):
        ids = torch.tensor([[*row.source, row.start, *row.labels]])
        expected += model.network.module(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
    assert training_loss(model, rows, "all") == pytest.approx(expected, rel=1e-5)


def test_an_encoder_decoder_cannot_have_the_loss_on_all_tokens(tmp_path, tiny):
    for model in (LSTM, tiny("t5")):
        study = write_study(tmp_path, models={"m": model}, train={"loss_on": "all"})
        with pytest.raises(headstart.InputError, match=r"models\.m: .* is for decoder-only models"):
            headstart.run(study, tmp_path / "out")
