"""What a study would do, and the disk space that it would take. No weights are loaded."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from headstart.infra.errors import InputError
from headstart.runs import continuing
from headstart.runs.corpora import check_pretraining
from headstart.runs.data import TaskData, check_settings, is_builtin, load_task, rows_for_folder
from headstart.runs.init_runs import check_init
from headstart.runs.pretrain import pretraining_name
from headstart.store.folder import RunKey, StudyFolder
from headstart.store.run_folder import RunStatus
from headstart.study.runs import RunSpec, Study
from headstart.study.study import StudySource, load_study
from headstart.tasks.builtin import builtin_task
from headstart.tasks.loading import TaskSource
from headstart.tasks.task import DataSettings

_ROW_BYTES = 700
_EVALUATED_ROWS = {"dev": 1000, "test": 10_000, "gen": 10_000}
_FEW_ROWS = DataSettings(train_size=40, dev_size=20, test_size=20, gen_size=20)


@dataclass(frozen=True)
class PlannedRun:
    """A run, and roughly the bytes that it keeps when finished and takes at most. None if unknown.

    Attributes:
        pretraining: Equal for the runs that share a pre-training, and empty for a run without one. The disk
            space of a pre-training counts towards the first of its unfinished runs.
    """

    status: RunStatus
    kept_bytes: int | None
    peak_bytes: int | None
    pretraining: str = ""


def plan(
    study: StudySource, out: str | Path, *, overrides: Mapping[str, object] | None = None
) -> list[PlannedRun]:
    """Return the study's runs as they stand in `out`, or refuse the study as `run` would. Nothing is written."""
    loaded, folder = load_study(study, overrides), StudyFolder(Path(out))
    longer = continuing.compare_settings(folder, loaded)
    continuing.compare_local_files(folder, loaded)
    for specs in loaded.by_task().values():
        _check_task(folder, loaded, specs, longer)
    left = [spec for spec in loaded.runs if spec.key in longer or not folder.run(*spec.key).result()]
    check_pretraining(left, dry_run=True)
    for name, model in {spec.model: spec.model_spec for spec in left}.items():
        try:
            check_init(model)
        except InputError as error:
            raise InputError(f"models.{name}: {error}") from None
    planned, counted, specs_by_key = [], {""}, {spec.key: spec for spec in loaded.runs}
    for spec in loaded.runs:
        status = folder.run(*spec.key).status(*spec.key)
        status = dataclasses.replace(status, state="interrupted") if spec.key in longer else status
        pretrain = spec.model_spec.pretrain
        shared = (
            pretraining_name(spec, {"corpus": pretrain.corpus.settings.model_dump_json()}) if pretrain else ""
        )
        first = status.state != "finished" and shared not in counted
        counted |= {shared} if first else set()
        members = [specs_by_key[spec.task, name, spec.seed] for name in spec.members]
        planned.append(PlannedRun(status, *_disk_bytes(spec, members, with_pretraining=first), shared))
    return planned


def _check_task(folder: StudyFolder, study: Study, specs: Sequence[RunSpec], longer: set[RunKey]) -> None:
    """Make the checks that `run` makes of a task. A built-in's rows are made only if a change calls for it."""
    name, source = specs[0].task, specs[0].source
    published = study.published.get(name, {})
    earlier = (run.record().data for run in folder.with_work(name).values())
    unchanged = all(
        (each.judge, DataSettings(**each.settings)) == (source.use, source.settings) for each in earlier
    )
    if is_builtin(source) and not source.files and unchanged:
        if builtin_task(str(source.use)).generated:
            few = _few_rows(str(source.use), source.settings.dev_in_train)
            check_settings(dataclasses.replace(few, name=name), specs, published)
        return
    data = load_task(name, source)
    check_settings(data, specs, published)
    data, record = rows_for_folder(data, folder, store=False)
    continuing.compare_data(folder, data, record)
    continuing.with_new_splits(folder, [spec for spec in specs if spec.key not in longer], record)


@cache
def _few_rows(task: str, dev_in_train: bool) -> TaskData:
    return load_task(
        task, TaskSource(task, settings=_FEW_ROWS.model_copy(update={"dev_in_train": dev_in_train}))
    )


def _disk_bytes(
    spec: RunSpec, members: Sequence[RunSpec], with_pretraining: bool
) -> tuple[int | None, int | None]:
    kinds = [each.model_spec.open() for each in members or [spec]]
    sizes = [kind.weight_bytes() for kind in kinds if kind.neural]
    if None in sizes:
        return None, None
    train, weights, predictions = spec.train, sum(filter(None, sizes)), _prediction_bytes(spec.source)
    if members:  # It copies their models, and has no checkpoints.
        return weights * train.keep_weights + predictions, weights + predictions
    # The last checkpoint has the optimizer's state too. While it is replaced, there are two.
    checkpoint = weights * ((1 if train.optimizer == "sgd" else 3) + 1)
    kept = weights * train.keep_weights + checkpoint * train.keep_checkpoint + predictions
    shared = weights * with_pretraining
    return kept + shared, max(kept, 2 * checkpoint + predictions) + shared


def _prediction_bytes(source: TaskSource) -> int:
    if source.files:
        return sum(5 * path.stat().st_size for split, (path, _) in source.files.items() if split != "train")
    sizes = {
        split: getattr(source.settings, f"{split}_size") or rows for split, rows in _EVALUATED_ROWS.items()
    }
    return _ROW_BYTES * (sum(sizes.values()) + sizes["gen"])  # `challenge` is as large as `gen`
