"""What is left to do for a study in a folder that may already hold runs, and which changes are refused."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from headstart.infra import user_code
from headstart.infra.errors import InputError
from headstart.infra.fingerprints import fingerprint
from headstart.infra.progress import say
from headstart.infra.validation import Table
from headstart.runs.data import TaskData, is_builtin
from headstart.runs.init_runs import init_origins
from headstart.store import changes
from headstart.store.folder import RunKey, StudyFolder
from headstart.store.records import DataRecord, RunRecord, SettingsRecord
from headstart.store.run_folder import RunFolder
from headstart.study.runs import ModelSpec, RunSpec, Study
from headstart.tasks.scoring import judge


def settings_record(spec: RunSpec) -> SettingsRecord:
    """Return a run's settings as its folder records them."""
    return SettingsRecord(model=spec.model_spec.written, train=spec.train)


def code_origins(model: ModelSpec) -> dict[str, str]:
    """Return a hash of each piece of a user's code that the model runs."""
    return {key: fingerprint(code) for key, code in model.code.items()}


def compare_settings(folder: StudyFolder, study: Study) -> set[RunKey]:
    """Refuse changed settings or code. Return the runs that go on because only their number of steps has changed.

    A seed that the study has dropped counts too, since it is still reported with the others.
    """
    if folder.path.exists() and not folder.has_study():
        from headstart.report.spreadsheets import FILES  # pandas is slow to import

        if taken := [name for name in FILES if (folder.path / name).exists()]:
            raise InputError(f"{folder.path} has a {taken[0]} that no study wrote. Choose another --out.")
    listed, longer = {spec.key for spec in study.runs}, set()
    for task, specs in study.by_task().items():
        models = {spec.model: spec for spec in specs}
        for key, run in folder.with_work(task).items():
            if spec := models.get(key[1]):
                record, settings = run.record(), settings_record(spec)
                changes.refuse(run, changes.changed_origins(record.origins, code_origins(spec.model_spec)))
                if record.members:
                    _compare_members(folder, run, spec)
                if key in listed and changes.changes_length_only(record, settings):
                    _check_can_go_on(run, settings)
                    longer.add(key)
                else:
                    changes.refuse(run, changes.changed_settings(record.settings, settings))
    return longer


def _compare_members(folder: StudyFolder, run: RunFolder, spec: RunSpec) -> None:
    record = run.record()
    if (tuple(record.members), record.settings.model) != (spec.members, spec.model_spec.written) or not all(
        folder.run(record.task, name, record.seed).result() for name in record.members
    ):
        raise InputError(
            f"{run.path} holds an ensemble of {' and '.join(record.members)}, and its members, their settings or "
            f"their runs have changed since. Delete {run.path.parent}, which takes no training to make again."
        )


def _check_can_go_on(run: RunFolder, settings: SettingsRecord) -> None:
    record = run.record()
    old = record.settings
    if old.train.schedule == "linear" and old.train.schedule_steps is None:
        reason = 'with schedule = "linear" and no schedule_steps, every learning rate depends on the number of steps'
    elif not (old.train.keep_checkpoint and run.checkpoints.exists()):
        reason = "only a run that was trained with keep_checkpoint = true can change its number of steps"
    elif (step := run.checkpoint_step()) > settings.train.total_steps(record.data.splits["train"].rows):
        reason = f"it has taken {step} steps already"
    else:
        return
    changes.refuse(run, [*changes.changed_settings(old, settings), reason])


def compare_data(folder: StudyFolder, data: TaskData, record: DataRecord) -> None:
    """Refuse changed rows, and a user's task that now scores the saved predictions differently."""
    own = data.source.use is not None and not is_builtin(data.source)
    for run in folder.with_work(data.name).values():
        changes.refuse(run, changes.changed_data(run, record))
        # A user's task is reported from the saved scores, so its code must still give them.
        for split in run.evaluations() if own else ():
            with user_code.errors_in(data.source.use):
                for predicted, saved in run.read_predictions(split):
                    if not saved.scores.items() <= judge(data.task, predicted).scores.items():
                        changes.refuse(
                            run, [f"the task's code now scores its {split} predictions differently"]
                        )


def recorded_origins(folder: StudyFolder, study: Study, task: str) -> dict[str, dict[str, str]]:
    """Return by model the origins that its runs have recorded, on this task or else on another of the study."""
    models = {(spec.task, spec.model) for spec in study.runs}
    runs = {
        key[1]: run
        for name in sorted(study.by_task(), key=lambda name: name == task)
        for key, run in folder.with_work(name).items()
        if key[:2] in models
    }
    return {model: run.record().origins for model, run in runs.items()}


def compare_origins(folder: StudyFolder, task: str, origins: Mapping[str, Mapping[str, str]]) -> None:
    """Refuse weights that have changed under the same name. `origins` are by model."""
    for (_, model, _), run in folder.with_work(task).items():
        changes.refuse(run, changes.changed_origins(run.record().origins, origins.get(model, {})))


def compare_local_files(folder: StudyFolder, study: Study) -> None:
    """Refuse changed corpus files, `init` weights, checkpoint folders and vectors, even if no work is left.

    A finished run does not need them, so those that are gone are passed over.
    """
    for task, specs in study.by_task().items():
        models = {spec.model: spec.model_spec for spec in specs}
        for name, run in {key[1]: run for key, run in folder.with_work(task).items()}.items():
            if model := models.get(name):
                changes.refuse(run, _changed_files(model, run.record()))


def _changed_files(model: ModelSpec, record: RunRecord) -> list[str]:
    with suppress(OSError, InputError):
        if (
            model.pretrain
            and record.corpus_files
            and model.pretrain.corpus.file_hashes != record.corpus_files
        ):
            return [f"the files of corpora.{model.pretrain.corpus.name} have changed"]
    now: dict[str, str] = {}
    with suppress(OSError, InputError):
        now |= init_origins(model)
    with suppress(OSError, InputError):
        kind = model.open()
        if _has_local_path(model.settings, kind.path_settings):
            now |= kind.pinned_to(record.origins).origins()
    return changes.changed_origins(record.origins, {key: now[key] for key in now.keys() & record.origins})


def _has_local_path(table: Table, keys: Collection[str]) -> bool:
    return any(
        _has_local_path(value, keys) if isinstance(value, dict) else key in keys and Path(str(value)).exists()
        for key, value in table.items()
    )


def compare_corpora(folder: StudyFolder, origins: Mapping[tuple[str, str], Mapping[str, str]]) -> None:
    """Refuse a corpus whose sentences have changed under the same settings. `origins` are by task and model."""
    change = (
        "the sentences of its corpus differ: its files or its grammar have changed, or the evaluated rows of "
        "the tasks that use it, which are kept out of generated text"
    )
    for task in {task for (task, _), each in origins.items() if "corpus" in each}:
        for (_, model, _), run in folder.with_work(task).items():
            if (now := origins.get((task, model), {}).get("corpus")) and now != run.record().origins.get(
                "corpus"
            ):
                changes.refuse(run, [change])


def missing_splits(run: RunFolder, data: DataRecord) -> list[str]:
    """Return the splits to evaluate that a run has no predictions for."""
    done = run.evaluations()
    return [split for split in data.splits if split != "train" and split not in done]


def with_new_splits(folder: StudyFolder, specs: Sequence[RunSpec], data: DataRecord) -> list[RunSpec]:
    """Return the finished runs that must be evaluated on a split added since. That needs their weights."""
    found = []
    for spec in specs:
        run = folder.run(*spec.key)
        if not run.result() or not (missing := missing_splits(run, data)):
            continue
        if run.model.is_dir() or not run.record().seeded or spec.source.minimal_pairs:
            found.append(spec)
        elif named := [split for split in missing if split in spec.source.files]:
            raise InputError(
                f"The split {named[0]} is new, and the run in {run.path} kept no weights to evaluate it with. "
                "Remove the split, or delete the run's folder to train it again."
            )
        else:
            say(f"warning: {spec.label} kept no weights, so it is not evaluated on {', '.join(missing)}.")
    return found
