"""A study: tasks x models x seeds, validated as a whole before anything trains."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headstart.infra.errors import InputError, suggest
from headstart.infra.executors import SlurmSettings
from headstart.infra.validation import Table, as_table, refuse_unknown, validate
from headstart.models.settings import KINDS, ModelSettings, PretrainedSettings
from headstart.spec.file import find_study, read_study
from headstart.spec.sweeps import is_sweep, suffix, variants
from headstart.spec.task_tables import check_name, task_variants_of, training_table
from headstart.tasks.loading import TaskSource
from headstart.training.settings import TrainSettings

_PATHS = {"checkpoint", "glove", "elmo_options", "elmo_weights"}
_FINE_TUNING_RATE = 5e-5


@dataclass(frozen=True)
class Cell:
    """One run. `written` is `model_settings` with paths as the file has them, so that a study may move."""

    task: str
    model: str
    seed: int
    source: TaskSource
    model_settings: ModelSettings
    written: ModelSettings
    train: TrainSettings

    @property
    def label(self) -> str:
        return f"{self.task}/{self.model}/seed-{self.seed}"


@dataclass(frozen=True)
class Study:
    name: str
    cells: Sequence[Cell]
    baseline: str | None
    slurm: SlurmSettings
    published: Table


def load_study(study: str | Path, overrides: Mapping[str, object] | None = None) -> Study:
    path = find_study(study)
    try:
        return _study(path.stem, read_study(path, overrides or {}), path.resolve().parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _study(name: str, document: Table, base: Path) -> Study:
    in_train = dict.fromkeys(TrainSettings.model_fields, "It belongs in [train].")
    refuse_unknown(
        document,
        ("seeds", "baseline", "tasks", "models", "train", "slurm", "published"),
        "The study",
        in_train,
    )
    tasks, models = _entries(document, "tasks"), _inherit(_entries(document, "models"))
    defaults = training_table(document.get("train", {}), "train")
    seeds = _seeds(document.get("seeds", [0]), "seeds")
    task_variants = {
        task: [(task + suffix(values), *more) for values, *more in task_variants_of(task, table, base)]
        for task, table in tasks.items()
    }

    cells = []
    for model, table in models.items():
        place = f"models.{model}"
        own_seeds = _seeds(table.pop("seeds", seeds), f"{place}.seeds")
        own_tasks = table.pop("tasks", list(tasks))
        if not isinstance(own_tasks, list) or not own_tasks:
            raise InputError(f"{place}.tasks must list one or more of: {', '.join(tasks)}.")
        if unknown := [str(task) for task in own_tasks if str(task) not in tasks]:
            raise InputError(
                f"{place}.tasks names {unknown[0]!r}, which is no task. {suggest(unknown[0], tasks)}"
            )
        own = training_table(table.pop("train", {}), f"{place}.train")
        for task in own_tasks:
            _refuse_hidden_sweeps(defaults, tasks[task].get("training", {}), own, task, model)
        for values, variant in variants(table | {"train": defaults | own}, place):
            train = variant.pop("train")
            written = _model(variant, place)
            settings = _model(_with_paths(variant, base), place)
            for task, source, training in (each for listed in own_tasks for each in task_variants[listed]):
                chosen = train | {key: value for key, value in training.items() if key not in own}
                resolved = _train_settings(chosen, settings, f"{place}.train")
                cells += [
                    Cell(task, model + suffix(values), seed, source, settings, written, resolved)
                    for seed in own_seeds
                ]

    # Folder names are compared without case on some systems.
    if twice := [
        label for label, count in Counter(cell.label.casefold() for cell in cells).items() if count > 1
    ]:
        raise InputError(
            f"The run {twice[0]} is named twice. Give tasks and models names that differ in more than case."
        )
    baseline, names = document.get("baseline"), {*models, *(cell.model for cell in cells)}
    if baseline is not None and str(baseline) not in names:
        raise InputError(f"baseline is {baseline!r}, which is no model. {suggest(str(baseline), names)}")
    order = [task for each in task_variants.values() for task, _, _ in each]
    slurm = validate(SlurmSettings, as_table(document.get("slurm", {}), "slurm"), "slurm")
    return Study(
        name,
        sorted(cells, key=lambda cell: order.index(cell.task)),
        baseline,
        slurm,
        _published(document, cells),
    )


def _published(document: Table, cells: Sequence[Cell]) -> Table:
    """`[published.TASK]` has a line such as `lstm = { "gen main_aux" = 0.11 }` for each model."""
    published = as_table(document.get("published", {}), "published")
    refuse_unknown(published, {cell.task for cell in cells}, "published")
    for task, models in published.items():
        place = f"published.{task}"
        refuse_unknown(as_table(models, place), {cell.model for cell in cells if cell.task == task}, place)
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


def _inherit(models: dict[str, Table]) -> dict[str, Table]:
    """`like = "NAME"` starts from an earlier model's settings. `train` is merged key by key."""
    done: dict[str, Table] = {}
    for name, table in models.items():
        like = table.pop("like", None)
        if like is not None and str(like) not in done:
            fix = suggest(str(like), done) if done else "Move this model below that one."
            raise InputError(f"models.{name}.like is {like!r}, which is no model above it. {fix}")
        parent = done.get(str(like), {}) if like is not None else {}
        train = parent.get("train", {}) | as_table(table.get("train", {}), f"models.{name}.train")
        done[name] = parent | table | {"train": train}
    return done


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


def _train_settings(table: Table, model: ModelSettings, place: str) -> TrainSettings:
    if isinstance(model, PretrainedSettings):
        table = {"learning_rate": _FINE_TUNING_RATE} | table
        if model.shots is not None:
            table["max_steps"] = 0
    return validate(TrainSettings, table, place)


def _model(table: Table, place: str) -> ModelSettings:
    kind = str(table.get("kind", ""))
    if kind not in KINDS:
        problem = f"{place}.kind is {kind!r}, which is no kind of model" if kind else f"{place} needs a kind"
        raise InputError(f"{problem}. {suggest(kind, KINDS)}")
    in_train = dict.fromkeys(TrainSettings.model_fields, f"It belongs in [train] or [{place}.train].")
    refuse_unknown(table, [*KINDS[kind].model_fields, "like", "train", "seeds", "tasks"], place, in_train)
    return validate(KINDS[kind], table, place)


def _with_paths(table: Table, base: Path) -> Table:
    """What exists beside the study file is a path. Anything else is left to be a hub name or a URL."""
    resolved = {
        key: _with_paths(value, base) if isinstance(value, dict) else value for key, value in table.items()
    }
    for key in _PATHS & table.keys():
        if (path := base / Path(table[key]).expanduser()).exists():
            resolved[key] = str(path.resolve())
    return resolved
