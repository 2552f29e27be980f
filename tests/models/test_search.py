from itertools import product

import pytest
import torch

from headstart.models.batch import Batch
from headstart.models.search import beam
from headstart.tasks.example import Example
from tests.toys import CPU, LSTM, TOY, TRANSFORMER, fit, make, texts

ROWS = [
    Example("x y", "a b a"),
    Example("x y", "b b"),
    Example("x y", "b a"),
    Example("y", "a"),
    Example("y", "b b a"),
]


@pytest.mark.parametrize("settings", [LSTM, LSTM | {"attend": "before"}, TRANSFORMER])
@pytest.mark.parametrize("steps", [12, 30])
def test_a_wide_beam_equals_exhaustive_search(settings, steps):
    model = fit(make(settings | {"beam_size": 1300, "max_output_tokens": 4}, ROWS), ROWS, steps)
    model.network.eval()
    end, others = 3, [0, 1, 2, 4, 5]
    # Every output that ends in time, and every one that is cut at the limit.
    candidates = [[*ids, end] for length in range(4) for ids in product(others, repeat=length)]
    candidates += map(list, product(others, repeat=4))
    for example, found in zip(ROWS[2:4], texts(model, ROWS[2:4]), strict=True):
        (row,) = model.tokenizer.encode([example])
        with torch.no_grad(), model.network.computing():
            losses = model.network.losses(
                Batch.of([example] * len(candidates), [row._replace(labels=ids) for ids in candidates])
            )
        assert found == model.tokenizer.decode(
            [token for token in candidates[losses.argmin()] if token != end]
        )


@pytest.mark.parametrize("family", ["lstm", "t5", "bart", "pegasus", "gpt2"])
def test_a_beam_of_one_is_greedy(tiny, family):
    model = fit(make(LSTM if family == "lstm" else tiny(family)), steps=15)
    expected, rows = texts(model, TOY), model.encode(TOY)
    prefixes = rows.inputs.padded(CPU)[0][:, : model.tokenizer.forced + 1]
    with torch.no_grad(), model.network.computing():
        found = beam(model.network.start(rows), prefixes, 1, model.tokenizer.end_ids, model.limit)
    assert [model.tokenizer.decode(output.ids) for output in found] == expected
