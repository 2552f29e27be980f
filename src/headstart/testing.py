"""The tests that every kind of neural model passes. Run them on your own with pytest:

    from headstart.testing import KindTests

    class TestMine(KindTests):
        settings = {"kind": "nets.py:MyKind", "hidden_size": 32}

`settings` is a `[models.NAME]` table, with paths relative to the test's file. Choose a small model.
"""

import dataclasses
import random
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from pathlib import Path
from typing import Any, ClassVar

import pytest

from headstart.api.loading import LoadedModel
from headstart.evaluation.progress import Monitor
from headstart.infra.errors import InputError
from headstart.infra.executors import Interrupted
from headstart.models.hardware import choose_device
from headstart.models.hooks import recording
from headstart.models.kinds import Kind
from headstart.models.network import Network
from headstart.models.neural import NeuralModel, Reduction
from headstart.study.model_tables import model_spec
from headstart.tasks.example import Example
from headstart.tasks.task import Task
from headstart.training.curve import CurveFile
from headstart.training.loop import Trainer
from headstart.training.objectives import Supervised
from headstart.training.optimizer import Optimizer
from headstart.training.settings import TrainSettings

__all__ = ["KindTests"]


def _left_branching(words: Sequence[str]) -> Any:
    return words[0] if len(words) == 1 else (_left_branching(words[:-1]), words[-1])


TOY = [
    Example(
        " ".join(source),
        " ".join(target),
        marker,
        language,
        trees=(_left_branching(source), _left_branching(target)),
    )
    for language, words in (("en", ("the", "yak", "has")), ("de", ("der", "Hund", "hat")))
    for source in (words[:1], words[:2], words[1:], words[::2], words)
    for marker, target in (("copy", source), ("flip", source[::-1]))
]
"""A task in two languages: copy up to three words, or reverse them."""


def build(kind: Kind, rows: Sequence[Example] = TOY, seed: int = 0) -> NeuralModel:
    """Return an untrained model for these rows, on the CPU."""
    return kind.build({"train": rows, "dev": rows}, seed, choose_device("cpu"))


def texts(model: NeuralModel, rows: Sequence[Example], batch_size: int | None = None) -> list[str]:
    """Return the model's output for each row."""
    return [output.text for output in model.generate(rows, batch_size)]


def fit(model: NeuralModel, rows: Sequence[Example] = TOY, steps: int = 400) -> NeuralModel:
    """Train until every row is right, or for `steps`."""
    optimizer, batch = Optimizer(model, TrainSettings(learning_rate=8e-3), 0, steps), model.encode(rows)
    for step in range(steps):
        optimizer.step(batch, step)
        if step % 20 == 19 and texts(model, batch) == [row.target for row in rows]:
            break
    return model


def gradients(model: NeuralModel) -> dict[str, Any]:
    """Return the gradients by name, and clear them."""
    found = {
        name: each.grad.clone() for name, each in model.network.named_parameters() if each.grad is not None
    }
    model.network.zero_grad()
    return found


def _with_beam(model: NeuralModel, size: int) -> NeuralModel:
    return dataclasses.replace(model, settings=model.settings.model_copy(update={"beam_size": size}))


def _zeroed(output: Any) -> Any:
    if type(output) is tuple:
        return tuple(map(_zeroed, output))
    return output * 0 if hasattr(output, "grad_fn") else output


class KindTests:
    """Subclass this under a name that begins with `Test`, and set `settings`."""

    settings: ClassVar[Mapping[str, Any]]
    steps: ClassVar[int] = 400
    """The most steps of AdamW in which to learn the toy task, from a learning rate of 0.008 down."""

    @pytest.fixture(scope="class")
    @classmethod
    def kind(cls, request: pytest.FixtureRequest) -> Kind:
        """Return the kind under test."""
        return model_spec(dict(cls.settings), "settings", request.path.parent).open()

    @pytest.fixture(scope="class")
    @classmethod
    def trained(cls, kind: Kind) -> NeuralModel:
        """Return a model that has been trained on the toy task."""
        return fit(build(kind), steps=cls.steps)

    @pytest.fixture
    def learned(self, trained: NeuralModel) -> NeuralModel:
        """Return the trained model, and skip the test unless it has learned the toy task."""
        if texts(trained, TOY) != [row.target for row in TOY]:
            pytest.skip("the model did not learn the toy task")
        return trained

    def test_learns_a_toy_task(self, trained: NeuralModel) -> None:
        """Check that `steps` are enough to copy and reverse a few words."""
        pairs = zip(TOY, trained.generate(TOY), strict=True)
        wrong = {
            row.target: output.text for row, output in pairs if output.text != row.target or output.truncated
        }
        assert not wrong, (
            f"Targets, and what it wrote: {wrong}. Does step return logits? If so, raise `steps`."
        )

    def test_saves_and_loads(self, kind: Kind, trained: NeuralModel, tmp_path: Path) -> None:
        """Check that a loaded model gives the same numbers."""
        kind.save(trained, tmp_path)
        loaded = kind.load(tmp_path, choose_device("cpu"))
        assert loaded.score(TOY) == trained.score(TOY), "Some of its state is no parameter or buffer."
        assert texts(loaded, TOY) == texts(trained, TOY), "The loaded model writes other outputs."

    def test_batched_equals_single(self, kind: Kind) -> None:
        """Check that a row's result does not depend on the rest of its batch."""
        model, rows, hint = build(kind), TOY[::3], "Is padding masked, and dropout off outside training?"
        assert model.score(rows) == pytest.approx([model.score([row])[0] for row in rows], rel=1e-4), hint
        assert texts(model, rows) == [texts(model, [row])[0] for row in rows], hint

    def test_outputs_ignore_the_targets(self, kind: Kind, trained: NeuralModel) -> None:
        """Check that decoding reads no word of the target, in any order and batch size."""
        rows = random.Random(0).sample(TOY, len(TOY))
        wrong = [dataclasses.replace(row, target=" ".join("yak" for _ in row.target.split())) for row in rows]
        blank = (
            wrong if kind.reads_target else [dataclasses.replace(row, target="", trees=None) for row in rows]
        )
        expected = texts(trained, rows)
        assert texts(trained, wrong, 7) == texts(trained, blank) == expected, (
            "Its outputs depend on the targets."
        )

    def test_prefers_the_right_target(self, learned: NeuralModel) -> None:
        """Check that the right output has a higher log-probability than one with a wrong word."""
        wrong = [dataclasses.replace(row, target=" ".join([*row.target.split()[:-1], "copy"])) for row in TOY]
        pairs = zip(learned.score(TOY), learned.score(wrong), strict=True)
        assert all(0 >= right > other for right, other in pairs), (
            "A wrong target is as likely as the right one."
        )

    def test_beam_search_finds_the_learned_outputs(self, learned: NeuralModel) -> None:
        """Check that the decoder's state survives being reordered."""
        searching = _with_beam(learned, 3)
        assert texts(searching, TOY) == [row.target for row in TOY], "Are the rows each state's first axis?"

    def test_an_output_at_the_limit_is_marked(self, learned: NeuralModel) -> None:
        """Check that a cut output is counted as truncated."""
        (output,) = dataclasses.replace(learned, limit=2).generate([TOY[-1]])
        assert output.truncated and output.text != TOY[-1].target, f"With a limit of 2, it writes {output}."

    @pytest.mark.parametrize("reduction", ["token", "sequence", "sum"])
    def test_gradient_accumulation_changes_nothing(self, kind: Kind, reduction: Reduction) -> None:
        """Check that micro-batches add up to the whole batch's loss and gradient."""
        model = build(kind)
        model.network.eval()
        whole, expected = float(model.backward(TOY, reduction, len(TOY))), gradients(model)
        assert float(model.backward(TOY, reduction, 7)) == pytest.approx(whole, rel=1e-5), "The loss differs."
        for name, found in gradients(model).items():
            assert found.allclose(expected[name], rtol=1e-3, atol=1e-5 * whole), (
                f"The gradient of {name} differs."
            )

    def test_forward_gives_the_loss_and_the_gradient_of_training(self, kind: Kind) -> None:
        """Check that any tuned path computes what `forward` does, and that each token has a log-probability."""
        model = build(kind)
        batch, members = model.encode(TOY), getattr(model.network.eval(), "members", [model.network])
        log_probs = Network.forward(model.network, batch)
        assert log_probs.shape == batch.labels.ids.shape and log_probs.max() <= 0
        assert (-batch.losses(log_probs)).tolist() == pytest.approx(model.score(TOY), rel=1e-4)
        loss: Any = -sum(Network.forward(each, batch).mean() for each in members) / len(members)
        loss.backward()
        expected = gradients(model)
        assert float(model.backward(TOY)) == pytest.approx(loss.item(), rel=1e-5), "The loss differs."
        found = gradients(model)
        assert found.keys() == expected.keys()
        for name, gradient in expected.items():
            assert (found[name] - gradient).norm() <= 1e-3 * gradient.norm() + 1e-5, name

    def test_hooks_fire_and_change_nothing(self, trained: NeuralModel) -> None:
        """Check that the network gives the same scores and outputs while hooks watch it."""
        model, rows = trained, TOY[::3]
        scores, outputs = model.score(rows), texts(model, rows)
        with recording(self._with_weights(model).values()) as calls:
            assert model.score(rows) == pytest.approx(scores, rel=1e-3, abs=1e-4)
            assert calls, "No hook fired. Write layer(x), not layer.forward(x)."
            assert texts(model, rows) == outputs
            searching = _with_beam(model, 2)
            hooked = texts(searching, rows)
        assert hooked == texts(searching, rows)

    def test_a_hook_changes_outputs_scores_and_gradients(self, trained: NeuralModel) -> None:
        """Check that no path goes round a hook that changes an activation."""
        model = trained
        before = texts(model, TOY), model.score(TOY), float(model.backward(TOY))
        gradients(model)
        with ExitStack() as hooks:
            for module in self._with_weights(model).values():
                hooks.enter_context(module.register_forward_hook(lambda _, __, output: _zeroed(output)))
            after = texts(model, TOY), model.score(TOY), float(model.backward(TOY))
        gradients(model)
        assert all(old != new for old, new in zip(before, after, strict=True))
        assert model.score(TOY) == before[1]

    def test_a_loaded_model_shows_what_it_computes(
        self, kind: Kind, trained: NeuralModel, tmp_path: Path
    ) -> None:
        """Check what `headstart.load` gives: states by word, attention and token scores, alone or in a batch."""
        kind.save(trained, tmp_path)
        model, rows = LoadedModel(kind.load(tmp_path, choose_device("cpu"))), TOY[::3]
        with self._may_lack():
            for row, states in zip(rows, model.hidden_states(rows), strict=True):
                assert states.ndim == 3 and states.shape[1] == len(row.source.split())
                assert states == pytest.approx(model.hidden_states([row])[0], abs=1e-4)
        if kind.reads_target:
            return
        assert model.predict(rows) == texts(trained, rows)
        sums = [each.sum().item() for each in model.log_probs(rows, [row.target for row in rows])]
        assert sums == pytest.approx(trained.score(rows), rel=1e-3, abs=1e-4)
        with self._may_lack(getattr(kind.settings, "attention", "") == "none"):
            for found in model.attention(rows):
                read, written = len(found.encoder_tokens), len(found.decoder_tokens)
                shapes = {"encoder": (read, read), "cross": (written, read), "decoder": (written, written)}
                for name, shape in shapes.items():
                    if (weights := getattr(found, name)) is not None:
                        assert weights.shape[2:] == shape and weights.sum(3) == pytest.approx(1, abs=1e-5)

    def _may_lack(self, known: bool = False) -> AbstractContextManager[None]:
        """A user's network need not have a state for each word, nor attention."""
        return suppress(InputError) if known or hasattr(self, "settings") else nullcontext()

    @staticmethod
    def _with_weights(model: NeuralModel) -> dict[str, Any]:
        modules = model.network.own_module().named_modules()
        return {name: each for name, each in modules if name and list(each.parameters(recurse=False))}

    def test_the_seed_decides_the_first_weights(self, kind: Kind) -> None:
        """Check that the same seed gives the same model, and another seed another."""
        twin = type(kind)(kind.controls().get("random twin", kind.settings))
        first, again, other = (build(twin, seed=seed).score(TOY[:2]) for seed in (1, 1, 2))
        assert first == again != other, "Draw all random numbers with torch."

    def test_resumes_exactly(self, kind: Kind, tmp_path: Path) -> None:
        """Check that a run that was stopped and resumed ends with the weights of an unbroken one."""
        settings = TrainSettings(max_steps=4, batch_size=7)

        def train(folder: Path, stop_at: int | None = None) -> dict[str, Any]:
            model, monitor = build(kind), Monitor("toy")
            objective = Supervised(model, Task(), {"train": TOY, "dev": TOY[:1]}, settings)
            trainer = Trainer(model, objective, settings, 0, folder, CurveFile(folder / "curve.csv"), monitor)
            trainer.train(lambda step: setattr(monitor.stop, "requested", step == stop_at))
            return model.network.tensors()

        with pytest.raises(Interrupted):
            train(tmp_path / "broken", stop_at=2)
        resumed, unbroken = train(tmp_path / "broken"), train(tmp_path / "unbroken")
        odd = [name for name, tensor in unbroken.items() if not tensor.equal(resumed[name])]
        assert not odd, (
            f"{odd} differ. Keep all state in parameters and buffers, and draw random numbers with torch."
        )
