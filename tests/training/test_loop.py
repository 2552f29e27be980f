import pytest
import torch

from headstart.infra.errors import HeadstartError
from headstart.infra.executors import Stop
from headstart.tasks.example import Example
from headstart.tasks.task import Judgement, Task
from headstart.training.hardware import tuned
from headstart.training.loop import Trainer, Watcher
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


def trainer(folder, model, scores, on_evaluation=lambda state: None, **settings):
    settings = TrainSettings(max_steps=2 * len(scores), eval_every=2, **settings)
    watcher = Watcher("run", Stop(), on_evaluation=on_evaluation)
    return Trainer(
        model, Scripted(scores), {"train": TOY, "dev": [DEV], "test": [TEST]}, settings, 0, folder, watcher
    )


@pytest.mark.parametrize(
    ("settings", "selected", "stopped"),
    [
        ({}, 12, 12),
        ({"patience": 2}, 6, 8),
        ({"patience": 2, "ties": "earliest"}, 4, 8),
        ({"patience": 1, "min_steps": 9}, 6, 10),
    ],
)
def test_selection_and_early_stopping_follow_dev(tmp_path, settings, selected, stopped):
    model, weights = make(LSTM), {}

    def remember(state):
        weights[state.step] = model.network.head.weight.detach().clone()
        assert len(list(tmp_path.iterdir())) == 2

    run = trainer(tmp_path, model, [0.2, 0.5, 0.5, 0.1, 0.3, 0.9], remember, **settings)
    run.train()
    assert (run.state.selected, run.state.step) == (selected, stopped)
    assert [step for step, each in weights.items() if torch.equal(each, model.network.head.weight)] == [
        selected
    ]


def test_forced_choice_scores_the_target_and_its_rival(tmp_path):
    model = make(LSTM)
    run = trainer(tmp_path, model, [0.5])
    run.train()
    own, rival = model.score([TEST, Example("yak", "yak yak", "copy")])
    assert run.predictions("test")[0].log_probs == pytest.approx({"target": own, "twice": rival})
    assert run.predictions("dev")[0].log_probs == {}


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_checkpoint(tmp_path):
    model = make(LSTM)
    with pytest.raises(HeadstartError, match="not finite at step 3"):
        trainer(
            tmp_path, model, [0.5, 0.5], lambda state: model.network.head.bias.data.fill_(torch.nan)
        ).train()
    assert trainer(tmp_path, model, [0.5, 0.5]).state.step == 2
    assert model.network.head.bias.isfinite().all()


def test_a_run_leaves_the_process_as_it_found_it():
    def subnormals():
        return int((torch.full((200_000,), 1e-30) * 1e-10).count_nonzero())

    before = torch.get_num_threads(), torch.get_rng_state().tolist(), subnormals()
    with tuned(CPU, 2):
        torch.rand(1)
        assert (torch.get_num_threads(), subnormals()) == (2, 0)
    assert (torch.get_num_threads(), torch.get_rng_state().tolist(), subnormals()) == before
