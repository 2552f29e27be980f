"""The training loop: update, evaluate, select on dev, checkpoint, stop early."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from headstart.evaluation.progress import Monitor
from headstart.infra.errors import DivergedError
from headstart.infra.executors import Interrupted
from headstart.infra.progress import progress, say
from headstart.models.batch import Batch
from headstart.models.neural import NeuralModel
from headstart.training.checkpoint import Checkpoints, State, keep_step
from headstart.training.curve import CurveFile, CurvePoint
from headstart.training.objectives import Objective
from headstart.training.optimizer import Optimizer
from headstart.training.settings import TrainSettings

_STEPS_BETWEEN_READS = 16  # reading a loss means waiting for the device
_SECONDS_BETWEEN_CHECKPOINTS = 900  # bounds the work that a kill loses where evaluations are rare


class Trainer:
    """Trains one model. It continues from the checkpoint in `folder`, if there is one.

    `total` is the most steps that it will take. The folder `steps` gets the weights of step 0 and each evaluated step.
    """

    def __init__(
        self,
        model: NeuralModel,
        objective: Objective,
        settings: TrainSettings,
        seed: int,
        folder: Path,
        curve: CurveFile,
        monitor: Monitor,
        steps: Path | None = None,
    ) -> None:
        self._model, self._objective, self._settings, self._seed = model, objective, settings, seed
        self._curve, self._monitor, self._steps = curve, monitor, steps
        self.total = settings.total_steps(objective.size)
        self._optimizer = Optimizer(model, settings, seed, self.total)
        self._checkpoints = Checkpoints(folder, curve, model.network, self._optimizer)
        self._unread: list[Tensor] = []  # each recent step's loss and gradient norm
        self._saved_at = time.monotonic()
        self.state: State = self._checkpoints.resume()
        monitor.keep_outputs_of(0, self.state.step, self.state.selected)

    def train(self, on_step: Callable[[int], None] = lambda step: None) -> None:
        """Train to the end, and leave the selected weights in the model. Saves before raising `Interrupted`."""
        state, monitor, rows = self.state, self._monitor, self._objective.size
        state.finished = resumed_at_the_end = state.finished or state.evaluated == self.total
        if self._steps and not state.step:
            keep_step(self._model.network, self._steps, 0)
        stream = self._objective.batches(self._seed, state.step)
        early = self._settings.patience is not None
        with progress(
            monitor.label, self.total, state.step, bar=monitor.bar, may_stop_early=early
        ) as advance:
            try:
                while not state.finished:
                    monitor.stop.check()
                    due = self._settings.evaluates_at(state.step, rows) and state.evaluated != state.step
                    if due or state.step == self.total:
                        self._evaluate()
                    else:
                        self._step(next(stream))
                        advance(1)
                        on_step(state.step)
            except Interrupted:
                if state.step:
                    self._save()
                raise
        if resumed_at_the_end or state.selected != state.step:
            self._checkpoints.load_selected(state)

    def _step(self, batch: Batch) -> None:
        self._unread.append(self._optimizer.step(batch, self.state.step, self._objective.regularise))
        self.state.step += 1
        if len(self._unread) == _STEPS_BETWEEN_READS:
            self._read_losses()
        if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
            self._save()

    def _read_losses(self) -> None:
        unread, self._unread = torch.stack(self._unread).tolist() if self._unread else [], []
        for step, (loss, norm) in enumerate(unread, self.state.step - len(unread) + 1):
            if not math.isfinite(loss + norm):
                raise _diverged(f"The loss or its gradient is not finite at step {step}")
            self.state.loss_sum += loss

    def _check_weights(self) -> None:
        """Fail if the last update broke the model, which no step's loss has shown yet."""
        self._read_losses()
        finite = torch.stack([each.isfinite().all() for each in self._model.network.parameters()]).all()
        if not finite or not math.isfinite(self._model.score(self._objective.sample)[0]):
            raise _diverged(f"The weights or the loss are not finite after step {self.state.step}")

    def _save(self) -> None:
        self._check_weights()
        self._checkpoints.save(self.state)
        self._saved_at = time.monotonic()

    def _evaluate(self) -> None:
        state, settings, last = self.state, self._settings, self.state.step == self.total
        # The last checkpoint is from before the last evaluation, which a longer run might not have made.
        if last and settings.keep_checkpoint:
            self._save()
        else:
            self._check_weights()
        if self._steps:
            keep_step(self._model.network, self._steps, state.step)
        result = self._objective.validate(state.step, self._monitor)
        steps = state.step - (state.evaluated or 0)
        points = [*result.points, CurvePoint(state.step, "train", "loss", "", state.loss_sum / steps, steps)]
        say(
            f"{self._monitor.label}: step {state.step} of {self.total}, loss {points[-1].value:.4f}, {result.summary}"
        )

        better = state.best is None or result.score > state.best
        select = better or (result.score == state.best and settings.ties == "latest")
        if select:
            state.selected, state.best = state.step, result.score
        state.stale = 0 if better else state.stale + 1
        out_of_patience = settings.patience is not None and state.stale >= settings.patience
        state.finished = last or (out_of_patience and state.step >= settings.min_steps)
        state.evaluated, state.loss_sum, state.curve_bytes = state.step, 0.0, self._curve.append(points)
        if not (last and settings.keep_checkpoint):
            self._checkpoints.save(state, select=select)
            self._saved_at = time.monotonic()
        self._monitor.keep_outputs_of(0, state.step, state.selected)


def _diverged(problem: str) -> DivergedError:
    return DivergedError(
        f"{problem}. The last good checkpoint is kept. "
        "To try a lower learning_rate, delete this run's folder or give the model a new name."
    )
