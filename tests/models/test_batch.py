import random

import pytest
import torch

from headstart.models.batch import Batch, Encoded
from headstart.models.search import Beams
from headstart.training.optimizer import Optimizer
from headstart.training.settings import TrainSettings
from tests.toys import CPU, LSTM, TOY, TRANSFORMER, make


@pytest.mark.parametrize("seed", range(5))
def test_selected_rows_are_those_of_the_lists(seed):
    chance = random.Random(seed)

    def ids(least):
        return [chance.randrange(1, 99) for _ in range(chance.randrange(least, 6))]

    rows = [Encoded(ids(0), chance.randrange(1, 99), ids(1)) for _ in TOY]
    chosen = chance.choices(range(len(TOY)), k=7)
    batch, expected = Batch.of(TOY, rows).select(chosen), [rows[at] for at in chosen]
    assert list(batch) == [TOY[at] for at in chosen]
    assert batch.source.tolist() == [row.source for row in expected]
    assert batch.inputs.tolist() == [[row.start, *row.labels[:-1]] for row in expected]
    for side in ("left", "right"):
        padded = torch.nn.utils.rnn.pad_sequence(
            [torch.tensor(row.labels) for row in expected], True, 0, side
        )
        assert batch.labels.padded(CPU, left=side == "left")[0].equal(padded)
        assert batch.labels.unpad(padded, left=side == "left").equal(batch.labels.ids)


@pytest.mark.parametrize(
    "settings",
    [
        LSTM | {"bidirectional": True},
        LSTM | {"kind": "gru", "attend": "before", "attention": "location", "teacher_forcing": 0.0},
        LSTM | {"copying": True, "ensemble": 2},
        TRANSFORMER | {"positions": "learned"},
        {"kind": "tree", "hidden_size": 8},
        "t5",
        "bart",
    ],
)
def test_a_training_step_and_a_beam_step_read_nothing_from_the_device(tiny, settings):
    """A tensor on torch's meta device has no values to read, and cannot be mixed with one on the CPU."""
    model = make(tiny(settings) if isinstance(settings, str) else settings)
    batch, meta = model.encode(TOY[:3]), torch.device("meta")
    model.network.to(meta)
    assert Optimizer(model, TrainSettings(), 0, 1).step(batch, 0).device == meta
    with torch.no_grad(), model.network.eval().computing():
        beams = Beams(
            model.network.start(batch), batch.inputs.padded(meta)[0][:, :1], 2, model.tokenizer.end_ids
        )
        for _ in range(2):
            beams.keep(torch.arange(6, device=meta), beams.step())
    assert (beams.ids.shape, beams.ids.device) == ((3, 2, 2), meta)
