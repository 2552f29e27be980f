"""A model with `kind = "ensemble"`: one run for each task and seed, made of its members' runs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from headstart.infra.errors import InputError, suggest
from headstart.infra.validation import Table, refuse_unknown, validate
from headstart.store.records import Factors
from headstart.study.model_tables import model_spec
from headstart.study.runs import RunSpec
from headstart.tasks.loading import open_task
from headstart.training.settings import EXECUTION_SETTINGS, TrainSettings


def ensemble_runs(
    model: str, table: Table, seeds: Sequence[int], tasks: Sequence[str], above: Sequence[RunSpec], base: Path
) -> Iterator[RunSpec]:
    """Yield its runs on these tasks. `above` are the runs of the models that the study has before it."""
    place = f"models.{model}"
    refuse_unknown(table, ("kind", "members", "train", "like", "seeds", "tasks"), place)
    if odd := sorted(table["train"].keys() - EXECUTION_SETTINGS):
        raise InputError(f"{place}.train has {odd[0]}, but an ensemble is not trained. Set it in a member.")
    names = _member_names(table.get("members"), above, f"{place}.members")
    runs = {run.key: run for run in above}
    for task, seed in product(tasks, seeds):
        if missing := [name for name in names if (task, name, seed) not in runs]:
            raise InputError(
                f"{place} needs {missing[0]} on {task} with seed {seed}, and the study has no such "
                "run. Give the ensemble `tasks` and `seeds` that all its members have."
            )
        yield _run(model, [runs[task, name, seed] for name in names], table["train"], base)


def _member_names(names: object, above: Sequence[RunSpec], place: str) -> list[str]:
    if not isinstance(names, list) or len(names) < 2 or len(set(map(str, names))) < len(names):
        raise InputError(f'{place} must list two or more different models, such as ["t5", "lstm"].')
    if any(isinstance(name, list) for name in names):
        raise InputError(f"{place} cannot be swept. Write one model for each ensemble.")
    models = {run.model: run.model_spec for run in above}
    for name in names:
        if not isinstance(name, str) or name not in models:
            fix = suggest(str(name), models) if models else "Move the ensemble below its members."
            raise InputError(f"{place} names {name!r}, which is no model above it. {fix}")
        kind = models[name].open()
        if models[name].code or not kind.neural or kind.reads_target:
            raise InputError(
                f"{place} names {name}, of kind {kind.settings.kind!r}. A member must be of a built-in kind "
                "that gives any output a probability. Remove it."
            )
    return names


def _run(model: str, members: Sequence[RunSpec], own: Table, base: Path) -> RunSpec:
    first, place = members[0], f"models.{model}"
    if not open_task(first.source.use).trains:
        raise InputError(
            f"{place} only answers a source, and scores no text. Give it `tasks` that leave out {first.task}."
        )
    if unkept := [each.model for each in members if not each.train.keep_weights]:
        raise InputError(f"{place} needs the weights of {unkept[0]}. Give that model keep_weights = true.")
    recipes = {
        str(at): {
            "model": each.model_spec.written,
            "train": each.train.model_dump(
                mode="json", exclude=set(EXECUTION_SETTINGS), exclude_defaults=True
            ),
            "tune": each.tuning.candidates if each.tuning else {},
        }
        for at, each in enumerate(members, 1)
    }
    train = (
        first.train.model_dump(include=set(EXECUTION_SETTINGS))
        | own
        | {"max_steps": 0, "forced_choice": False}
    )
    return replace(
        first,
        model=model,
        factors=Factors(first.factors.task, model, first.factors.task_values, {}),
        model_spec=model_spec({"kind": "ensemble", "members": recipes}, place, base),
        train=validate(TrainSettings, train, f"{place}.train"),
        members=tuple(each.model for each in members),
        tuning=None,
        candidates=(),
    )
