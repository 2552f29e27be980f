"""What the loop trains on, and how it judges a checkpoint."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from headstart.evaluation.progress import Monitor, Resumable
from headstart.infra.errors import HeadstartError, suggest
from headstart.models.batch import Batch
from headstart.models.neural import NeuralModel
from headstart.tasks.loading import sample
from headstart.tasks.scoring import judge, means
from headstart.tasks.task import Splits, Task
from headstart.training import schedule
from headstart.training.curve import CurvePoint
from headstart.training.settings import TrainSettings
from headstart.training.tree_loss import TreeLoss


@dataclass(frozen=True)
class Validation:
    """One evaluation during training.

    Attributes:
        score: Selects the checkpoint. Higher is better.
        summary: The score as the progress line shows it.
    """

    points: list[CurvePoint]
    score: float
    summary: str


class Objective(Protocol):
    """The training rows of a model, and its evaluation on held-out ones."""

    size: int
    """The number of training rows, which make one epoch."""
    sample: Batch
    """One row, on which the loop checks that the loss is finite."""

    def batches(self, seed: int, done: int) -> Iterator[Batch]:
        """Yield the batch of each step after the first `done`. Each depends on the seed and its step alone."""

    def regularise(self, batch: Batch) -> None:
        """Add the gradient of any loss besides that of the labels."""

    def validate(self, step: int, monitor: Monitor) -> Validation:
        """Evaluate the model as it is after `step` updates."""


class Supervised:
    """Learning a task's targets. Only dev has a say in the score."""

    def __init__(self, model: NeuralModel, task: Task, splits: Splits, settings: TrainSettings) -> None:
        self._model, self._task, self._settings = model, task, settings
        self._train = model.encode(splits["train"])
        if settings.loss_on == "all":
            self._train = self._train.with_labelled_prompts()
        self._trees = TreeLoss(model, task.source_tree, settings) if settings.tree_loss else None
        self.size, self.sample = len(self._train), self._train.select([0])
        # The sample does not depend on the run's seed, so all runs' curves show the same rows.
        traced = splits.keys() if settings.curve_splits is None else settings.curve_splits
        self._evaluated = {"dev": model.encode(splits["dev"])} if "dev" in splits else {}
        self._evaluated |= {
            name: model.encode(
                sample(examples, settings.curve_rows or len(examples), name, 0, by_tag=task.sample_by_tag)
            )
            for name, examples in splits.items()
            if name in traced and name not in ("train", "dev")
        }
        self._models = {name: model.with_room_for(splits[name]) for name in self._evaluated}

    def batches(self, seed: int, done: int) -> Iterator[Batch]:
        """Yield rows of train."""
        lengths = [len(example.target.split()) for example in self._train.examples]
        return map(self._train.select, schedule.batches(lengths, self._settings, seed, done))

    def regularise(self, batch: Batch) -> None:
        """Add the gradient of the tree loss, if there is one."""
        if self._trees:
            self._trees.backward(batch)

    def validate(self, step: int, monitor: Monitor) -> Validation:
        """Score the splits that have curves."""
        points = []
        for split, rows in self._evaluated.items():
            model = Resumable(self._models[split], monitor, step, split, self._settings.eval_batch_size)
            judged = [(each.example, judge(self._task, each)) for each in self._task.evaluate(model, rows)]
            points += [CurvePoint(step, split, *score) for score in means(judged)]
        dev = {point.metric: point.value for point in points if point.split == "dev" and not point.tag}
        metric = self._settings.select_by
        if metric in dev:
            return Validation(points, dev[metric], f"dev {metric} {dev[metric]:.3f}")
        if metric == "loss":
            rows = self._evaluated["dev"]
            loss = -sum(self._model.score(rows, batch_size=self._settings.eval_batch_size)) / len(
                rows.labels.ids
            )
            points.append(CurvePoint(step, "dev", "loss", "", loss, len(rows)))
            return Validation(points, -loss, f"dev loss {loss:.4f}")
        if metric == "last":
            shown = (f"dev {name} {dev[name]:.3f}" for name in (*self._task.headline, *dev) if name in dev)
            return Validation(points, step, next(shown, "no dev split"))
        raise HeadstartError(f"dev has no metric {metric!r} to select by. {suggest(metric, dev)}")
