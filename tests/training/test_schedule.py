from itertools import islice

import pytest
import torch
from transformers import get_linear_schedule_with_warmup

from headstart.training.optimizer import Optimizer
from headstart.training.schedule import batches, learning_rate
from headstart.training.settings import TrainSettings
from tests.toys import LSTM, TOY, make

LENGTHS = [len(row.target.split()) for row in TOY]


def test_linear_decay_is_the_trainers():
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=5e-5)
    schedule = get_linear_schedule_with_warmup(optimizer, 0, 10)
    for done in range(10):
        assert learning_rate(TrainSettings(learning_rate=5e-5), done, 10) == pytest.approx(
            schedule.get_last_lr()[0]
        )
        optimizer.step()
        schedule.step()


def test_a_run_can_end_before_its_schedule():
    settings = TrainSettings(learning_rate=1, schedule_steps=10, max_steps=4)
    assert [learning_rate(settings, done, 4) for done in range(4)] == pytest.approx([1, 0.9, 0.8, 0.7])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"max_steps": 11}, "set max_steps to 10 or fewer"),
        ({"epochs": 1}, "set max_steps to 10 or fewer"),
        ({"max_steps": 5, "schedule": "constant"}, "remove schedule_steps"),
    ],
)
def test_a_schedule_that_does_not_cover_the_run_is_refused(given, message):
    with pytest.raises(ValueError, match=message):
        TrainSettings(schedule_steps=10, **given)


@pytest.mark.parametrize("step", [1, 400, 800, 801, 5000])
def test_noam_is_the_blogs(step):
    settings = TrainSettings(schedule="noam", warmup_steps=800, learning_rate=0.0025)
    assert learning_rate(settings, step - 1, 9999) == pytest.approx(
        200**-0.5 * min(step**-0.5, step * 800**-1.5)
    )


def test_constant_after_a_warmup():
    settings = TrainSettings(schedule="constant", warmup_steps=2, learning_rate=1)
    assert [learning_rate(settings, done, 4) for done in range(4)] == [0.5, 1, 1, 1]


@pytest.mark.parametrize(
    ("given", "steps"),
    [({}, 782), ({"epochs": 10}, 7820), ({"max_steps": 900}, 900), ({"epochs": 1, "max_steps": 900}, 782)],
)
def test_the_length_of_a_run(given, steps):
    assert TrainSettings(batch_size=128, **given).total_steps(100_000) == steps


@pytest.mark.parametrize("batching", ["random", "length"])
def test_an_epoch_shows_each_row_once_and_any_step_can_be_resumed(batching):
    settings = TrainSettings(batch_size=6, batching=batching)
    stream = list(islice(batches(LENGTHS, settings, 1, 0), 12))
    for epoch in (stream[:4], stream[4:8]):
        assert sorted(row for batch in epoch for row in batch) == list(range(len(TOY)))
    assert stream[:4] != stream[4:8]
    assert stream != list(islice(batches(LENGTHS, settings, 2, 0), 12))
    for done in range(9):
        assert list(islice(batches(LENGTHS, settings, 1, done), 3)) == stream[done : done + 3]


@pytest.mark.parametrize(
    ("name", "kind"), [("adamw", torch.optim.AdamW), ("adam", torch.optim.Adam), ("sgd", torch.optim.SGD)]
)
def test_updates_equal_a_plain_torch_loop(name, kind):
    ours, plain = (make(LSTM | {"target_dropout": 0, "attention": "none"}) for _ in range(2))
    settings = TrainSettings(
        optimizer=name, learning_rate=0.01, schedule="constant", clip_norm=0.05, micro_batch_size=7
    )
    optimizer, reference = (
        Optimizer(ours, settings, 0, 3),
        kind(plain.network.parameters(), lr=0.01, weight_decay=0),
    )
    rows = plain.encode(TOY)
    for step in range(3):
        optimizer.step(TOY, step)
        reference.zero_grad()
        (plain.network.losses(rows).sum() / len(rows.labels.ids)).backward()
        assert torch.nn.utils.clip_grad_norm_(plain.network.parameters(), 0.05) > 0.05
        reference.step()
    torch.testing.assert_close(ours.network.tensors(), plain.network.tensors(), rtol=1e-4, atol=1e-4)
