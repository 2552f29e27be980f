import dataclasses

import pytest
import torch

import headstart
from headstart import InputError
from headstart.tasks.example import Example
from tests.toys import make, write_study

TREE = {"kind": "tree", "hidden_size": 8}
ROWS = [
    Example("a b c", "c a b", "go", trees=((("a", "b"), "c"), ("c", ("a", "b")))),
    Example("b c a b", "a b c c", "go", trees=((("b", "c"), ("a", "b")), ((("a", "b"), "c"), "c"))),
    Example("c", "b", "go", trees=("c", "b")),
]


def log_probability(model, source, target):
    """The published equations, one node at a time."""
    network, tokenizer = model.network, model.tokenizer

    def encode(tree):
        if isinstance(tree, str):
            return network.embedding.weight[tokenizer.source.ids([tree])[0]]
        left, right = map(encode, tree)
        rl, rr, zl, zr, z = network.composition.gates(torch.cat([left, right])).sigmoid().view(5, -1)
        return (
            zl * left
            + zr * right
            + z * network.composition.candidate(torch.cat([rl * left, rr * right])).tanh()
        )

    def decode(tree, state):
        if isinstance(tree, str):
            logits = network.head(state)
            logits[list(tokenizer.end_ids)] = -torch.inf
            return logits.log_softmax(0)[tokenizer.target.ids([tree])[0]]
        cells = network.left, network.right
        return sum(
            decode(child, cell(torch.zeros(1), state)) for child, cell in zip(tree, cells, strict=True)
        )

    return decode(target, encode((source, "go"))).item()


def test_a_batch_equals_the_equations_node_by_node():
    model = make(TREE, ROWS)
    assert model.score(ROWS) == pytest.approx([log_probability(model, *row.trees) for row in ROWS], rel=1e-5)


def test_the_control_branches_to_the_right_and_needs_no_trees():
    model = make(TREE | {"trees": "right-branching"}, ROWS)
    expected = log_probability(model, ("b", ("c", ("a", "b"))), ("a", ("b", ("c", "c"))))
    assert model.score([dataclasses.replace(ROWS[1], trees=None)]) == pytest.approx([expected], rel=1e-5)


def test_every_table_says_what_it_is_given(tmp_path, cli):
    models = {"tree": TREE, "control": TREE | {"trees": "right-branching"}}
    results = headstart.run(
        write_study(tmp_path, models=models, train={"max_steps": 2}), out := tmp_path / "out"
    )
    assert set(results.frame("comparisons")["against"]) == {"control"}
    for text in (str(results), *(path.read_text() for path in out.glob("tables/*"))):
        assert "is given the target's tree shape" in text
    (tmp_path / "new.tsv").write_text("the yak has eaten . quest\thas the yak eaten ?\n")
    assert "is given the target's tree shape" in cli("evaluate", out / "runs/q/tree", tmp_path / "new.tsv")[1]
    with pytest.raises(InputError, match="cannot answer a source alone"):
        headstart.predict(out / "runs/q/tree", ["the yak has eaten ."])


def test_a_task_without_trees_is_refused(tmp_path):
    study = write_study(tmp_path, models={"m": TREE})
    with pytest.raises(InputError, match="needs parse trees, and the task 'passive-en' has none"):
        headstart.run(study, tmp_path / "out", overrides={"tasks.q.use": "passive-en"})
