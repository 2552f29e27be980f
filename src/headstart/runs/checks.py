"""The checks of a study's settings, rows and models, which are made before anything trains."""

import importlib.util
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from headstart.infra.errors import InputError, at_place, suggest
from headstart.infra.user_code import errors_in
from headstart.runs.data import TaskData
from headstart.runs.met import input_of
from headstart.runs.run import Run
from headstart.study.runs import RunSpec
from headstart.tasks.checks import Finding, check_data
from headstart.tasks.example import Example
from headstart.tasks.loading import with_trees
from headstart.tasks.scoring import MODEL_METRICS

if TYPE_CHECKING:
    from headstart.runs.plan import Plan


def check_models(plan: "Plan", data: TaskData, left: Sequence[Run]) -> Iterator[Finding]:
    """Check a task's rows, and each model with work `left` against them. A finding's `check` names its subject."""
    if left and data.whole:
        with errors_in(data.source.use):
            neural = any(run.kind.neural for run in left)
            drawn = data.task.generated and not data.source.files
            findings = check_data(data.task, data.splits, for_networks=neural, drawn=drawn)
        if any((run.steps and run.settings.select_by != "last") or run.spec.candidates for run in left):
            findings += _selected_on_test(data)
        yield from (replace(each, check=f"{data.name}: {each.check}") for each in findings)
    for (model, _), run in {run.spec.variant: run for run in left}.items():
        with at_place(f"models.{model}"), errors_in(run.spec.model_spec.kind):
            kind = run.kind
            for rows in (data.splits.values() or [[Example("a", "a")]]) if kind.needs_trees else ():
                with_trees(data.task, rows[:: len(rows) // 20 + 1])
            if plan.may_load(run):
                data.task.check_model(kind)
                for check, status, message in kind.check(data.splits) if data.splits else ():
                    yield Finding(f"{data.name}/{model}: {check}", status, message)
            yield from run.check(plan)


def _selected_on_test(data: TaskData) -> Iterator[Finding]:
    dev = {input_of(row.source, row.marker) for row in data.splits["dev"]}
    for split, rows in data.splits.items():
        shared = (
            {input_of(row.source, row.marker) for row in rows} if split not in ("train", "dev") else set()
        )
        if shared and len(shared & dev) > len(shared) / 2:
            message = (
                f"{len(shared & dev):,} of the {len(shared):,} sources of {split} are in dev, so the checkpoint "
                "would be chosen on the rows that it is scored on. Give dev other rows, or remove it and set dev_size."
            )
            yield Finding("dev-is-test", "fail", message)


def check_settings(
    data: TaskData, runs: Sequence[RunSpec], published: Mapping[str, Mapping[str, float]]
) -> None:
    """Raise `InputError` if the study names a split or a metric that the task lacks."""
    if not data.splits:
        return
    for run in {run.model: run for run in runs}.values():
        if run.tuning and "dev" not in data.splits:
            raise InputError(
                f"tasks.{data.name} has no dev split, on which models.{run.model}.tune would choose. Add "
                'dev = "PATH", or dev_size = N to hold out N rows of train. Or remove tune.'
            )
        for each in run.candidates or [run]:
            if each.model_spec.open().needs_training_rows and data.task.trains:
                _require_training_rows(data, each)
            with at_place(f"models.{run.model}"):
                _check_training(data, each)
    if data.splits.keys() <= {"train"}:
        raise InputError(f'tasks.{data.name} has no split to evaluate. Add test = "PATH".')
    for model, figures in published.items():
        for split, metric in map(str.split, figures):
            place = f"published.{data.name}.{model}"
            if split not in data.splits:
                raise InputError(f"{place} names the split {split!r}. {suggest(split, data.splits)}")
            if metric not in (known := {*data.task.headline, *MODEL_METRICS, *data.metrics(split)}):
                raise InputError(
                    f"{place} names {metric!r}, which is no metric of {split}. {suggest(metric, known)}"
                )


def _require_training_rows(data: TaskData, run: RunSpec) -> None:
    if "train" not in data.splits:
        raise InputError(f'tasks.{data.name} has no train split. Add train = "PATH".')
    if "dev" not in data.splits and run.train.select_by != "last":
        fix = (
            "Remove dev_in_train"
            if data.source.settings.dev_in_train
            else 'Add dev = "PATH", or dev_size = N to hold out N rows of train'
        )
        raise InputError(
            f"tasks.{data.name} has no dev split, on which models.{run.model} selects its checkpoint. {fix}. "
            'Or keep the last checkpoint, with select_by = "last".'
        )


def _check_training(data: TaskData, run: RunSpec) -> None:
    train = run.train
    for split in train.curve_splits or ():
        if split not in data.splits:
            raise InputError(
                f"curve_splits names {split!r}, which {data.name} lacks. {suggest(split, data.splits)}"
            )
    selects = train.max_steps != 0 and train.select_by != "last"
    if selects and train.select_by not in (known := {"last", "loss", *data.metrics("dev")}):
        raise InputError(
            f"select_by is {train.select_by!r}, which is no metric of dev. {suggest(train.select_by, known)}"
        )
    if train.loss_on == "all" and train.max_steps != 0 and not run.model_spec.open().decoder_only:
        raise InputError(
            'loss_on = "all" is for decoder-only models, and this one never predicts its source. '
            "Set it in the `train` table of those models alone."
        )
    if train.tree_loss and train.max_steps != 0:
        if not run.model_spec.open().settings.has_heads:
            raise InputError(
                "tree_loss is for Transformers. Set it in the `train` table of those models alone."
            )
        for row in data.splits["train"][:: len(data.splits["train"]) // 20 + 1]:
            with at_place("tree_loss"), errors_in(data.source.use):
                data.task.source_tree(row)
    if train.tensorboard and not importlib.util.find_spec("tensorboard"):
        raise InputError("tensorboard = true needs the package: pip install tensorboard.")
