"""The tree regulariser, against a plain loop over spans."""

import math

import pytest
import torch

from headstart import InputError
from headstart.tasks.example import Example
from headstart.tasks.loading import open_task
from headstart.testing import build
from headstart.training.settings import TrainSettings
from headstart.training.tree_loss import TreeLoss
from tests.toys import TRANSFORMER, kind_of

TREES = {
    "the yak has eaten .": ((("the", "yak"), ("has", "eaten")), "."),
    "the newt the yaks has eaten": (("the", ("newt", ("the", "yaks"))), ("has", "eaten")),
    "the yak": ("the", "yak"),
}
ROWS = [Example(source, source, "copy") for source in TREES]
DEEP = TRANSFORMER | {"layers": 4}
AFTER_HEADS = {
    "transformer": "encoder.blocks.2.attention.output",
    "decoder": "decoder.blocks.2.attention.output",
    "t5": "encoder.block.1.layer.0.SelfAttention.o",
    "bart": "model.encoder.layers.1.self_attn.out_proj",
    "gpt2": "transformer.h.1.attn.c_proj",
    "llama": "model.layers.1.self_attn.o_proj",
}


def leaves(tree):
    return [tree] if isinstance(tree, str) else leaves(tree[0]) + leaves(tree[1])


def plain_losses(vectors, tree, i=0):
    """`vectors[-1]` is that of the token before the sentence."""

    def apart(a, b):
        a, b = (torch.nn.functional.normalize(vectors[at], dim=0) for at in (a, b))
        return (b - (a @ b) * a).norm()

    if (j := i + len(leaves(tree)) - 1) < i + 2:
        return []
    scores = torch.stack([5 * (apart(i - 1, k) + apart(k, k + 1) + apart(k, j)) for k in range(i, j)])
    left = len(leaves(tree[0]))
    below = plain_losses(vectors, tree[0], i) + plain_losses(vectors, tree[1], i + left)
    return [scores.logsumexp(0) - scores[left - 1], *below]


@pytest.mark.parametrize("name", AFTER_HEADS)
def test_the_gradient_is_that_of_a_plain_loop_over_spans(tiny, name):
    model = build(kind_of(DEEP | {"kind": name} if name in ("transformer", "decoder") else tiny(name)))
    network, seen, losses = model.network.eval(), [], []
    layer = network.own_module().get_submodule(AFTER_HEADS[name])
    with layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0])):
        for row in ROWS:
            network(model.encode([row]))
            heads, spans = seen.pop().chunk(2, -1)[0], model.tokenizer.word_spans(row)
            before = heads[spans[0].start - 1] if spans[0].start else 0 * heads[0]
            losses += plain_losses([*(heads[span.stop - 1] for span in spans), before], TREES[row.source])
    weights = list(network.parameters())
    expected = torch.autograd.grad(0.5 * sum(losses) / len(losses), weights, allow_unused=True)
    assert len(losses) == 5
    for size in (None, 1):
        network.zero_grad()
        settings = TrainSettings(tree_loss=0.5, micro_batch_size=size)
        TreeLoss(model, lambda row: TREES[row.source], settings).backward(ROWS)
        for weight, gradient in zip(weights, expected, strict=True):
            found, wanted = (0 * weight if each is None else each for each in (weight.grad, gradient))
            torch.testing.assert_close(found, wanted, atol=2e-4, rtol=1e-2)
    assert math.fsum(each.abs().sum() for each in expected if each is not None) > 1


def test_the_control_reads_no_parse():
    def gradient(tree_of, source):
        model = build(kind_of(DEEP))
        model.network.eval()
        TreeLoss(model, tree_of, TrainSettings(tree_loss=1, tree_source=source)).backward(ROWS[:1])
        return model.network.own_module().encoder.words.weight.grad

    chain = ("the", ("yak", ("has", ("eaten", "."))))
    assert gradient(None, "right-branching").equal(gradient(lambda row: chain, "parsed"))


@pytest.mark.parametrize(
    ("task", "tree"),
    [
        ("question-de", ((("der", "Molch"), ("kann", (("den", "Esel"), "verwirren"))), ".")),
        ("passive-en", ((((("the", "yak"), ("near", ("my", "newt")))), ("amused", ("the", "newt"))), ".")),
    ],
)
def test_every_grammar_gives_a_binary_tree(task, tree):
    assert open_task(task).source_tree(Example(" ".join(leaves(tree)), "")) == tree


def test_a_model_without_heads_is_refused(tiny):
    with pytest.raises(InputError, match="needs attention heads"):
        TreeLoss(build(kind_of(tiny("mamba"))), None, TrainSettings(tree_loss=1))
