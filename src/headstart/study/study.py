"""Reading a study: tasks x models x seeds, validated as a whole before anything trains."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from headstart.infra.errors import InputError, at_place, suggest
from headstart.infra.executors import SlurmSettings
from headstart.infra.validation import Table, as_table, refuse_unknown, validate
from headstart.store.records import Factors
from headstart.study.ensembles import ensemble_runs
from headstart.study.file import apply_overrides, as_document, find_study, read_study
from headstart.study.model_tables import inherit, model_variants_of
from headstart.study.pretraining import Corpora, read_corpora
from headstart.study.runs import RunSpec, Study
from headstart.study.sweeps import is_sweep, suffix
from headstart.study.task_tables import check_name, task_variants_of, training_table
from headstart.study.tuning import tuned_runs
from headstart.tasks.loading import TaskSource, open_task
from headstart.training.settings import TrainSettings

StudySource = str | Path | Mapping[str, Any]
"""A study file, the name of a shipped study, or a dict with the keys of a study file."""

_MOST_RUNS = 50_000
_LONGEST_FOLDER_NAME = 220  # bytes; the report adds to it, and most file systems allow 255
_TaskVariants = Mapping[str, Sequence[tuple[Table, TaskSource, Table]]]


def load_study(study: StudySource, overrides: Mapping[str, object] | None = None) -> Study:
    """Read and validate a study. The paths in a dict are relative to the working directory."""
    changes = as_document(overrides or {})
    if not isinstance(changes, dict):
        raise InputError('`overrides` must be a dict, such as {"train.max_steps": 100}.')
    if isinstance(study, Mapping):
        return _study("study", apply_overrides(as_document(study), changes), Path.cwd())
    path = find_study(study)
    with at_place(str(path)):
        return _study(path.stem, apply_overrides(read_study(path), changes), path.resolve().parent)


def _study(name: str, document: Table, base: Path) -> Study:
    keys = "seeds", "baseline", "tasks", "corpora", "models", "train", "slurm", "published", "ran_in"
    as_given = as_document(document)
    refuse_unknown(
        document, keys, "The study", dict.fromkeys(TrainSettings.model_fields, "It belongs in [train].")
    )
    tasks, models = _entries(document, "tasks"), inherit(_entries(document, "models"))
    defaults = training_table(document.get("train", {}), "train")
    seeds = _seeds(document.get("seeds", [0]), "seeds")
    variants = {task: list(task_variants_of(task, table, base)) for task, table in tasks.items()}
    corpora = read_corpora(document.get("corpora", {}), base)

    runs: list[RunSpec] = []
    for model, table in models.items():
        own_seeds = _seeds(table.get("seeds", seeds), f"models.{model}.seeds")
        chosen = _variants_named(table.get("tasks", list(tasks)), variants, f"models.{model}.tasks")
        own = {key: value for key, value in table.items() if key not in ("seeds", "tasks")}
        runs_of = partial(_runs_of, model, own_seeds, chosen, defaults, tasks, corpora, base)
        for run in (
            ensemble_runs(model, own, own_seeds, _names(chosen), list(runs), base)
            if table.get("kind") == "ensemble"
            else tuned_runs(own, own_seeds[0], runs_of, f"models.{model}")
        ):
            runs.append(run)
            if len(runs) > _MOST_RUNS:
                raise InputError(f"The study has more runs than the limit of {_MOST_RUNS:,}. Divide it.")
    _check_folder_names(runs)
    baseline = document.get("baseline")
    _check_baseline(baseline, runs)
    order = {task: at for at, task in enumerate(_names(variants))}
    runs.sort(key=lambda run: order[run.task])
    slurm = validate(SlurmSettings, as_table(document.get("slurm", {}), "slurm"), "slurm")
    if "ran_in" in document:
        runs = [replace(run, ran_in=(base / str(document["ran_in"])).resolve()) for run in runs]
    return Study(name, runs, baseline, slurm, _published(document, runs), as_given, base)


def _names(variants: _TaskVariants) -> list[str]:
    return [task + suffix(values) for task, each in variants.items() for values, _, _ in each]


def _variants_named(names: object, variants: _TaskVariants, place: str) -> _TaskVariants:
    """A task's name stands for all its variants."""
    if not isinstance(names, list) or not names:
        raise InputError(f"{place} must list one or more of: {', '.join(variants)}.")
    known = dict.fromkeys([*variants, *_names(variants)])
    for name in names:
        if str(name) not in known:
            raise InputError(f"{place} names {name!r}, which is no task. {suggest(str(name), known)}")
    wanted = set(map(str, names))
    return {
        task: kept
        for task, every in variants.items()
        if (kept := [each for each in every if wanted & {task, task + suffix(each[0])}])
    }


def _runs_of(
    model: str,
    seeds: list[int],
    variants: _TaskVariants,
    defaults: Table,
    tasks: dict[str, Table],
    corpora: Corpora,
    base: Path,
    table: Table,
) -> Iterator[RunSpec]:
    place = f"models.{model}"
    own = training_table(table.pop("train"), f"{place}.train")
    for task in variants:
        _refuse_hidden_sweeps(defaults, tasks[task].get("training", {}), own, task, model)
    for values, spec, train in model_variants_of(table | {"train": defaults | own}, place, base, corpora):
        kind, name = spec.open(), model + suffix(values)
        for task in variants:
            for task_values, source, training in variants[task]:
                chosen = train | {key: value for key, value in training.items() if key not in own}
                with at_place(f"tasks.{task}"):
                    opened = open_task(source.use)
                chosen = opened.training_settings(chosen)
                seeded = kind.neural and (kind.starts_at_random or opened.trains)
                settings = validate(TrainSettings, kind.training_settings(chosen), f"{place}.train")
                factors = Factors(task, model, task_values, values)
                for seed in seeds if seeded else [0]:
                    yield RunSpec(
                        task + suffix(task_values), name, seed, factors, source, spec, settings, seeded
                    )


def _check_folder_names(runs: Sequence[RunSpec]) -> None:
    # Folder names are compared without case on some systems.
    label, count = Counter(run.label.casefold() for run in runs).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"The run {label} is named twice. Give tasks and models names that differ in more than case."
        )
    for names, limit in (
        ({run.task for run in runs}, _LONGEST_FOLDER_NAME),
        ({run.model for run in runs}, 255),
    ):
        if len((longest := max(names, key=lambda name: len(name.encode()))).encode()) > limit:
            raise InputError(
                f"With its swept values, the name {longest[:60]!r}... is over the limit of {limit} bytes. "
                "Sweep fewer settings in one table, or shorten their values."
            )


def _check_baseline(baseline: object, runs: Sequence[RunSpec]) -> None:
    """`baseline` names one model, or is a table that names one for each task."""
    tasks = {run.factors.task for run in runs}
    if isinstance(baseline, dict) and (odd := sorted(baseline.keys() - tasks)):
        raise InputError(f"baseline names {odd[0]!r}, which is no task. {suggest(odd[0], tasks)}")
    for task, model in baseline.items() if isinstance(baseline, dict) else [("", baseline)]:
        there = [run for run in runs if task in ("", run.factors.task)]
        names = {name for run in there for name in (run.model, run.factors.model)}
        if model is not None and not (isinstance(model, str) and model in names):
            place, scope = (f"baseline.{task}", f" on {task}") if task else ("baseline", "")
            raise InputError(f"{place} is {model!r}, which is no model{scope}. {suggest(str(model), names)}")


def _published(document: Table, runs: Sequence[RunSpec]) -> Table:
    """`[published.TASK]` has a line such as `lstm = { "gen main_aux" = 0.11 }` for each model."""
    published = as_table(document.get("published", {}), "published")
    refuse_unknown(published, {run.task for run in runs}, "published")
    for task, models in published.items():
        place = f"published.{task}"
        refuse_unknown(as_table(models, place), {run.model for run in runs if run.task == task}, place)
        for model, figures in models.items():
            for key, value in as_table(figures, f"{place}.{model}").items():
                if len(key.split(" ")) != 2 or type(value) not in (int, float) or not 0 <= value <= 1:
                    raise InputError(
                        f'{place}.{model} has {key} = {value!r}. Write "SPLIT METRIC" = a score from 0 to 1.'
                    )
    return published


def _entries(document: Table, group: str) -> dict[str, Table]:
    entries = as_table(document.get(group, {}), group)
    if not entries:
        raise InputError(
            f"The study has no {group}. Add a [{group}.NAME] table; `headstart init quick` shows one."
        )
    for name in entries:
        check_name(name, group)
    return {name: as_table(table, f"{group}.{name}") for name, table in entries.items()}


def _seeds(seeds: Any, place: str) -> list[int]:
    valid = isinstance(seeds, list) and all(type(seed) is int and 0 <= seed < 2**32 for seed in seeds)
    if not valid or not seeds or len(set(seeds)) < len(seeds):
        raise InputError(
            f"{place} is {seeds!r}, but should list different whole numbers from 0, such as [0, 1, 2]."
        )
    return list(seeds)


def _refuse_hidden_sweeps(defaults: Table, training: Table, own: Table, task: str, model: str) -> None:
    """A variant's name must never claim a value that a more specific table replaces."""
    for key, value in training.items():
        if key in own and is_sweep(key, value):
            raise InputError(
                f"tasks.{task}.training sweeps {key}, but models.{model}.train fixes it. Remove one."
            )
        if key not in own and is_sweep(key, defaults.get(key)):
            raise InputError(f"[train] sweeps {key}, but tasks.{task}.training fixes it. Remove one.")
