"""The structural probe, on trees that are planted in made-up states."""

import re

import numpy as np
import pytest
import torch
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
from scipy.spatial.distance import cdist

import headstart
from headstart import InputError
from headstart.evaluation.probe import _distances, _spanning_tree, next_word_uuas, probe_layers
from headstart.files.conllu import read_conllu
from headstart.tasks.dependencies import Dependencies
from headstart.tasks.example import Example
from headstart.tasks.loading import open_task

CONLLU = """# text = Yaks can't, sadly.
1\tYaks\t_\tNOUN\t_\t_\t2\t_\t_\t_
2-3\tcan't\t_\t_\t_\t_\t_\t_\t_\t_
2\tca\t_\tAUX\t_\t_\t0\t_\t_\t_
3\tn't\t_\tPART\t_\t_\t2\t_\t_\t_
3.1\teat\t_\tVERB\t_\t_\t_\t_\t_\t_
4\t,\t_\tPUNCT\t_\t_\t5\t_\t_\t_
5\tsadly\t_\tADV\t_\t_\t2\t_\t_\t_

"""


@pytest.mark.parametrize("size", [2, 3, 9, 30])
def test_distances_and_spanning_trees_are_those_of_scipy(size):
    random = np.random.default_rng(size)
    order, heads, points = random.permutation(size), [-1] * size, random.normal(size=(size, 4))
    for at, word in enumerate(order[1:], 1):
        heads[word] = int(order[random.integers(at)])
    tree = Dependencies(heads, frozenset(range(2, size, 4)))
    assert (
        _distances(tree).numpy() == shortest_path(np.equal.outer(heads, range(size)), directed=False)
    ).all()
    kept = np.array(tree.words)
    ends = minimum_spanning_tree(np.triu(cdist(points[kept], points[kept]))).nonzero()
    assert _spanning_tree(torch.from_numpy(points), tree) == set(
        zip(kept[ends[0]], kept[ends[1]], strict=True)
    )


def test_it_finds_a_planted_tree_and_none_in_noise():
    random, rows, states = np.random.default_rng(0), [], {}
    rotation = np.linalg.qr(random.normal(size=(24, 24)))[0]
    for number in range(400):
        order, heads, points = random.permutation(8), [-1] * 8, np.zeros((8, 8))
        for at, word in enumerate(order[1:], 1):  # each edge is a unit step along an axis of its own
            heads[word] = order[random.integers(at)]
            points[word] = points[heads[word]] + np.eye(8)[at]
        planted = np.hstack([points, random.normal(size=(8, 16))]) @ rotation
        states[str(number)] = np.float32([random.normal(size=(8, 24)), 100 * planted])
        rows.append((Example(str(number), ""), Dependencies(heads, frozenset())))
    splits = {"train": rows[:300], "held-out": rows[300:330], "test": rows[330:]}
    noise, planted = probe_layers(lambda examples: [states[each.source] for each in examples], splits)
    assert planted["test"] > 0.95
    assert noise["test"] == pytest.approx(7 / 28, abs=0.06)  # 7 of the 28 pairs are edges


def test_a_grammars_heads_are_content_words():
    tree = open_task("question-en").dependencies(
        row := Example("the yak that has eaten has amused my newt .", "")
    )
    assert list(tree.heads) == [1, 6, 4, 4, 1, 6, -1, 8, 6, 6]
    assert next_word_uuas([(row, tree)]) == 4 / 8


@pytest.mark.parametrize(
    "text",
    [
        CONLLU,
        CONLLU.replace("\n", "\r\n"),
        "\ufeff" + CONLLU.strip(),
        CONLLU.replace("PUNCT\t_\t_\t5\t_", "_\t_\t_\t5\tpunct"),
    ],
)
def test_conllu(tmp_path, text):
    (tmp_path / "a.conllu").write_bytes(text.encode())
    assert list(read_conllu(tmp_path / "a.conllu")) == [
        [("Yaks", False, 1), ("ca", False, -1), ("n't", False, 1), (",", True, 4), ("sadly", False, 1)]
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONLLU.replace("\t", " "), "line 2: CoNLL-U has ten columns"),
        (CONLLU.strip() + "\n" + CONLLU, "line 10: this word needs the ID 6"),
        (CONLLU.replace("\t0\t", "\t_\t"), "line 4: .* a number as its HEAD"),
        (CONLLU.replace("\t0\t", "\t1\t"), "line 8: the heads .* form no tree"),
        (CONLLU.replace("\t5\t", "\t9\t"), "line 8: the heads .* form no tree"),
    ],
)
def test_a_broken_treebank_is_refused(tmp_path, text, message):
    (tmp_path / "a.conllu").write_text(text)
    with pytest.raises(InputError, match=message):
        list(read_conllu(tmp_path / "a.conllu"))


@pytest.mark.parametrize(
    ("form", "sentences", "message"),
    [
        ("_", 25, "without its text"),
        ("як", 25, "100% of the treebank's words"),
        ("a", 24, "needs 25 .* has 24"),
    ],
)
def test_a_treebank_that_could_show_nothing_is_refused(tmp_path, tiny, form, sentences, message):
    text = re.sub(r"(?m)^(\d\t)\S+", rf"\g<1>{form}", CONLLU)
    (tmp_path / "a.conllu").write_text(text * sentences, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        headstart.probe(tiny("bert")["checkpoint"], tmp_path / "a.conllu")


def test_a_checkpoint_on_a_treebank(tmp_path, tiny, cli):
    (tmp_path / "a.conllu").write_text(CONLLU * 25)
    found = headstart.probe(tiny("gpt2")["checkpoint"], tmp_path / "a.conllu")
    baseline = found[(found["metric"] == "uuas_next_word") & (found["split"] == "test")]
    assert baseline[["layer", "value", "n"]].values.tolist() == [[layer, 2 / 3, 15] for layer in range(3)]
    assert set(found.query("weights == 'untrained'")["metric"]) == {"uuas_random", "uuas_next_word"}
    status, printed, table = cli("probe", tiny("gpt2")["checkpoint"], tmp_path / "a.conllu")
    assert "random weights" in table
    assert "before fine-tuning" not in table
    assert (status, len(printed.splitlines())) == (0, 1 + len(found))
