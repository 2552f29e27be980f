import pytest
import torch

from headstart.evaluation.progress import Monitor
from headstart.infra.errors import HeadstartError
from headstart.models.hardware import tuned
from headstart.models.weights import read_tensors, write_tensors
from headstart.tasks.example import Example
from headstart.tasks.task import Judgement, Task
from headstart.training.curve import CurveFile
from headstart.training.loop import Trainer
from headstart.training.objectives import Supervised
from headstart.training.settings import TrainSettings
from tests.toys import CPU, LSTM, TOY, make

DEV, TEST = Example("the", "the", "copy"), Example("yak", "yak", "copy", rivals={"twice": "yak yak"})


class Scripted(Task):
    """Dev scores as given. Test scores say the opposite, to catch a selection that looks at them."""

    def __init__(self, scores):
        self.scores, self.last = iter(scores), None

    def judge(self, example, prediction):
        if example == DEV:
            self.last = next(self.scores)
        return Judgement({"exact_match": self.last if example == DEV else 1 - self.last}, "")


def trainer(folder, model, scores, **settings):
    settings = TrainSettings(**{"max_steps": 2 * len(scores), "eval_every": 2} | settings)
    objective = Supervised(model, Scripted(scores), {"train": TOY, "dev": [DEV], "test": [TEST]}, settings)
    return Trainer(
        model, objective, settings, 0, folder / "kept", CurveFile(folder / "curve.csv"), Monitor("run")
    )


@pytest.mark.parametrize(
    ("settings", "selected", "stopped"),
    [
        ({}, 10, 12),
        ({"patience": 2}, 6, 8),
        ({"patience": 2, "ties": "earliest"}, 4, 8),
        ({"patience": 1, "min_steps": 7}, 6, 8),
        ({"select_by": "last"}, 12, 12),
        ({"keep_checkpoint": True}, 10, 12),
    ],
)
def test_selection_and_early_stopping_follow_dev(tmp_path, settings, selected, stopped):
    model, weights = make(LSTM), {}

    def remember(step):
        weights[step] = model.network.head.weight.detach().clone()
        assert len(list(tmp_path.glob("kept/*"))) == (2 if step > 2 else 0)

    run = trainer(tmp_path, model, [0.2, 0.5, 0.5, 0.1, 0.9, 0.3], **settings)
    run.train(remember)
    assert (run.state.selected, run.state.step) == (selected, stopped)
    assert [step for step, each in weights.items() if torch.equal(each, model.network.head.weight)] == [
        selected
    ]


def test_the_lowest_dev_loss_can_select(tmp_path):
    model, losses = make(LSTM), {}
    run = trainer(tmp_path, model, [0.1 * at for at in range(8)], select_by="loss", learning_rate=0.3)
    run.train(lambda step: losses.update({step: -model.score([DEV])[0] / 2}))  # one word and the end token
    curve = {
        point.step: point.value
        for point in CurveFile(tmp_path / "curve.csv").read()
        if point[1:3] == ("dev", "loss")
    }
    assert curve == pytest.approx({step: losses[step] for step in range(2, 17, 2)})
    assert run.state.selected == min(curve, key=curve.get) != 16


def test_evaluations_can_be_spaced_logarithmically(tmp_path):
    trainer(tmp_path, make(LSTM), [0.5] * 7, eval_every="log", max_steps=60).train()
    assert sorted({point.step for point in CurveFile(tmp_path / "curve.csv").read()}) == [
        1,
        2,
        5,
        10,
        20,
        50,
        60,
    ]


@pytest.mark.parametrize(
    ("step", "value", "message"),
    [
        (3, torch.nan, "gradient is not finite at step 4"),
        (4, torch.nan, "not finite after step 4"),
        (4, 3e38, "not finite after step 4"),
    ],
)
def test_a_model_that_diverges_fails_even_in_its_last_update_and_keeps_its_checkpoint(
    tmp_path, step, value, message
):
    model = make(LSTM)

    def break_it(done):
        if done == step:
            model.network.head.bias.data.fill_(-value)[0] = value

    with pytest.raises(HeadstartError, match=message):
        trainer(tmp_path, model, [0.5, 0.5]).train(break_it)
    assert trainer(tmp_path, model, [0.5, 0.5]).state.step == 2
    assert model.network.head.bias.abs().max() < 10


def test_an_evaluation_writes_only_its_own_points(tmp_path):
    """Rewriting the curves, or keeping them in the checkpoint, would take time in the square of their length."""
    sizes, files = {}, set()

    def measure(step):
        if step > 10:
            sizes[step] = (tmp_path / "kept/last.safetensors").stat().st_size
            files.add((tmp_path / "curve.csv").stat().st_ino)

    trainer(tmp_path, make(LSTM), [0.5] * 40).train(measure)
    assert max(sizes.values()) - min(sizes.values()) <= 16
    assert len(files) == 1


def test_points_after_the_checkpoint_are_dropped_and_lost_ones_are_named(tmp_path):
    with pytest.raises(ZeroDivisionError):
        trainer(tmp_path, make(LSTM), [0.5, 0.5]).train(lambda step: 1 / (3 - step))
    whole = (curve := tmp_path / "curve.csv").read_bytes()
    curve.write_bytes(whole + b"4,dev,exact_ma")
    trainer(tmp_path, make(LSTM), [0.5, 0.5])
    assert curve.read_bytes() == whole
    curve.write_bytes(b"".join(whole.splitlines(keepends=True)[:-1]))
    with pytest.raises(HeadstartError, match=r"curve\.csv is damaged"):
        trainer(tmp_path, make(LSTM), [0.5, 0.5])


def test_a_run_leaves_the_process_as_it_found_it():
    def subnormals():
        return int((torch.full((200_000,), 1e-30) * 1e-10).count_nonzero())

    before = torch.get_num_threads(), torch.get_rng_state().tolist(), subnormals()
    with tuned(CPU, 2):
        torch.rand(1)
        assert (torch.get_num_threads(), subnormals()) == (2, 0)
    assert (torch.get_num_threads(), torch.get_rng_state().tolist(), subnormals()) == before


@pytest.mark.parametrize(("patience", "ending"), [(None, " left"), (1, " left unless it stops early")])
def test_the_time_estimate_mentions_early_stopping(tmp_path, capsys, monkeypatch, patience, ending):
    monkeypatch.setattr("headstart.infra.progress._SECONDS_BETWEEN_LINES", 0)
    trainer(tmp_path, make(LSTM), [0.5], patience=patience).train()
    (estimate,) = (line for line in capsys.readouterr().err.splitlines() if line.startswith("run: 1 of 2"))
    assert estimate.endswith(ending)


def test_the_same_weights_are_saved_as_the_same_bytes(tmp_path):
    for at in range(12):
        write_tensors(tmp_path / str(at), {"größe": torch.ones(3), "b": torch.zeros(2)}, {"step": "é"})
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1
    assert read_tensors(tmp_path / "0")[1] == {"step": "é"}
