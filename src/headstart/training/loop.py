"""Train, evaluate, select on dev, checkpoint; then predict with the selected weights."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from headstart.infra.errors import HeadstartError, suggest
from headstart.infra.executors import Interrupted, Stop
from headstart.infra.progress import progress, say
from headstart.models.model import Model
from headstart.tasks.example import Example
from headstart.tasks.loading import sample
from headstart.tasks.scoring import Predicted, judge, means
from headstart.tasks.task import Splits, Task
from headstart.training.checkpoint import Checkpoints, CurvePoint, State
from headstart.training.evaluation import Listener, choices, predict, with_forced_choice
from headstart.training.optimizer import Optimizer
from headstart.training.schedule import batches
from headstart.training.settings import TrainSettings


@dataclass(frozen=True)
class Watcher:
    """The loop's link to whoever runs it."""

    label: str
    stop: Stop
    on_step: Callable[[State, int], None] = lambda state, total: None
    on_evaluation: Callable[[State], None] = lambda state: None
    bar: bool = True

    @contextmanager
    def stoppable(self, work: str, total: int) -> Iterator[Listener]:
        with progress(f"{self.label}: {work}", total, bar=self.bar) as advance:

            def done(amount: int) -> None:
                advance(amount)
                self.stop.check()

            yield done


class Trainer:
    """One run. It continues from the checkpoint in `folder`, if there is one."""

    def __init__(
        self,
        model: Model,
        task: Task,
        splits: Splits,
        settings: TrainSettings,
        seed: int,
        folder: Path,
        watcher: Watcher,
    ) -> None:
        self._model, self._task, self._splits, self._settings = model, task, splits, settings
        self._seed, self._watcher = seed, watcher
        rows = len(splits["train"])
        self._total = settings.total_steps(rows)
        self._every = (
            settings.steps_per_epoch(rows) if settings.eval_every == "epoch" else settings.eval_every
        )
        # The sample does not depend on the run's seed, so all runs' curves show the same rows.
        traced = splits.keys() if settings.curve_splits is None else settings.curve_splits
        self._curve_rows = {"dev": splits["dev"]} | {
            name: sample(examples, settings.curve_rows or len(examples), name, seed=0)
            for name, examples in splits.items()
            if name in traced and name not in ("train", "dev")
        }
        self._optimizer = Optimizer(model, settings, seed, self._total)
        self._checkpoints = Checkpoints(folder, model.network, self._optimizer)
        self._at_selection: dict[str, list[Predicted]] = {}
        self.state = self._checkpoints.resume()

    def train(self) -> None:
        """Leaves the selected weights in the model. Saves before it passes on `Interrupted`."""
        state, watcher = self.state, self._watcher
        stream = batches(self._splits["train"], self._settings, self._seed, state.step)
        with progress(watcher.label, self._total, state.step, bar=watcher.bar) as advance:
            try:
                while not state.finished:
                    watcher.stop.check()
                    due = state.step == self._total or (state.step > 0 and state.step % self._every == 0)
                    if due and state.evaluated != state.step:
                        self._evaluate()
                    else:
                        state.loss_sum += self._optimizer.step(next(stream), state.step)
                        state.step += 1
                        advance(1)
                        watcher.on_step(state, self._total)
            except Interrupted:
                if state.step:
                    self._checkpoints.save(state)
                raise
        self._checkpoints.load_selected(state)

    def predictions(self, split: str) -> list[Predicted]:
        """The selected weights' predictions on a whole split."""
        examples = self._splits[split]
        predictions = self._at_selection.get(split, [])
        if len(predictions) < len(examples):
            predictions = self._predict(split, examples)
        if not self._settings.forced_choice:
            return predictions
        with self._watcher.stoppable(
            f"forced choice on {split}", sum(len(choices(each)) for each in examples)
        ) as done:
            return with_forced_choice(self._model, predictions, done)

    def _predict(self, split: str, examples: Sequence[Example]) -> list[Predicted]:
        with self._watcher.stoppable(split, len(examples)) as done:
            return predict(self._model, examples, self._settings.eval_batch_size, done)

    def _evaluate(self) -> None:
        state, settings = self.state, self._settings
        predictions = {split: self._predict(split, rows) for split, rows in self._curve_rows.items()}
        points: list[CurvePoint] = [
            (state.step, split, *score)
            for split, outputs in predictions.items()
            for score in means((each.example, judge(self._task, each)) for each in outputs)
        ]
        dev = {metric: value for _, split, metric, tag, value, _ in points if split == "dev" and not tag}
        if settings.select_by not in dev:
            raise HeadstartError(
                f"dev has no metric {settings.select_by!r} to select by. {suggest(settings.select_by, dev)}"
            )
        score, line = dev[settings.select_by], f"{self._watcher.label}: step {state.step} of {self._total}"
        if steps := state.step - (state.evaluated or 0):
            points.append((state.step, "train", "loss", "", state.loss_sum / steps, steps))
            line += f", loss {state.loss_sum / steps:.4f}"
        say(f"{line}, dev {settings.select_by} {score:.3f}")

        select = score > state.best or (score == state.best and settings.ties == "latest")
        state.stale = 0 if score > state.best else state.stale + 1
        if select:
            state.selected, state.best, self._at_selection = state.step, score, predictions
        tired = (
            settings.patience is not None
            and state.stale >= settings.patience
            and state.step >= settings.min_steps
        )
        state.finished = tired or state.step == self._total
        state.evaluated, state.loss_sum = state.step, 0.0
        state.curve += points
        self._checkpoints.save(state, select=select)
        self._watcher.on_evaluation(state)
