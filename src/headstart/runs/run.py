"""The job that trains one model on one task with one seed, and evaluates it.

A subclass says where the model comes from, if it is not built new. `plan.run_type` chooses the class.
"""

import gc
import os
import shutil
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headstart.evaluation.forced_choice import with_controls, with_forced_choice
from headstart.evaluation.progress import Monitor, Resumable
from headstart.infra.seals import digest, sealing
from headstart.infra.validation import Table
from headstart.models.kinds import Kind
from headstart.models.model import Model
from headstart.runs.job import Job
from headstart.runs.met import rows_met
from headstart.store.folder import StudyFolder
from headstart.store.records import DataRecord, EvalRecord, ResultRecord, RunRecord, SettingsRecord
from headstart.store.rows import rows_path, stored_rows
from headstart.store.run_folder import RunFolder
from headstart.study.runs import RunSpec
from headstart.tasks.checks import Finding
from headstart.tasks.loading import open_task, with_trees
from headstart.tasks.scoring import TARGET, Predicted, judge, means, signature
from headstart.tasks.task import Splits
from headstart.training.curve import CurveFile

if TYPE_CHECKING:
    import torch

    from headstart.runs.plan import Plan

_ROWS_AT_ONCE = {"cpu": 256, "cuda": 4096, "mps": 512}
"""A few full batches. Outputs are saved in parts of this size."""
_ROW_BYTES, _USUAL_ROWS = 700, {"dev": 1000, "test": 10_000, "gen": 10_000, "challenge": 10_000}


class Run(Job):
    """A run on the stored rows that `data` describes. It first sees the splits in `held_back` when it is trained."""

    folder: RunFolder
    has_curve = True
    held_back: Collection[str] = ()

    def __init__(
        self, spec: RunSpec, out: Path, origins: dict[str, str], data: DataRecord, sweep_steps: int | None
    ) -> None:
        super().__init__(spec, out, origins)
        self.folder, self.data = StudyFolder(out).run(*spec.key), data
        model, train = spec.model_spec.written, spec.train
        self.written = SettingsRecord(model=model, train=train, sweep_steps=sweep_steps)
        self.settings = train.model_copy(update={"max_steps": sweep_steps or train.max_steps})
        self.steps = self.written.steps(data)

    def __str__(self) -> str:
        return self.spec.label

    # What the plan asks.

    def check(self, plan: "Plan") -> Iterator[Finding]:
        """Check what its model starts from. Raise `InputError` if it cannot."""
        yield from ()

    def link(self, plan: "Plan") -> None:
        """Find the jobs that it needs, and the origins of what it starts from."""

    def is_trained(self) -> bool:
        """Return whether it has the weights that it will end with."""
        return bool(self.folder.result()) and self.folder.record().settings.steps(self.data) == self.steps

    def is_done(self) -> bool:
        """Return whether it is trained, and evaluated on every split that it can be."""
        return self.is_trained() and not (self.splits_left() and self.can_evaluate())

    def splits_left(self) -> list[str]:
        """Return the splits that it has not been evaluated on as they are now."""
        done = {split: each.data for split, each in self.folder.evaluations().items() if not each.incomplete}
        return [
            split for split, rows in self.data.splits.items() if split != "train" and rows != done.get(split)
        ]

    def can_evaluate(self) -> bool:
        """Return whether a finished run's model can be had again."""
        return not self.steps or self.folder.model.is_dir()

    def first_splits(self) -> list[str]:
        """Return the splits that it began with. One that was added since has no effect on its training."""
        return list((self.folder.record().data if self.folder.has_work() else self.data).splits)

    def training_splits(self) -> list[str]:
        """Return the splits that may size its model, or have curves."""
        return [name for name in self.first_splits() if name not in self.held_back]

    def record(self) -> RunRecord:
        """Return its record."""
        spec, first = self.spec, self.first_splits()
        splits = {name: rows for name, rows in self.data.splits.items() if name in first}
        return RunRecord(
            task=spec.task,
            model=spec.model,
            seed=spec.seed,
            factors=spec.factors,
            settings=self.written,
            data=self.data.model_copy(update={"splits": splits}),
            origins=self.origins,
            controls=spec.model_spec.controls,
            caveat=self.kind.caveat,
            seeded=spec.seeded,
            tuning=spec.tuning,
            met=[os.path.relpath(path, self.folder.path) for path in dict.fromkeys(self.learns_from())],
        )

    def learns_from(self) -> Iterator[Path]:
        """Yield the files of rows and of sentences that its model meets at any stage."""
        if train := self.data.splits.get("train"):
            yield rows_path(self.out, train.sha256)

    def weight_bytes(self) -> int | None:
        """Estimate the size of its saved model."""
        return self.kind.weight_bytes()

    def disk_bytes(self) -> tuple[int, int] | None:
        """Estimate what it keeps, and what it takes at most."""
        if (weights := self.weight_bytes()) is None:
            return None
        train, source = self.settings, self.spec.source
        known = (each.rows for split, each in self.data.splits.items() if split != "train")
        usual = (getattr(source.settings, f"{split}_size") or rows for split, rows in _USUAL_ROWS.items())
        rows = sum(known if source.files else usual)
        # The last checkpoint has the optimizer's state too. While it is replaced, there are two.
        checkpoint = weights * (2 if train.optimizer == "sgd" else 4) * (train.max_steps != 0)
        kept = weights * train.keep_weights + checkpoint * train.keep_checkpoint + _ROW_BYTES * rows
        if train.keep_steps:
            size = self.data.splits["train"].rows if self.steps else 1
            kept += weights * (2 + sum(train.evaluates_at(step, size) for step in range(self.steps)))
        return kept, max(kept, 2 * checkpoint + _ROW_BYTES * rows)

    # What the worker asks.

    def carry_out(self, monitor: Monitor) -> None:
        """Train it if it is unfinished, and evaluate it on the splits that it lacks."""
        folder, result = self.folder, self.folder.result()
        with self.on_device() as device:
            kept = result and folder.model.is_dir()
            model = self.load(self.kind, folder, device.type) if kept else self.first_model(device)
            if not result:
                self.write_record(**self.describe(model))
            monitor = self.saving_outputs(monitor, device)
            result = result or self._train_and_save(model, monitor)
            predicted, unreadable = self.predict(model, result.selected_step, monitor)
            if any(TARGET in (each.log_probs or ()) for rows in predicted.values() for each in rows):
                if self.steps:
                    del model  # so that its weights and its control's are never in memory together
                    gc.collect()
                    model = self.first_model(device)
                for split, rows in predicted.items():
                    predicted[split] = with_controls(
                        rows, Resumable(model, monitor, 0, f"forced choice on {split}")
                    )
            self.finish(predicted, unreadable, result)

    def saving_outputs(self, monitor: Monitor, device: "torch.device") -> Monitor:
        """Return a monitor with which an interrupted evaluation continues."""
        record, part = self.folder.record(), self.settings.eval_batch_size or _ROWS_AT_ONCE[device.type]
        saved = self.folder.saved_outputs / digest([record.inputs(), record.hardware.precision])
        return replace(monitor, saved=saved, part=part)

    def _train_and_save(self, model: Any, monitor: Monitor) -> ResultRecord:
        from headstart.training.objectives import Supervised

        result = ResultRecord(steps=0, selected_step=0)
        if self.steps:
            splits, task = self.rows(*self.training_splits()), open_task(self.spec.source.use)
            result = self.train(model, Supervised(model, task, splits, self.settings), monitor)
        if self.settings.keep_weights:
            with sealing(self.folder.model) as new:
                self.save(model, new)
        else:
            shutil.rmtree(self.folder.model, ignore_errors=True)
        return result

    def first_model(self, device: "torch.device") -> Any:
        """Return its model as it is before it learns the task."""
        return self.with_precision(self.kind.build(self.sizing_rows(), self.spec.seed, device))

    def describe(self, model: Any) -> Table:
        """Return the fields of its record that only the model can give."""
        found = {"hardware": self.hardware_of(model), "features": model.network.feature_identity()}
        return found | {"prompts": self.kind.prompts(model) if self.data.trains else {}}

    def save(self, model: Any, folder: Path) -> None:
        """Write its model to a new folder."""
        self.kind.save(model, folder)

    @staticmethod
    def load(kind: Kind, folder: RunFolder, device: str = "auto") -> Any:
        """Return the model of a finished run, in the precision that it was trained in."""
        from headstart.models.hardware import choose_device, set_precision

        model = kind.load(folder.model, choose_device(device))
        set_precision(model.network, folder.record().hardware.precision)
        return model

    @staticmethod
    def load_first(kind: Kind, folder: RunFolder, rows: Splits, device: "torch.device") -> Any:
        """Return the model of a finished run as it was before it learned the task, whose `rows` these are."""
        sizing = {name: each for name, each in rows.items() if name != "challenge"}
        return kind.build(sizing, folder.record().seed, device)

    def rows(self, *names: str) -> Splits:
        """Read these splits from the output folder, with trees if its kind needs them."""
        splits = {name: stored_rows(self.out, self.data.splits[name].sha256) for name in names}
        if not self.kind.needs_trees:
            return splits
        return {name: with_trees(open_task(self.spec.source.use), rows) for name, rows in splits.items()}

    def sizing_rows(self) -> Splits:
        """Return the splits whose lengths size its model. Generated `challenge` rows never change a model."""
        files = self.spec.source.files
        return self.rows(*(name for name in self.training_splits() if name != "challenge" or name in files))

    def predict(
        self, model: Model, step: int, monitor: Monitor
    ) -> tuple[dict[str, list[Predicted]], dict[str, list[int]]]:
        """Return the predictions of the splits that it lacks, and the rows of each that the model cannot read."""
        task, predicted, unreadable = open_task(self.spec.source.use), {}, {}
        for split, rows in self.rows(*self.splits_left()).items():
            watched = Resumable(model, monitor, step, split, self.settings.eval_batch_size)
            predicted[split], unreadable[split] = task.evaluate(watched, rows), model.unreadable(rows)
            if self.settings.forced_choice and model.can_score:
                predicted[split] = with_forced_choice(
                    predicted[split], replace(watched, work=f"forced choice on {split}")
                )
        return predicted, unreadable

    def finish(
        self, predicted: dict[str, list[Predicted]], unreadable: dict[str, list[int]], result: ResultRecord
    ) -> None:
        """Save the predictions, and finish. Without steps, their scores are its curves."""
        folder, task, found, points = self.folder, open_task(self.spec.source.use), {}, []
        record = folder.record()
        for split, outputs in predicted.items():
            judged = [(each, judge(task, each)) for each in outputs]
            found[split] = EvalRecord(
                data=self.data.splits[split],
                signature=signature(task),
                predictions=folder.write_predictions(split, judged),
                seen=rows_met(folder, [each.example for each in outputs]),
                unreadable=unreadable[split],
            )
            points += [(0, split, *score) for score in means((one.example, two) for one, two in judged)]
        if folder.result():
            for split, each in found.items():
                folder.add_evaluation(split, each)
            folder.tidy()
            return
        # The record gains the files that a user's code has read meanwhile.
        scoring = "" if self.data.trains else self.kind.scoring_method
        self.write_record(
            hardware=record.hardware, features=record.features, prompts=record.prompts, scoring=scoring
        )
        size = result.curve_bytes or CurveFile(folder.curve_path).write(points if self.has_curve else [])
        folder.finish_with(found, result.model_copy(update={"curve_bytes": size}))


class FunctionRun(Run):
    """The run of a system without weights. It is given each split whole."""

    def weight_bytes(self) -> int:
        """Return 0."""
        return 0

    def carry_out(self, monitor: Monitor) -> None:
        """Evaluate it."""
        if not self.folder.result():
            self.write_record()
        self.finish(*self.predict(self.kind.open(), 0, monitor), ResultRecord(steps=0, selected_step=0))

    @staticmethod
    def load(kind: Kind, folder: RunFolder, device: str = "auto") -> Model:
        """Return the system."""
        return kind.open()
