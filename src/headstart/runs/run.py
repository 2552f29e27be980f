"""Running a study: check everything, do what is unfinished, report."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from headstart.infra.errors import HeadstartError, InputError
from headstart.infra.executors import SlurmSettings, execute
from headstart.infra.progress import say
from headstart.infra.storage import remove_partial_files
from headstart.runs import continuing
from headstart.runs.assignment import Assignment
from headstart.runs.audit import audit, without_long_challenge
from headstart.runs.collect import rebuild_report
from headstart.runs.corpora import Corpora, check_pretraining
from headstart.runs.data import TaskData, check_settings, load_task, rows_for_folder
from headstart.runs.init_runs import init_origins
from headstart.runs.pretrain import pretrain_all, with_pretraining
from headstart.runs.results import Results
from headstart.runs.worker import is_done, work
from headstart.store.folder import RunKey, StudyFolder
from headstart.store.records import StudyRecord
from headstart.study.runs import RunSpec, Study
from headstart.study.study import StudySource, load_study


def run(
    study: StudySource,
    out: str | Path,
    *,
    overrides: Mapping[str, object] | None = None,
    jobs: int = 1,
    slurm: bool = False,
) -> Results:
    """Train the study's unfinished runs in `out`, and write the results and the report there.

    A run that fails does not stop the others: it is listed in `Results.failed`.

    Args:
        study: A study file, the name of a shipped study, or a dict with the keys of a study file. A dict may
            hold a `Task` as `use`, a `ModelKind` class as `kind`, and a function as `function`.
        out: The folder to write to, or to continue in.
        overrides: Settings by dotted key, such as `{"train.max_steps": 100}`.
        jobs: How many runs train at once, each in its own process.
        slurm: Submit the runs as a job array, and wait for it.
    """
    loaded, folder = load_study(study, overrides), StudyFolder(Path(out))
    if slurm and jobs > 1:
        raise InputError(
            "--jobs and --slurm exclude each other. The [slurm] table limits the jobs of an array."
        )
    longer = continuing.compare_settings(folder, loaded)
    continuing.compare_local_files(folder, loaded)
    remove_partial_files(folder.path)
    if not slurm:
        _check_devices([spec for spec in loaded.runs if not folder.run(*spec.key).result()])
    corpora, assignments = Corpora(loaded), []
    for name, specs in loaded.by_task().items():
        assignments += _assign(load_task(name, specs[0].source), folder, loaded, longer, corpora)
    check_pretraining([each.spec for each in assignments])
    assignments = [with_pretraining(each, corpora) for each in assignments]
    continuing.compare_corpora(folder, {each.spec.key[:2]: each.origins for each in assignments})

    keys = [spec.key for spec in loaded.runs]
    folder.register(
        StudyRecord(name=loaded.name, baseline=loaded.baseline, published=loaded.published, runs=keys)
    )
    for spec in loaded.runs:
        if spec.key in longer:
            _reopen(folder, spec)
        elif folder.run(*spec.key).result():
            folder.run(*spec.key).drop_checkpoints()  # left by a kill in a run's last moment
    failures = _carry_out(assignments, jobs, loaded.slurm if slurm else None, folder)
    results = rebuild_report(folder.path)
    # A finished run has no state in which to show that its evaluation of a new split failed.
    for spec, reason in failures:
        if folder.run(*spec.key).result():
            raise HeadstartError(f"{spec.label} could not be evaluated on the new splits: {reason}")
    return results


def _check_devices(specs: Sequence[RunSpec]) -> None:
    for name in {spec.train.device for spec in specs} - {"auto", "cpu"}:
        from headstart.models.hardware import choose_device

        choose_device(name)


def _assign(
    data: TaskData, folder: StudyFolder, study: Study, longer: set[RunKey], corpora: Corpora
) -> list[Assignment]:
    """Check and store one task's rows, and return an assignment for each of its runs with work left."""
    name, specs = data.name, study.by_task()[data.name]
    check_settings(data, specs, study.published.get(name, {}))
    data, record = rows_for_folder(data, folder, store=True)
    continuing.compare_data(folder, data, record)
    unfinished = [spec for spec in specs if spec.key in longer or not folder.run(*spec.key).result()]
    left = unfinished + continuing.with_new_splits(folder, [s for s in specs if s.key not in longer], record)
    recorded = continuing.recorded_origins(folder, study, name) if left else {}
    findings = list(audit(data, left, recorded)) if left else []
    if shorter := without_long_challenge(data, findings):
        return _assign(shorter, folder, study, longer, corpora)
    corpora.add_task(data)
    for finding in findings:
        if finding.status == "fail":
            raise InputError(f"{finding.check}: {finding.message}")
        if finding.status == "warn":
            say(f"warning: {finding.check}: {finding.message}")
    models = {spec.model: spec.model_spec for spec in left}
    origins = {
        model: each.open().pinned_to(recorded.get(model, {})).origins()
        | continuing.code_origins(each)
        | init_origins(each)
        for model, each in models.items()
    }
    continuing.compare_origins(folder, name, origins)
    return [Assignment(spec, folder.path, record, origins[spec.model]) for spec in left]


def _reopen(folder: StudyFolder, spec: RunSpec) -> None:
    home = folder.run(*spec.key)
    with home.claim() as claimed:
        if not claimed:
            raise InputError(
                f"Another process is running {spec.label}. Stop it before giving the run more steps."
            )
        home.reopen(continuing.settings_record(spec))


def _carry_out(
    assignments: Sequence[Assignment], jobs: int, slurm: SlurmSettings | None, folder: StudyFolder
) -> list[tuple[RunSpec, str]]:
    """Pre-train, do the assignments with the ensembles last, and return the runs that failed with their reasons."""
    failures: list[tuple[RunSpec, str]] = []

    def fail(each: Assignment, reason: str) -> None:
        failures.append((each.spec, reason))
        say(f"{each.spec.label} failed: {reason}")
        with suppress(OSError), each.folder.claim() as claimed:
            if claimed:
                each.folder.note(failure=reason)

    broken = pretrain_all(assignments, jobs, slurm, folder.path / "logs")
    for each in assignments:
        if each.pretraining in broken:
            fail(each, f"Its pre-training, {each.pretraining}, failed: {broken[each.pretraining]}")
    ready = [each for each in assignments if each.pretraining not in broken]
    for ensembles in (False, True):
        left = [each for each in ready if bool(each.spec.members) == ensembles]
        # The second round is for the runs that another process held in the first.
        for wait in (False, True):
            todo = [dataclasses.replace(each, wait=wait, bar=jobs == 1) for each in left]
            reasons = execute(work, todo, jobs=jobs, slurm=slurm, log_folder=folder.path / "logs")
            for each, reason in zip(todo, reasons, strict=True):
                if reason:
                    fail(each, reason)
            left = [
                each for each, reason in zip(todo, reasons, strict=True) if not reason and not is_done(each)
            ]
    return failures
